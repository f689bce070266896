/* exported serialize */
/**
 * The document as it is shown, as HTML: an open shadow root stands in its host, and slots hold what was given them.
 * @param {number} limit The most characters to write. Past it, `html` is null.
 * @returns {{url: string, html: string | null}}
 */
function serialize(limit) {
  const VOID = /^(area|base|br|col|embed|hr|img|input|link|meta|source|track|wbr)$/;
  const DROPPED = `style, noscript, template, meta[charset], meta[http-equiv="content-type" i],
    script:not([type*="json" i], [type^="math/" i])`;
  /** @type {Record<string, string>} */
  const ESCAPES = { "&": "&amp;", "<": "&lt;", ">": "&gt;", '"': "&quot;" };
  /** @param {string} text */
  const escape = (text) => text.replace(/[&<>"]/g, (c) => ESCAPES[c]);
  /**
   * By number, since a node adopted from a frame is no instance of this window's classes.
   * @param {Node} node
   * @returns {node is Element}
   */
  const isElement = (node) => node.nodeType === Node.ELEMENT_NODE;

  let html = "<!DOCTYPE html>";
  /**
   * Nodes still to write, and the end tags between them. No recursion, since a page chooses its depth.
   * @type {(Node | string)[]}
   */
  const stack = [document.documentElement];
  while (stack.length && html.length <= limit) {
    const node = stack.pop() ?? "";
    if (typeof node === "string") html += node;
    else if (node.nodeType === Node.TEXT_NODE) html += escape(node.nodeValue ?? "");
    else if (isElement(node) && !node.matches(DROPPED)) {
      const name = node.localName;
      /** @type {ArrayLike<Node | string>} */
      let children = (node.shadowRoot ?? node).childNodes;
      if (node instanceof HTMLSlotElement) {
        if (node.assignedNodes().length) children = node.assignedNodes();
      } else {
        const attributes = Array.from(node.attributes, (it) => ` ${it.name}="${escape(it.value)}"`);
        html += `<${name}${attributes.join("")}>`;
        if (name === "head") html += '<meta charset="utf-8">';
        if (!VOID.test(name)) stack.push(`</${name}>`);
        if (name === "script") children = [node.textContent.replace(/<(?=\/script|!--)/gi, "\\u003c")];
      }
      for (let i = children.length - 1; i >= 0; i--) stack.push(children[i]);
    }
  }
  return { url: location.href, html: html.length <= limit ? (html.toWellFormed?.() ?? html) : null };
}
