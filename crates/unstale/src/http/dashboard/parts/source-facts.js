// Words how one source is doing, for the overview and for its own screen.

import { el } from "../dom.js";
import { href } from "../state/route.js";
import { duration, number, percent } from "../text/format.js";
import { pill } from "./controls.js";

/** @import {Overview, Source} from "../shapes.js" */

/** @param {Overview} overview @param {string} name */
export const isUnread = ({ troubles }, name) => troubles.some(({ kind, source }) => kind === "unread" && source === name);

/** Whether all of a source is failing. Pages that were never read count as failing too, so the counts alone do not tell. @param {Source} source */
export function isUnreachable({ failing, held, pages, failing_since, last_scanned }) {
  const wasConfirmedSince = last_scanned && failing_since && Date.parse(last_scanned) > Date.parse(failing_since);
  return failing > 0 && failing + held >= pages && !wasConfirmedSince;
}

/** Returns a label for each thing that is wrong, which leads to the pages that it concerns. @param {Source} source @param {Overview} overview */
export function sourcePills(source, overview) {
  const { name, failing, held, withheld, stale } = source;
  if (isUnread(overview, name)) return [pill("info", "first reading")];
  if (source.health === "ok") return [pill("good", `within ${duration(source.max_age_seconds)}`)];
  const counts = [
    { count: failing, word: "failing", tone: "warn", address: href("pages", { source: name, state: "failing" }) },
    { count: held, word: "held", tone: "bad", address: href("held", { source: name }) },
    { count: withheld, word: "hidden", tone: "bad", address: href("source", { name }) },
    { count: stale, word: "overdue", tone: "bad", address: href("source", { name }) },
  ].filter(({ count }) => count > 0);
  if (counts.length === 0) return [pill(source.health === "broken" ? "bad" : "warn", "needs attention")];
  return counts.map(({ count, word, tone, address }) => el("a", { key: word, class: `pill ${tone}`, href: address }, `${number(count)} ${word}`));
}

/** Returns the estimated share of pages that match their origins. Nothing is known of a page that cannot be checked. @param {Source[]} sources */
export function freshness(sources) {
  const known = sources.map((source) => Math.max(0, source.pages - source.failing));
  const pages = known.reduce((a, b) => a + b, 0);
  return pages > 0 ? percent(sources.reduce((sum, source, place) => sum + source.freshness * known[place], 0) / pages) : null;
}

/** @param {string} value @param {string} label */
export const figure = (value, label) => el("div", "card figure", el("strong", {}, value), el("span", "dim", label));

/** Returns the figures of some sources together. @param {Source[]} sources */
export function figures(sources) {
  const sum = (/** @type {(source: Source) => number} */ part) => sources.reduce((total, source) => total + part(source), 0);
  const fresh = freshness(sources);
  const failing = sum((source) => source.failing);
  const unknown = failing > 0 ? "freshness, while checks fail" : "freshness, as no page is indexed";
  return el(
    "div",
    "figures",
    figure(fresh ?? "Unknown", fresh ? `estimated to match their origins${failing > 0 ? `, apart from ${number(failing)} failing` : ""}` : unknown),
    figure(number(sum((source) => source.pages)), `pages, ${number(sum((source) => source.stale))} overdue`),
    figure(number(sum((source) => source.embeddings_saved)), "embeddings saved"),
    figure(number(sum((source) => source.checks_saved_per_day)), "checks saved a day"),
  );
}
