// Calls to the server. Paths are relative, so the dashboard also works below a path of a proxy.

import { session } from "./session.js";

/** @typedef {Record<string, string | number | boolean | string[] | null | undefined>} Query */

/** A proxy answers with one of these when the server behind it does not. */
const GATEWAY_STATUSES = [502, 503, 504];

/** The server wants a token, or another one. */
export class Unauthorized extends Error {}

/** The server gave no answer. */
export class Away extends Error {
  constructor() {
    super("unstale is not answering");
  }
}

/** Returns a query string, without the names that have no value. @param {Query} query */
export function encode(query) {
  const pairs = Object.entries(query).flatMap(([name, values]) => [values ?? []].flat().map((value) => [name, `${value}`]));
  return `${new URLSearchParams(pairs.filter(([, value]) => value !== ""))}`;
}

/** @template T @param {string} path @param {Query} [query] @param {AbortSignal} [signal] @returns {Promise<T>} */
export async function get(path, query = {}, signal = undefined) {
  return bodyOf(await call(`${path}?${encode(query)}`, { signal }));
}

/** @template T @param {"POST" | "DELETE"} method @param {string} path @param {object} [body] @returns {Promise<T>} */
export async function send(method, path, body = undefined) {
  return bodyOf(await call(path, { method, body: JSON.stringify(body) }));
}

/**
 * Posts `body`, and yields the server-sent events of the reply.
 * @param {string} path @param {object} body @param {AbortSignal} signal
 * @returns {AsyncGenerator<{name: string, data: any}>}
 */
export async function* events(path, body, signal) {
  const reply = await call(path, { method: "POST", body: JSON.stringify(body), signal }, "text/event-stream");
  const reader = reply.body?.pipeThrough(new TextDecoderStream()).getReader();
  let unfinished = "";
  while (reader) {
    const { value, done } = await reader.read().catch(away);
    if (done) return;
    const blocks = (unfinished + value).split("\n\n");
    unfinished = blocks.pop() ?? "";
    for (const block of blocks) {
      const lines = block.split("\n");
      const field = (/** @type {string} */ start) => lines.find((line) => line.startsWith(start))?.slice(start.length).trim();
      const name = field("event:");
      if (name) yield { name, data: JSON.parse(field("data:") ?? "null") };
    }
  }
}

/** @param {string} path @param {RequestInit} request @param {string} [accept] */
async function call(path, request, accept = "application/json") {
  const token = session.token();
  const headers = { Accept: accept, ...(token && { Authorization: `Bearer ${token}` }) };
  const reply = await fetch(`v1/${path}`, { ...request, headers, cache: "no-store" }).catch(away);
  if (reply.ok) return reply;
  if (reply.status === 401) {
    session.refuse(token);
    throw new Unauthorized("sign in first");
  }
  const problem = await reply.json().catch(() => null);
  if (!problem?.detail && GATEWAY_STATUSES.includes(reply.status)) throw new Away();
  throw new Error(problem?.detail ?? `the server answered with HTTP ${reply.status}`);
}

/** @param {Response} reply */
async function bodyOf(reply) {
  return JSON.parse((await reply.text().catch(away)) || "null");
}

/** @returns {never} */
function away() {
  throw new Away();
}
