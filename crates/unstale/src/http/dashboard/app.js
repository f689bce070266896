// Shows the view that the address names, asks for the token when the server wants one, and keeps the overview current.

import { Unauthorized } from "./api.js";
import { el, fill } from "./dom.js";
import { overview } from "./overview.js";
import { page, pages } from "./pages.js";
import { search } from "./search.js";
import { changes } from "./timeline.js";

const REFRESH_MS = 5000;
const VIEWS = new Map(Object.entries({ changes, pages, page, search }));
const main = document.querySelector("main") ?? document.body;
let latest = 0;
let shown = "";

async function render() {
  const [route, query] = location.hash.slice(2).split("?");
  const [view, turn] = [VIEWS.get(route) ?? overview, ++latest];
  let name = view.name;
  const parts = await view(new URLSearchParams(query)).catch((error) => {
    if (!(error instanceof Unauthorized)) return [el("h1", "dot bad", "That did not work"), el("p", { role: "alert" }, `${error.message}`)];
    name = "token";
    return tokenForm();
  });
  // A slower view that was asked for earlier must not replace this one.
  if (turn !== latest) return;
  const focused = document.activeElement?.id || document.activeElement?.getAttribute("name");
  main.replaceChildren();
  fill(main, {}, parts);
  for (const link of document.querySelectorAll("nav a")) {
    link.ariaCurrent = link.getAttribute("href") === `#/${route === "page" ? "pages" : route}` ? "page" : null;
  }
  const again = focused ? (document.getElementById(focused) ?? document.getElementsByName(focused)[0]) : null;
  const first = document.getElementById("token") ?? document.getElementById("q") ?? main;
  (name === shown ? again : first)?.focus({ preventScroll: true });
  shown = name;
}

function tokenForm() {
  const input = el("input", { id: "token", type: "password", required: "", pattern: " *[!-~]+ *", autocomplete: "current-password" });
  const form = el("form", "row", el("label", "grow", "The token in [server]", input), el("button", "primary", "Open"));
  form.addEventListener("submit", (event) => {
    event.preventDefault();
    sessionStorage.setItem("token", input.value.trim());
    render();
  });
  const wasWrong = sessionStorage.getItem("token") !== null;
  return [el("section", "card", el("h1", {}, "This index needs its token"), form, wasWrong && el("p", { class: "remark bad", role: "alert" }, "That is not the token."))];
}

const root = document.documentElement.dataset;
root.theme = localStorage.getItem("theme") ?? "";
document.getElementById("theme")?.addEventListener("click", () => {
  const isDark = root.theme ? root.theme === "dark" : matchMedia("(prefers-color-scheme: dark)").matches;
  localStorage.setItem("theme", (root.theme = isDark ? "light" : "dark"));
});
addEventListener("keydown", (event) => {
  if (event.key !== "/" || event.target instanceof HTMLInputElement) return;
  event.preventDefault();
  if (shown === "search") document.getElementById("q")?.focus();
  else location.hash = "#/search";
});
addEventListener("hashchange", render);
setInterval(() => shown === "overview" && !document.hidden && render(), REFRESH_MS);
render();
