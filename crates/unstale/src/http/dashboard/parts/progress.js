// Bars for the work that is under way.

import { el } from "../dom.js";
import { isRunning } from "../state/actions.js";
import { live } from "../state/live.js";
import { number } from "../text/format.js";

/** @import {Progress} from "../shapes.js" */

/** Routine work that is smaller than this is over in a moment, and its bar would only flicker. */
const LEAST_SHOWN = 25;
const MEGABYTE = 1e6;

/** Shows how far the checks of a source are. @param {string} source @param {boolean} [isAwaited] Whether to show even a little work. */
export function sourceProgress(source, isAwaited = false) {
  const progress = live.activity?.progress.find(({ stage, name }) => stage === "checking" && name === source);
  const wasAsked = isAwaited || isRunning("check", source) || isRunning("accept_removals", source);
  if (!progress) return wasAsked && bar("Checking pages", "", null);
  if (!wasAsked && progress.total < LEAST_SHOWN) return null;
  const waiting = progress.waiting_for ? `, waiting for ${progress.waiting_for}` : "";
  return bar("Checking pages", `${number(progress.done)} of ${number(progress.total)}${waiting}`, progress);
}

/** Shows the work that belongs to no source. */
export function indexProgress() {
  const large = live.activity?.progress.filter(({ stage, done, total }) => stage !== "checking" && total >= LEAST_SHOWN && done < total) ?? [];
  const bars = large.map((progress) => {
    const { stage, done, total } = progress;
    if (stage === "embedding") return bar("Preparing passages for search by meaning", `${number(done)} of ${number(total)}`, progress);
    return bar("Downloading the search model", `${number(done / MEGABYTE)} of ${number(total / MEGABYTE)} MB`, progress);
  });
  return bars.length > 0 && !live.outage && el("div", "card", bars);
}

/** @param {string} label @param {string} count @param {?Progress} progress */
function bar(label, count, progress) {
  const amounts = progress?.total ? { max: progress.total, value: progress.done } : {};
  return el("div", "progress", el("p", "dim", label, count ? `: ${count}` : "…"), el("progress", { "aria-label": label, ...amounts }));
}
