// A digest of the page's text, open shadow roots included. It stays the same once the page has settled.
(() => {
  let length = 0;
  let hash = 0;
  const roots = document.body ? [document.body] : [];
  while (roots.length) {
    const walker = document.createTreeWalker(roots.pop(), NodeFilter.SHOW_ELEMENT | NodeFilter.SHOW_TEXT);
    for (let node = walker.currentNode; node; node = walker.nextNode()) {
      if (node.shadowRoot) roots.push(node.shadowRoot);
      if (node.nodeType !== Node.TEXT_NODE || /^(script|style|noscript)$/.test(node.parentNode.localName)) continue;
      const text = node.data.trim();
      length += text.length;
      for (let i = 0; i < text.length; i++) hash = (Math.imul(hash, 31) + text.charCodeAt(i)) | 0;
    }
  }
  return { parsed: document.readyState !== "loading", state: document.readyState, length, hash };
})()
