// Adds a site. If the server does not take sites from its clients, this shows the command that does it.

import { el, redraw } from "../dom.js";
import { copyable, field, form, remark } from "../parts/controls.js";
import { send } from "../state/api.js";
import { refresh } from "../state/live.js";
import { go, route } from "../state/route.js";
import { command } from "../text/format.js";

/** @import {Overview} from "../shapes.js" */
/** @import {Visit} from "../state/route.js" */

const EXAMPLE = "https://docs.example.com/";
const PROMISES = [["7d", "A week"], ["1d", "A day"], ["6h", "6 hours"], ["1h", "An hour"], ["15m", "15 minutes"]];

/** What was typed, and what came of it, in the visit that it belongs to. @type {{visit: ?Visit, url: string, isAdding: boolean, error: string}} */
let draft = { visit: null, url: "", isAdding: false, error: "" };

/** The screen of an index that has nothing yet. @param {Overview} overview */
export function welcome(overview) {
  return [
    el("div", "stack narrow welcome",
      el("h1", {}, "Add your first site"),
      el("p", {}, "unstale reads a site, answers questions from it, and checks each page again for as long as it runs. You see what changed, and how old every answer is."),
      siteForm(overview)),
  ];
}

/** @param {Overview} overview */
export const add = (overview) => [el("div", "stack narrow", el("h1", {}, "Add a site"), siteForm(overview))];

/** People leave out the scheme, as they do in a browser. @param {string} typed */
const withScheme = (typed) => (/^[\w-]+(\.[\w-]+)+(:\d+)?([/?#]|$)/.test(typed) ? `https://${typed}` : typed);

/** @param {Overview} overview */
function siteForm({ allows_add, folder }) {
  if (draft.visit !== route.visit) draft = { visit: route.visit, url: route.params.get("url") ?? "", isAdding: false, error: "" };
  const oninput = (/** @type {{target: HTMLInputElement}} */ { target }) => {
    draft.url = target.value.trim();
    redraw();
  };
  const address = [
    field("Address", { name: "url", value: route.params.get("url"), placeholder: EXAMPLE, inputmode: "url", autocapitalize: "none", required: true, autofocus: true, oninput }),
    el("p", "dim", "A site, a sitemap or a feed. The pages at this address and below it are read."),
  ];
  if (!allows_add) {
    return el("div", "card roomy",
      address,
      el("p", {}, "This server does not take new sites from the dashboard. Run this where it runs, and the site shows up here:"),
      copyable(command(folder, "add", withScheme(draft.url) || EXAMPLE)),
      el("p", {}, "To add and remove sites on this page from now on, start the server as:"),
      copyable(command(folder, "serve", "--allow-add")));
  }
  return form(submit, { class: "card roomy" },
    address,
    el("div", "row controls",
      field("Name (optional)", { name: "name", maxlength: 100, autocapitalize: "none" }),
      el("label", "grow", "No page goes unchecked for more than", el("select", { name: "max_age" }, PROMISES.map(([value, words]) => el("option", { value }, words))))),
    draft.error && remark("bad", draft.error),
    el("div", "row", el("button", { class: `primary ${draft.isAdding ? "busy" : ""}`, "aria-disabled": draft.isAdding }, draft.isAdding ? "Adding…" : "Add the site")));
}

/** @param {Record<string, string>} values */
async function submit({ url, name, max_age }) {
  const own = draft;
  if (own.isAdding) return;
  Object.assign(own, { isAdding: true, error: "" });
  redraw();
  try {
    /** @type {{name: string}} */
    const added = await send("POST", "sources", { url: withScheme(url), name: name || undefined, max_age });
    await refresh();
    go("source", { name: added.name });
  } catch (error) {
    own.error = /** @type {Error} */ (error).message;
  }
  own.isAdding = false;
  redraw();
}
