// Charts as SVG. Their positions are percentages, so they fit any width while their text keeps its size.

import { el } from "../dom.js";
import { moment, now, number, percent } from "../text/format.js";

/** @import {Children} from "../dom.js" */
/** @import {History, Source} from "../shapes.js" */

const MOST_LINES = 5;
/** A daemon records at least this often, so a line breaks only where none ran. */
const LONGEST_GAP_MS = 360_000;
const HOUR_MS = 3_600_000;
const KINDS = /** @type {const} */ (["added", "changed", "removed"]);

/** Shares of the width and of the height, as the SVG's own coordinates. @param {number} share */
const x = (share) => share * 100;
/** @param {number} share */
const y = (share) => (1 - share) * 100;

/** @param {number} time @param {number} span The milliseconds that the chart covers. */
function when(time, span) {
  if (span > 48 * HOUR_MS) return new Date(time).toLocaleDateString("en-GB", { month: "short", day: "numeric" });
  return new Date(time).toLocaleTimeString("en-GB", { timeStyle: span < HOUR_MS / 12 ? "medium" : "short" });
}

/**
 * @param {string} label What the chart shows, for someone who cannot see it. @param {number} start @param {number} span
 * @param {(share: number) => string} scale @param {Children} marks
 */
function chart(label, start, span, scale, marks) {
  const rules = [0, 0.5, 1].map((share) => [
    el("line", { x1: 0, x2: "100%", y1: `${y(share)}%`, y2: `${y(share)}%` }),
    el("text", { x: -8, y: `${y(share)}%`, dy: 4, "text-anchor": "end" }, scale(share)),
  ]);
  const times = [0.125, 0.5, 0.875].map((share) => el("text", { x: `${x(share)}%`, y: "100%", dy: 20, "text-anchor": "middle" }, when(start + share * span, span)));
  const plot = el("svg", { viewBox: "0 0 100 100", preserveAspectRatio: "none" }, marks);
  return el("div", "chart", el("svg", { role: "img", "aria-label": label }, rules, times, plot));
}

/** @param {string[][]} entries Pairs of a tone and its name. */
const legend = (entries) => el("p", "row dim", entries.map(([tone, name]) => el("span", `dot ${tone}`, name)));

/** @param {(?number)[]} shares */
const least = (shares) => Math.min(1, ...shares.map((share) => share ?? 1));

/** Draws a line for each of the least fresh sources. Each ends in its freshness now. @param {History} history @param {Source[]} sources */
export function freshnessChart(history, sources) {
  const steps = history.added.length;
  const step = history.step_seconds * 1000;
  const all = sources.filter((source) => source.pages > 0).map(({ name, freshness, pages, failing }) => {
    const recorded = history.freshness[name] ?? [];
    const present = failing < pages ? freshness : null;
    return { name, present, shares: [...Array.from({ length: steps }, (_, place) => recorded[place] ?? null), present] };
  });
  const worst = all.toSorted((a, b) => least(a.shares) - least(b.shares)).slice(0, MOST_LINES);
  const series = all.filter((one) => worst.includes(one));
  const floor = Math.min(0.9, Math.floor(least(series.flatMap(({ shares }) => shares)) * 10) / 10);
  const lines = series.map(({ name, shares }, place) => {
    const moves = shares.map((share, at) => {
      if (share === null) return "";
      const point = `${x(Math.min(1, (at + 0.5) / steps))},${y((share - floor) / (1 - floor))}`;
      const recent = shares.slice(Math.max(0, at - Math.ceil(LONGEST_GAP_MS / step)), at);
      return recent.some((earlier) => earlier !== null) ? `L${point}` : `M${point}h0.01`;
    });
    return el("path", { class: `series-${place}`, d: moves.join("") }, el("title", {}, `${name}: at least ${percent(least(shares))}`));
  });
  const label = `Estimated freshness. ${series.map(({ name, present }) => `${name}: ${present === null ? "unknown" : percent(present)}.`).join(" ")}`;
  const scale = (/** @type {number} */ share) => `${Math.round((floor + share * (1 - floor)) * 100)}%`;
  return [chart(label, Date.parse(history.since), step * steps, scale, lines), legend(series.map(({ name }, place) => [`series-${place}`, name]))];
}

/** @param {History} history */
export function changesChart(history) {
  const steps = history.added.length;
  const start = Date.parse(history.since);
  const span = history.step_seconds * 1000 * steps;
  const totals = history.added.map((_, at) => KINDS.reduce((sum, kind) => sum + history[kind][at], 0));
  const top = 2 * Math.ceil(Math.max(1, ...totals) / 2);
  const bars = totals.map((_, at) => {
    let below = 0;
    return KINDS.filter((kind) => history[kind][at] > 0).map((kind) => {
      const count = history[kind][at];
      below += count;
      const box = { x: x((at + 0.12) / steps), width: x(0.76 / steps), y: y(below / top), height: x(count / top) };
      return el("rect", { class: kind, ...box }, el("title", {}, `${when(start + (span * at) / steps, span)}: ${number(count)} ${kind}`));
    });
  });
  const sums = KINDS.map((kind) => [kind, `${number(history[kind].reduce((a, b) => a + b))} ${kind}`]);
  const scale = (/** @type {number} */ share) => (share * top).toLocaleString("en", { notation: "compact" });
  return [chart(`Changes over time: ${sums.map(([, words]) => words).join(", ")}`, start, span, scale, bars), legend(sums)];
}

/** Draws each price for as long as it stood. @param {{price: number, since: string, until: ?string}[]} prices Oldest first. */
export function priceChart(prices) {
  const start = Date.parse(prices[0].since);
  const span = Math.max(1000, now() - start);
  const amounts = prices.map(({ price }) => price);
  const lowest = Math.min(...amounts);
  const highest = Math.max(...amounts);
  const share = (/** @type {number} */ price) => (highest > lowest ? (price - lowest) / (highest - lowest) : 0.5);
  const at = (/** @type {?string} */ time) => x(time ? Math.min(1, (Date.parse(time) - start) / span) : 1);
  const moves = prices.map(({ price, since, until }, place) => `${prices[place - 1]?.until === since ? "L" : "M"}${at(since)},${y(share(price))}H${at(until)}`);
  const scale = (/** @type {number} */ height) => {
    const price = lowest + height * (highest - lowest);
    return highest > lowest || height === 0.5 ? price.toLocaleString("en", price >= 10_000 ? { notation: "compact" } : { maximumFractionDigits: price < 1000 ? 2 : 0 }) : "";
  };
  const label = `The price since ${moment(prices[0].since)}: ${amounts.filter((price, place) => price !== amounts[place - 1]).join(", then ")}`;
  return chart(label, start, span, scale, [el("path", { class: "series-1", d: moves.join("") })]);
}
