// Search, with filters and the age of each hit.

import { get } from "./api.js";
import { ago, choice, el, form, originLink, pageLink, pill } from "./dom.js";
import { sourceChoice } from "./timeline.js";

/** @import {Hit} from "./api.js" */

/** @param {URLSearchParams} params */
export async function search(params) {
  const input = (/** @type {string} */ name, /** @type {string} */ placeholder) => el("input", { name, id: name, placeholder, value: params.get(name) ?? "" });
  const controls = form(
    "search",
    el("label", "grow", "Question", input("q", "How much does the team plan cost?")),
    el("label", {}, "Filters", input("filter", "price<100; language=en")),
    await sourceChoice(params),
    choice("Mode", "mode", params, ["hybrid", "keyword", "vector"]),
    choice("No older than", "max_age", params, ["", "1m", "10m", "1h", "1d"]),
    el("button", "primary", "Search"),
  );
  const results = await hits(params).catch((error) => [el("p", { class: "remark bad", role: "alert" }, `${error.message}`)]);
  return [el("h1", {}, "Search"), controls, ...results];
}

/** @param {URLSearchParams} params */
async function hits(params) {
  const [q, source] = [params.get("q")?.trim(), params.get("source")];
  if (!q) return [];
  const filter = [...(params.get("filter") ?? "").split(";").map((one) => one.trim()), source ? `source=${source}` : ""];
  /** @type {{hits: Hit[], problems?: string[]}} */
  const found = await get("search", { q, k: 10, filter, mode: params.get("mode"), max_age: params.get("max_age") });
  const problems = (found.problems ?? []).map((problem) => el("p", "remark warn", problem));
  return [...problems, ...(found.hits.length ? found.hits.map((hit) => card(hit, q)) : [el("p", "dim", "Nothing matches.")])];
}

/** @param {Hit} hit @param {string} query */
function card(hit, query) {
  const wanted = new Set(query.toLowerCase().match(/[\p{L}\p{N}]{4,}/gu));
  const text = hit.text.replace(/^#+ .*\n+/, "").split(/([\p{L}\p{N}]+)/u).map((word) => (wanted.has(word.toLowerCase()) ? el("mark", {}, word) : word));
  const fields = Object.entries(hit.fields).filter(([, value]) => typeof value !== "object").slice(0, 6);
  const age = pill(hit.stale ? "bad" : "good", `${hit.stale ? "stale: " : ""}checked ${ago(hit.last_scanned)}`);
  return el(
    "article",
    "card",
    el("div", "row", el("div", "grow", el("h2", {}, pageLink(hit), hit.heading !== hit.title && hit.heading && ` › ${hit.heading}`), originLink(hit.url)), age),
    el("p", "passage", ...text),
    fields.length > 0 && el("p", "row", ...fields.map(([name, value]) => pill("plain", `${name} ${`${value}`.slice(0, 30)}`))),
  );
}
