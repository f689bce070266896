// Shows a passage that a search or a standing question found.

import { el, memo } from "../dom.js";
import { press, presses } from "../state/route.js";
import { fieldValue } from "../text/format.js";
import { inline } from "../text/inline.js";
import { markdown } from "../text/markdown.js";
import { originLink, pageLink, pill } from "./controls.js";

/** @import {Child} from "../dom.js" */
/** @import {Passage} from "../shapes.js" */

const MOST_FIELDS = 6;
const LONGEST_VALUE = 40;
/** A passage of more lines, such as a list or a table, is folded so that the hits below it are near. */
const MOST_LINES = 14;

/** @param {string} heading */
const unmarked = (heading) => heading.replace(/[`\\]/g, "");

/** @param {Passage} passage @param {"h2" | "h3"} heading @param {Child} [badge] @param {Set<string>} [marked] */
export function passageView(passage, heading, badge = null, marked = undefined) {
  const section = passage.heading.split(" > ").filter((part) => part && unmarked(part) !== unmarked(passage.title)).join(" › ");
  const { price, currency, ...others } = passage.fields;
  const fields = Object.entries(others).filter(([, value]) => typeof value !== "object" && `${value}`.length <= LONGEST_VALUE);
  const isFolded = passage.text.split("\n").filter(Boolean).length > MOST_LINES && presses(passage.id) === 0;
  const labels = [
    price !== undefined && pill("info", `${fieldValue(price)} ${currency ?? ""}`.trim()),
    fields.slice(0, MOST_FIELDS).map(([name, value]) => pill("plain", `${name}: ${value}`)),
  ];
  return [
    el("div", "row top",
      el("div", "grow", el(heading, {}, pageLink(passage)), section && el("p", "section", inline(section)), originLink(passage.link)),
      badge),
    el("div", isFolded ? "folded" : "", memo(passage, () => markdown(withoutItsHeadings(passage), { marked }))),
    isFolded && el("button", { class: "more", onclick: () => press(passage.id) }, "Show all of it"),
    (price !== undefined || fields.length > 0) && el("p", "row tight", labels),
  ];
}

/** The headings that open a passage are shown above it already. @param {Passage} passage */
function withoutItsHeadings({ text, title, heading }) {
  const shown = [title, ...heading.split(" > ")].map(unmarked);
  const lines = text.split("\n");
  const start = lines.findIndex((line) => line !== "" && !(line.startsWith("#") && shown.includes(unmarked(line.replace(/^#+ /, "")))));
  return lines.slice(Math.max(0, start)).join("\n");
}
