"use strict";
// util.format, which console.log uses.

const { need } = require("./host.js");
const { inspect } = require("./inspect.js");
const { scalar } = require("./primitives.js");

const BUILT_IN = new Set(Object.getOwnPropertyNames(globalThis).filter((name) => /^[A-Z]/.test(name)));

/** Says whether the program gave an object its own way to become a string. @param {any} value */
function hasOwnString(value) {
  if (typeof value[Symbol.toPrimitive] === "function" && !(value instanceof Date)) return true;
  if (typeof value.toString !== "function") return false;
  let owner = value;
  while (!Object.hasOwn(owner, "toString")) owner = Object.getPrototypeOf(owner);
  return owner === value || !Object.hasOwn(owner, "constructor") || !BUILT_IN.has(owner.constructor.name);
}

/** @param {(value: any) => number} convert */
const numeric = (convert) => (/** @type {unknown} */ value) => {
  if (typeof value === "bigint" && convert !== parseFloat) return scalar(value);
  return typeof value === "symbol" ? "NaN" : scalar(convert(value));
};

/** @type {Record<string, (value: any) => string>} */
const SPECIFIERS = {
  s(value) {
    if (typeof value === "object" && value !== null && !hasOwnString(value)) return inspect(value, { depth: 0 });
    return scalar(value);
  },
  d: numeric(Number),
  i: numeric(parseInt),
  f: numeric(parseFloat),
  j(value) {
    try {
      return `${JSON.stringify(value)}`;
    } catch (error) {
      if (error instanceof TypeError && error.message.includes("circular")) return "[Circular]";
      throw error;
    }
  },
  O: (value) => inspect(value),
  o: (value) => (Object(value) === value ? need("Node's %o") : inspect(value)),
  c: () => "",
};

/** @param {unknown} value */
function plain(value) {
  if (typeof value === "string") return value;
  return typeof value === "object" || typeof value === "function" ? inspect(value) : scalar(value);
}

/** @param {unknown[]} args */
function format(...args) {
  if (args.length === 0) return "";
  let text = plain(args[0]);
  let used = 1;
  if (args.length > 1 && typeof args[0] === "string" && text.includes("%")) {
    text = text.replace(/%([^])/g, (whole, letter) => {
      if (letter === "%") return letter;
      return used < args.length && Object.hasOwn(SPECIFIERS, letter) ? SPECIFIERS[letter](args[used++]) : whole;
    });
  }
  while (used < args.length) text += ` ${plain(args[used++])}`;
  return text;
}

module.exports = format;
