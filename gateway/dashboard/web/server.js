// Calls to the server, and the session that authorises them.

const TOKEN = "rung.session";
const PATIENCE_MS = 10_000;
const RENEW_EVERY_MS = 600_000;

/** The server's refusal, or its silence, which has the code "unreachable". */
export class Failure extends Error {
  /**
   * @param {string} code
   * @param {string} message
   */
  constructor(code, message) {
    super(message);
    this.code = code;
  }
}

/** @param {unknown} error */
export const messageOf = (error) => (error instanceof Error ? error.message : String(error));

/** @type {Map<string, string>} Stands in for storage in a browser that forbids it. */
const unsaved = new Map();

/** @param {string} name */
export function recall(name) {
  try {
    return localStorage.getItem(name) ?? unsaved.get(name) ?? "";
  } catch {
    return unsaved.get(name) ?? "";
  }
}

/**
 * @param {string} name
 * @param {string} value
 */
export function remember(name, value) {
  try {
    localStorage.setItem(name, value);
  } catch {
    unsaved.set(name, value);
  }
}

export const signedIn = () => recall(TOKEN) !== "";

/** @param {string} key */
export async function signIn(key) {
  remember(TOKEN, (await call("POST", "/dashboard/session", { body: { key } })).token);
}

/** Reloading drops all that the page has shown. */
export function signOut() {
  remember(TOKEN, "");
  location.reload();
}

let renewed = 0;

/** @param {AbortSignal} signal */
export async function keepSession(signal) {
  if (Date.now() - renewed < RENEW_EVERY_MS) return;
  const { token } = await get("/dashboard/session", signal);
  renewed = Date.now();
  if (signedIn()) remember(TOKEN, token);
}

/**
 * @param {string} path
 * @param {AbortSignal} signal
 */
export const get = (path, signal) => call("GET", path, { signal: AbortSignal.any([signal, AbortSignal.timeout(PATIENCE_MS)]) });

/**
 * Sends one request, and never repeats it.
 * @param {string} method
 * @param {string} path
 * @param {{body?: object, headers?: Record<string, string>, signal?: AbortSignal}} [options]
 * @returns {Promise<any>}
 */
export async function call(method, path, { body, headers, signal } = {}) {
  let response, text;
  try {
    response = await fetch(path, {
      method,
      signal,
      cache: "no-store",
      body: body && JSON.stringify(body),
      headers: { ...headers, "X-API-Key": recall(TOKEN), ...(body && { "Content-Type": "application/json" }) },
    });
    text = await response.text();
  } catch {
    throw new Failure("unreachable", "The server doesn't answer.");
  }
  if (response.status === 204) return undefined;
  let reply;
  try {
    reply = JSON.parse(text);
  } catch {
    reply = undefined;
  }
  if (response.ok && reply) return reply;
  if (!reply?.error?.code) throw new Failure("unreachable", `Something between here and the server answered HTTP ${response.status}.`);
  throw new Failure(reply.error.code, reply.error.message);
}

/**
 * Lists the tenants for a chooser, and then the keys of the one chosen.
 * @param {(tenants: Tenant[]) => string} choose
 * @param {AbortSignal} signal
 * @returns {Promise<{tenant?: Tenant, keys: Key[]}>}
 */
export async function tenantKeys(choose, signal) {
  /** @type {{tenants: Tenant[]}} */
  const { tenants } = await get("/admin/tenants", signal);
  const name = choose(tenants);
  const tenant = tenants.find((each) => each.name === name);
  return { tenant, keys: tenant ? (await get(`/admin/tenants/${encodeURIComponent(name)}/keys`, signal)).keys : [] };
}
