// Calls the HTTP API. Every number in a reply arrives as its text, so that no digit is lost.

/**
 * @typedef {string | boolean | null} Value
 * @typedef {{json: string}} Group Nested fields, as the server spelled them.
 * @typedef {Value | Value[] | Group} Cell
 * @typedef {{columns: string[], rows: Value[][], total: string}} Rows
 * @typedef {{columns: string[], rows: Cell[][], total: string}} Records
 * @typedef {{version: string, snapshot?: string}} Moment Only a table with writes has a snapshot.
 * @typedef {Rows & {facets?: Record<string, Rows>, records?: Records} & Moment} Result
 * @typedef {{name: string, multi: boolean, parent?: string, anonymous?: boolean}} Field
 * @typedef {Field & {type: string, role: string}} Column
 * @typedef {{columns: Column[], groups?: Field[], key: string[], partition_by: string | null}} Description
 */

const TOKEN = /"rows":\[|"[^"\\]*(?:\\.[^"\\]*)*"|-?\d[\d.eE+-]*|[[\]{}]/g;
const CELL_DEPTH = 3; // the rows, a row, a cell

/**
 * Puts numbers in quotes, and each group in the rows in a string of its own.
 * @param {string} json without spaces
 */
function parseExactly(json) {
  let depth = 0; // of the brackets that are open since "rows"
  let isInGroup = false;
  /** @type {(token: string, at: number) => string} */
  const respell = (token, at) => {
    if (token.endsWith('"')) return isInGroup ? JSON.stringify(token).slice(1, -1) : token;
    if (token[0] === '"') {
      depth++;
      return isInGroup ? '\\"rows\\":[' : token;
    }
    if (!"[]{}".includes(token)) return isInGroup ? token : `"${token}"`;
    if (depth === 0) return token;
    const opens = "[{".includes(token);
    if ((opens ? ++depth : depth--) !== CELL_DEPTH) return token;
    const wasInGroup = isInGroup;
    isInGroup = opens && (token === "{" || "[{".includes(json[at + 1]));
    if (isInGroup) return `{"json":"${token}`;
    return wasInGroup ? `${token}"}` : token;
  };
  return JSON.parse(json.replace(TOKEN, respell));
}

/** The server wants an access token, or another one. */
export class Unauthorized extends Error {}

const ACCESS_TOKEN_KEY = "promsel token";
let accessToken = "";
try {
  accessToken = sessionStorage.getItem(ACCESS_TOKEN_KEY) ?? "";
} catch {
  // A browser may deny storage. The token then lasts until the page is loaded again.
}

/**
 * Sends `token` with every later call from this tab. It never goes into a URL.
 * @param {string} token
 */
export function useToken(token) {
  accessToken = token;
  try {
    sessionStorage.setItem(ACCESS_TOKEN_KEY, token);
  } catch {
    // As above.
  }
}

/**
 * @param {string} path relative, so that the page works under a proxy's path
 * @param {RequestInit} options
 */
async function call(path, options) {
  const headers = new Headers(options.headers);
  if (accessToken) headers.set("Authorization", `Bearer ${accessToken}`);
  const response = await fetch(path, { ...options, headers }).catch((cause) => {
    throw new Error("the server cannot be reached; check that promsel is running", { cause });
  });
  const text = await response.text();
  if (!response.headers.get("Content-Type")?.includes("json")) {
    throw new Error(`the reply is not promsel's (status ${response.status}); check the proxy`);
  }
  if (response.status === 401) {
    throw new Unauthorized(accessToken ? "the server does not know that token" : "enter yours");
  }
  const reply = parseExactly(text);
  if (response.ok) return { ...reply, tag: response.headers.get("ETag")?.replace(/^W\//, "") };
  // A query's place in the batch means nothing to the user.
  throw new Error(reply.error?.message?.replace(/^query \d+: /, "") ?? `status ${response.status}`);
}

/**
 * @param {AbortSignal} signal
 * @returns {Promise<string[]>}
 */
export async function listTables(signal) {
  /** @type {{tables: {name: string}[]}} */
  const reply = await call("v1/tables", { signal });
  return reply.tables.map((table) => table.name);
}

/**
 * @param {string} table
 * @param {AbortSignal} signal
 * @returns {Promise<Description>}
 */
export function describe(table, signal) {
  return call(`v1/tables/${encodeURIComponent(table)}`, { signal });
}

/**
 * Answers all the queries from one snapshot, in one request. The tag names the queries and that
 * snapshot's content, however it was chosen.
 * @param {object[]} queries
 * @param {AbortSignal} [signal]
 * @returns {Promise<{results: Result[], tag: string | undefined}>}
 */
export function batch(queries, signal) {
  const headers = { "Content-Type": "application/json" };
  const body = JSON.stringify({ queries });
  return call("v1/batch", { method: "POST", headers, body, signal });
}
