// Rewords the server's causes for someone who does not know HTTP. This only chooses words, and nothing is decided by it.
// A cause that is not known here is shown as it came.

/** @type {[RegExp, string][]} */
const REWORDINGS = [
  // The dashboard has a button for what these commands do.
  [/\.?\s(If that is right|If they really are gone|To do it now): unstale .*/g, ""],
  [/ \(os error \d+\)/g, ""],
  [/^could not connect: connection refused/i, "the site refuses connections"],
  [/^could not connect: failed to lookup address.*/i, "the site's name cannot be found"],
  [/^HTTP (404|410)\b/, "the site says that the page does not exist ($&)"],
  [/^HTTP (401|403)\b/, "the site refuses access ($&)"],
  [/^HTTP 429\b/, "the site asks for fewer requests ($&)"],
  [/^HTTP 5\d\d\b/, "the site has an error of its own ($&)"],
];

/** Returns the text with a plain reason in place of a code. @param {string} text */
export const reworded = (text) => REWORDINGS.reduce((result, [pattern, words]) => result.replace(pattern, words), text);

/** Returns the cause as whole sentences, one a line. @param {string} cause */
export function plainCause(cause) {
  return reworded(cause).split("\n").filter(Boolean).map(sentence).join("\n");
}

/** A line that opens with an address or a file's name keeps its case. @param {string} line */
function sentence(line) {
  const capitalised = /^(?!unstale)[a-z]+[ ,]/.test(line) ? line[0].toUpperCase() + line.slice(1) : line;
  return /[.!?]$|:\/\/\S*$/.test(capitalised) ? capitalised : `${capitalised}.`;
}
