// The document as it is shown, as HTML: an open shadow root stands in its host, and slots hold what was given them.
(limit) => {
  const VOID = /^(area|base|br|col|embed|hr|img|input|link|meta|source|track|wbr)$/;
  const ESCAPES = { "&": "&amp;", "<": "&lt;", ">": "&gt;", '"': "&quot;" };
  const escape = (text) => text.replace(/[&<>"]/g, (c) => ESCAPES[c]);
  const dropped = (node) =>
    node.matches('style, noscript, template, meta[charset], meta[http-equiv="content-type" i]') ||
    node.matches('script:not([type*="json" i], [type^="math/" i])');

  let html = "<!DOCTYPE html>";
  // Nodes still to write, and the end tags between them. No recursion, since a page chooses its depth.
  const stack = [document.documentElement];
  while (stack.length && html.length <= limit) {
    const node = stack.pop();
    if (typeof node === "string") html += node;
    else if (node.nodeType === Node.TEXT_NODE) html += escape(node.data);
    else if (node.nodeType === Node.ELEMENT_NODE && !dropped(node)) {
      const name = node.localName;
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
  const whole = html.toWellFormed?.() ?? html;
  return { url: location.href, html: html.length <= limit ? whole : null };
}
