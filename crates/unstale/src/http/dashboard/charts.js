// The two charts of the overview, as SVG.

import { el, fill, number, percent } from "./dom.js";

/** @import {History} from "./api.js" */

const [WIDTH, HEIGHT, LEFT, TOP, BOTTOM] = [500, 190, 52, 8, 166];
const MOST_LINES = 5;
/** A daemon records at least this often, so a line breaks only where none ran. */
const LONGEST_GAP_SECONDS = 360;
const KINDS = /** @type {const} */ (["added", "changed", "removed"]);

/** @param {string} tag @param {Record<string, string | number>} attributes @param {(Node | string)[]} children */
function svg(tag, attributes, ...children) {
  const spelled = Object.fromEntries(Object.entries(attributes).map(([name, value]) => [name, `${value}`]));
  return fill(document.createElementNS("http://www.w3.org/2000/svg", tag), spelled, children);
}

/** @param {History} history @param {number} step */
const x = (history, step) => LEFT + ((WIDTH - LEFT) * step) / history.added.length;

/** @param {number} share Of the chart's height. */
const y = (share) => BOTTOM - (BOTTOM - TOP) * share;

/** @param {History} history @param {number} step */
function when(history, step) {
  const time = new Date(Date.parse(history.since) + step * history.step_seconds * 1000);
  if (history.step_seconds > 3600) return time.toLocaleDateString([], { month: "short", day: "numeric" });
  return time.toLocaleTimeString([], { hour: "2-digit", minute: "2-digit", hourCycle: "h23" });
}

/** @param {History} history @param {string} label @param {(share: number) => string} scale @param {Node[]} marks */
function chart(history, label, scale, marks) {
  const rules = [0, 0.5, 1].flatMap((share) => [
    svg("line", { x1: LEFT, x2: WIDTH, y1: y(share), y2: y(share) }),
    svg("text", { x: LEFT - 8, y: y(share) + 4, "text-anchor": "end" }, scale(share)),
  ]);
  const times = [6, 18, 30, 42].map((step) => svg("text", { x: x(history, step), y: HEIGHT - 4, "text-anchor": "middle" }, when(history, step)));
  return svg("svg", { class: "chart", viewBox: `0 0 ${WIDTH} ${HEIGHT}`, role: "img", "aria-label": label }, ...rules, ...times, ...marks);
}

/** @param {[tone: string, name: string][]} entries */
const legend = (entries) => el("p", "row dim", ...entries.map(([tone, name]) => el("span", `dot ${tone}`, name)));

/** The least fresh sources, a line each. @param {History} history */
export function freshnessChart(history) {
  const least = (/** @type {(?number)[]} */ shares) => Math.min(1, ...shares.map((share) => share ?? 1));
  const series = Object.entries(history.freshness).sort(([, a], [, b]) => least(a) - least(b)).slice(0, MOST_LINES).sort();
  const floor = Math.min(0.9, Math.floor(least(series.flatMap(([, shares]) => shares)) * 10) / 10);
  const lines = series.map(([name, shares], index) => {
    const moves = shares.map((share, step) => {
      if (share === null) return "";
      const point = `${x(history, step + 0.5)},${y((share - floor) / (1 - floor))}`;
      const recent = shares.slice(Math.max(0, step - Math.ceil(LONGEST_GAP_SECONDS / history.step_seconds)), step);
      return recent.some((earlier) => earlier !== null) ? `L${point}` : `M${point}h0.1`;
    });
    return svg("path", { class: `series-${index}`, d: moves.join("") }, svg("title", {}, `${name}: at least ${percent(least(shares))}`));
  });
  const scale = (/** @type {number} */ share) => `${Math.round((floor + share * (1 - floor)) * 100)}%`;
  return [chart(history, "Estimated freshness over time", scale, lines), legend(series.map(([name], index) => [`series-${index}`, name]))];
}

/** @param {History} history */
export function changesChart(history) {
  const totals = history.added.map((_, step) => KINDS.reduce((sum, kind) => sum + history[kind][step], 0));
  const top = 2 * Math.ceil(Math.max(1, ...totals) / 2);
  const bars = totals.flatMap((_, step) => {
    let below = 0;
    return KINDS.filter((kind) => history[kind][step] > 0).map((kind) => {
      const count = history[kind][step];
      below += count;
      const box = { x: x(history, step) + 1, width: x(history, 1) - LEFT - 2, y: y(below / top), height: BOTTOM - y(count / top) };
      return svg("rect", { class: kind, rx: 1.5, ...box }, svg("title", {}, `${when(history, step)}: ${number(count)} ${kind}`));
    });
  });
  const sum = (/** @type {number[]} */ counts) => number(counts.reduce((a, b) => a + b));
  return [chart(history, "Changes over time", (share) => number(share * top), bars), legend(KINDS.map((kind) => [kind, `${sum(history[kind])} ${kind}`]))];
}
