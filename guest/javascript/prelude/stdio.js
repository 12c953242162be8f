"use strict";
// process.stdin, stdout and stderr, as Node has them on pipes.

const host = require("./host.js");
const loop = require("./loop.js");
const Buffer = require("./buffer.js");
const { EventEmitter, SUBSCRIBED } = require("./events.js");
const { expect, partial } = require("./lacks.js");
const { unfinished } = require("./encodings.js");

const CHUNK_BYTES = 64 << 10;

/** @param {number} fd @param {string} name @returns {any} */
function output(fd, name) {
  const stream = Object.assign(new EventEmitter(), {
    fd,
    /** @param {any} data @param {unknown} encoding @param {unknown} callback */
    write(data, encoding, callback) {
      if (typeof data === "string" && typeof encoding === "string") data = Buffer.from(data, encoding);
      expect(typeof data === "string" || data instanceof Uint8Array, `${name}.write`);
      host.write(fd, data);
      const done = typeof encoding === "function" ? encoding : callback;
      if (typeof done === "function") loop.tick(() => done(null));
      return true;
    },
  });
  return partial(name, stream);
}

const input = { decodes: false, flowing: false, paused: false, waiting: false, ended: false, held: new Uint8Array(0) };

/** Gives null at the end. A character that a chunk would split waits for the next. */
function nextChunk() {
  const read = host.stdin(CHUNK_BYTES);
  const bytes = Buffer.concat([input.held, read]);
  const whole = input.decodes && read.length > 0 ? bytes.length - unfinished(bytes) : bytes.length;
  input.held = bytes.subarray(whole);
  if (bytes.length === 0) return null;
  return input.decodes ? bytes.toString("utf8", 0, whole) : bytes;
}

function end() {
  input.ended = true;
  stdin.emit("end");
  loop.request(() => stdin.emit("close"));
}

function pump() {
  if (input.waiting || input.ended) return;
  input.waiting = true;
  loop.request(() => {
    input.waiting = false;
    if (!input.flowing) return;
    const chunk = nextChunk();
    if (chunk === null) return end();
    pump();
    if (chunk.length > 0) stdin.emit("data", chunk);
  });
}

/** @type {any} */
const stdin = Object.assign(new EventEmitter(), {
  fd: 0,
  /** @param {string} encoding */
  setEncoding(encoding) {
    expect(/^utf-?8$/i.test(encoding), "process.stdin.setEncoding");
    input.decodes = true;
    return stdin;
  },
  resume() {
    input.flowing = true;
    pump();
    return stdin;
  },
  pause() {
    input.flowing = false;
    input.paused = true;
    return stdin;
  },
  /** @param {unknown} event */
  [SUBSCRIBED](event) {
    if (event === "readable") host.need("process.stdin's readable event");
    if (event === "data" && !input.paused) stdin.resume();
  },
  async *[Symbol.asyncIterator]() {
    while (!input.ended) {
      await new Promise((resolve) => loop.request(() => resolve(null)));
      const chunk = nextChunk();
      if (chunk === null) end();
      else yield chunk;
    }
  },
});

module.exports = {
  stdin: partial("process.stdin", stdin),
  stdout: output(1, "process.stdout"),
  stderr: output(2, "process.stderr"),
};
