// The first screen: what is wrong, if anything is, and then each source and the last while in charts.

import { el } from "../dom.js";
import { checkButton } from "../parts/buttons.js";
import { changesChart, freshnessChart } from "../parts/charts.js";
import { card, pending, pill, sourceLink, time } from "../parts/controls.js";
import { indexProgress, sourceProgress } from "../parts/progress.js";
import { figures, freshness, isUnread, sourcePills } from "../parts/source-facts.js";
import { troubleCard } from "../parts/trouble.js";
import { live } from "../state/live.js";
import { load } from "../state/resources.js";
import { adjust, href } from "../state/route.js";
import { counted, duration } from "../text/format.js";
import { welcome } from "./add.js";

/** @import {History, Overview, Source} from "../shapes.js" */
/** @import {Resource} from "../state/resources.js" */

const SPANS = [["10m", "10 min"], ["1h", "Hour"], ["1d", "Day"], ["7d", "Week"], ["30d", "Month"]];
const WORST_FIRST = ["broken", "degraded", "ok"];

/** @param {Overview} overview @param {URLSearchParams} params */
export function overview(overview, params) {
  const { sources, troubles } = overview;
  if (sources.length + troubles.length === 0) return welcome(overview);
  // What was true before the server went away must not be announced as if it still were.
  const headline = live.outage ? el("h1", "headline dot plain", "The index's state is unknown") : troubles.length === 0 && el("h1", "headline dot good", "Every source is within its promise");
  const sorted = sources.toSorted((a, b) => WORST_FIRST.indexOf(a.health) - WORST_FIRST.indexOf(b.health));
  return [
    headline,
    troubles.map((trouble, place) => troubleCard(trouble, overview, headline || place > 0 ? "h2" : "h1")),
    indexProgress(),
    sources.length > 0 && figures(sources),
    el("section", "card",
      el("div", "row", el("h2", "grow", "Sources"), el("a", { class: "button", href: href("add") }, "Add a site")),
      el("ul", "rows", sorted.map((source) => sourceRow(source, overview)))),
    sources.length > 0 && charts(sources, params.get("span") ?? "1d"),
    followers(overview),
  ];
}

/** @param {Source} source @param {Overview} overview */
function sourceRow(source, overview) {
  const { name, stream } = source;
  const fresh = freshness([source]);
  const lag = stream && stream.lag_seconds !== null && ` · ${duration(stream.lag_seconds)} behind its stream`;
  return el(
    "li",
    { key: name },
    el("div", "row",
      el("div", "grow",
        el("div", "row tight", el("h3", {}, sourceLink(name)), sourcePills(source, overview)),
        el("p", "dim", counted(source.pages, "page"), fresh && ` · ${fresh} fresh`, source.last_changed && [" · last change ", time(source.last_changed)], lag)),
      checkButton(overview, name)),
    sourceProgress(name, isUnread(overview, name)),
  );
}

/** @param {Source[]} sources @param {string} span */
function charts(sources, span) {
  /** @type {Resource<History>} */
  const history = load("history", { span }, { isLive: true });
  const buttons = SPANS.map(([value, label]) => el("button", { "aria-pressed": value === span, onclick: () => adjust({ span: value }) }, label));
  return el(
    "section",
    "card",
    el("div", "row", el("h2", "grow", "Over time"), el("div", { class: "segments", role: "group", "aria-label": "Time span" }, buttons)),
    el("div", "pair",
      pending(history),
      history.data && el("div", "stack", el("h3", "dim", "Estimated freshness"), freshnessChart(history.data, sources)),
      history.data && el("div", "stack", el("h3", "dim", "Pages that changed"), changesChart(history.data))),
  );
}

/** @param {Overview} overview */
function followers({ sinks, notify }) {
  const state = (/** @type {number} */ behind, /** @type {string} */ noun, /** @type {boolean} */ isStuck) => {
    if (behind === 0) return isStuck ? pill("bad", "failing") : pill("good", "up to date");
    return pill(isStuck ? "bad" : "info", `${counted(behind, noun)} behind`);
  };
  const rows = [
    ...sinks.map((sink) => [el("h3", {}, sink.name), state(sink.pending, "page", sink.error !== null || sink.refused > 0), el("p", "dim", `${sink.kind}, ${sink.collection} · last written `, time(sink.last_delivered))]),
    ...notify.map((receiver) => [el("h3", {}, receiver.name), state(receiver.pending, "event", receiver.error !== null), el("p", "dim", "receives webhooks")]),
  ];
  return rows.length > 0 && card("Sinks and webhooks", el("ul", "rows", rows.map((row) => el("li", {}, el("div", "row tight", row)))));
}
