"use strict";
// Deep equality, as assert and util have it.

const host = require("./host.js");

const { propertyIsEnumerable, toString } = Object.prototype;
const BOXED = ["Number", "String", "Boolean", "BigInt", "Symbol", "Date"];

/** @param {unknown} value */
const isObject = (value) => typeof value === "object" && value !== null;

class Comparison {
  /** The pairs that are being compared, which are taken as equal when met again. @type {[object, object][]} */
  path = [];

  /** @param {boolean} strict */
  constructor(strict) {
    this.strict = strict;
  }

  /** @param {any} a @param {any} b @returns {boolean} */
  equal(a, b) {
    if (Object.is(a, b)) return true;
    // eslint-disable-next-line eqeqeq -- This is what the loose kind means.
    if (!isObject(a) || !isObject(b)) return !this.strict && !isObject(a) && !isObject(b) && a == b;
    if (this.strict && Object.getPrototypeOf(a) !== Object.getPrototypeOf(b)) return false;
    if (toString.call(a) !== toString.call(b)) return false;
    if (this.path.some((pair) => pair[0] === a && pair[1] === b)) return true;
    this.path.push([a, b]);
    const same = this.contents(a, b) && this.properties(a, b);
    this.path.pop();
    return same;
  }

  /** @param {any} a @param {any} b */
  contents(a, b) {
    if (Array.isArray(a)) return a.length === b.length;
    const kind = host.className(a);
    if (kind !== host.className(b)) return host.need("Node's comparison of unlike objects");
    if (BOXED.includes(kind))
      return this.strict || kind === "Date" ? a.valueOf() === b.valueOf() : Object.is(a.valueOf(), b.valueOf());
    if (kind === "RegExp") return String(a) === String(b) && a.lastIndex === b.lastIndex;
    if (kind === "Error") return ["name", "message", "cause", "errors"].every((key) => this.equal(a[key], b[key]));
    if (kind === "Set" || kind === "Map") return a.size === b.size && this.unordered(a, b);
    if (kind === "ArrayBuffer") return this.equal(new Uint8Array(a), new Uint8Array(b));
    return kind === "Object" || kind.endsWith("Array") || host.need(`Node's comparison of a ${kind}`);
  }

  /** @param {Map<unknown, unknown>} a Or a Set. @param {Map<unknown, unknown>} b */
  unordered(a, b) {
    const paired = (/** @type {unknown} */ key) =>
      a.has(key) && b.has(key) && (a instanceof Set || this.equal(a.get(key), b.get(key)));
    const left = [...b.entries()].filter(([key]) => !paired(key));
    for (const [key, value] of a.entries()) {
      if (paired(key)) continue;
      const match = left.findIndex((entry) => this.equal(key, entry[0]) && this.equal(value, entry[1]));
      if (match < 0) return false;
      left.splice(match, 1);
    }
    return true;
  }

  /** @param {any} a @param {any} b */
  properties(a, b) {
    const keys = (/** @type {object} */ object) =>
      this.strict
        ? Reflect.ownKeys(object).filter((key) => propertyIsEnumerable.call(object, key))
        : Object.keys(object);
    const own = keys(a);
    return (
      own.length === keys(b).length &&
      own.every((key) => propertyIsEnumerable.call(b, key) && this.equal(a[key], b[key]))
    );
  }
}

/** @param {unknown} a @param {unknown} b @param {boolean} strict */
module.exports = (a, b, strict) => new Comparison(strict).equal(a, b);
