"use strict";
// structuredClone.

const { className } = require("./host.js");
const { define, expect } = require("./lacks.js");

const ERRORS = [EvalError, RangeError, ReferenceError, SyntaxError, TypeError, URIError];

/** Makes the copy of an object that holds no others. @param {any} value @param {string} kind @param {Map<object, any>} copies */
function leaf(value, kind, copies) {
  if (kind === "Date") return new Date(value.getTime());
  if (kind === "RegExp") return new RegExp(value.source, value.flags);
  if (kind === "ArrayBuffer") return value.slice(0);
  if (["Number", "String", "Boolean", "BigInt"].includes(kind)) return Object(value.valueOf());
  expect(ArrayBuffer.isView(value), "structuredClone");
  const { buffer, byteOffset, byteLength, length } = /** @type {any} */ (value);
  return new /** @type {any} */ (globalThis)[kind](clone(buffer, copies), byteOffset, length ?? byteLength);
}

/** @param {any} value @param {Map<object, any>} copies @returns {any} */
function clone(value, copies) {
  expect(typeof value !== "function" && typeof value !== "symbol", "structuredClone");
  if (typeof value !== "object" || value === null) return value;
  if (copies.has(value)) return copies.get(value);
  /** @template T @param {T} copy */
  const keep = (copy) => (copies.set(value, copy), copy);
  const kind = className(value);
  if (kind === "Object" || kind === "Array") {
    const copy = keep(kind === "Array" ? new Array(value.length) : {});
    for (const key of Object.keys(value)) {
      Object.defineProperty(copy, key, {
        value: clone(value[key], copies),
        writable: true,
        enumerable: true,
        configurable: true,
      });
    }
    return copy;
  }
  if (kind === "Map") {
    const copy = keep(new Map());
    for (const [key, item] of value) copy.set(clone(key, copies), clone(item, copies));
    return copy;
  }
  if (kind === "Set") {
    const copy = keep(new Set());
    for (const item of value) copy.add(clone(item, copies));
    return copy;
  }
  if (kind === "Error") {
    const copy = keep(new (ERRORS.find((Class) => Class.name === value.name) ?? Error)(value.message));
    define(copy, { stack: value.stack });
    if (Object.hasOwn(value, "cause")) define(copy, { cause: clone(value.cause, copies) });
    return copy;
  }
  return keep(leaf(value, kind, copies));
}

/** @param {unknown[]} args */
module.exports = function structuredClone(...args) {
  expect(args.length > 0 && args[1] === undefined, "structuredClone");
  return clone(args[0], new Map());
};
