// Sends requests, and repeats those that the server turned away untouched.
// It uses node:http, since fetch gives up on a run that is silent for five minutes.

/** @import * as api from "./api.js" */

import { once } from "node:events";
import http from "node:http";
import https from "node:https";
import timers from "node:timers/promises";

import { TransportError } from "./errors.js";
import { Response } from "./response.js";

/** With these the server says that it hasn't begun the work. */
const RETRIED = new Set(["rate_limited", "quota_exceeded", "overloaded", "store_unavailable"]);
const CONNECT_MS = 30_000;

// The timeout closes only idle connections. It is below that of common proxies, since a request
// that meets a closing connection isn't repeated. During a run it is left to TCP to find a dead server.
const POOL = { keepAlive: true, keepAliveMsecs: 30_000, timeout: 4000 };
const agents = { plain: new http.Agent(POOL), secure: new https.Agent(POOL) };

/**
 * @typedef {object} Body
 * @property {() => Iterable<Uint8Array> | AsyncIterable<Uint8Array | string>} chunks may be called again only if repeatable
 * @property {boolean} repeatable
 * @property {number} [size]
 * @property {string} [type]
 *
 * @typedef {api.CallOptions & {body?: Body, headers?: Record<string, string>, query?: Record<string, string | number | undefined>}} Call
 */

export class Transport {
  #url;
  #key;
  #maxRetries;
  #maxRetryWaitMs;

  /** @param {api.ClientOptions} options */
  constructor({ url = process.env.RUNG_URL || "http://127.0.0.1:8080", apiKey = process.env.RUNG_API_KEY ?? "", maxRetries = 3, maxRetryWaitMs = 60_000 }) {
    // No message quotes the URL or the key, since they may have been swapped.
    const parsed = URL.canParse(url) ? new URL(url) : undefined;
    if (!parsed || !/^https?:$/.test(parsed.protocol) || parsed.username || parsed.password || /[?#]/.test(url)) {
      throw new TypeError("the URL must look like http://host:port or https://host/path, with no user, query or fragment");
    }
    if (!/^[!-~]+$/.test(apiKey.trim())) throw new TypeError("give an apiKey, or set RUNG_API_KEY; it is printable ASCII, with no spaces");
    if (!(maxRetries >= 0 && maxRetryWaitMs >= 0)) throw new RangeError("maxRetries and maxRetryWaitMs must be 0 or more");
    this.#url = parsed;
    this.#key = apiKey.trim();
    this.#maxRetries = maxRetries;
    this.#maxRetryWaitMs = maxRetryWaitMs;
  }

  /**
   * Sends options as JSON, but for the signal, and the pinned tier, which is a header.
   * @param {string} path
   * @param {api.CallOptions & {tier?: string, [field: string]: unknown}} options
   */
  post(path, { signal, tier, ...fields }, accept = "application/json") {
    return this.send("POST", path, { body: jsonBody(fields), headers: { Accept: accept, ...(tier && { "X-Rung-Tier": tier }) }, signal });
  }

  /**
   * Returns only a success, which the caller must read or close.
   * @param {string} method
   * @param {string} path
   * @param {Call} call
   */
  async send(method, path, call) {
    const query = new URLSearchParams();
    for (const [name, value] of Object.entries(call.query ?? {})) if (value != null) query.set(name, String(value));
    const target = this.#url.pathname.replace(/\/+$/, "") + path + (query.size ? `?${query}` : "");
    for (let retries = call.body?.repeatable === false ? 0 : this.#maxRetries; ; retries--) {
      const response = await this.#attempt(method, target, call);
      if (response.status >= 200 && response.status < 300) return response;
      const error = await response.refusal();
      const wait = error.retryAfterMs;
      if (retries < 1 || !RETRIED.has(error.code) || wait === undefined || wait > this.#maxRetryWaitMs) throw error;
      // Clients that were refused together shouldn't come back together.
      await timers.setTimeout(wait + Math.random() * 500, undefined, { signal: call.signal }).catch(() => call.signal?.throwIfAborted());
    }
  }

  /**
   * @param {string} method
   * @param {string} path
   * @param {Call} call
   * @returns {Promise<Response>}
   */
  #attempt(method, path, { body, headers, signal }) {
    return new Promise((resolve, reject) => {
      signal?.throwIfAborted();
      const secure = this.#url.protocol === "https:";
      const length = body?.size === undefined ? { "Transfer-Encoding": "chunked" } : { "Content-Length": body.size };
      const request = (secure ? https : http).request(this.#url, {
        method,
        path,
        signal,
        agent: secure ? agents.secure : agents.plain,
        headers: { Authorization: `Bearer ${this.#key}`, ...headers, ...(body && { "Content-Type": body.type ?? "application/octet-stream", ...length }) },
      });
      request.on("socket", (socket) => {
        if (!socket.connecting) return;
        const timer = setTimeout(() => request.destroy(new Error("connecting timed out")), CONNECT_MS);
        for (const event of [secure ? "secureConnect" : "connect", "close"]) socket.once(event, () => clearTimeout(timer));
      });
      request.on("error", (cause) => {
        // A parser's error holds what it was sent, which may echo the key.
        Reflect.deleteProperty(cause, "rawPacket");
        const why = cause.message || Reflect.get(cause, "code");
        reject(signal?.aborted ? signal.reason : new TransportError(`${this.#url.origin} gave no answer (${why}); check the URL, and that Rung runs`, { cause }));
      });
      request.on("response", (raw) => {
        // An early reply is a refusal, and the rest of the body isn't wanted.
        raw.once("close", () => request.writableEnded || request.destroy());
        resolve(new Response(raw, signal));
      });
      write(request, body).catch((error) => {
        reject(error);
        request.destroy();
      });
    });
  }
}

/**
 * Only the source's errors come from here: the request reports its own.
 * @param {http.ClientRequest} request
 * @param {Body} [body]
 */
async function write(request, body) {
  const closed = new AbortController();
  request.once("close", () => closed.abort());
  for await (const chunk of body?.chunks() ?? []) {
    if (!request.destroyed && !request.write(chunk)) await once(request, "drain", { signal: closed.signal }).catch(() => {});
    if (request.destroyed) return;
  }
  request.end();
}

/**
 * @param {Record<string, unknown>} fields
 * @returns {Body}
 */
export function jsonBody(fields) {
  const data = Buffer.from(JSON.stringify(onTheWire(fields)));
  return { chunks: () => [data], repeatable: true, size: data.length, type: "application/json" };
}

/**
 * Writes files' bytes as base64.
 * @param {Record<string, unknown>} fields
 */
export const onTheWire = (fields) => ({ ...fields, files: Array.isArray(fields.files) ? fields.files.map(inputFile) : fields.files });

/** @param {api.InputFile} file */
const inputFile = (file) => (file?.content instanceof Uint8Array ? { ...file, content: Buffer.from(file.content).toString("base64"), encoding: "base64" } : file);
