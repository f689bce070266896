// Shows a passage that a search or a standing question found.

import { el, memo } from "../dom.js";
import { fieldValue } from "../text/format.js";
import { inline } from "../text/inline.js";
import { markdown } from "../text/markdown.js";
import { originLink, pageLink, pill } from "./controls.js";

/** @import {Child} from "../dom.js" */
/** @import {Passage} from "../shapes.js" */

const MOST_FIELDS = 6;
const LONGEST_VALUE = 40;

/** @param {Passage} passage @param {"h2" | "h3"} heading @param {Child} [badge] @param {Set<string>} [marked] */
export function passageView(passage, heading, badge = null, marked = undefined) {
  const section = passage.heading.split(" > ").filter((part) => part && part !== passage.title).join(" › ");
  const { price, currency, ...others } = passage.fields;
  const fields = Object.entries(others).filter(([, value]) => typeof value !== "object" && `${value}`.length <= LONGEST_VALUE);
  const labels = [
    price !== undefined && pill("info", `${fieldValue(price)} ${currency ?? ""}`.trim()),
    fields.slice(0, MOST_FIELDS).map(([name, value]) => pill("plain", `${name}: ${value}`)),
  ];
  return [
    el("div", "row top",
      el("div", "grow", el(heading, {}, pageLink(passage)), section && el("p", "section", inline(section)), originLink(passage.link)),
      badge),
    memo(passage, () => markdown(withoutItsHeading(passage), { marked })),
    (price !== undefined || fields.length > 0) && el("p", "row tight", labels),
  ];
}

/** The headings that open a passage are shown above it already. @param {Passage} passage */
function withoutItsHeading({ text, title, heading }) {
  const shown = `${title} ${heading}`.replaceAll("`", "");
  const [opening = "", words = ""] = /^#+ (.*)\n+/.exec(text) ?? [];
  return shown.includes(words.replaceAll("`", "")) ? text.slice(opening.length) : text;
}
