"use strict";
// The modules timers and timers/promises, and performance.

const host = require("./host.js");
const loop = require("./loop.js");
const { expect, opaque, partial } = require("./lacks.js");

const MAX_DELAY = 2 ** 31 - 1;
const PROMISIFIED = Symbol.for("nodejs.util.promisify.custom");

class Timeout {
  #entry;
  #start;
  #cleared = false;

  /** @param {Function} callback @param {unknown[]} args @param {number | undefined} delay @param {boolean} repeats */
  constructor(callback, args, delay, repeats) {
    expect(typeof callback === "function", "timers");
    const run = () => {
      if (repeats) this.refresh();
      callback.apply(this, args);
    };
    this.#start = () => loop.schedule(run, delay);
    this.#entry = this.#start();
  }

  refresh() {
    if (this.#cleared) return this;
    const { holds } = this.#entry;
    loop.cancel(this.#entry);
    this.#entry = this.#start();
    loop.hold(this.#entry, holds);
    return this;
  }

  close() {
    this.#cleared = true;
    loop.cancel(this.#entry);
    return this;
  }

  ref() {
    loop.hold(this.#entry, true);
    return this;
  }

  unref() {
    loop.hold(this.#entry, false);
    return this;
  }

  hasRef() {
    return this.#entry.holds;
  }

  [Symbol.toPrimitive]() {
    return host.need("a timer's id");
  }
}
class Immediate extends Timeout {}
partial("Timeout", Timeout.prototype);
opaque.set(Immediate.prototype, "Immediate");

/** @param {unknown} delay */
function milliseconds(delay) {
  const value = Number(delay);
  expect(!(value > MAX_DELAY), "timers");
  return value >= 1 ? Math.trunc(value) : 1;
}

/** @param {unknown} timer */
function clear(timer) {
  if (timer instanceof Timeout) timer.close();
}

const callbacks = {
  /** @param {Function} callback @param {unknown} delay @param {unknown[]} args */
  setTimeout: (callback, delay, ...args) => new Timeout(callback, args, milliseconds(delay), false),
  /** @param {Function} callback @param {unknown} delay @param {unknown[]} args */
  setInterval: (callback, delay, ...args) => new Timeout(callback, args, milliseconds(delay), true),
  /** @param {Function} callback @param {unknown[]} args */
  setImmediate: (callback, ...args) => new Immediate(callback, args, undefined, false),
  clearTimeout: clear,
  clearInterval: clear,
  clearImmediate: clear,
};

const promises = partial("timers/promises", {
  /** @param {unknown} delay @param {unknown} value @param {unknown} options */
  setTimeout(delay, value, options) {
    expect(options === undefined, "timers/promises");
    return new Promise((resolve) => callbacks.setTimeout(resolve, delay, value));
  },
  /** @param {unknown} value @param {unknown} options */
  setImmediate(value, options) {
    expect(options === undefined, "timers/promises");
    return new Promise((resolve) => callbacks.setImmediate(resolve, value));
  },
});
Object.defineProperty(callbacks.setTimeout, PROMISIFIED, { value: promises.setTimeout });
Object.defineProperty(callbacks.setImmediate, PROMISIFIED, { value: promises.setImmediate });

const performance = partial("performance", { now: () => host.now() });

module.exports = { callbacks: partial("timers", callbacks), promises, performance, PROMISIFIED };
