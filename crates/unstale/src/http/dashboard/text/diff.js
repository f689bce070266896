// Shows a unified diff word by word.

import { el } from "../dom.js";

/** @import {Children, View} from "../dom.js" */

/** Past this many pairs of words, a passage is shown as replaced whole. */
const MOST_COMPARED = 1_000_000;
const CONTEXT_CHARACTERS = 160;
/** A word with the space after it. In scripts that have no spaces, each character counts as a word. */
const WORD = /[\p{sc=Han}\p{sc=Hiragana}\p{sc=Katakana}]|\S+?(?=$|[\s\p{sc=Han}]|[.,;:!?](?:\s|$))\s*|\s+|\S/gu;

/** Returns a row for each run of changed lines, and for each line around them. @param {string} diff */
export function diffRows(diff) {
  /** @type {View[]} */
  const rows = [];
  /** @type {Record<string, string[]>} */
  let run = { "-": [], "+": [] };
  for (const line of [...diff.split("\n"), "@@"].filter((line) => line.length > 1)) {
    if (line[0] in run) {
      run[line[0]].push(line.slice(1));
      continue;
    }
    if (run["-"].length + run["+"].length > 0) rows.push(changedRow(run["-"].join("\n"), run["+"].join("\n")));
    run = { "-": [], "+": [] };
    const context = line[0] === "@" ? "" : readable(line.slice(1));
    if (context) rows.push(el("p", "dim", context.length > CONTEXT_CHARACTERS ? `${context.slice(0, CONTEXT_CHARACTERS)}…` : context));
  }
  return rows;
}

/** Returns Markdown without its commonest marks. @param {string} text */
function readable(text) {
  return text.replace(/^#{1,6} |^`{3,}\w*$/gm, "").replace(/^( *)- /gm, "$1• ").replace(/`([^`\n]+)`|\*\*([^*\n]+)\*\*/g, "$1$2");
}

/** Where only marks have changed, they are shown. @param {string} before @param {string} after */
function changedRow(before, after) {
  const isOnlyMarks = readable(before) === readable(after);
  return el("p", {}, isOnlyMarks ? compared(before, after) : compared(readable(before), readable(after)));
}

/** Compares two texts by the longest common subsequence of their words. @param {string} before @param {string} after @returns {Children} */
function compared(before, after) {
  const old = before.match(WORD) ?? [];
  const now = after.match(WORD) ?? [];
  if (old.length * now.length > MOST_COMPARED) return [el("del", {}, before), "\n", el("ins", {}, after)];
  const common = Array.from({ length: old.length + 1 }, () => new Uint16Array(now.length + 1));
  for (let i = old.length - 1; i >= 0; i--) {
    for (let j = now.length - 1; j >= 0; j--) {
      common[i][j] = old[i] === now[j] ? common[i + 1][j + 1] + 1 : Math.max(common[i + 1][j], common[i][j + 1]);
    }
  }
  /** @type {{tag: string, text: string}[]} */
  const runs = [];
  for (let i = 0, j = 0; i < old.length || j < now.length; ) {
    const isGone = i < old.length && (j === now.length || common[i + 1][j] >= common[i][j + 1]);
    const tag = old[i] === now[j] ? "span" : isGone ? "del" : "ins";
    if (runs.at(-1)?.tag !== tag) runs.push({ tag, text: "" });
    runs[runs.length - 1].text += tag === "ins" ? now[j] : old[i];
    if (tag !== "ins") i++;
    if (tag !== "del") j++;
  }
  // The space after a word is left unmarked, unless it is all that changed.
  return runs.map(({ tag, text }) => [el(tag, {}, text.trimEnd() || text), text.trimEnd() && text.slice(text.trimEnd().length)]);
}
