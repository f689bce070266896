// Shows the Markdown within one block. HTML stays text, an image is only its description, and links lead only to the web.

import { el } from "../dom.js";

/** @import {Child, Children} from "../dom.js" */

/**
 * @typedef {object} Style
 * @property {Set<string>} [marked] Words to highlight, in lower case.
 * @property {(number: number) => Child} [citation] Shows a `[1]`, or returns nothing to leave it as it is.
 */

// Each span has a greatest length, so that a text full of openers that never close takes only linear time.
const SPANS = [
  /\\(?<escaped>[!-/:-@[-`{-~])/,
  /(?<!`)(?<ticks>`{1,8})(?!`)(?<code>.{1,2000}?)(?<!`)\k<ticks>(?!`)/,
  /(?<image>!?)\[(?<label>[^[\]]{0,300})\]\((?<target>(?:[^\s()]|\([^\s()]{0,100}\)){1,1000})(?: "[^"]{0,200}")?\)/,
  /\[(?<cited>\d{1,3})\]/,
  /\*\*(?=\S)(?<strong>.{1,500}?)(?<=[^\s\\])\*\*/,
  /~~(?=\S)(?<s>.{1,500}?)(?<=[^\s\\])~~/,
  /(?<![\w*])(?<mark>[*_])(?=[^\s*_])(?<em>[^*_`]{1,300}?)(?<=[^\s\\])\k<mark>(?![\w*])/,
];
const SPAN = new RegExp(SPANS.map((span) => span.source).join("|"), "gs");

/** @param {string} text @param {Style} [style] @returns {Children} */
export function inline(text, style = {}) {
  /** @type {Children} */
  const parts = [];
  let end = 0;
  for (const match of text.matchAll(SPAN)) {
    parts.push(words(text.slice(end, match.index), style), span(match.groups ?? {}, style) ?? match[0]);
    end = match.index + match[0].length;
  }
  return [...parts, words(text.slice(end), style)];
}

/** @param {Record<string, string | undefined>} groups @param {Style} style @returns {Child} */
function span(groups, style) {
  const { escaped, code, image, label, target, cited } = groups;
  if (escaped) return escaped;
  if (code) return el("code", {}, words(code.replace(/^ (.+) $/, "$1"), style));
  if (cited) return style.citation?.(Number(cited));
  if (target) {
    const shown = inline(label ?? "", { marked: style.marked });
    const isLink = !image && label && /^https?:\/\//i.test(target);
    return isLink ? el("a", { href: target, target: "_blank", rel: "noreferrer" }, shown) : shown;
  }
  const tag = ["strong", "s", "em"].find((name) => groups[name]) ?? "span";
  return el(tag, {}, inline(groups[tag] ?? "", style));
}

/** @param {string} text @param {Style} style @returns {Child} */
function words(text, { marked }) {
  if (!marked?.size) return text;
  /** @type {Children} */
  const parts = [];
  let end = 0;
  for (const { 0: word, index } of text.matchAll(/[\p{L}\p{N}]+/gu)) {
    if (!marked.has(word.toLowerCase())) continue;
    parts.push(text.slice(end, index), el("mark", {}, word));
    end = index + word.length;
  }
  return [...parts, text.slice(end)];
}

/** Shows a message of the server, in which only backticks mean anything. @param {string} text @returns {Children} */
export const message = (text) => text.split(/`([^`\n]+)`/).map((part, place) => (place % 2 ? el("code", {}, part) : part));
