// Keeps the token and the theme. The browser stores them, so that every tab shares them until the user signs out.

import { redraw } from "../dom.js";

/** What was set in this tab, for a browser that stores nothing. @type {Map<string, ?string>} */
const unstored = new Map();

/** Several indexes may stand below one host, so each has names of its own. @param {string} name */
const nameOf = (name) => `unstale ${location.pathname} ${name}`;

/** @param {string} name */
export function stored(name) {
  try {
    return localStorage.getItem(nameOf(name));
  } catch {
    return unstored.get(name) ?? null;
  }
}

/** @param {string} name @param {?string} value */
export function store(name, value) {
  try {
    if (value === null) localStorage.removeItem(nameOf(name));
    else localStorage.setItem(nameOf(name), value);
  } catch {
    unstored.set(name, value);
  }
  redraw();
}

/** The token that the server last refused, which is null if none was sent. @type {string | null | undefined} */
let refused;

export const session = {
  token: () => stored("token"),

  /** Whether the server has refused what this browser has to offer. */
  isLocked: () => refused === session.token(),

  /** @param {?string} token */
  refuse(token) {
    refused = token;
    redraw();
  },

  /** @param {string} token */
  signIn(token) {
    refused = undefined;
    store("token", token);
  },

  /** Forgets the token. The page is loaded again, so that nothing which was read with it stays in memory. */
  signOut() {
    store("token", null);
    location.reload();
  },
};

addEventListener("storage", (event) => {
  if (event.key === nameOf("token") && event.newValue === null) location.reload();
  else redraw();
});
