// Shows how a page's text and fields changed.

import { el, memo } from "../dom.js";
import { press, presses } from "../state/route.js";
import { diffRows } from "../text/diff.js";
import { fieldValue } from "../text/format.js";
import { markdown } from "../text/markdown.js";
import { pageLink, pill, time } from "./controls.js";

/** @import {Change, Comparison} from "../shapes.js" */

/** A longer diff shows this many rows until the rest is asked for. */
const ROWS_AT_FIRST = 9;

/** @param {Comparison} comparison @param {string} name Tells this comparison from the others on its screen. */
export function difference(comparison, name) {
  const fields = Object.entries(comparison.fields).map(([field, { from, to }]) =>
    el("p", {}, el("span", "dim", field), " ", el("del", {}, fieldValue(from)), " → ", el("ins", {}, fieldValue(to))),
  );
  const whole = memo(comparison, () => el("div", { class: "diff", dir: "auto" }, ...diffRows(comparison.diff)));
  const isCut = whole.children.length > ROWS_AT_FIRST && presses(name) === 0;
  return [
    fields.length > 0 && el("div", "row fields", fields),
    whole.children.length > 0 && (isCut ? { ...whole, children: whole.children.slice(0, ROWS_AT_FIRST) } : whole),
    isCut && el("button", { class: "more", onclick: () => press(name) }, "Show the whole change"),
  ];
}

/** Shows one entry of the change log. @param {Change} change @param {"h2" | "h3"} [heading] */
export function changeCard(change, heading = "h2") {
  const name = `change ${change.seq}`;
  return el(
    "article",
    { key: name, class: "card" },
    el("div", "row", pill(change.kind, change.kind), el(heading, "grow", pageLink(change)), el("p", "dim", change.source, " · ", time(change.at))),
    change.kind === "changed" ? difference(change, name) : change.diff && wholeText(change, name),
  );
}

/** The diff of an added or removed page is its whole text, which is built only on request. @param {Change} change @param {string} name */
function wholeText(change, name) {
  const isOpen = presses(name) % 2 === 1;
  const ontoggle = (/** @type {{target: HTMLDetailsElement}} */ { target }) => target.open === isOpen || press(name);
  const text = () => markdown(change.diff.replace(/^@@.*\n|^[+-]/gm, ""));
  return el("details", { open: isOpen, ontoggle }, el("summary", {}, change.kind === "added" ? "Its text" : "Its last text"), isOpen && memo(change, text));
}
