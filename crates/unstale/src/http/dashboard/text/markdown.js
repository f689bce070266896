// Shows the blocks of a Markdown text: headings, paragraphs, code, quotes, lists and tables.

import { el } from "../dom.js";
import { inline } from "./inline.js";

/** @import {Children, View} from "../dom.js" */
/** @import {Style} from "./inline.js" */
/** @typedef {{lines: string[], at: number, style: Style, depth: number}} Reader */

/** Quotes and lists that lie deeper than this are shown as plain paragraphs. */
const DEEPEST = 12;
/** A cell of more characters holds sentences, and is not squeezed to one word a line. */
const LONG_CELL = 60;
const FENCE = /^ *(`{3,}(?!.*`)|~{3,})/;
const HEADING = /^(#{1,6}) +(.*)/;
const RULE = /^(-{3,}|\*{3,}|_{3,})$/;
const QUOTE = /^ {0,3}> ?/;
/** An item may have any indent, since a passage may begin deep within a list. */
const ITEM = /^ *(?:[-*+]|(\d{1,9})[.)]) +/;
const TABLE_RULE = /^\|(?: *:?-+:? *\|)+$/;

/** @param {string} text @param {Style} [style] */
export const markdown = (text, style = {}) => el("div", { class: "prose", dir: "auto" }, blocks(text.split("\n"), style, 0));

/** @param {string[]} lines @param {Style} style @param {number} depth */
function blocks(lines, style, depth) {
  const reader = { lines, at: 0, style, depth };
  /** @type {Children} */
  const shown = [];
  while (reader.at < lines.length) {
    if (lines[reader.at].trim() === "") reader.at++;
    else shown.push(block(reader));
  }
  return shown;
}

/** Reads the block that begins at the reader's line. @param {Reader} reader @returns {View} */
function block(reader) {
  const { lines, style, depth } = reader;
  const line = lines[reader.at];
  const fence = FENCE.exec(line)?.[1];
  if (fence) {
    reader.at++;
    const code = take(reader, (next) => !next.trimStart().startsWith(fence));
    reader.at++;
    return el("pre", {}, code.join("\n"));
  }
  if (depth < DEEPEST && QUOTE.test(line)) {
    const quoted = take(reader, (next) => QUOTE.test(next)).map((next) => next.replace(QUOTE, ""));
    return el("blockquote", {}, blocks(quoted, style, depth + 1));
  }
  if (depth < DEEPEST && ITEM.test(line)) return list(reader);
  if (line.startsWith("|") && lines[reader.at + 1]?.startsWith("|")) return table(take(reader, (next) => next.startsWith("|")), style);
  reader.at++;
  const heading = HEADING.exec(line);
  // The screen's own headings take the first two levels.
  if (heading) return el(`h${Math.min(6, Math.max(3, heading[1].length + 1))}`, {}, inline(heading[2], style));
  if (RULE.test(line)) return el("hr", {});
  const rest = take(reader, (next) => next.trim() !== "" && ![FENCE, HEADING, QUOTE, ITEM].some((start) => start.test(next)));
  return el("p", {}, inline([line, ...rest].join("\n"), style));
}

/** Reads lines for as long as they belong. @param {Reader} reader @param {(line: string) => boolean} belongs */
function take(reader, belongs) {
  const start = reader.at;
  while (reader.at < reader.lines.length && belongs(reader.lines[reader.at])) reader.at++;
  return reader.lines.slice(start, reader.at);
}

/** @param {Reader} reader */
function list(reader) {
  const start = ITEM.exec(reader.lines[reader.at])?.[1];
  /** @type {Children} */
  const items = [];
  for (;;) {
    const line = reader.lines[reader.at] ?? "";
    const marker = ITEM.exec(line);
    if (!marker || Boolean(marker[1]) !== Boolean(start)) return el(start ? "ol" : "ul", { start }, items);
    reader.at++;
    const indent = new RegExp(`^ {0,${marker[0].length}}`);
    const deeper = " ".repeat(line.search(/\S/) + 2);
    const rest = take(reader, (next) => next.trim() === "" || next.startsWith(deeper)).map((next) => next.replace(indent, ""));
    items.push(el("li", {}, blocks([line.slice(marker[0].length), ...rest], reader.style, reader.depth + 1)));
  }
}

/** A passage may begin in the middle of a table, and so have no header. @param {string[]} lines @param {Style} style */
function table(lines, style) {
  const hasHeader = TABLE_RULE.test(lines[1].trim());
  const rows = lines.filter((line) => !TABLE_RULE.test(line.trim())).map((line, place) => {
    const cells = line.trim().replace(/^\||(?<!\\)\|$/g, "").split(/(?<!\\)\|/).map((cell) => cell.trim().replaceAll("\\|", "|"));
    return el("tr", {}, cells.map((cell) => el(hasHeader && place === 0 && cell ? "th" : "td", cell.length > LONG_CELL ? "long" : {}, inline(cell, style))));
  });
  // A wide table scrolls, which takes the focus for someone with only a keyboard.
  return el("div", { class: "scrolls", tabindex: 0, role: "group", "aria-label": "Table" }, el("table", {}, el("tbody", {}, rows)));
}
