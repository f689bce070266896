// Answers a question as it is written, with citations that open at their section and show their age.

import { el, redraw } from "../dom.js";
import { age, field, form, isWeb, pageHref, remark } from "../parts/controls.js";
import { troubleNotes } from "../parts/trouble.js";
import { Unauthorized, events } from "../state/api.js";
import { sourceNames } from "../state/live.js";
import { go, href } from "../state/route.js";
import { markdown } from "../text/markdown.js";

/** @import {Answer, Citation, Overview} from "../shapes.js" */

/**
 * @typedef {object} Exchange One question, and its answer as far as it has come.
 * @property {number} id
 * @property {string} question
 * @property {string} source The one source to answer from, or nothing for all.
 * @property {Answer} answer
 * @property {string} error
 * @property {?AbortController} writing Stops the answer. It is null once that has ended.
 */

const EXCHANGES_KEPT = 10;

/** The newest comes first. A question is no part of the address, since opening a link must not run up a model's bill. @type {Exchange[]} */
let exchanges = [];

/** @param {Overview} overview */
export function ask(overview) {
  const sources = [el("option", { value: "" }, "All"), sourceNames(overview).map((name) => el("option", { key: name, value: name }, name))];
  const submit = (/** @type {Record<string, string>} */ { question, source }) => question && askNow(question, source);
  return [
    el("div", "stack narrow",
      el("h1", {}, "Ask"),
      form(submit, { class: "row controls leading" },
        field("Question", { name: "question", placeholder: "How much does the team plan cost?", required: true, autofocus: true, enterkeyhint: "send" }),
        el("label", "choice", "Source", el("select", { name: "source" }, sources)),
        el("button", "primary", "Ask")),
      !overview.has_chat_model && el("p", "dim", "This index has no chat model, so an answer quotes the passages that bear on the question."),
      troubleNotes(overview, null, true),
      el("div", { class: "stack", "aria-live": "polite" }, exchanges.map(exchangeCard))),
  ];
}

/** Opens this screen, and asks. @param {string} question @param {string} source */
export async function askNow(question, source) {
  const writing = new AbortController();
  /** @type {Exchange} */
  const exchange = { id: (exchanges[0]?.id ?? 0) + 1, question, source, answer: { answer: "", citations: [] }, error: "", writing };
  exchanges[0]?.writing?.abort();
  exchanges = [exchange, ...exchanges].slice(0, EXCHANGES_KEPT);
  go("ask");
  try {
    await write(exchange, writing.signal);
  } catch (error) {
    if (error instanceof Unauthorized) exchanges = exchanges.filter((other) => other !== exchange);
    exchange.error = writing.signal.aborted ? "the answer was stopped before its end" : `the answer failed: ${/** @type {Error} */ (error).message}`;
  }
  exchange.writing = null;
  redraw();
}

/** @param {Exchange} exchange @param {AbortSignal} signal */
async function write(exchange, signal) {
  const { question, source } = exchange;
  for await (const { name, data } of events("ask", { question, filters: source ? [`source=${source}`] : [] }, signal)) {
    if (name === "error") throw new Error(data.detail);
    if (name === "done") {
      exchange.answer = data;
      return;
    }
    exchange.answer.answer += data.text;
    redraw();
  }
  throw new Error("the server broke off");
}

/** A citation opens at its origin if that is on the web, and else at its section of the indexed text. @param {Citation} citation */
const target = (citation) => (isWeb(citation.link) ? { href: citation.link, target: "_blank", rel: "noreferrer" } : { href: pageHref(citation) });

/** @param {Exchange} exchange */
function exchangeCard({ id, question, source, answer: { answer, citations, problems }, error, writing }) {
  const citation = (/** @type {number} */ number) => {
    const cited = citations.find((candidate) => candidate.number === number);
    return cited && el("a", { class: "cite", "aria-label": `Citation ${number}: ${cited.title}`, ...target(cited) }, `${number}`);
  };
  return el(
    "article",
    { key: id, class: "card roomy", "aria-busy": writing !== null },
    el("h2", {}, question),
    markdown(answer, { citation }),
    writing && el("div", "row", el("p", "dim busy grow", answer ? "Writing…" : "Looking for passages…"), el("button", { onclick: () => writing.abort() }, "Stop")),
    error && remark("bad", error),
    problems?.map((problem) => remark("warn", problem)),
    citations.length > 0 && el("ol", { class: "rows", "aria-label": "Citations" }, citations.map(citationRow)),
    !writing && el("div", "row", el("a", { class: "button", href: href("search", { q: question, source }) }, "See all matching passages")),
  );
}

/** @param {Citation} citation */
function citationRow(citation) {
  return el("li", {}, el("div", "row",
    el("div", "grow",
      el("span", "cite", `${citation.number}`), " ", el("a", target(citation), citation.title || citation.url),
      el("p", "address", citation.link)),
    age(citation),
    isWeb(citation.link) && el("a", { class: "button", href: pageHref(citation) }, "As indexed")));
}
