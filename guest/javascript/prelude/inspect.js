"use strict";
// util.inspect, to the character.

const host = require("./host.js");
const { inRows, join } = require("./layout.js");
const { expect, opaque } = require("./lacks.js");
const { escape, primitive, quote } = require("./primitives.js");
const { label, shapeOf } = require("./shapes.js");

const CUSTOM = Symbol.for("nodejs.util.inspect.custom");
const PLAIN_KEY = /^[a-zA-Z_][a-zA-Z_0-9]*$/;
const { getOwnPropertyDescriptor, getPrototypeOf } = Object;
const { propertyIsEnumerable } = Object.prototype;
/** Listing the keys of a longer array costs more than all the rest of printing it. */
const LONG_ARRAY = 10_000;

/** Names the nearest constructor that the object is an instance of. @param {object} value */
function constructorName(value) {
  const first = getPrototypeOf(value);
  if (first === Object.prototype && !opaque.has(value) && !Object.hasOwn(value, "constructor")) return "Object";
  if (first === Array.prototype && !Object.hasOwn(value, "constructor")) return "Array";
  let name = null;
  for (let link = value; link; link = getPrototypeOf(link)) {
    if (opaque.has(link)) host.need(`Node's own ${opaque.get(link)}, to print it`);
    const Class = getOwnPropertyDescriptor(link, "constructor")?.value;
    if (typeof Class === "function" && Class.name && Class.prototype && value instanceof Class)
      name ??= String(Class.name);
  }
  if (name === null && first !== null) host.need("Node's name for an object with no constructor");
  return name;
}

/** @param {any} value @param {string} kind @returns {(string | symbol)[]} */
function ownKeys(value, kind) {
  const indexed = kind === "Array" || (ArrayBuffer.isView(value) && kind !== "DataView");
  if (indexed && value.length > LONG_ARRAY) return [];
  /** @type {(string | symbol)[]} */
  let keys = Object.keys(value);
  if (indexed && keys[value.length - 1] === String(value.length - 1)) keys = keys.slice(value.length);
  else if (indexed) keys = keys.filter((key) => String(Number(key) >>> 0) !== key);
  for (const symbol of Object.getOwnPropertySymbols(value))
    if (propertyIsEnumerable.call(value, symbol)) keys.push(symbol);
  return keys;
}

/** The options and the state of one call. */
class Printer {
  depth = 2;
  /** @type {number | false} */
  compact = 3;
  breakLength = 80;
  maxArrayLength = 100;
  maxStringLength = 10_000;
  customInspect = true;
  sorted = false;

  indent = 0;
  currentDepth = 0;
  /** The objects that are being printed, outermost first. @type {object[]} */
  path = [];
  /** Those that were met inside themselves, in the order of their numbers. @type {object[]} */
  circular = [];

  /** @param {any} value @returns {string} */
  print(value) {
    if (typeof value === "object" ? value === null : typeof value !== "function") return primitive(value, this);
    const shown = value;
    let kind = host.className(value);
    // Node looks through a proxy without setting off its traps.
    for (let target; (target = host.proxyTarget(value)); kind = host.className(value)) value = target;
    const name = constructorName(value);
    const custom = this.customInspect && value[CUSTOM];
    if (typeof custom === "function" && custom !== inspect && value.constructor?.prototype !== value) {
      const text = this.customised(shown, custom);
      if (text !== undefined) return text;
    }
    if (!this.path.includes(value)) return this.object(value, kind, name);
    if (!this.circular.includes(value)) this.circular.push(value);
    return `[Circular *${this.circular.indexOf(value) + 1}]`;
  }

  /** @param {object} value @param {Function} custom */
  customised(value, custom) {
    const { compact, breakLength, maxArrayLength, maxStringLength, sorted } = this;
    const depth = this.depth - this.path.length;
    const options = {
      depth,
      compact,
      breakLength,
      maxArrayLength,
      maxStringLength,
      sorted,
      colors: false,
      stylize: String,
    };
    const result = custom.call(value, depth, options, inspect);
    if (result === value) return undefined;
    return typeof result === "string" ? result.replaceAll("\n", `\n${" ".repeat(this.indent)}`) : this.print(result);
  }

  /** @param {any} value @param {string} kind @param {string | null} name */
  object(value, kind, name) {
    let tag = value[Symbol.toStringTag];
    if (typeof tag !== "string" || tag === name || propertyIsEnumerable.call(value, Symbol.toStringTag)) tag = "";
    const subject = { value, kind, name, tag, keys: ownKeys(value, kind) };
    const { base = "", open = "{", isList = false, items } = shapeOf(subject, this);
    const frame = { base, open, close: isList ? "]" : "}" };
    if (!items && subject.keys.length === 0) return base || open + frame.close;
    const depth = this.path.length;
    if (depth > this.depth) {
      if (kind === "RegExp") return base;
      const brief = label(subject, kind === "Array" ? kind : "Object");
      return name === null ? brief : `[${brief}]`;
    }

    this.path.push(value);
    this.currentDepth = depth;
    const entries = items?.() ?? [];
    const firstKey = entries.length;
    for (const key of subject.keys) entries.push(this.property(value, key));
    this.path.pop();
    if (this.sorted) entries.push(...entries.splice(isList ? firstKey : 0).sort());

    const reference = this.circular.indexOf(value) + 1;
    if (reference) frame.base = `<ref *${reference}>${base && " "}${base}`;
    const grouped = isList && this.compact && entries.length > 6;
    const rows = grouped ? inRows(this, entries, entries.length > this.maxArrayLength, value) : entries;
    return join(this, rows, frame, depth, rows.length === entries.length);
  }

  /** @param {unknown} value */
  nested(value) {
    this.indent += 2;
    const text = this.print(value);
    this.indent -= 2;
    return text;
  }

  /** @param {any} object @param {PropertyKey} key */
  member(object, key) {
    const { value, get, set } = getOwnPropertyDescriptor(object, key) ?? { value: object[key] };
    if (get) return set ? "[Getter/Setter]" : "[Getter]";
    return set ? "[Setter]" : this.nested(value);
  }

  /** @param {object} object @param {string | symbol} key */
  property(object, key) {
    let name;
    if (typeof key === "symbol") name = `[${escape(String(key))}]`;
    else if (key === "__proto__") name = "['__proto__']";
    else if (Object.hasOwn(object, key) && !propertyIsEnumerable.call(object, key)) name = `[${key}]`;
    else name = PLAIN_KEY.test(key) ? key : quote(key);
    return `${name}: ${this.member(object, key)}`;
  }
}

/** @param {unknown} value @param {any} [options] @param {any[]} legacy */
function inspect(value, options, ...legacy) {
  const printer = new Printer();
  if (legacy.length > 0 || typeof options === "boolean") {
    options = {
      depth: legacy[0],
      colors: legacy[1],
      ...(typeof options === "boolean" ? { showHidden: options } : options),
    };
  }
  if (options) {
    const { showHidden, colors, showProxy, getters, numericSeparator, compact, sorted, customInspect } = options;
    expect(
      !(showHidden || colors || showProxy || getters || numericSeparator) &&
        compact !== true &&
        typeof sorted !== "function",
      "util.inspect",
    );
    for (const limit of /** @type {const} */ (["depth", "breakLength", "maxArrayLength", "maxStringLength"])) {
      if (options[limit] !== undefined) printer[limit] = options[limit] ?? Infinity;
    }
    printer.compact = compact ?? printer.compact;
    printer.sorted = Boolean(sorted);
    printer.customInspect = customInspect ?? true;
  }
  return printer.print(value);
}
inspect.custom = CUSTOM;

module.exports = { inspect, Printer };
