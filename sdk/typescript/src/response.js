// A reply as it arrives.

/** @import { IncomingMessage } from "node:http" */

import { APIError, TransportError } from "./errors.js";

const MOST_REFUSAL_BYTES = 1 << 20;

export class Response {
  #raw;
  #signal;

  /**
   * @param {IncomingMessage} raw
   * @param {AbortSignal} [signal]
   */
  constructor(raw, signal) {
    this.#raw = raw;
    this.#signal = signal;
    this.status = raw.statusCode ?? 0;
    this.requestId = raw.headers["x-request-id"]?.toString();
    this.contentType = raw.headers["content-type"]?.split(";")[0].trim();
  }

  /**
   * Gives all of the body or an error. Leaving early cuts the connection, which cancels a run.
   * @returns {AsyncGenerator<Buffer, void>}
   */
  async *chunks() {
    try {
      yield* this.#raw;
    } catch (cause) {
      this.#signal?.throwIfAborted();
      throw this.broken("the reply was cut short", cause);
    }
  }

  /** Gives only whole lines, without their line feeds. */
  async *lines() {
    const decoder = new TextDecoder();
    let rest = "";
    for await (const chunk of this.chunks()) {
      const lines = decoder.decode(chunk, { stream: true }).split("\n");
      lines[0] = rest + lines[0];
      rest = lines.pop() ?? "";
      yield* lines;
    }
  }

  close() {
    this.#raw.destroy();
  }

  async bytes(most = Infinity) {
    const parts = [];
    for await (const chunk of this.chunks()) {
      parts.push(chunk);
      if ((most -= chunk.length) < 0) break;
    }
    return Buffer.concat(parts);
  }

  /** @param {string} field one that Rung's answer always has */
  async json(field) {
    return this.parse((await this.bytes()).toString(), field);
  }

  /**
   * @param {string} text
   * @param {string} [field]
   * @returns {any}
   */
  parse(text, field) {
    let value;
    try {
      value = JSON.parse(text);
    } catch {
      throw this.foreign();
    }
    if (!value || typeof value !== "object" || (field && !(field in value))) throw this.foreign();
    return value;
  }

  /** @param {string} [text] holds the error, if the body doesn't */
  async refusal(text) {
    const { error } = this.parse(text ?? (await this.bytes(MOST_REFUSAL_BYTES)).toString());
    if (typeof error?.code !== "string") return this.foreign();
    const wait = this.#raw.headers["retry-after"] ?? "";
    const retryAfterMs = /^\d+$/.test(wait) ? Number(wait) * 1000 : undefined;
    return new APIError(error.message, { code: error.code, status: this.status, requestId: this.requestId, retryAfterMs });
  }

  /**
   * @param {string} message
   * @param {unknown} [cause]
   */
  broken(message, cause) {
    return new TransportError(message, { status: this.status, requestId: this.requestId, cause });
  }

  /** The body isn't quoted: a proxy's page may echo the key. */
  foreign() {
    return this.broken(`the server answered HTTP ${this.status}, and not as Rung does; check the URL`);
  }
}
