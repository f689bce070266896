// The small parts that many screens share: labels, links, buttons, fields, and the states of what is being loaded.

import { el } from "../dom.js";
import { report } from "../state/actions.js";
import { sourceNames } from "../state/live.js";
import { wasCutOff } from "../state/resources.js";
import { go, href, route } from "../state/route.js";
import { plainCause } from "../text/causes.js";
import { ago, moment } from "../text/format.js";
import { message } from "../text/inline.js";

/** @import {Attributes, Child, Children} from "../dom.js" */
/** @import {Overview} from "../shapes.js" */
/** @import {List, Resource} from "../state/resources.js" */

export const HEALTH_TONES = { ok: "good", degraded: "warn", broken: "bad" };

/** @param {string} tone @param {Children} text */
export const pill = (tone, ...text) => el("span", `pill ${tone}`, text);

/** Shows how long ago a time was, with its date on hovering. @param {?string} when @param {(time: string) => string} [words] */
export const time = (when, words = ago) => (when ? el("time", { datetime: when, title: moment(when) }, words(when)) : "never");

/** Shows how old a passage's last check is. @param {{last_scanned: string, stale: boolean}} passage */
export const age = ({ last_scanned, stale }) => pill(stale ? "bad" : "good", stale ? "stale, confirmed " : "confirmed ", time(last_scanned));

/** @param {string} url */
export const isWeb = (url) => /^https?:\/\//i.test(url);

/** Links to a page's screen, which opens at the section that `link` names. @param {{url: string, source?: string, link?: string}} page */
export const pageHref = ({ url, source, link }) => href("page", { url, source, at: link?.includes("#") && link !== url ? link : null });

/** @param {{url: string, title: string, source?: string, link?: string}} page */
export const pageLink = (page) => el("a", { href: pageHref(page) }, page.title || page.url);

/** @param {string} name */
export const sourceLink = (name) => el("a", { href: href("source", { name }) }, name);

/** Shows an address, which is a link only if it is on the web. @param {string} url */
export function originLink(url) {
  return isWeb(url) ? el("a", { class: "address", href: url, target: "_blank", rel: "noreferrer" }, url) : el("span", "address", url);
}

/**
 * A button that says when its work is running. It is never `disabled`, since that would take the focus from it.
 * @param {string} label @param {string | false} busyLabel What it says while it runs, or false if it does not run.
 * @param {() => unknown} act @param {string} [look]
 */
export function action(label, busyLabel, act, look = "") {
  const isBusy = busyLabel !== false;
  return el("button", { type: "button", class: `${look} ${isBusy ? "busy" : ""}`, "aria-disabled": isBusy, onclick: () => isBusy || act() }, busyLabel || label);
}

/** @param {string} label @param {Attributes} attributes */
export const field = (label, attributes) => el("label", "grow", label, el("input", { autocomplete: "off", ...attributes }));

/** A field of a form that opens a screen, with the value that the address has. @param {string} label @param {string} name @param {Attributes} [attributes] */
export const textField = (label, name, attributes = {}) => field(label, { name, value: route.params.get(name) ?? "", ...attributes });

/** As `textField`, for one of some values. Choosing one submits the form. @param {string} label @param {string} name @param {string[][]} options Pairs of a value and its words. */
export function choice(label, name, options) {
  const value = route.params.get(name) ?? "";
  const all = options.some(([known]) => known === value) ? options : [...options, [value, value]];
  const onchange = (/** @type {{target: HTMLSelectElement}} */ { target }) => target.form?.requestSubmit();
  return el("label", "choice", label, el("select", { name, value, onchange }, all.map(([key, words]) => el("option", { key, value: key }, words))));
}

/** @param {Overview} overview */
export const sourceChoice = (overview) => choice("Source", "source", [["", "All"], ...sourceNames(overview).map((name) => [name, name])]);

/** @param {(values: Record<string, string>, form: HTMLFormElement) => unknown} submit @param {Attributes} attributes @param {Children} children */
export function form(submit, attributes, ...children) {
  const onsubmit = (/** @type {SubmitEvent & {target: HTMLFormElement}} */ event) => {
    event.preventDefault();
    submit(Object.fromEntries([...new FormData(event.target)].map(([name, value]) => [name, `${value}`.trim()])), event.target);
  };
  return el("form", { ...attributes, onsubmit }, children);
}

/** A form whose values become the address of a screen. @param {string} screen @param {string} look @param {Children} children */
export const screenForm = (screen, look, ...children) => form((values) => go(screen, values), { class: look }, children);

/** Shows a command, or other text to be used as it stands, with a button that copies it. @param {string} text */
export function copyable(text) {
  const copy = async () => {
    // A page that is served without TLS, and not from this machine, has no clipboard.
    const isCopied = await navigator.clipboard?.writeText(text).then(() => true, () => false);
    report(isCopied ? { tone: "good", text: "Copied." } : { tone: "warn", text: "This browser would not copy it. Select the text, and copy that." });
  };
  return el("div", "copyable", el("pre", "grow", text), el("button", { type: "button", onclick: copy }, "Copy"));
}

/** @param {string} tone @param {string} cause */
export const remark = (tone, cause) => el("p", { class: `notice lines ${tone}`, role: tone === "bad" ? "alert" : null }, message(plainCause(cause)));

/** Says why something has not arrived. @param {Resource<unknown>} resource @param {string} [waiting] */
export function pending(resource, waiting = "Loading…") {
  if (resource.error && !wasCutOff(resource)) return remark("bad", resource.error.message);
  return resource.data === undefined && el("p", "dim busy", waiting);
}

/** Ends a long list with its state, and a button for more. @template T @param {List<T>} list @param {string} [waiting] @returns {Children} */
export function listEnd({ replies, last, more }, waiting) {
  return [(replies.length === 0 || last.error) && pending(last, waiting), more && action("Show more", last.isLoading && !last.data && "Loading…", more, "more")];
}

/** Shows names with their values, and leaves out those that have none. @param {[string, Child][]} entries */
export const facts = (entries) => el("dl", "facts", entries.map(([name, value]) => value && el("div", { key: name }, el("dt", {}, name), el("dd", {}, value))));

/** @param {string} title @param {Children} children */
export const card = (title, ...children) => el("section", "card", el("h2", {}, title), children);

/** @param {string} text @param {Children} more */
export const empty = (text, ...more) => el("div", "card empty", el("p", {}, text), more);
