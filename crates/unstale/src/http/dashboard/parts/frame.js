// What stands around every screen: the navigation, the notice that the server is away, and the latest action's result.

import { el } from "../dom.js";
import { latest, report } from "../state/actions.js";
import { Away } from "../state/api.js";
import { live } from "../state/live.js";
import { href, route } from "../state/route.js";
import { session, store, stored } from "../state/session.js";
import { plainCause } from "../text/causes.js";
import { counted } from "../text/format.js";
import { message } from "../text/inline.js";
import { HEALTH_TONES, time } from "./controls.js";

/** Each tab has its screen, then the screens below that, and the path of its icon. */
const TABS = [
  { label: "Overview", screens: ["", "source", "add", "held"], icon: "M3 12h4l3-7 4 14 3-7h4" },
  { label: "Ask", screens: ["ask"], icon: "M4 5h16v11h-9l-4 4v-4h-3z" },
  { label: "Search", screens: ["search"], icon: "M4 10.5a6.5 6.5 0 1 0 13 0a6.5 6.5 0 1 0-13 0M15.5 15.5l5 5" },
  { label: "Changes", screens: ["changes"], icon: "M4 12a8 8 0 1 0 16 0a8 8 0 1 0-16 0M12 8v4l3 2" },
  { label: "Pages", screens: ["pages", "page"], icon: "M6 3h8l4 4v14h-12zM9 12h6M9 16h6" },
  { label: "Questions", screens: ["questions"], icon: "M7 4h10v16l-5-4-5 4z" },
];

/** @param {string} path */
const icon = (path) => el("svg", { class: "icon", viewBox: "0 0 24 24", "aria-hidden": true }, el("path", { d: path }));

export function header() {
  const isOpen = !session.isLocked();
  const tabs = TABS.map(({ label, screens, icon: path }) =>
    el("a", { href: href(screens[0]), "aria-current": screens.includes(route.screen) ? "page" : null }, icon(path), label),
  );
  return el(
    "header",
    {},
    el("a", { class: "brand", href: href("") }, el("img", { src: "assets/icon.svg", alt: "", width: 24, height: 24 }), "unstale"),
    isOpen && el("nav", { "aria-label": "Screens" }, tabs),
    el("div", "tools",
      isOpen && troubleCount(),
      isOpen && session.token() && el("button", { class: "quiet", onclick: session.signOut }, "Sign out"),
      el("button", { class: "quiet", "aria-label": "Switch between light and dark", onclick: switchTheme },
        icon("M4 12a8 8 0 1 0 16 0a8 8 0 1 0-16 0M12 4v16M12 8h6.5M12 12h8M12 16h6.5"))),
  );
}

/** Keeps trouble in sight on the screens that do not list it. */
function troubleCount() {
  if (!live.overview || live.overview.health === "ok" || route.screen === "") return null;
  const count = live.overview.troubles.filter((trouble) => trouble.health !== "ok").length;
  return el("a", { class: `alarm dot ${HEALTH_TONES[live.overview.health]}`, href: href("") }, counted(count, "problem"));
}

function switchTheme() {
  const theme = stored("theme") ?? (matchMedia("(prefers-color-scheme: dark)").matches ? "dark" : "light");
  store("theme", theme === "dark" ? "light" : "dark");
}

export function outage() {
  if (!live.outage || session.isLocked()) return null;
  const { error, since } = live.outage;
  const isAway = error instanceof Away;
  return el(
    "section",
    { class: "notice bad", "aria-label": "The server" },
    el("p", { role: "alert" }, el("strong", {}, isAway ? "The server is away. " : "The server cannot report on the index. "), "This page keeps trying, and carries on when it is back."),
    !isAway && el("p", "lines", message(plainCause(error.message))),
    since && live.overview && el("p", {}, "What you see is from ", time(since), "."),
  );
}

export function result() {
  const shown = latest.result;
  return el(
    "div",
    { class: "results", role: "status", "aria-label": "Result" },
    shown && el("div", `toast ${shown.tone}`, el("p", "grow lines", message(shown.text)),
      el("button", { class: "quiet", "aria-label": "Close", onclick: () => report(null) }, icon("M6 6l12 12M18 6l-12 12"))),
  );
}
