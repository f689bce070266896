// Follows the server: its activity every second, and its overview when that has news, or else every few seconds.

import { redraw } from "../dom.js";
import { setClock } from "../text/format.js";
import { Unauthorized, get } from "./api.js";
import { session } from "./session.js";

/** @import {Activity, Overview} from "../shapes.js" */

const ACTIVITY_INTERVAL_MS = 1000;
const OVERVIEW_INTERVAL_MS = 3000;
/** A server that takes this long over its cheapest route counts as away. */
const TIMEOUT_MS = 15_000;
/** A request is repeated no sooner than this many times its own duration, so that watching never loads a large index. */
const REST_FOR_A_REQUEST = 8;

export const live = {
  /** @type {?Overview} */
  overview: null,
  /** @type {?Activity} */
  activity: null,
  /** Why what is shown may be out of date, and since when. @type {?{error: Error, since: string}} */
  outage: null,
  /** Changes whenever some work that was asked for has ended. */
  endings: "",
};

let overviewsAsked = 0;
let overviewsUnderWay = 0;
/** What the activity said when the overview was last asked for. */
let news = "";
/** The overview is next read at the `earliest` if there is news, and at the `latest` in any case. */
let earliest = 0;
let latest = 0;

/** Returns how long to wait before repeating a request. @param {number} began @param {number} least */
export const restAfter = (began, least) => Math.max(least, (performance.now() - began) * REST_FOR_A_REQUEST);

/** @param {number} milliseconds */
export const sleep = (milliseconds) => new Promise((resolve) => setTimeout(resolve, milliseconds));

/** Polls for as long as the tab is in sight. @param {(activity: Activity) => void} onActivity */
export async function follow(onActivity) {
  addEventListener("visibilitychange", () => document.hidden || poll());
  for (;;) {
    if (!document.hidden) await poll();
    if (live.activity && !live.outage && !session.isLocked()) onActivity(live.activity);
    await sleep(ACTIVITY_INTERVAL_MS);
  }
}

/** Reads the activity and the overview now. It never fails: `live.outage` tells of that. */
export async function refresh() {
  await Promise.all([readActivity(), readOverview()]).catch(noteFailure);
}

/** Reads the activity now, and fails if the server does not give it. */
export async function readActivity() {
  /** @type {Activity} */
  const activity = await get("activity", {}, AbortSignal.timeout(TIMEOUT_MS));
  setClock(activity.now);
  live.activity = activity;
  live.endings = activity.tasks.map((task) => task.ended).join();
  redraw();
  return activity;
}

async function poll() {
  if (session.isLocked()) return;
  const activity = await readActivity().catch(noteFailure);
  if (!activity || overviewsUnderWay > 0) return;
  const heard = JSON.stringify([activity.seq, live.endings, activity.progress.length]);
  if (!live.outage && performance.now() < (heard === news ? latest : earliest)) return;
  news = heard;
  readOverview().catch(noteFailure);
}

async function readOverview() {
  const began = performance.now();
  const turn = ++overviewsAsked;
  overviewsUnderWay++;
  /** @type {Overview} */
  const overview = await get("overview").finally(() => overviewsUnderWay--);
  if (turn !== overviewsAsked) return;
  earliest = performance.now() + restAfter(began, 0);
  latest = performance.now() + restAfter(began, OVERVIEW_INTERVAL_MS);
  live.overview = overview;
  live.outage = null;
  redraw();
}

/** @param {Error} error */
function noteFailure(error) {
  if (!(error instanceof Unauthorized)) live.outage = { error, since: live.outage?.since ?? live.activity?.now ?? "" };
  redraw();
  return null;
}

/** Returns the names of the sources that have pages, the paused ones too. @param {Overview} overview */
export function sourceNames({ sources, troubles }) {
  const paused = troubles.flatMap((trouble) => (trouble.kind === "paused" && trouble.source ? [trouble.source] : []));
  return [...sources.map((source) => source.name), ...paused];
}
