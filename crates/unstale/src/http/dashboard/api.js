// Calls to the server, and the shapes of what it answers. Paths are relative, so the dashboard works behind a proxy.

/**
 * @typedef {{name: string, ok: boolean, max_age_seconds: number, pages: number, stale: number, failing: number,
 *   held: number, last_scanned: ?string, last_changed: ?string, freshness: number, checks_per_day: number,
 *   checks_saved_per_day: number, embeddings_saved: number, problems: string[], advice: string[]}} Source
 * @typedef {{name: string, pending: number, error: ?string}} Lag
 * @typedef {{ok: boolean, sources: Source[], sinks: Lag[], notify: Lag[], problems: string[]}} Status
 * @typedef {{since: string, step_seconds: number, added: number[], changed: number[], removed: number[],
 *   freshness: Record<string, (?number)[]>}} History
 * @typedef {{seq: number, at: string, kind: string, url: string, source: string, title: string, diff: string,
 *   fields: Record<string, {from: unknown, to: unknown}>}} Change
 * @typedef {{url: string, source: string, title: string, state: string, error: ?string, version: number,
 *   last_scanned: ?string, last_changed: ?string, timescale: string}} Page
 * @typedef {{url: string, source: string, title: string, heading: string, text: string, last_scanned: string,
 *   stale: boolean, fields: Record<string, unknown>}} Hit
 * @typedef {Record<string, string | number | boolean | string[] | null | undefined>} Query
 */

export class Unauthorized extends Error {}

/** @param {Query} query @returns {string} */
export function encode(query) {
  const pairs = Object.entries(query).flatMap(([name, values]) => [values ?? []].flat().map((value) => [name, `${value}`]));
  return `${new URLSearchParams(pairs.filter(([, value]) => value !== ""))}`;
}

/** @template T @param {string} path @param {Query} [query] @returns {Promise<T>} */
export function get(path, query = {}) {
  return call(`${path}?${encode(query)}`, {});
}

/** @template T @param {string} path @param {object} [body] @returns {Promise<T>} */
export function post(path, body = {}) {
  return call(path, { method: "POST", body: JSON.stringify(body) });
}

/** @template T @param {string} path @param {RequestInit} request @returns {Promise<T>} */
async function call(path, request) {
  const token = sessionStorage.getItem("token");
  const reply = await fetch(`v1/${path}`, { ...request, headers: token ? { Authorization: `Bearer ${token}` } : {} });
  if (reply.status === 401) throw new Unauthorized();
  const body = await reply.json();
  if (!reply.ok) throw new Error(body.detail);
  return body;
}
