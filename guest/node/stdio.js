"use strict";
// A session's standard streams: a stdin for each cell, and output that an aborted script can't leave half-way.

const fs = require("node:fs");

const { closeSync, createReadStream, fstatSync, openSync, read, writeSync } = fs;
const nap = new Int32Array(new SharedArrayBuffer(4));

/** @type {fs.ReadStream | undefined} */
let stdin;
let hadStdin = true;
/** Where each standard descriptor can be opened again. */
const sources = ["/dev/null"];

/** @param {number} fd @param {Uint8Array} bytes */
function writeAll(fd, bytes) {
  for (let done = 0; done < bytes.length;) {
    try {
      done += writeSync(fd, bytes, done);
    } catch (error) {
      if (/** @type {NodeJS.ErrnoException} */ (error).code !== "EAGAIN") throw error;
      Atomics.wait(nap, 0, 0, 1);
    }
  }
}

function install() {
  for (const stream of [process.stdout, process.stderr]) {
    sources.push(`/proc/self/fd/${openSync(`/proc/self/fd/${stream.fd}`, "w")}`);
    /** A stream's own write marks it as busy until it returns. @param {any} chunk @param {any[]} rest */
    stream.write = (chunk, ...rest) => {
      const encoding = /** @type {BufferEncoding} */ (typeof rest[0] === "string" ? rest[0] : "utf8");
      if (typeof chunk !== "string" && !(chunk instanceof Uint8Array)) {
        throw new TypeError('The "chunk" argument must be a string, a Buffer or a Uint8Array');
      }
      writeAll(stream.fd, typeof chunk === "string" ? Buffer.from(chunk, encoding) : chunk);
      if (typeof rest.at(-1) === "function") process.nextTick(rest.at(-1));
      return true;
    };
    /** The next cell needs it too. @param {any[]} args */
    stream.end = (...args) => {
      const [chunk, ...rest] = typeof args[0] === "function" ? ["", args[0]] : args;
      stream.write(chunk ?? "", ...rest);
      process.nextTick(() => stream.emit("finish"));
      return /** @type {any} */ (stream);
    };
  }
  // The console would otherwise give each write a callback and a listener.
  Object.defineProperty(console, "_ignoreErrors", { value: false });
  // The stream mustn't close the descriptor, even when it is destroyed.
  const keepOpen = { read, close: (/** @type {number} */ _, /** @type {Function} */ done) => done() };
  const get = () => (stdin ??= Object.assign(createReadStream("", { fd: 0, fs: keepOpen }), { ref() {}, unref() {} }));
  Object.defineProperty(process, "stdin", { get, configurable: true, enumerable: true });
}

/** @param {string} [path] */
function openStdin(path) {
  stdin?.destroy();
  stdin = undefined;
  if (path || hadStdin) {
    try {
      closeSync(0);
    } catch {
      // The program closed it.
    }
    openSync(path ?? "/dev/null", "r"); // It gets the lowest free number.
  }
  hadStdin = Boolean(path);
}

/** Replaces the descriptors that a cell closed, as a stream of its own on one does when it ends. */
function reopen() {
  for (const [fd, source] of sources.entries()) {
    try {
      fstatSync(fd);
    } catch {
      openSync(source, fd ? "w" : "r"); // It gets the lowest free number.
    }
  }
}

module.exports = { install, openStdin, reopen, writeAll };
