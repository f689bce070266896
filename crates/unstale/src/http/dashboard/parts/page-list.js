// Lists pages with their states and times. On a phone each row becomes a small card.

import { el } from "../dom.js";
import { loadList } from "../state/resources.js";
import { plainCause } from "../text/causes.js";
import { until } from "../text/format.js";
import { message } from "../text/inline.js";
import { empty, listEnd, pageLink, pill, time } from "./controls.js";

/** @import {Child} from "../dom.js" */
/** @import {Page} from "../shapes.js" */
/** @import {Query} from "../state/api.js" */
/** @import {List} from "../state/resources.js" */

const BATCH_SIZE = 50;
const TIMES = ["Confirmed", "Changed", "Next check"];

/** @param {Page} page */
export const statePill = (page) => (page.withheld ? pill("bad", "hidden") : pill(page.state, page.state));

/** @param {Query} query @param {string} whenEmpty */
export function pageList(query, whenEmpty) {
  /** @type {List<{pages: Page[], next: ?number}>} */
  const list = loadList("pages", { ...query, limit: BATCH_SIZE }, ({ next }) => (next === null ? null : { after: next }), { isLive: true });
  const pages = list.replies.flatMap((reply) => reply.pages);
  const head = el("tr", {}, ["Page", "State", ...TIMES].map((name) => el("th", { scope: "col" }, name)));
  return [
    pages.length > 0 && el("div", "card", el("table", "pages", el("thead", {}, head), el("tbody", {}, pages.map(row)))),
    pages.length === 0 && list.replies.length > 0 && empty(whenEmpty),
    listEnd(list),
  ];
}

/** @param {Page} page */
function row(page) {
  /** @type {Child[]} */
  const times = [time(page.last_scanned), time(page.last_changed), page.next_scan ? time(page.next_scan, until) : "with its source"];
  return el(
    "tr",
    { key: `${page.source} ${page.url}` },
    el("td", {}, pageLink(page), page.title && el("p", "address", page.url), page.error && el("p", `cause ${page.state}`, message(plainCause(page.error)))),
    el("td", {}, statePill(page)),
    times.map((value, place) => el("td", { class: "dim", "data-label": TIMES[place] }, value)),
  );
}
