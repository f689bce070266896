// The change log, newest first.

import { el } from "../dom.js";
import { changeCard } from "../parts/change.js";
import { choice, empty, listEnd, screenForm, sourceChoice, textField } from "../parts/controls.js";
import { live } from "../state/live.js";
import { load, loadList } from "../state/resources.js";
import { go } from "../state/route.js";

/** @import {Change, Overview} from "../shapes.js" */
/** @import {List, Resource} from "../state/resources.js" */

const BATCH_SIZE = 25;
const KINDS = [["", "All"], ["added", "Added"], ["changed", "Changed"], ["removed", "Removed"]];
const DIRECTIONS = [["", "Either way"], ["fell", "Fell"], ["rose", "Rose"]];

/** @param {Overview} overview @param {URLSearchParams} params */
export function changes(overview, params) {
  const { source, kind, field, direction, url } = Object.fromEntries(params);
  const filters = { source, kind, field, url, direction: field ? direction : null };
  /** @type {List<{changes: Change[], next: ?number}>} */
  const list = loadList("changes", { ...filters, newest: true, limit: BATCH_SIZE }, ({ next }) => (next === null ? null : { before: next }));
  const found = list.replies.flatMap((reply) => reply.changes);
  // New changes are only announced, since adding them would move the list under its reader.
  /** @type {?Resource<{changes: Change[]}>} */
  const newer = list.replies.length > 0 ? load("changes", { ...filters, since: found[0]?.seq, limit: 1 }, { news: live.activity?.seq }) : null;
  const seenFields = new Set(found.flatMap((change) => Object.keys(change.fields)));
  return [
    el("div", "row title", el("h1", "grow", "Changes"), Boolean(newer?.data?.changes.length) && el("button", { class: "primary", onclick: () => go("changes", filters) }, "Show new changes")),
    screenForm("changes", "row controls",
      sourceChoice(overview),
      choice("Kind", "kind", KINDS),
      textField("Field that changed", "field", { type: "search", placeholder: "price", list: "fields", autocapitalize: "none" }),
      el("datalist", { id: "fields" }, [...seenFields].map((value) => el("option", { value }))),
      field && choice("Its value", "direction", DIRECTIONS),
      el("button", {}, "Narrow")),
    url && el("p", "dim", "Only the changes of ", url, " are listed."),
    found.map((change) => changeCard(change)),
    found.length === 0 && list.replies.length > 0 && empty(params.size > 0 ? "No such change is on record." : "No change is on record."),
    listEnd(list),
  ];
}
