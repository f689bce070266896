// The change log, newest first.

import { get } from "./api.js";
import { wordDiff } from "./diff.js";
import { ago, choice, el, form, pageLink, paged, pill } from "./dom.js";

/** @import {Change, Query, Status} from "./api.js" */

/** @param {URLSearchParams} params */
export async function changes(params) {
  const [filter, log] = await Promise.all([sourceChoice(params), timeline({ source: params.get("source") })]);
  return [el("div", "row", el("h1", "grow", "Changes"), form("changes", filter)), ...log];
}

/** @param {URLSearchParams} params */
export async function sourceChoice(params) {
  /** @type {Status} */
  const { sources } = await get("status");
  return choice("Source", "source", params, ["", ...sources.map((source) => source.name)]);
}

/** @param {Query} query */
export async function timeline(query) {
  const list = el("div", "stack");
  const more = await paged(list, async (before) => {
    /** @type {{changes: Change[], next: ?number}} */
    const found = await get("changes", { ...query, newest: true, limit: 25, before });
    return [found.changes.map(entry), found.next];
  });
  return list.hasChildNodes() ? [list, more] : [el("p", "dim", "No change is on record.")];
}

/** @param {Change} change */
function entry(change) {
  const shown = (/** @type {unknown} */ value) => (typeof value === "string" ? value : JSON.stringify(value));
  const fields = Object.entries(change.fields).map(([name, { from, to }]) => el("p", {}, `${name} `, el("del", {}, shown(from)), " → ", el("ins", {}, shown(to))));
  const whole = el("details", {}, el("summary", {}, "Its text"));
  whole.addEventListener("toggle", () => whole.append(el("pre", "diff", change.diff.replace(/^@@.*\n|^[+-]/gm, ""))), { once: true });
  return el(
    "article",
    "card",
    el("div", "row", pill(change.kind), el("h2", "grow", pageLink(change)), el("time", { class: "dim", datetime: change.at, title: change.at }, `${change.source} · ${ago(change.at)}`)),
    ...fields,
    change.diff !== "" && (change.kind === "changed" ? wordDiff(change.diff) : whole),
  );
}
