"use strict";
// The modules assert and assert/strict. A failure whose message would hold a diff is left to Node.

const { need } = require("./host.js");
const deepEqual = require("./equal.js");
const { inspect } = require("./inspect.js");
const { define, expect, partial } = require("./lacks.js");

/** Node puts two values on one line if together they are no longer than this. */
const SHORT = 12;

class AssertionError extends Error {
  /** @param {{message?: string, generated?: boolean, actual?: unknown, expected?: unknown, operator?: string}} options */
  constructor(options) {
    expect(typeof options?.message === "string" && options.generated !== undefined, "AssertionError");
    super(options.message);
    const { generated, actual, expected, operator } = options;
    define(this, {
      name: "AssertionError",
      stack: `AssertionError [ERR_ASSERTION]${String(this.stack).slice("Error".length)}`,
    });
    Object.assign(this, { generatedMessage: generated, code: "ERR_ASSERTION", actual, expected, operator });
  }

  /** @param {number} _depth @param {object} options */
  [inspect.custom](_depth, options) {
    const { actual, expected } = /** @type {any} */ (this);
    expect(
      ![actual, expected].some((value) => typeof value === "string" && (value.length > 512 || value.includes("\n"))),
      "assert",
    );
    return inspect(this, { ...options, customInspect: false, depth: 0 });
  }
}

/** @param {string} operator @param {unknown} actual @param {unknown} expected @param {unknown} message @param {() => string} generate */
function fail(operator, actual, expected, message, generate) {
  if (message instanceof Error) throw message;
  throw new AssertionError({
    operator,
    actual,
    expected,
    generated: message == null,
    message: message == null ? generate() : String(message),
  });
}

const describedByNode = () => need("Node's description of a failed assertion");

/** @param {unknown} value */
const brief = (value) => (Object(value) === value || inspect(value).length > 60 ? describedByNode() : inspect(value));

/**
 * @param {string} operator @param {(a: any, b: any) => boolean} holds
 * @param {(a: string, b: string) => string} describe @param {boolean} [diffs] Node adds a diff even to the caller's message.
 */
function comparison(operator, holds, describe, diffs = false) {
  return (/** @type {unknown[]} */ ...args) => {
    const [actual, expected, message] = args;
    expect(args.length >= 2, "assert");
    if (holds(actual, expected)) return;
    if (diffs && message != null && !(message instanceof Error)) describedByNode();
    fail(operator, actual, expected, message, () => describe(brief(actual), brief(expected)));
  };
}

/** @param {string} how */
const unequal = (how) => (/** @type {string} */ a, /** @type {string} */ b) =>
  a.length + b.length > SHORT || a + b === "0-0" || a + b === "-00"
    ? describedByNode()
    : `Expected values to be strictly ${how}:\n\n${a} !== ${b}\n`;

/** @param {any} error @param {any} wanted */
function matches(error, wanted) {
  if (wanted === undefined || typeof wanted === "string")
    return wanted === undefined || wanted !== (error?.message ?? error);
  if (wanted instanceof RegExp) return wanted.test(String(error));
  if (typeof wanted === "function") {
    if (wanted.prototype !== undefined && error instanceof wanted) return true;
    return wanted !== Error && !Object.prototype.isPrototypeOf.call(Error, wanted) && wanted.call({}, error) === true;
  }
  if (Object(error) !== error || Object(wanted) !== wanted) return false;
  const keys = [...Object.keys(wanted), ...(wanted instanceof Error ? ["name", "message"] : [])];
  const fits = (/** @type {string} */ key) =>
    wanted[key] instanceof RegExp && typeof error[key] === "string"
      ? wanted[key].test(error[key])
      : key in error && deepEqual(error[key], wanted[key], true);
  return keys.length > 0 && keys.every(fits);
}

/** @param {string} operator @param {string} noun @param {any} wanted @param {unknown} message */
function missing(operator, noun, wanted, message) {
  if (typeof wanted === "string") [wanted, message] = [undefined, wanted];
  const text = `Missing expected ${noun}${wanted?.name ? ` (${wanted.name})` : ""}${message ? `: ${message}` : "."}`;
  fail(operator, undefined, wanted, text, describedByNode);
}

/** @param {any} source A promise, or a function that gives one. */
function promised(source) {
  const promise = typeof source === "function" ? source() : source;
  expect(promise instanceof Promise, "assert");
  return promise;
}

/** @param {unknown[]} args */
function ok(...args) {
  expect(args.length > 0, "assert");
  if (!args[0]) fail("==", args[0], true, args[1], () => `${brief(args[0])} == true`);
}

/** @param {boolean} wanted */
const matcher = (wanted) => (/** @type {unknown} */ text, /** @type {unknown} */ pattern) => {
  if (typeof text !== "string" || !(pattern instanceof RegExp) || pattern.test(text) !== wanted) describedByNode();
};

/** @type {Record<string, (...args: any[]) => unknown>} */
const common = {
  ok,
  strictEqual: comparison("strictEqual", Object.is, unequal("equal"), true),
  deepStrictEqual: comparison("deepStrictEqual", (a, b) => deepEqual(a, b, true), unequal("deep-equal"), true),
  notStrictEqual: comparison("notStrictEqual", (a, b) => !Object.is(a, b), describedByNode),
  notDeepStrictEqual: comparison("notDeepStrictEqual", (a, b) => !deepEqual(a, b, true), describedByNode),
  match: matcher(true),
  doesNotMatch: matcher(false),
  ifError: (value) => void (value == null || describedByNode()),
  fail(...args) {
    expect(args.length <= 1, "assert.fail");
    fail("fail", undefined, undefined, args[0], () => "Failed");
  },
  throws(block, wanted, message) {
    expect(typeof block === "function", "assert.throws");
    try {
      block();
    } catch (error) {
      return void (matches(error, wanted) || describedByNode());
    }
    missing("throws", "exception", wanted, message);
  },
  doesNotThrow(block) {
    try {
      block();
    } catch {
      describedByNode();
    }
  },
  async rejects(source, wanted, message) {
    await promised(source).then(
      () => missing("rejects", "rejection", wanted, message),
      (/** @type {unknown} */ error) => matches(error, wanted) || describedByNode(),
    );
  },
  async doesNotReject(source) {
    await promised(source).catch(describedByNode);
  },
};

// eslint-disable-next-line eqeqeq -- This is what assert.equal means.
const loosely = (/** @type {unknown} */ a, /** @type {unknown} */ b) => a == b || Object.is(a, b);

const strict = Object.assign((/** @type {unknown[]} */ ...args) => ok(...args), common, {
  AssertionError,
  equal: common.strictEqual,
  notEqual: common.notStrictEqual,
  deepEqual: common.deepStrictEqual,
  notDeepEqual: common.notDeepStrictEqual,
});
const assert = Object.assign(ok, common, {
  AssertionError,
  strict: partial("assert", Object.assign(strict, { strict })),
  equal: comparison("==", loosely, (a, b) => `${a} == ${b}`),
  notEqual: comparison(
    "!=",
    (a, b) => !loosely(a, b),
    (a, b) => `${a} != ${b}`,
  ),
  deepEqual: comparison("deepEqual", (a, b) => deepEqual(a, b, false), describedByNode),
  notDeepEqual: comparison("notDeepEqual", (a, b) => !deepEqual(a, b, false), describedByNode),
});

module.exports = partial("assert", assert);
