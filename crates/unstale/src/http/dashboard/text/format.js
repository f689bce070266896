// Words for numbers, times and commands.

const MINUTE = 60;
const HOUR = 3600;
const DAY = 86_400;

/** The server's clock less this browser's, in milliseconds. */
let skew = 0;

/** Makes ages count from the server's time, whatever this machine's clock says. @param {string} time */
export function setClock(time) {
  skew = Date.parse(time) - Date.now();
}

export const now = () => Date.now() + skew;

/** @param {number} value */
export const number = (value) => Math.round(value).toLocaleString("en");

/** @param {number} count @param {string} noun */
export const counted = (count, noun) => `${number(count)} ${noun}${count === 1 ? "" : "s"}`;

/** Rounds down, so that only all is 100%. @param {number} share */
export const percent = (share) => `${Math.floor(share * 1000 + 1e-6) / 10}%`;

/** @param {string[]} items */
export const listed = (items) => new Intl.ListFormat("en-GB").format(items);

/** @param {number} seconds */
export function duration(seconds) {
  if (seconds < 2 * MINUTE && seconds !== MINUTE) return `${Math.max(0, Math.round(seconds))} s`;
  if (seconds < 2 * HOUR && seconds !== HOUR) return `${Math.round(seconds / MINUTE)} min`;
  if (seconds < 2 * DAY && seconds !== DAY) return `${Math.round(seconds / HOUR)} h`;
  return counted(Math.round(seconds / DAY), "day");
}

/** @param {string} time */
export function ago(time) {
  const seconds = (now() - Date.parse(time)) / 1000;
  return seconds < 2 ? "just now" : `${duration(seconds)} ago`;
}

/** @param {string} time */
export function until(time) {
  const seconds = (Date.parse(time) - now()) / 1000;
  return seconds < 1 ? "due now" : `in ${duration(seconds)}`;
}

const DATE_AND_TIME = new Intl.DateTimeFormat("en-GB", { dateStyle: "medium", timeStyle: "medium" });

/** Returns the date and the time of day, in the browser's zone. @param {string} time */
export const moment = (time) => DATE_AND_TIME.format(new Date(time));

/** Returns a field's value as a reader would write it. @param {unknown} value @returns {string} */
export function fieldValue(value) {
  if (value === null || value === undefined) return "none";
  if (Array.isArray(value)) return value.map(fieldValue).join(", ");
  if (typeof value !== "object") return `${value}`;
  return Object.entries(value).map(([name, inner]) => `${name}: ${fieldValue(inner)}`).join("; ");
}

/** Returns a command for the index in `folder`, quoted so that a shell takes each word as it stands. @param {string} folder @param {string[]} words */
export function command(folder, ...words) {
  const isWindows = /^([a-z]:|\\)\\/i.test(folder);
  const quoted = (/** @type {string} */ word) => {
    if (/^[\w./:-]+$/.test(word)) return word;
    return `'${word.replaceAll("'", isWindows ? "''" : "'\\''")}'`;
  };
  return ["unstale", "--dir", folder, ...words].map(quoted).join(" ");
}
