// A sandbox that keeps its state between runs.

/** @import * as api from "./api.js" */
/** @import { Transport } from "./transport.js" */

import { APIError } from "./errors.js";
import { Files } from "./files.js";
import { stream } from "./stream.js";
import { jsonBody } from "./transport.js";

/** @param {string} id */
export function routeOf(id) {
  if (typeof id !== "string" || /^\.{0,2}$/.test(id)) throw new TypeError(`${JSON.stringify(id)} is no session's id`);
  return `/sessions/${encodeURIComponent(id)}`;
}

/** @implements {api.Session} */
export class Session {
  #transport;
  #user;

  /**
   * @param {Transport} transport
   * @param {api.SessionInfo} info
   * @param {string} [user]
   */
  constructor(transport, info, user) {
    this.#transport = transport;
    this.#user = user;
    this.id = info.id;
    this.info = info;
    this.files = new Files(transport, routeOf(info.id), user);
  }

  /** @type {api.Session["run"]} */
  async run(code, options) {
    return (await this.#transport.post("/run", { user: this.#user, ...options, code, session: this.id })).json("status");
  }

  /** @type {api.Session["stream"]} */
  stream(code, options) {
    return stream(this.#transport, { user: this.#user, ...options, code, session: this.id });
  }

  /** @type {api.Session["refresh"]} */
  refresh(options) {
    return this.#describe("GET", "", options);
  }

  /** @type {api.Session["update"]} */
  update({ signal, ...lifetimes }) {
    return this.#describe("PATCH", "", { signal }, lifetimes);
  }

  /** @type {api.Session["interrupt"]} */
  interrupt(options) {
    return this.#describe("POST", "/interrupt", options, {});
  }

  /** @type {api.Session["pause"]} */
  pause(options) {
    return this.#describe("POST", "/pause", options, {});
  }

  /** @type {api.Session["resume"]} */
  resume(options) {
    return this.#describe("POST", "/resume", options, {});
  }

  /** @type {api.Session["fork"]} */
  async fork(count = 1, options) {
    // JSON would write NaN as null, which means one.
    if (!Number.isInteger(count)) throw new TypeError("count must be a whole number");
    /** @type {{sessions: api.SessionInfo[]}} */
    const { sessions } = await (await this.#send("POST", "/fork", options, { count })).json("sessions");
    return sessions.map((info) => new Session(this.#transport, info, this.#user));
  }

  /** @type {api.Session["end"]} */
  async end(options) {
    await (await this.#send("DELETE", "", options)).bytes();
  }

  async [Symbol.asyncDispose]() {
    try {
      await this.end();
    } catch (error) {
      if (!(error instanceof APIError && error.code === "not_found")) throw error;
    }
  }

  /**
   * @param {string} method
   * @param {string} action
   * @param {api.CallOptions} [options]
   * @param {Record<string, unknown>} [fields]
   */
  #send(method, action, options, fields) {
    return this.#transport.send(method, routeOf(this.id) + action, { body: fields && jsonBody(fields), query: { user: this.#user }, signal: options?.signal });
  }

  /**
   * @param {string} method
   * @param {string} action
   * @param {api.CallOptions} [options]
   * @param {Record<string, unknown>} [fields]
   * @returns {Promise<api.SessionInfo>}
   */
  async #describe(method, action, options, fields) {
    return (this.info = await (await this.#send(method, action, options, fields)).json("state"));
  }
}
