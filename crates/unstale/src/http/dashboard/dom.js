// Builds elements. A string always becomes a text node, so no page's title or text can turn into markup.

import { encode } from "./api.js";

/** @typedef {Node | string | false | null | undefined} Child */

/**
 * @template {keyof HTMLElementTagNameMap} Tag
 * @param {Tag} tag @param {string | Record<string, string>} attributes A class, or any attributes. @param {Child[]} children
 * @returns {HTMLElementTagNameMap[Tag]}
 */
export function el(tag, attributes, ...children) {
  return fill(document.createElement(tag), attributes, children);
}

/** @template {Element} E @param {E} element @param {string | Record<string, string>} attributes @param {Child[]} children */
export function fill(element, attributes, children) {
  const named = typeof attributes === "string" ? { class: attributes } : attributes;
  Object.entries(named).forEach(([name, value]) => element.setAttribute(name, value));
  children.forEach((child) => child && element.append(child));
  return element;
}

/** @param {string} tone @param {string} [text] */
export const pill = (tone, text = tone) => el("span", `pill ${tone}`, text);

/** @param {number} value */
export const number = (value) => Math.round(value).toLocaleString("en");

/** @param {number} count @param {string} noun */
export const counted = (count, noun) => `${number(count)} ${noun}${count === 1 ? "" : "s"}`;

/** @param {number} share */
export const percent = (share) => `${(share * 100).toFixed(share === 1 ? 0 : 1)}%`;

/** @param {number} seconds */
export function duration(seconds) {
  if (seconds < 120) return `${Math.max(0, Math.round(seconds))} s`;
  if (seconds < 7200) return `${Math.round(seconds / 60)} min`;
  return seconds < 172800 ? `${Math.round(seconds / 3600)} h` : `${Math.round(seconds / 86400)} days`;
}

/** @param {?string} time */
export const ago = (time) => (time ? `${duration((Date.now() - Date.parse(time)) / 1000)} ago` : "never");

/** @param {{url: string, title: string}} page */
export const pageLink = ({ url, title }) => el("a", { href: `#/page?${encode({ url })}` }, title || url);

/** Only a web address becomes a link. @param {string} url */
export function originLink(url) {
  const isWeb = /^https?:\/\//.test(url);
  return isWeb ? el("a", { class: "dim", href: url, target: "_blank", rel: "noreferrer" }, url) : el("span", "dim", url);
}

let toastTimer = 0;

/** @param {string} text */
export function toast(text) {
  const box = document.getElementById("toast");
  box?.replaceChildren(text);
  clearTimeout(toastTimer);
  toastTimer = window.setTimeout(() => box?.replaceChildren(), 5000);
}

/** A button that rests while its work runs, and tells how that ended. @param {string} label @param {() => Promise<string | void>} work */
export function action(label, work) {
  const button = el("button", { type: "button" }, label);
  button.addEventListener("click", async () => {
    button.disabled = true;
    const said = await work().catch((error) => `${error.message}`);
    button.disabled = false;
    if (said) toast(said);
  });
  return button;
}

/** @param {string} label @param {string} name @param {URLSearchParams} params @param {string[]} options The empty one means any. */
export function choice(label, name, params, options) {
  const select = el("select", { name }, ...options.map((value) => el("option", { value }, value || "any")));
  select.value = params.get(name) ?? options[0];
  select.addEventListener("change", () => select.form?.requestSubmit());
  return el("label", {}, label, select);
}

/** A form whose values become the view's address. @param {string} route @param {Child[]} children */
export function form(route, ...children) {
  const element = el("form", "row", ...children);
  element.addEventListener("submit", (event) => {
    event.preventDefault();
    const before = location.hash;
    location.hash = `#/${route}?${encode(Object.fromEntries([...new FormData(element)].map(([name, value]) => [name, `${value}`])))}`;
    if (location.hash === before) dispatchEvent(new Event("hashchange"));
  });
  return element;
}

/**
 * Fills `list` with a first stretch, and gives a button for the next.
 * @param {Element} list @param {(from: ?number) => Promise<[Node[], ?number]>} load
 */
export async function paged(list, load) {
  /** @type {?number} */
  let next = null;
  const append = async () => {
    const [items, after] = await load(next);
    list.append(...items);
    next = after;
    more.hidden = next === null;
  };
  const more = action("Show more", append);
  await append();
  return more;
}
