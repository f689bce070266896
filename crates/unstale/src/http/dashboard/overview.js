// Is every source within its promise, and what was saved?

import { encode, get, post } from "./api.js";
import { changesChart, freshnessChart } from "./charts.js";
import { action, ago, counted, duration, el, number, percent, pill } from "./dom.js";

/** @import {History, Lag, Source, Status} from "./api.js" */

const SPANS = ["10m", "1h", "1d", "7d", "30d"];

/** @param {URLSearchParams} params */
export async function overview(params) {
  const span = params.get("span") ?? "1d";
  /** @type {[Status, History]} */
  const [status, history] = await Promise.all([get("status"), get("history", { span })]);
  const { sources } = status;
  if (sources.length === 0) return [el("h1", {}, "Nothing is indexed yet"), el("pre", {}, "unstale add https://docs.example.com/")];

  const sum = (/** @type {(source: Source) => number} */ part) => sources.reduce((total, source) => total + part(source), 0);
  const [pages, broken] = [sum((source) => source.pages), sum((source) => Number(!source.ok))];
  const needs = `${broken} of ${counted(sources.length, "source")} ${broken === 1 ? "needs" : "need"} attention`;
  const verdict = broken > 0 ? needs : status.ok ? "Every source is within its promise" : "A sink or receiver is behind";
  const spans = SPANS.map((one) => {
    const button = el("button", { "aria-pressed": `${one === span}`, id: `span-${one}` }, one);
    button.addEventListener("click", () => (location.hash = `#/?${encode({ span: one })}`));
    return button;
  });
  return [
    el("div", "row", el("h1", `grow dot ${status.ok ? "good" : "bad"}`, verdict), el("div", { class: "row", role: "group", "aria-label": "Time span" }, ...spans)),
    el(
      "div",
      "figures",
      figure(pages ? percent(sum((source) => source.freshness * source.pages) / pages) : "–", "estimated to match the live sites"),
      figure(number(pages), `pages, ${number(sum((source) => source.stale))} overdue`),
      figure(number(sum((source) => source.embeddings_saved)), "embeddings saved"),
      figure(number(sum((source) => source.checks_saved_per_day)), "checks saved a day"),
    ),
    el("div", "pair", el("section", "card", el("h2", {}, "Freshness"), ...freshnessChart(history)), el("section", "card", el("h2", {}, "Changes"), ...changesChart(history))),
    el("section", "card", el("h2", {}, "Sources"), ...sources.toSorted((a, b) => Number(a.ok) - Number(b.ok)).map(sourceRow)),
    status.sinks.length + status.notify.length + status.problems.length > 0 &&
      el("section", "card", el("h2", {}, "Sinks and receivers"), ...status.sinks.map((sink) => lagRow(sink, "page")),
        ...status.notify.map((receiver) => lagRow(receiver, "event")), ...status.problems.map((problem) => el("p", "remark warn", problem))),
  ];
}

/** @param {string} value @param {string} label */
const figure = (value, label) => el("div", "card", el("strong", {}, value), el("span", "dim", label));

/** @param {Lag} lag @param {string} noun */
function lagRow({ name, pending, error }, noun) {
  return el("p", "row", name, pending ? pill(error ? "bad" : "warn", `${counted(pending, noun)} behind`) : pill("good", "up to date"));
}

/** @param {Source} source */
function sourceRow(source) {
  const { name, stale, held, failing } = source;
  const promise = duration(source.max_age_seconds);
  const check = action("Check now", () => post("refresh", { source: name }).then(() => `Checking ${name}`));
  const consent = action(`Remove ${counted(held, "held page")}`, async () => {
    if (!confirm(`Remove the held pages of ${name} that are still gone? Do this only if the site really dropped them.`)) return;
    /** @type {{removed: number}} */
    const { removed } = await post(`sources/${encodeURIComponent(name)}/accept-removals`);
    dispatchEvent(new Event("hashchange"));
    return `Removed ${counted(removed, "page")}`;
  });
  [check.id, consent.id] = [`check-${name}`, `consent-${name}`];
  const facts = [counted(source.pages, "page"), `${percent(source.freshness)} fresh`, `scanned ${ago(source.last_scanned)}`, `changed ${ago(source.last_changed)}`];
  return el(
    "div",
    "source",
    el("div", "row",
      el("div", "grow",
        el("div", "row", el("h2", {}, el("a", { href: `#/pages?${encode({ source: name })}`, id: `source-${name}` }, name)),
          source.ok && pill("good", `within ${promise}`), stale > 0 && pill("bad", `${number(stale)} older than ${promise}`),
          held > 0 && pill("warn", `${number(held)} held`), failing > 0 && pill("warn", `${number(failing)} failing`)),
        el("p", "dim", facts.join(" · "))),
      held > 0 && consent, check),
    ...source.problems.map((problem) => el("p", "remark warn", problem)),
    ...source.advice.map((advice) => el("p", "remark changed", advice)),
  );
}
