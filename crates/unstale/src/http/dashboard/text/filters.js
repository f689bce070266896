// Splits what was typed in the field for filters into the single filters that the server takes.

/** A value in quotes, which is kept whole. An apostrophe within a word opens none. */
const QUOTED = /(?<=[=<>,\s])(?:"[^"]*"|'[^']*')/u;
/** A comma also parts the values of a list, so it ends a filter only before another field and its operator. */
const SEPARATOR = /;|(?:,\s*|\sand\s+)(?=[\p{L}_][\p{L}\p{N}_.-]*(?:\s*(?:[<>=]|[!^]=)|\s+(?:not\s+)?in\s))/u;
const EITHER = new RegExp(`${QUOTED.source}|(${SEPARATOR.source})`, "giu");

/** @param {string} typed */
export function splitFilters(typed) {
  const lines = typed.replace(EITHER, (quoted, separator) => (separator ? "\n" : quoted));
  return lines.split("\n").map((filter) => filter.trim()).filter(Boolean);
}
