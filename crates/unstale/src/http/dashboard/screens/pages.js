// Every page that the index knows of, and a way to ask about any other address.

import { el } from "../dom.js";
import { choice, field, screenForm, sourceChoice, textField } from "../parts/controls.js";
import { pageList } from "../parts/page-list.js";

/** @import {Overview} from "../shapes.js" */

const STATES = [["", "All"], ["indexed", "Indexed"], ["failing", "Failing"], ["held", "Held"], ["duplicate", "Duplicate"], ["removed", "Removed"], ["skipped", "Skipped"]];

/** @param {Overview} overview @param {URLSearchParams} params */
export function pages(overview, params) {
  const { source, state, containing } = Object.fromEntries(params);
  return [
    el("h1", {}, "Pages"),
    screenForm("pages", "row controls leading", textField("Title or address contains", "containing", { type: "search" }), sourceChoice(overview), choice("State", "state", STATES), el("button", {}, "Find")),
    el("details", {},
      el("summary", {}, "Is a page missing?"),
      screenForm("page", "row controls", field("Its address", { name: "url", placeholder: "https://…", inputmode: "url", autocapitalize: "none", required: true }), el("button", {}, "Explain"))),
    // A page that has never been read does not have the state `failing`, but it belongs in that list.
    pageList({ source, containing, ...(state === "failing" ? { failing: true } : { state }) }, "No page matches."),
  ];
}
