"use strict";
// Ways to stop a run at the moment that it could tell this from Node.

const { need } = require("./host.js");

/** Names that code asks any object for, and that Node's objects don't have either. */
const ABSENT = new Set([
  "then",
  "toJSON",
  "__esModule",
  "default",
  "browser",
  "isTTY",
  "columns",
  "rows",
  "hasRef",
  "setMaxListeners",
]);

/** Objects and prototypes whose insides differ from Node's, so that printing one is a need. */
const opaque = new WeakMap();

/**
 * Makes it a need to read any of these members. The program may still set its own.
 * @param {object} object @param {string} prefix @param {string} names Parted by spaces.
 */
function trap(object, prefix, names) {
  for (const name of names.trim().split(/\s+/)) {
    Object.defineProperty(object, name, {
      configurable: true,
      get: () => need(prefix + name),
      set(value) {
        Object.defineProperty(this, name, { value, writable: true, configurable: true, enumerable: true });
      },
    });
  }
}

/**
 * Makes it a need to print the object, or to look for a member that it lacks.
 * @template {object} T @param {string} name @param {T} object @returns {T}
 */
function partial(name, object) {
  /** @param {object} target @param {string | symbol} key */
  const has = (target, key) => key in target || (typeof key === "string" && !ABSENT.has(key) && need(`${name}.${key}`));
  const fallback = new Proxy(Object.create(Object.getPrototypeOf(object)), {
    has,
    get: (target, key, receiver) => (has(target, key) ? Reflect.get(target, key, receiver) : undefined),
  });
  opaque.set(object, name);
  return Object.setPrototypeOf(object, fallback);
}

/**
 * Leaves unusual arguments, and the wording of the errors for wrong ones, to Node.
 * @param {unknown} usual @param {string} name
 */
function expect(usual, name) {
  if (!usual) need(`Node's own ${name} for these arguments`);
}

/**
 * Sets members as built-in ones are: writable, and hidden from enumeration.
 * @param {object} object @param {Record<string | symbol, unknown>} members
 */
function define(object, members) {
  for (const key of Reflect.ownKeys(members)) {
    Object.defineProperty(object, key, { value: members[key], writable: true, configurable: true, enumerable: false });
  }
}

module.exports = { opaque, trap, partial, expect, define };
