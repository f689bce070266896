// Reads and sets the address, and remembers what each entry of the browser's history showed, for Back and Forward.

import { redraw } from "../dom.js";
import { encode } from "./api.js";

/** @import {Query} from "./api.js" */
/** @import {Resource} from "./resources.js" */

/**
 * @typedef {object} Visit One entry of the browser's history.
 * @property {number} scroll How far down the user was on leaving.
 * @property {?string} exit The link that had the focus on leaving.
 * @property {Map<string, Resource<any>>} resources What was loaded, by its path and query.
 * @property {Map<string, number>} presses How often each button that shows more was pressed.
 */

/** Each visit holds its replies, so only this many are kept. */
const VISITS_KEPT = 12;

/** @type {Map<number, Visit>} */
const visits = new Map();

/** What is on screen. */
export const route = { screen: "", params: new URLSearchParams(), visit: newVisit() };

/** @returns {Visit} */
function newVisit() {
  return { scroll: 0, exit: null, resources: new Map(), presses: new Map() };
}

/** Returns the address of a screen. @param {string} screen @param {Query} [query] */
export function href(screen, query = {}) {
  const encoded = encode(query);
  return `#/${screen}${encoded && `?${encoded}`}`;
}

/** Opens a screen, or loads it afresh if it is open. @param {string} screen @param {Query} [query] */
export function go(screen, query = {}) {
  const before = location.hash;
  location.hash = href(screen, query);
  if (location.hash !== before) return;
  route.visit.resources.clear();
  route.visit.presses.clear();
  redraw();
}

/** Changes some of the address's values, with no new entry in the history. @param {Query} changes */
export function adjust(changes) {
  history.replaceState(history.state, "", href(route.screen, { ...Object.fromEntries(route.params), ...changes }));
  readAddress();
  redraw();
}

/** Returns how often the button of this name was pressed during this visit. @param {string} name */
export const presses = (name) => route.visit.presses.get(name) ?? 0;

/** @param {string} name */
export function press(name) {
  route.visit.presses.set(name, presses(name) + 1);
  redraw();
}

/** Calls `arrive` now and after each navigation. @param {(isSameScreen: boolean) => void} arrive */
export function followAddress(arrive) {
  history.scrollRestoration = "manual";
  addEventListener("hashchange", () => {
    const left = route.screen;
    route.visit.scroll = scrollY;
    route.visit.exit = document.activeElement?.getAttribute("href") ?? null;
    enter();
    arrive(left === route.screen);
  });
  enter();
  arrive(false);
}

function enter() {
  const id = history.state?.visit ?? Math.random();
  history.replaceState({ visit: id }, "");
  route.visit = visits.get(id) ?? newVisit();
  visits.delete(id);
  visits.set(id, route.visit);
  [...visits.keys()].slice(0, -VISITS_KEPT).forEach((oldest) => visits.delete(oldest));
  readAddress();
}

function readAddress() {
  const [screen, ...query] = location.hash.slice(2).split("?");
  route.screen = screen;
  route.params = new URLSearchParams(query.join("?"));
}
