"use strict";
// Gives each fork of a session its own randomness. Neither V8's generator nor OpenSSL's can be
// reseeded from JavaScript, so their functions are replaced before any cell can take hold of them.

const crypto = require("node:crypto");
const { openSync, readSync } = require("node:fs");
const { syncBuiltinESMExports } = require("node:module");

let device = -1;
const state = new Int32Array(4);

/**
 * Fills a buffer, or a part of it counted in its own elements, from the kernel.
 * @param {any} target @param {number} [offset] @param {number} [count]
 */
function fill(target, offset = 0, count) {
  const view = ArrayBuffer.isView(target) ? target : new Uint8Array(target);
  const unit = target.BYTES_PER_ELEMENT ?? 1;
  const end = count === undefined ? view.byteLength : (offset + count) * unit;
  for (let at = offset * unit; at < end;) at += readSync(device, /** @type {any} */ (view), at, end - at, null);
  return target;
}

const reseed = () => void fill(state);

/** One step of the "small fast counting" generator, sfc32. */
function next() {
  const sum = (state[0] + state[1] + state[3]++) | 0;
  state[0] = state[1] ^ (state[1] >>> 9);
  state[1] = state[2] + (state[2] << 3);
  state[2] = ((state[2] << 21) | (state[2] >>> 11)) + sum;
  return sum;
}

function uuid() {
  const bytes = fill(Buffer.alloc(16));
  bytes[6] = (bytes[6] & 0x0f) | 0x40;
  bytes[8] = (bytes[8] & 0x3f) | 0x80;
  return bytes.toString("hex").replace(/^(.{8})(.{4})(.{4})(.{4})/, "$1-$2-$3-$4-");
}

/** @param {number} first @param {number} [second] */
function integer(first, second) {
  const [min, range] = second === undefined ? [0, first] : [first, second - first];
  for (;;) {
    const drawn = fill(Buffer.alloc(6)).readUIntBE(0, 6);
    if (drawn < 2 ** 48 - (2 ** 48 % range)) return min + (drawn % range);
  }
}

/**
 * Keeps a function's checks and its callback, and replaces its answer.
 * @param {any} owner @param {string} name @param {(answer: any, ...args: any[]) => unknown} redraw
 */
function replace(owner, name, redraw) {
  const original = owner[name];
  /** @this {unknown} @param {any[]} args */
  function value(...args) {
    if (typeof args.at(-1) !== "function") return redraw(original.apply(this, args), ...args);
    const callback = args.pop();
    /** @param {unknown} error @param {unknown} answer */
    const relay = (error, answer) => (error ? callback(error) : callback(error, redraw(answer, ...args)));
    return original.call(this, ...args, relay);
  }
  Object.defineProperty(owner, name, { value, writable: true, configurable: true });
}

function install() {
  device = openSync("/dev/urandom", "r");
  reseed();
  Math.random = function random() {
    return ((next() >>> 5) * 2 ** 26 + (next() >>> 6)) / 2 ** 53;
  };
  replace(crypto, "randomBytes", (bytes) => fill(bytes));
  replace(crypto, "randomInt", (_, first, second) => integer(first, second));
  replace(crypto, "randomUUID", uuid);
  for (const name of ["randomFill", "randomFillSync"]) replace(crypto, name, (_, to, at, count) => fill(to, at, count));
  const web = Object.getPrototypeOf(crypto.webcrypto);
  replace(web, "getRandomValues", (array) => fill(array));
  replace(web, "randomUUID", uuid);
  syncBuiltinESMExports();
}

module.exports = { install, reseed };
