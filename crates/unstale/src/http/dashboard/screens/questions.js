// The standing questions, each with its answer now and when that last changed.

import { el } from "../dom.js";
import { card, copyable, pill, time } from "../parts/controls.js";
import { passageView } from "../parts/passage.js";
import { counted } from "../text/format.js";
import { message } from "../text/inline.js";

/** @import {Overview, Watch} from "../shapes.js" */

const EXAMPLE = '[[watch]]\nname = "team-price"\nquery = "What does the team plan cost?"\nexpect = "$49"';

/** @param {Overview} overview */
export function questions({ watches, folder }) {
  return [
    el("div", "stack narrow",
      el("h1", {}, "Standing questions"),
      el("p", "dim", "Each is asked again whenever the index changes, so you learn when its answer does."),
      watches.toSorted((a, b) => Number(a.ok) - Number(b.ok)).map(watchCard),
      card(watches.length > 0 ? "Add another" : "There is none yet",
        el("p", {}, message("Put lines like these in `unstale.toml`, in "), folder, message(". With `expect`, an answer that lacks that text is reported as a problem.")),
        copyable(EXAMPLE))),
  ];
}

/** @param {Watch} watch */
function watchCard({ name, query, expect, ok, answer, last_changed }) {
  const [best, ...others] = answer.map((passage) => el("li", { key: passage.id, class: "stack" }, passageView(passage, "h3")));
  return el(
    "article",
    { key: name, class: "card" },
    el("div", "row", el("h2", "grow", query), expect !== null && pill(ok ? "good" : "bad", `${ok ? "says" : "does not say"} “${expect}”`)),
    el("p", "dim", name, " · ", last_changed ? ["its answer changed ", time(last_changed)] : "its answer has not changed"),
    best ? el("ul", "rows", best) : el("p", {}, "No passage bears on this question."),
    others.length > 0 && el("details", {}, el("summary", {}, counted(others.length, "more passage")), el("ul", "rows", others)),
  );
}
