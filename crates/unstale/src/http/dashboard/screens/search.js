// Search, with filters, sorting and grouping, and the age of each hit.

import { el } from "../dom.js";
import { age, choice, empty, listEnd, remark, screenForm, sourceChoice, textField } from "../parts/controls.js";
import { passageView } from "../parts/passage.js";
import { troubleNotes } from "../parts/trouble.js";
import { loadList } from "../state/resources.js";
import { splitFilters } from "../text/filters.js";
import { askNow } from "./ask.js";

/** @import {Found, Hit, Overview} from "../shapes.js" */
/** @import {List} from "../state/resources.js" */

const BATCH_SIZE = 10;
/** The value of `group_by` that shows every passage. With none, each page is shown once. */
const UNGROUPED = "-";
/** The choices offer this many of the fields that the latest hits had. */
const MOST_FIELDS = 12;
const MODES = [["", "Words, meaning"], ["keyword", "Words only"], ["vector", "Meaning only"]];
const AGES = [["", "Any age"], ["1m", "A minute"], ["10m", "10 minutes"], ["1h", "An hour"], ["1d", "A day"]];
/** Marking these would only clutter a passage. */
const COMMON_WORDS = new Set("and are can does for from has have how much not that the this what when where which who why with you".split(" "));

/** @type {string[]} */
let knownFields = [];

/** @param {Overview} overview @param {URLSearchParams} params */
export function search(overview, params) {
  const query = queryOf(params);
  const isAsked = query.q || query.sort || query.filter.length > 0 || query.group_by;
  /** @type {?List<Found>} */
  const list = isAsked ? loadList("search", query, ({ next_offset }) => (next_offset ? { offset: next_offset } : null)) : null;
  const hits = list?.replies.flatMap((found) => found.hits) ?? [];
  const problems = new Set(list?.replies.flatMap((found) => found.problems ?? []));
  if (hits.length > 0) knownFields = fieldsOf(hits);
  const marked = new Set(query.q.toLowerCase().match(/[\p{L}\p{N}]{3,}/gu)?.filter((word) => !COMMON_WORDS.has(word)));
  const source = params.get("source");
  return [
    el("h1", {}, "Search"),
    controls(overview, params),
    !list && empty("Type some words. Or give only a filter, a source or an order, to list pages."),
    list && troubleNotes(overview, source, Boolean(query.q) && !query.sort && query.mode !== "keyword"),
    [...problems].map((problem) => remark("warn", problem)),
    hits.length > 0 && query.q && el("div", "row", el("p", "dim grow", "Looking for an answer rather than a list?"), el("button", { onclick: () => askNow(query.q, source ?? "") }, "Ask this")),
    hits.map((hit) => el("article", { key: hit.id, class: "card" }, passageView(hit, "h2", age(hit), marked))),
    el("div", { role: "status" }, list && list.replies.length > 0 && (hits.length === 0 ? empty("Nothing matches.") : el("p", "unseen", `${hits.length} results`))),
    list && listEnd(list, query.max_age ? "Searching, and checking old pages at their origins…" : "Searching…"),
  ];
}

/** @param {URLSearchParams} params */
function queryOf(params) {
  const { q = "", filter = "", source, sort, group_by, mode, max_age } = Object.fromEntries(params);
  // A list has one hit a page already, and no ranking that a mode could choose.
  const isListing = !q || Boolean(sort);
  return {
    q,
    k: BATCH_SIZE,
    filter: [...splitFilters(filter), ...(source ? [`source=${source}`] : [])],
    sort,
    group_by: group_by === UNGROUPED ? null : (group_by ?? (isListing ? null : "url")),
    mode: isListing ? null : mode,
    max_age,
  };
}

/** Returns the names of the hits' fields that have single values. @param {Hit[]} hits */
function fieldsOf(hits) {
  const names = hits.flatMap((hit) => Object.keys(hit.fields).filter((name) => typeof hit.fields[name] !== "object"));
  return [...new Set(names)].slice(0, MOST_FIELDS).sort();
}

/** On a phone the choices are folded away until one is made, so that the first hit is in sight. @param {Overview} overview @param {URLSearchParams} params */
function controls(overview, params) {
  const isRoomy = matchMedia("(width > 900px)").matches;
  const hasOptions = ["source", "sort", "group_by", "mode", "max_age"].some((name) => params.has(name));
  const orders = knownFields.flatMap((name) => [[name, `${name}, lowest first`], [`-${name}`, `${name}, highest first`]]);
  return screenForm("search", "card",
    el("div", "row controls",
      textField("Words", "q", { id: "q", type: "search", placeholder: "reset a password", autofocus: true }),
      textField("Filters", "filter", { placeholder: "price<100, language=en", autocapitalize: "none", spellcheck: "false" }),
      el("button", "primary", "Search")),
    el("details", { open: isRoomy || hasOptions }, el("summary", "when-narrow", "Source, order and more"), el("div", "row controls",
      sourceChoice(overview),
      choice("Order", "sort", [["", "Best match"], ["title", "Title"], ["-scraped_at", "Newest text"], ...orders]),
      choice("One result for each", "group_by", [["", "Page"], [UNGROUPED, "Passage"], ["source", "Source"], ...knownFields.map((name) => [name, name])]),
      overview.has_embedder && choice("Match by", "mode", MODES),
      choice("Confirmed within", "max_age", AGES))),
  );
}
