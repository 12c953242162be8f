"use strict";
// Gives errors V8's kind of stack, and the commonest of them V8's wording.

const { need } = require("./host.js");
const frames = require("./frames.js");
const { define } = require("./lacks.js");
const explainJSON = require("./json-error.js");

const { toString } = Error.prototype;
const { isPrototypeOf } = Object.prototype;

/** @type {Map<string, string>} */
const WORDING = new Map([
  ["invalid array length", "Invalid array length"],
  ["empty array", "Reduce of empty array with no initial value"],
  ["BigInt division by zero", "Division by zero"],
  ["cannot convert BigInt to number", "Cannot mix BigInt and other types, use explicit conversions"],
  ["BigInt are forbidden in JSON.stringify", "Do not know how to serialize a BigInt"],
  ["cannot convert symbol to string", "Cannot convert a Symbol value to a string"],
  ["circular reference", "Converting circular structure to JSON"],
  ["Date value is NaN", "Invalid time value"],
  ["expecting hex digit", "URI malformed"],
  ["malformed UTF-8", "URI malformed"],
]);

/** Errors for limits that are lower here than in V8. */
const LIMIT = /^(BigInt is too large|too many arguments|string too long|invalid array buffer length|stack overflow)/;

/** A chain of names, such as `this.items.push`, that ends the text. */
const CHAIN = /(?<![\w$.)\]])(?:[\w$]+\??\.)*$/;

/** Gives the chain of names around a column, or undefined. @param {string} line @param {number} column */
function chainAt(line, column) {
  const before = CHAIN.exec(line.slice(Math.max(0, column - 200), column));
  const after = /^[\w$]+(?:\??\.[\w$]+)*/.exec(line.slice(column));
  return before && after ? before[0] + after[0] : undefined;
}

/** @param {string} message @param {string} line The source where it arose. @param {number} column From 0. */
function reword(message, line, column) {
  let m;
  if (WORDING.has(message)) return WORDING.get(message);
  if ((m = /^cannot (read|set) property '(.*)' of (null|undefined)$/s.exec(message))) {
    const unpacked = /\]\s*=\s*([\w$.]+)\s*(;|$)/.exec(line.slice(column))?.[1];
    if (m[2] === "Symbol.iterator") return `${unpacked ?? chainAt(line, column) ?? m[3]} is not iterable`;
    return `Cannot ${m[1]} properties of ${m[3]} (${m[1] === "set" ? "setting" : "reading"} '${m[2]}')`;
  }
  if ((m = /^(\S+) is not initialized$/.exec(message))) return `Cannot access '${m[1]}' before initialization`;
  if ((m = /^'([\w$]+)' is read-only$/.exec(message))) {
    const isVariable = new RegExp(
      `(?<![\\w$.])${m[1].replaceAll("$", "\\$")}\\s*([-+*/%&|^?<>]*=[^=>]|\\+\\+|--)`,
    ).test(line);
    return isVariable
      ? "Assignment to constant variable."
      : `Cannot assign to read only property '${m[1]}' of object '#<Object>'`;
  }
  if ((m = /^(?:value is )?(not (?:a function|a constructor|iterable))$/.exec(message))) {
    const chain = chainAt(line, column) ?? "(intermediate value)";
    return `${chain} is ${m[1] === "not a function" && line.includes(`new ${chain}(`) ? "not a constructor" : m[1]}`;
  }
  return undefined;
}

let syntaxLine = 0;
let capturing = false;
/** @type {PropertyDescriptor} */
let lastStack = {};

/** As in V8, the heading has the name and message of the time when it is first read. @param {object} error @param {NodeJS.CallSite[]} sites */
function lazyStack(error, sites) {
  /** @type {{text: unknown} | undefined} */
  let held;
  return {
    configurable: true,
    get: () => (held ??= { text: toString.call(error) + frames.format(sites) }).text,
    set(/** @type {unknown} */ text) {
      held = { text };
    },
  };
}

/** The engine calls this as each error is made. @param {any} error @param {NodeJS.CallSite[]} sites */
function prepareStackTrace(error, sites) {
  // The engine asks again when an error is thrown a second time.
  if (!capturing && Object.hasOwn(error, "stack")) return "";
  syntaxLine = sites[0]?.getLineNumber() ?? 0;
  // V8 starts at the `new`, and not in the constructors of the error's own classes.
  let own = 0;
  while (sites[own]?.isConstructor() && isPrototypeOf.call(sites[own].getFunction()?.prototype ?? {}, error)) own++;
  const site = sites.find((candidate) => !candidate.isNative());
  if (site && own === 0 && error instanceof Error && typeof error.message === "string") {
    const line = frames.sourceLine(site);
    const column = (site.getColumnNumber() ?? 1) - 1;
    // The program's own errors keep their words.
    const made = /^(new\s+)?\w*Error\b/.test(line.slice(column, column + 80));
    if (!made && (error.name === "InternalError" || LIMIT.test(error.message)))
      need(`more than the Wasm engine allows (${error.message})`);
    const message = made ? undefined : reword(error.message, line, column);
    if (message !== undefined) define(error, { message });
  }
  lastStack = lazyStack(error, sites.slice(own));
  Reflect.defineProperty(error, "stack", lastStack);
  // Without a text of its own, the engine would ask again in every frame that the error leaves.
  return "";
}

Error.prepareStackTrace = prepareStackTrace;
const nativeCapture = Error.captureStackTrace;
define(Error, {
  /** @param {object} holder @param {Function} [above] */
  captureStackTrace(holder, above) {
    capturing = true;
    try {
      nativeCapture(holder, above);
    } finally {
      capturing = false;
    }
    Object.defineProperty(holder, "stack", lastStack);
  },
});
const hooked = () => need("Error.prepareStackTrace");
Object.defineProperty(Error, "prepareStackTrace", { get: hooked, set: hooked });

const nativeParse = JSON.parse;
define(JSON, {
  /** @param {string} text @param {any} reviver */
  parse(text, reviver) {
    try {
      return nativeParse(text, reviver);
    } catch (error) {
      const message = error instanceof SyntaxError && explainJSON(String(text));
      if (message) define(error, { message });
      throw error;
    }
  },
});

/** Where the last error was made: for a SyntaxError, its line in the source. */
const lineOf = () => syntaxLine;

module.exports = { lineOf };
