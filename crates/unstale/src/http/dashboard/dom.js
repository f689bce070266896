// Describes what should be on screen as plain values, and changes the document only where it differs from them. So a
// refresh keeps the focus, the selection and what was typed.
//
// A string always becomes a text node, and a link leads only to a screen or to the web. So no fetched text is markup.

/**
 * @typedef {Record<string, string | number | boolean | null | undefined | ((event: any) => unknown)>} Attributes
 *   `key` tells an element from its siblings, and a function is a handler such as `onclick`.
 * @typedef {{tag: string, attributes: Attributes, children: Children}} View
 * @typedef {View | string | false | null | undefined | Children} Child
 * @typedef {Array<Child>} Children
 * @typedef {{view: View | string, node: ChildNode}} Mounted
 */

const SVG = "http://www.w3.org/2000/svg";
const SAFE_LINK = /^(#\/|https?:\/\/)/i;

/** The children that each element was last given, by key. @type {WeakMap<Element, Map<string, Mounted>>} */
const mounted = new WeakMap();

/**
 * Describes an element.
 * @param {string} tag @param {string | Attributes} attributes A class, or any attributes. @param {Children} children
 * @returns {View}
 */
export function el(tag, attributes, ...children) {
  return { tag, attributes: typeof attributes === "string" ? { class: attributes } : attributes, children };
}

/** Makes the children of `parent` match `children`. @param {Element} parent @param {Children} children */
export function render(parent, children) {
  const before = mounted.get(parent) ?? new Map();
  const wanted = keyed(children, "", new Map());
  for (const [key, { node }] of before) {
    if (!wanted.has(key)) node.remove();
  }
  /** @type {Map<string, Mounted>} */
  const after = new Map();
  /** @type {?ChildNode} */
  let place = parent.firstChild;
  for (const [key, view] of wanted) {
    /** @type {Mounted | undefined} */
    const old = before.get(key);
    const node = old?.node ?? create(view, parent);
    if (old?.view !== view) update(node, old?.view, view);
    if (node === place) place = node.nextSibling;
    else parent.insertBefore(node, place);
    after.set(key, { view, node });
  }
  mounted.set(parent, after);
}

/**
 * Flattens nested children. One with no `key` is known by its position, where an absent sibling counts too.
 * @param {Children} children @param {string} path @param {Map<string, View | string>} flat
 */
function keyed(children, path, flat) {
  children.forEach((child, position) => {
    if (!child) return;
    if (Array.isArray(child)) keyed(child, `${path}${position}.`, flat);
    else if (typeof child === "string") flat.set(`${path}${position}`, child);
    else flat.set(`${path}${child.tag} ${child.attributes.key ?? `at ${position}`}`, child);
  });
  return flat;
}

/** @param {View | string} view @param {Element} parent @returns {ChildNode} */
function create(view, parent) {
  if (typeof view === "string") return new Text();
  const isSvg = view.tag === "svg" || parent.namespaceURI === SVG;
  return isSvg ? document.createElementNS(SVG, view.tag) : document.createElement(view.tag);
}

/** @param {ChildNode} node @param {View | string | undefined} old @param {View | string} view */
function update(node, old, view) {
  if (typeof view === "string") return rewrite(/** @type {Text} */ (node), view);
  const element = /** @type {Element} */ (node);
  // The children come first, since a `select` takes its value only once it has its options.
  render(element, view.children);
  const before = typeof old === "object" ? old.attributes : {};
  for (const name of Object.keys({ ...before, ...view.attributes })) {
    if (name !== "key" && view.attributes[name] !== before[name]) assign(element, name, view.attributes[name]);
  }
}

/** @param {Element} element @param {string} name @param {Attributes[string]} value */
function assign(element, name, value) {
  const isField = element instanceof HTMLInputElement || element instanceof HTMLSelectElement;
  const isAbsent = value === null || value === undefined || (value === false && !name.startsWith("aria-"));
  if (name.startsWith("on")) Object.assign(element, { [name]: value ?? null });
  else if (name === "value" && isField) element.value = `${value ?? ""}`;
  else if (isAbsent || (name === "href" && !SAFE_LINK.test(`${value}`))) element.removeAttribute(name);
  else element.setAttribute(name, `${value}`);
}

/** Replaces only the part of the text that differs, which keeps a selection of the rest. @param {Text} node @param {string} text */
function rewrite(node, text) {
  const old = node.data;
  const shorter = Math.min(old.length, text.length);
  let start = 0;
  while (start < shorter && old[start] === text[start]) start++;
  let end = 0;
  while (end < shorter - start && old.at(-1 - end) === text.at(-1 - end)) end++;
  node.replaceData(start, old.length - start - end, text.slice(start, text.length - end));
}

/** @type {WeakMap<object, View>} */
const built = new WeakMap();

/** Builds the costly view of a reply once, so that each redraw skips it. @param {object} reply @param {() => View} build */
export function memo(reply, build) {
  const view = built.get(reply) ?? build();
  built.set(reply, view);
  return view;
}

let draw = () => {};
let isDrawDue = false;

/** Names the function that draws the whole dashboard. @param {() => void} drawAll */
export function drawWith(drawAll) {
  draw = drawAll;
}

/** Has the dashboard drawn before the next frame. Whatever changes some state calls this. */
export function redraw() {
  if (isDrawDue) return;
  isDrawDue = true;
  requestAnimationFrame(() => {
    isDrawDue = false;
    draw();
  });
}
