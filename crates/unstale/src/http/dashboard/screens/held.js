// The pages of a source whose removal is held, to be looked through before consent.

import { el } from "../dom.js";
import { checkButton } from "../parts/buttons.js";
import { confirmFirst } from "../parts/confirm.js";
import { action, empty, screenForm, sourceLink, textField } from "../parts/controls.js";
import { pageList } from "../parts/page-list.js";
import { sourceProgress } from "../parts/progress.js";
import { acceptRemovals, isRunning } from "../state/actions.js";
import { counted } from "../text/format.js";

/** @import {Overview} from "../shapes.js" */

/** @param {Overview} overview @param {URLSearchParams} params */
export function held(overview, params) {
  const name = params.get("source") ?? "";
  const count = overview.sources.find((source) => source.name === name)?.held ?? 0;
  const isRemoving = isRunning("accept_removals", name);
  const title = el("h1", {}, "Held pages of ", sourceLink(name));
  if (count === 0 && !isRemoving) return [title, empty("No removal is held.")];
  const text = "Each page is checked once more, and goes only if its origin confirms the loss. One that has come back stays.";
  const ask = () => confirmFirst({ title: `Remove ${counted(count, "page")} of ${name}?`, text, label: "Remove", act: () => acceptRemovals(name) });
  return [
    title,
    el("section", "card",
      el("p", {}, `${counted(count, "page")} went missing or lost their text. That is often a site's bad day, so their last good text is still served. If they come back, the hold ends by itself.`),
      el("p", {}, "Open a few below. Consent only if they were really taken down."),
      el("div", "row", action(`Remove ${counted(count, "held page")}`, isRemoving && "Removing…", ask, "primary bad"), checkButton(overview, name, { label: "Check again" })),
      sourceProgress(name)),
    screenForm("held", "row controls", el("input", { type: "hidden", name: "source", value: name }), textField("Title or address contains", "containing", { type: "search" }), el("button", {}, "Find")),
    pageList({ source: name, state: "held", containing: params.get("containing") }, "No held page matches."),
  ];
}
