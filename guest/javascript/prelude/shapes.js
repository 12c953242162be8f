"use strict";
// What inspect shows of each kind of object, besides its own properties.

const host = require("./host.js");
const { plural, primitive } = require("./primitives.js");

/**
 * @typedef {InstanceType<typeof import("./inspect.js").Printer>} Printer
 *
 * @typedef {object} Subject
 * @property {any} value
 * @property {string} kind The engine's class for it.
 * @property {string | null} name Its constructor's.
 * @property {string} tag Its Symbol.toStringTag, if that says more.
 * @property {(string | symbol)[]} keys The properties to show, which a shape may change.
 *
 * @typedef {object} Shape
 * @property {string} [base] Stands before the braces, or alone if they would be empty.
 * @property {string} [open]
 * @property {boolean} [isList]
 * @property {() => string[]} [items]
 */

/** @param {Subject} subject @param {string} fallback @param {string} [size] */
function label({ name, tag }, fallback, size = "") {
  const main = name === null ? `[${fallback}${size}: null prototype]` : name + size;
  return tag && tag !== (name ?? fallback) ? `${main} [${tag}]` : main;
}

/** @param {string[]} items @param {number} more */
const withMore = (items, more) => (more > 0 ? [...items, `... ${plural(more, "more item")}`] : items);

/** @param {Printer} printer @param {any[]} array */
function elements(printer, array) {
  const items = [];
  let i = 0;
  /** @type {number[] | undefined} */
  let present;
  while (i < array.length && items.length < printer.maxArrayLength) {
    if (Object.hasOwn(array, i)) {
      items.push(printer.member(array, i++));
      continue;
    }
    present ??= Object.keys(array).map(Number);
    const next = present.find((index) => index > i) ?? array.length;
    items.push(`<${plural(next - i, "empty item")}>`);
    i = next;
  }
  return withMore(items, array.length - i);
}

/** @param {Printer} printer @param {Iterable<any>} source @param {number} size @param {(item: any) => string} show */
function collect(printer, source, size, show) {
  const items = [];
  for (const item of source) {
    if (items.length >= printer.maxArrayLength) break;
    items.push(show(item));
  }
  return withMore(items, size - items.length);
}

/** @param {Subject} subject @returns {Shape} */
function functionShape({ value, kind, name, tag }) {
  const source = Function.prototype.toString.call(value);
  if (/^class\b(?!\s*\()/.test(source)) {
    const parent = Object.getPrototypeOf(value)?.name;
    return {
      base: `[class ${(Object.hasOwn(value, "name") && value.name) || "(anonymous)"}${parent ? ` extends ${parent}` : ""}]`,
    };
  }
  const type = kind.endsWith("Function") ? kind : "Function";
  const title = `[${type}${name === null ? " (null prototype)" : ""}${value.name === "" ? " (anonymous)" : `: ${value.name}`}]`;
  return { base: title + (name && name !== type ? ` ${name}` : "") + (tag && tag !== name ? ` [${tag}]` : "") };
}

/** @param {Subject} subject @param {Printer} printer @returns {Shape} */
function errorShape(subject, printer) {
  const { value } = subject;
  let stack = value.stack ? String(value.stack) : Error.prototype.toString.call(value);
  subject.keys = subject.keys.filter(
    (key) => !["name", "message", "stack"].includes(String(key)) || !stack.includes(value[key]),
  );
  if ("cause" in value && !subject.keys.includes("cause")) subject.keys.push("cause");
  if (Array.isArray(value.errors) && !subject.keys.includes("errors")) subject.keys.push("errors");

  const name = String(value.name ?? "Error");
  if (name.endsWith("Error") && stack.startsWith(name) && /^(:|\n|$)/.test(stack.slice(name.length))) {
    const own = label(subject, "Error");
    stack = (own.includes(name) ? own : `${own} [${name}]`) + stack.slice(name.length);
  }
  const afterMessage =
    value.message && stack.includes(value.message) ? stack.indexOf(value.message) + value.message.length : 0;
  if (!stack.includes("\n    at", afterMessage)) stack = `[${stack}]`;
  else if (value.cause instanceof Error && stack.split("\n    at").length > 4)
    host.need("Node's shortening of a cause's stack");
  return { base: stack.replaceAll("\n", `\n${" ".repeat(printer.indent)}`) };
}

/** @param {Subject} subject @param {Printer} printer @returns {Shape} */
function boxedShape(subject, printer) {
  const { value, kind, name } = subject;
  if (kind === "String") subject.keys.splice(0, value.length);
  return { base: `[${kind}${name === kind ? "" : ` (${name})`}: ${primitive(value.valueOf(), printer)}]` };
}

/** @param {Subject} subject @param {string} text @returns {Shape} */
const textShape = (subject, text) => ({
  base: subject.name === subject.kind ? text : `${label(subject, subject.kind)} ${text}`,
});

/** @param {Subject} subject @returns {Shape} */
const weakShape = (subject) => ({ open: `${label(subject, subject.kind)} {`, items: () => ["<items unknown>"] });

/** @type {Record<string, (subject: Subject, printer: Printer) => Shape>} */
const SHAPES = {
  Array(subject, printer) {
    const { value, name, tag } = subject;
    const open = name === "Array" && !tag ? "[" : `${label(subject, "Array", `(${value.length})`)} [`;
    return { open, isList: true, items: value.length > 0 ? () => elements(printer, value) : undefined };
  },
  Arguments: () => ({ open: "[Arguments] {" }),
  Map(subject, printer) {
    const { value } = subject;
    const show = (/** @type {unknown[]} */ [key, item]) => `${printer.nested(key)} => ${printer.nested(item)}`;
    const items = () => collect(printer, value, value.size, show);
    return { open: `${label(subject, "Map", `(${value.size})`)} {`, items: value.size > 0 ? items : undefined };
  },
  Set(subject, printer) {
    const { value } = subject;
    const items = () => collect(printer, value, value.size, (item) => printer.nested(item));
    return { open: `${label(subject, "Set", `(${value.size})`)} {`, items: value.size > 0 ? items : undefined };
  },
  Promise(subject, printer) {
    const state = host.promiseState(subject.value);
    const settled = () => (state === 2 ? "<rejected> " : "") + printer.nested(host.promiseResult(subject.value));
    return { open: `${label(subject, "Promise")} {`, items: () => [state === 0 ? "<pending>" : settled()] };
  },
  ArrayBuffer(subject, printer) {
    const bytes = new Uint8Array(subject.value);
    const hex = Array.from(bytes.subarray(0, printer.maxArrayLength), (byte) => byte.toString(16).padStart(2, "0"));
    const more = bytes.length > hex.length ? ` ... ${plural(bytes.length - hex.length, "more byte")}` : "";
    return {
      open: `${label(subject, "ArrayBuffer")} {`,
      items: () => [`[Uint8Contents]: <${hex.join(" ")}${more}>`, `byteLength: ${bytes.length}`],
    };
  },
  DataView(subject, printer) {
    const items = () =>
      ["byteLength", "byteOffset", "buffer"].map((key) => `${key}: ${printer.nested(subject.value[key])}`);
    return { open: `${label(subject, "DataView")} {`, items };
  },
  Date: (subject) =>
    textShape(subject, Number.isNaN(subject.value.getTime()) ? "Invalid Date" : subject.value.toISOString()),
  RegExp: (subject) => textShape(subject, RegExp.prototype.toString.call(subject.value)),
  WeakMap: weakShape,
  WeakSet: weakShape,
  Number: boxedShape,
  String: boxedShape,
  Boolean: boxedShape,
  BigInt: boxedShape,
  Symbol: boxedShape,
};

/** Kinds whose content only V8 can show. */
const HIDDEN = ["Map Iterator", "Set Iterator", "WeakRef", "SharedArrayBuffer", "DOMException"];

/** @param {Subject} subject @param {Printer} printer @returns {Shape} */
function shapeOf(subject, printer) {
  const { value, kind, name, tag } = subject;
  if (typeof value === "function") return functionShape(subject);
  if (Object.hasOwn(SHAPES, kind)) return SHAPES[kind](subject, printer);
  if (HIDDEN.includes(kind)) host.need(`Node's view inside a ${kind}`);
  if (kind === "Error" || value instanceof Error) return errorShape(subject, printer);
  if (ArrayBuffer.isView(value)) {
    const { length } = subject.value;
    const items = () => collect(printer, subject.value, length, (item) => primitive(item, printer));
    return { open: `${label(subject, kind, `(${length})`)} [`, isList: true, items: length > 0 ? items : undefined };
  }
  return { open: name === "Object" && !tag ? "{" : `${label(subject, "Object")} {` };
}

module.exports = { shapeOf, label };
