"use strict";
// The modules readline and readline/promises, on stdin.

const { EventEmitter } = require("./events.js");
const { expect, partial } = require("./lacks.js");
const { stdin } = require("./stdio.js");
const { TextDecoder } = require("./text.js");

class Interface extends EventEmitter {
  #output;
  #prompt;
  #decoder = new TextDecoder("utf-8", { ignoreBOM: true });
  #partial = "";
  #sawReturn = false;
  /** @type {Function | null} */
  #answer = null;
  /** @type {true | undefined} */
  closed = undefined;

  /** @param {any} options @param {any} output */
  constructor(options, output) {
    super();
    if (options === stdin) options = { input: stdin, output };
    expect(options?.input === stdin && !options.terminal && !options.signal, "readline");
    this.#output = options.output;
    this.#prompt = options.prompt ?? "> ";
    stdin.on("data", this.#onData).on("end", this.#onEnd).resume();
  }

  #onData = (/** @type {string | Uint8Array} */ chunk) => {
    let text = typeof chunk === "string" ? chunk : this.#decoder.decode(chunk, { stream: true });
    if (this.#sawReturn && text[0] === "\n") text = text.slice(1);
    this.#sawReturn = text.endsWith("\r");
    const lines = text.includes("\r") ? text.split(/\r\n|\r|\n/) : text.split("\n");
    lines[0] = this.#partial + lines[0];
    this.#partial = lines.pop() ?? "";
    for (const line of lines) {
      const answer = this.#answer;
      this.#answer = null;
      if (answer) answer(line);
      else this.emit("line", line);
    }
  };

  #onEnd = () => {
    if (this.#partial) this.emit("line", this.#partial);
    this.close();
  };

  close() {
    stdin.pause().off("data", this.#onData).off("end", this.#onEnd);
    this.closed = true;
    this.emit("close");
  }

  /** @param {string} query @param {Function} answer @returns {unknown} */
  question(query, answer) {
    expect(!this.closed && !this.#answer && typeof query === "string" && typeof answer === "function", "readline");
    this.#answer = answer;
    this.#output?.write(query);
    return undefined;
  }

  /** @param {string} prompt */
  setPrompt(prompt) {
    this.#prompt = prompt;
  }

  prompt() {
    expect(!this.closed && !this.#answer, "readline");
    this.#output?.write(this.#prompt);
  }

  /** @type {AsyncIterableIterator<string> | undefined} */
  #lines;

  [Symbol.asyncIterator]() {
    return (this.#lines ??= iterate(this));
  }
}

/** Subscribes at once, so that no line is missed before the first `next`. @param {any} source */
function iterate(source) {
  /** @type {string[]} */
  let lines = [];
  let closed = false;
  let wake = () => {};
  source.on("line", (/** @type {string} */ line) => (lines.push(line), wake()));
  source.on("close", () => ((closed = true), wake()));
  return (async function* () {
    while (lines.length > 0 || !closed) {
      if (lines.length === 0) await new Promise((resolve) => (wake = () => resolve(null)));
      const ready = lines;
      lines = [];
      for (const line of ready) yield line;
    }
  })();
}

class PromiseInterface extends Interface {
  /** @param {string} query @param {unknown} options */
  question(query, options) {
    expect(options === undefined, "readline/promises");
    return new Promise((resolve) => super.question(query, resolve));
  }
}
partial("readline.Interface", Interface.prototype);

/** @param {typeof Interface} Class */
const creator = (Class) => (/** @type {unknown} */ options, /** @type {unknown} */ output) =>
  new Class(options, output);

const promises = partial("readline/promises", { createInterface: creator(PromiseInterface) });
module.exports = partial("readline", { createInterface: creator(Interface), promises });
