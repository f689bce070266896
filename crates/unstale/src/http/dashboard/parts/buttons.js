// The buttons that act on a source, which several screens show.

import { el } from "../dom.js";
import { check, isRunning, removeSource } from "../state/actions.js";
import { command, counted } from "../text/format.js";
import { confirmFirst } from "./confirm.js";
import { action, copyable } from "./controls.js";

/** @import {Overview} from "../shapes.js" */

/**
 * Returns a button that checks a source or one of its pages. A stream has none, since its changes come unasked.
 * @param {Overview} overview @param {?string} name @param {{label?: string, url?: string, look?: string}} [options]
 */
export function checkButton(overview, name, { label = "Check now", url, look } = {}) {
  const source = overview.sources.find((candidate) => candidate.name === name);
  if (!source || source.stream) return null;
  return action(label, isRunning("check", name) && "Checking…", () => check(source.name, url), look);
}

/** @param {string} name @param {number} pages */
export function removeButton(name, pages) {
  const text = `Its ${counted(pages, "page")} will leave the index and every sink. To get them back, add the source again.`;
  const ask = () => confirmFirst({ title: `Remove ${name}?`, text, label: "Remove", act: () => removeSource(name) });
  return action("Remove source", isRunning("remove", name) && "Removing…", ask);
}

/** Shows how to remove a source where the server will not. @param {Overview} overview @param {string} name */
export function removeCommand({ folder }, name) {
  return el("details", {}, el("summary", {}, "How to remove it"), copyable(command(folder, "remove", name)));
}
