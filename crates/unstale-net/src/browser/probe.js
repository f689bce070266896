/* exported probe */
/**
 * A digest of the page's text, open shadow roots included. It stays the same once the page has settled.
 * @returns {{parsed: boolean, state: DocumentReadyState, length: number, hash: number}}
 */
function probe() {
  let length = 0;
  let hash = 0;
  /** @type {Node[]} */
  const roots = document.body ? [document.body] : [];
  for (let root = roots.pop(); root; root = roots.pop()) {
    const walker = document.createTreeWalker(root, NodeFilter.SHOW_ELEMENT | NodeFilter.SHOW_TEXT);
    for (let node = /** @type {Node | null} */ (root); node; node = walker.nextNode()) {
      const shadow = /** @type {Element} */ (node).shadowRoot;
      if (shadow) roots.push(shadow);
      if (node.nodeType !== Node.TEXT_NODE) continue;
      if (/^(script|style|noscript)$/.test(node.parentElement?.localName ?? "")) continue;
      const text = (node.nodeValue ?? "").trim();
      length += text.length;
      for (let i = 0; i < text.length; i++) hash = (Math.imul(hash, 31) + text.charCodeAt(i)) | 0;
    }
  }
  return { parsed: document.readyState !== "loading", state: document.readyState, length, hash };
}
