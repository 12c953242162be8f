"use strict";
// TextEncoder and TextDecoder, for UTF-8.

const host = require("./host.js");
const { unfinished } = require("./encodings.js");
const { expect, partial } = require("./lacks.js");

class TextEncoder {
  get encoding() {
    return "utf-8";
  }

  encode(text = "") {
    return host.encode(`${text}`);
  }
}

class TextDecoder {
  #keepsMark;
  #started = false;
  #held = new Uint8Array(0);

  /** @param {string} [label] @param {{fatal?: boolean, ignoreBOM?: boolean}} [options] */
  constructor(label = "utf-8", options = {}) {
    expect(/^utf-?8$/i.test(label) && !options?.fatal, "TextDecoder");
    this.#keepsMark = Boolean(options?.ignoreBOM);
  }

  get encoding() {
    return "utf-8";
  }

  /** @param {any} [input] @param {{stream?: boolean}} [options] */
  decode(input = new ArrayBuffer(0), options = {}) {
    expect(input instanceof ArrayBuffer || ArrayBuffer.isView(input), "TextDecoder");
    const bytes = new Uint8Array(this.#held.length + input.byteLength);
    bytes.set(this.#held);
    const given =
      input instanceof ArrayBuffer
        ? new Uint8Array(input)
        : new Uint8Array(input.buffer, input.byteOffset, input.byteLength);
    bytes.set(given, this.#held.length);
    const whole = bytes.length - (options?.stream ? unfinished(bytes) : 0);
    this.#held = bytes.slice(whole);
    const text = host.decode(bytes.subarray(0, whole));
    const marked = !this.#started && !this.#keepsMark && text[0] === "\ufeff";
    this.#started = Boolean(options?.stream) && (this.#started || text !== "");
    return marked ? text.slice(1) : text;
  }
}
partial("TextEncoder", TextEncoder.prototype);
partial("TextDecoder", TextDecoder.prototype);

module.exports = { TextEncoder, TextDecoder };
