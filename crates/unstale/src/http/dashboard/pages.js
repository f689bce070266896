// The ledger, and one page: why it is in or out, its text and its history.

import { get, post } from "./api.js";
import { action, ago, choice, el, form, originLink, pageLink, paged, pill } from "./dom.js";
import { sourceChoice, timeline } from "./timeline.js";

/** @import {Page} from "./api.js" */

const STATES = ["", "indexed", "failing", "held", "duplicate", "removed", "skipped"];

/** @param {URLSearchParams} params */
export async function pages(params) {
  const rows = el("tbody", {});
  const more = await paged(rows, async (after) => {
    /** @type {{pages: Page[], next: ?number}} */
    const found = await get("pages", { source: params.get("source"), state: params.get("state"), after });
    return [found.pages.map(row), found.next];
  });
  const head = el("tr", {}, el("th", {}, "Page"), el("th", {}, "State"), ...["Scanned", "Changed", "Checked"].map((name) => el("th", "wide", name)));
  const lookup = form("page", el("label", "grow", "Why is a URL in or out?", el("input", { name: "url", placeholder: "https://…", required: "" })), el("button", {}, "Explain"));
  lookup.classList.add("grow");
  return [
    el("h1", {}, "Pages"),
    el("div", "row", form("pages", await sourceChoice(params), choice("State", "state", params, STATES)), lookup),
    rows.hasChildNodes() ? el("div", "card", el("table", {}, el("thead", {}, head), rows)) : el("p", "dim", "No page matches."),
    more,
  ];
}

/** @param {Page} page */
function row(page) {
  const times = [ago(page.last_scanned), ago(page.last_changed), page.timescale].map((text) => el("td", "dim wide", text));
  return el("tr", {}, el("td", {}, pageLink(page), el("p", "dim", page.error ?? page.url)), el("td", {}, pill(page.state)), ...times);
}

/** @param {URLSearchParams} params */
export async function page(params) {
  const url = params.get("url") ?? "";
  /** @type {{sources: {url: string, source: string, reasons: string[], page: ?Page}[]}} */
  const { sources } = await get("explain", { url });
  const known = sources.find((account) => account.page)?.page;
  /** @type {?{text: string}} */
  const shown = await get("show", { url }).catch(() => null);
  const check = action("Check now", () => post("refresh", { urls: [known?.url ?? url] }).then(() => "Checking it now"));
  const accounts = sources.map(({ source, reasons, page }) =>
    el("section", "card", el("div", "row", el("h2", {}, source), page ? pill(page.state) : pill("plain", "not indexed")), el("ul", {}, ...reasons.map((reason) => el("li", {}, reason)))),
  );
  return [
    el("div", "row", el("div", "grow", el("h1", {}, known?.title || url), originLink(known?.url ?? url)), check),
    ...accounts,
    shown && el("details", "card", el("summary", {}, "Its text now"), el("pre", {}, shown.text)),
    el("h2", {}, "History"),
    ...(await timeline({ url })),
  ];
}
