// One source: its troubles, its promise, its latest changes, and the buttons that check and remove it.

import { el } from "../dom.js";
import { checkButton, removeButton, removeCommand } from "../parts/buttons.js";
import { changeCard } from "../parts/change.js";
import { card, empty, facts, originLink, pending, remark, time } from "../parts/controls.js";
import { indexProgress, sourceProgress } from "../parts/progress.js";
import { figures, isUnread, sourcePills } from "../parts/source-facts.js";
import { troubleCard } from "../parts/trouble.js";
import { isRunning } from "../state/actions.js";
import { live } from "../state/live.js";
import { load } from "../state/resources.js";
import { href } from "../state/route.js";
import { counted, duration, number, until } from "../text/format.js";

/** @import {Change, Overview, Source} from "../shapes.js" */
/** @import {Resource} from "../state/resources.js" */

const LATEST_CHANGES = 5;

/** @param {Overview} overview @param {URLSearchParams} params */
export function source(overview, params) {
  const name = params.get("name") ?? "";
  const source = overview.sources.find((candidate) => candidate.name === name);
  const troubles = overview.troubles.filter((trouble) => trouble.source === name).map((trouble) => troubleCard(trouble, overview));
  if (!source) {
    const absent = isRunning("remove", name) ? el("p", "busy", "Removing its pages…") : empty("There is no source of this name.");
    return [el("h1", {}, name || "Source"), troubles.length > 0 ? troubles : absent];
  }
  const mayRemove = overview.allows_add && source.is_website;
  const progress = sourceProgress(name, isUnread(overview, name));
  return [
    el("div", "row",
      el("div", "grow", el("div", "row", el("h1", {}, name), sourcePills(source, overview)), originLink(source.location)),
      el("div", "row tight", checkButton(overview, name), mayRemove && removeButton(name, source.pages))),
    troubles,
    progress && el("div", "card", progress),
    indexProgress(),
    figures([source]),
    card("Its promise",
      promise(source),
      source.advice.map((advice) => remark("info", advice)),
      el("div", "row tight",
        el("a", { class: "button", href: href("pages", { source: name }) }, `See its ${counted(source.pages, "page")}`),
        el("a", { class: "button", href: href("search", { source: name }) }, "Search it")),
      !mayRemove && removeCommand(overview, name)),
    latestChanges(name),
  ];
}

/** @param {Source} source */
function promise({ max_age_seconds, withhold_after_seconds, next_scan, last_changed, checks_per_day, stream }) {
  return facts([
    ["Promise", `No page goes unconfirmed for more than ${duration(max_age_seconds)}.`],
    ["Past that", withhold_after_seconds === null ? "A page is still served, and marked as stale." : `A page is marked as stale, and hidden after ${duration(withhold_after_seconds)}.`],
    ["Stream", stream && (stream.lag_seconds === null ? "It has not caught up yet." : `It last caught up ${duration(stream.lag_seconds)} ago.`)],
    ["Next check", !stream && next_scan && time(next_scan, until)],
    ["Planned", checks_per_day >= 1 && `About ${number(checks_per_day)} checks a day, most of them for the pages that change most.`],
    ["Last change", time(last_changed)],
  ]);
}

/** @param {string} source */
function latestChanges(source) {
  /** @type {Resource<{changes: Change[]}>} */
  const latest = load("changes", { source, newest: true, limit: LATEST_CHANGES }, { news: live.activity?.seq });
  if (latest.data?.changes.length === 0) return null;
  return el(
    "section",
    "stack",
    el("div", "row", el("h2", "grow", "Latest changes"), el("a", { class: "button", href: href("changes", { source }) }, "See all")),
    pending(latest),
    latest.data?.changes.map((change) => changeCard(change, "h3")),
  );
}
