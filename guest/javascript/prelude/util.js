"use strict";
// The module util.

const { className } = require("./host.js");
const deepEqual = require("./equal.js");
const format = require("./format.js");
const { inspect } = require("./inspect.js");
const { define, expect, partial, trap } = require("./lacks.js");
const { PROMISIFIED } = require("./timers.js");

/** @param {any} original A function whose last argument is a callback. */
function promisify(original) {
  expect(typeof original === "function", "util.promisify");
  if (original[PROMISIFIED]) return original[PROMISIFIED];
  /** @this {unknown} @param {unknown[]} args */
  function promised(...args) {
    return new Promise((resolve, reject) => {
      original.call(this, ...args, (/** @type {unknown} */ error, /** @type {unknown} */ value) =>
        error ? reject(error) : resolve(value),
      );
    });
  }
  return Object.defineProperty(promised, "name", { value: original.name });
}
promisify.custom = PROMISIFIED;

/** @param {Function} Child @param {Function} Parent */
function inherits(Child, Parent) {
  expect(Child?.prototype && Parent?.prototype, "util.inherits");
  define(Child, { super_: Parent });
  Object.setPrototypeOf(Child.prototype, Parent.prototype);
}

/** @param {string} kind */
const is = (kind) => (/** @type {any} */ value) => Object(value) === value && className(value) === kind;
const kinds = ["Date", "Map", "Promise", "RegExp", "Set", "Uint8Array", "WeakMap", "WeakSet"];
const types = partial("util.types", {
  ...Object.fromEntries(kinds.map((kind) => [`is${kind}`, is(kind)])),
  isNativeError: is("Error"),
});

trap(inspect, "util.inspect.", "colors defaultOptions replDefaults styles");

module.exports = partial("util", {
  format,
  inspect,
  promisify,
  inherits,
  types,
  isDeepStrictEqual: (/** @type {unknown} */ a, /** @type {unknown} */ b) => deepEqual(a, b, true),
  ...require("./text.js"),
});
