// Shows a unified diff word by word.

import { el } from "./dom.js";

/** Past this many pairs of words, a passage is shown as replaced whole. */
const MOST_COMPARED = 2_000_000;
const CONTEXT_CHARACTERS = 140;

/** @param {string} diff */
export function wordDiff(diff) {
  const box = el("div", "diff");
  /** @type {Record<string, string[]>} */
  let run = { "-": [], "+": [] };
  for (const line of [...diff.split("\n"), "@@"].filter((line) => line.length > 1)) {
    if (line[0] in run) {
      run[line[0]].push(line.slice(1));
      continue;
    }
    box.append(el("div", {}, ...compared(run["-"].join("\n"), run["+"].join("\n"))));
    run = { "-": [], "+": [] };
    const context = line.length > CONTEXT_CHARACTERS ? `${line.slice(1, CONTEXT_CHARACTERS)}…` : line.slice(1);
    if (line[0] === " ") box.append(el("div", "context", context));
  }
  return box;
}

/** By the longest common subsequence of words. @param {string} before @param {string} after */
function compared(before, after) {
  const words = (/** @type {string} */ text) => [...(text.match(/[\p{sc=Han}\p{sc=Hiragana}\p{sc=Katakana}]|\S+?(?=$|[\s\p{sc=Han}]|[.,;:!?](?:\s|$))\s*|\s+|\S/gu) ?? [])];
  const [old, now] = [words(before), words(after)];
  if (old.length * now.length > MOST_COMPARED) return [el("del", {}, before), el("ins", {}, after)];
  const common = Array.from({ length: old.length + 1 }, () => new Uint16Array(now.length + 1));
  for (let i = old.length - 1; i >= 0; i--) {
    for (let j = now.length - 1; j >= 0; j--) {
      common[i][j] = old[i] === now[j] ? common[i + 1][j + 1] + 1 : Math.max(common[i + 1][j], common[i][j + 1]);
    }
  }
  /** @type {HTMLElement[]} */
  const runs = [];
  for (let [i, j] = [0, 0]; i < old.length || j < now.length; ) {
    const isGone = i < old.length && (j === now.length || common[i + 1][j] >= common[i][j + 1]);
    const tag = old[i] === now[j] ? "span" : isGone ? "del" : "ins";
    if (runs.at(-1)?.localName !== tag) runs.push(el(tag, {}));
    runs.at(-1)?.append(tag === "ins" ? now[j] : old[i]);
    [i, j] = [i + Number(tag !== "ins"), j + Number(tag !== "del")];
  }
  return runs;
}
