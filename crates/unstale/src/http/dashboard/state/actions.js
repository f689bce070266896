// What the buttons do. Each action counts as running until the server has finished it, and then reports its result.

import { redraw } from "../dom.js";
import { plainCause } from "../text/causes.js";
import { counted, listed, number } from "../text/format.js";
import { Away, Unauthorized, send } from "./api.js";
import { live, readActivity, refresh, sleep } from "./live.js";
import { go, route } from "./route.js";

/** @import {Activity, Counts, Task, TaskKind} from "../shapes.js" */
/** @typedef {{tone: "good" | "warn" | "bad", text: string}} Result */

const POLL_MS = 300;
/** Good news goes by itself after this long. Any other result stays until it is closed. */
const GOOD_NEWS_MS = 15_000;

/** The actions that this tab has begun. @type {Set<string>} */
const running = new Set();

/** The result of the latest action. @type {{result: ?Result}} */
export const latest = { result: null };

/** @param {?Result} result */
export function report(result) {
  latest.result = result;
  if (result?.tone === "good") setTimeout(() => latest.result === result && report(null), GOOD_NEWS_MS);
  redraw();
}

/** Whether this work is under way, whoever asked for it. @param {TaskKind} kind @param {?string} source */
export function isRunning(kind, source) {
  const isRequested = kind === "check" && source !== null && live.activity?.requested.includes(source);
  return running.has(`${kind} ${source}`) || isRequested || taskOf(kind, source)?.ended === null;
}

/** Checks a source at its origin, or only one of its pages. @param {string} source @param {string} [url] */
export function check(source, url = undefined) {
  return run("check", source, async (began) => {
    await send("POST", "refresh", { source, urls: url ? [url] : undefined });
    const counts = (await ended("check", source, began))?.counts;
    return () => checkResult(url ? "this page" : source, counts, Boolean(url));
  });
}

/** Consents to the held removals of a source. @param {string} source */
export function acceptRemovals(source) {
  return run("accept_removals", source, async (began) => {
    const counts = await countsOf(send("POST", `sources/${encodeURIComponent(source)}/accept-removals`), "accept_removals", source, began);
    return () => consentResult(source, counts);
  });
}

/** Follows each consent that is being carried out, so that its result shows after a reload or in another tab too. @param {Activity} activity */
export function followConsents({ tasks, now }) {
  for (const { kind, source, ended: end } of tasks) {
    if (kind !== "accept_removals" || end !== null || source === null || running.has(`${kind} ${source}`)) continue;
    run(kind, source, async () => {
      const counts = (await ended(kind, source, now))?.counts;
      return () => (counts ? consentResult(source, counts) : null);
    });
  }
}

/** Removes a source with all its pages. @param {string} source */
export function removeSource(source) {
  return run("remove", source, async (began) => {
    const { removed } = await countsOf(send("DELETE", `sources/${encodeURIComponent(source)}`), "remove", source, began);
    if (route.screen === "source" && route.params.get("name") === source) go("");
    return () => ({ tone: "good", text: `Removed ${source} and its ${counted(removed, "page")}.` });
  });
}

export function retryEmbedder() {
  return run("embed", null, async (began) => {
    await send("POST", "embed");
    await ended("embed", null, began);
    return () => {
      const isFailing = live.overview?.troubles.some((trouble) => trouble.kind === "embedder");
      return isFailing ? { tone: "warn", text: "The embedder is still failing." } : { tone: "good", text: "The embedder works again." };
    };
  });
}

/**
 * Runs `work`, which is given the server's time. The function that it returns words the result once the overview is
 * current, so that the two never disagree.
 * @param {TaskKind} kind @param {?string} source @param {(began: string) => Promise<() => ?Result>} work
 */
async function run(kind, source, work) {
  running.add(`${kind} ${source}`);
  report(null);
  const result = await readActivity()
    .then(({ now }) => work(now))
    .catch((error) => () => (error instanceof Unauthorized ? null : failure(error)));
  await refresh();
  running.delete(`${kind} ${source}`);
  report(result());
}

/** @param {Error} error @returns {Result} */
const failure = (error) => ({ tone: "bad", text: `That did not work. ${plainCause(error.message)}` });

/** @param {TaskKind} kind @param {?string} source */
const taskOf = (kind, source) => live.activity?.tasks.find((task) => task.kind === kind && task.source === source);

/**
 * Waits for work that was asked for at the time `began`. Returns its task, or null if another worker did it.
 * @param {TaskKind} kind @param {?string} source @param {string} began @returns {Promise<?Task>}
 */
async function ended(kind, source, began) {
  for (; ; await sleep(POLL_MS)) {
    const activity = await readActivity().catch((error) => (error instanceof Away ? null : Promise.reject(error)));
    if (!activity) continue;
    const task = taskOf(kind, source);
    const ours = task?.ended && Date.parse(task.ended) >= Date.parse(began) ? task : null;
    if (ours?.error) throw new Error(ours.error);
    const isWaiting = kind === "check" && activity.requested.includes(source ?? "");
    if (!isWaiting && task?.ended !== null) return ours;
  }
}

/**
 * Returns the counts of a slow request. A proxy may give up on it while the work goes on, and its task has them then.
 * @param {Promise<Counts>} request @param {TaskKind} kind @param {string} source @param {string} began
 */
function countsOf(request, kind, source, began) {
  return request.catch(async (error) => (error instanceof Away && (await ended(kind, source, began))?.counts) || Promise.reject(error));
}

/** @param {string} what @param {Counts | null | undefined} counts @param {boolean} isOnePage @returns {Result} */
function checkResult(what, counts, isOnePage) {
  if (!counts) return { tone: "good", text: `The check of ${what} has ended.` };
  const news = /** @type {const} */ (["added", "changed", "removed", "held", "failed"]).filter((name) => counts[name] > 0);
  const isUnread = live.overview?.troubles.some((trouble) => trouble.source === what && trouble.kind === "unreadable");
  const tone = counts.failed + counts.held > 0 || isUnread ? "warn" : "good";
  if (news.length === 0) return { tone, text: isUnread ? `${what} still cannot be read.` : `Checked ${what}: nothing has changed.` };
  if (isOnePage && counts.checked === 1) {
    const fates = { added: "it was added", changed: "it has changed", removed: "it is gone", held: "it seems to be gone", failed: "the check failed" };
    return { tone, text: `Checked ${what}: ${fates[news[0]]}.` };
  }
  return { tone, text: `Checked ${what}: ${listed(news.map((name, place) => `${place ? number(counts[name]) : counted(counts[name], "page")} ${name}`))}.` };
}

/** @param {string} source @param {Counts} counts @returns {Result} */
function consentResult(source, { removed, changed }) {
  const hold = live.overview?.troubles.find((trouble) => trouble.kind === "held" && trouble.source === source);
  const done = [removed > 0 && `removed ${counted(removed, "page")}`, changed > 0 && `took the new text of ${counted(changed, "page")}`];
  const summary = listed(done.filter((part) => part !== false)).replace(/^./, (letter) => letter.toUpperCase());
  if (!hold) return { tone: "good", text: summary ? `${summary}.` : "The pages are back, so nothing was removed." };
  const still = `${counted(hold.count ?? 0, "page")} ${hold.count === 1 ? "is" : "are"} still held`;
  return { tone: "warn", text: `${summary || "Nothing was removed"}. ${still}.\n${plainCause(hold.cause)}` };
}
