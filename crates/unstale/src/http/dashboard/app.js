// Draws the screen that the address names, and puts the focus and the scroll where the user expects them.

import { drawWith, el, render } from "./dom.js";
import { confirmation } from "./parts/confirm.js";
import { header, outage, result } from "./parts/frame.js";
import { add } from "./screens/add.js";
import { ask } from "./screens/ask.js";
import { changes } from "./screens/changes.js";
import { held } from "./screens/held.js";
import { overview } from "./screens/overview.js";
import { page } from "./screens/page.js";
import { pages } from "./screens/pages.js";
import { questions } from "./screens/questions.js";
import { search } from "./screens/search.js";
import { signIn } from "./screens/sign-in.js";
import { source } from "./screens/source.js";
import { followConsents } from "./state/actions.js";
import { follow, live } from "./state/live.js";
import { followAddress, go, route } from "./state/route.js";
import { session, stored } from "./state/session.js";

/** @import {Children} from "./dom.js" */
/** @import {Overview} from "./shapes.js" */

/** @type {Map<string, (overview: Overview, params: URLSearchParams) => Children>} */
const SCREENS = new Map(Object.entries({ add, ask, changes, held, page, pages, questions, search, source }));

const root = document.body.appendChild(document.createElement("div"));
let shown = "";

/** Returns the name and the content of what is to be shown. @returns {[string, Children]} */
function screen() {
  if (session.isLocked()) return ["sign-in", signIn()];
  if (!live.overview) return ["loading", [el("h1", "unseen", "unstale"), el("p", "dim", "Loading…")]];
  return [route.screen, (SCREENS.get(route.screen) ?? overview)(live.overview, route.params)];
}

function draw() {
  const [name, content] = screen();
  const focused = document.activeElement;
  document.documentElement.dataset.theme = stored("theme") ?? "";
  render(root, [header(), el("main", { tabindex: -1 }, outage(), el("div", { key: name, class: "screen" }, content)), result(), confirmation()]);
  document.title = [root.querySelector("h1")?.textContent, "unstale"].filter(Boolean).join(" · ");
  if (name !== shown) focus(root.querySelector("main [autofocus]"));
  else if (!focused?.isConnected) focus(null);
  shown = name;
}

/** Gives the focus to `element`, or else to the start of the screen. @param {Element | null | undefined} element */
function focus(element) {
  const target = element ?? root.querySelector("main");
  if (target instanceof HTMLElement) target.focus({ preventScroll: true });
}

drawWith(draw);
followAddress((isSameScreen) => {
  draw();
  const { scroll, exit } = route.visit;
  const link = [...root.querySelectorAll("main a")].find((candidate) => exit && candidate.getAttribute("href") === exit);
  if (link && !isSameScreen) focus(link);
  scrollTo(0, scroll);
});
addEventListener("keydown", (event) => {
  const isTyping = event.target instanceof Element && event.target.closest("input, select, dialog");
  if (event.key !== "/" || isTyping || event.ctrlKey || event.metaKey) return;
  event.preventDefault();
  if (shown === "search") document.getElementById("q")?.focus();
  else go("search");
});
follow(followConsents);
