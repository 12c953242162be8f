// The way in.

/** @import * as api from "./api.js" */

import { batch } from "./batch.js";
import { Session, routeOf } from "./session.js";
import { stream } from "./stream.js";
import { Transport } from "./transport.js";

/** @implements {api.Client} */
export class Client {
  #transport;

  /** @param {api.ClientOptions} [options] */
  constructor(options = {}) {
    if (typeof options !== "object") throw new TypeError("a Client takes an object, such as { url, apiKey }");
    this.#transport = new Transport(options);
  }

  /** @type {api.Client["run"]} */
  async run(code, options) {
    return (await this.#transport.post("/run", { ...options, code })).json("status");
  }

  /** @type {api.Client["stream"]} */
  stream(code, options) {
    return stream(this.#transport, { ...options, code });
  }

  /** @type {api.Client["batch"]} */
  batch(runs, options) {
    return batch(this.#transport, runs, { ...options });
  }

  /** @type {api.Client["explain"]} */
  async explain(code, options) {
    return (await this.#transport.post("/explain", { ...options, code })).json("route");
  }

  /** @type {api.Client["createSession"]} */
  async createSession(options = {}) {
    return new Session(this.#transport, await (await this.#transport.post("/sessions", { ...options })).json("state"), options.user);
  }

  /** @type {api.Client["getSession"]} */
  async getSession(id, { user, signal } = {}) {
    const response = await this.#transport.send("GET", routeOf(id), { query: { user }, signal });
    return new Session(this.#transport, await response.json("state"), user);
  }

  /** @type {api.Client["listSessions"]} */
  async listSessions({ user, signal } = {}) {
    /** @type {{sessions: api.SessionInfo[], unreachable?: string[]}} */
    const { sessions, unreachable = [] } = await (await this.#transport.send("GET", "/sessions", { query: { user }, signal })).json("sessions");
    return { sessions: sessions.map((info) => new Session(this.#transport, info, user)), unreachable };
  }

  /** @type {api.Client["seal"]} */
  async seal(value, options) {
    return (await this.#transport.post("/secrets/seal", { ...options, value })).json("token");
  }
}
