"use strict";
// Runs one prepared program as Node runs a main module, and shows its last
// expression as a notebook would. Every rung uses this file.

const frames = require("./frames.js");

const WORKSPACE = "/workspace";
// These names are the ones that rewrite.go puts in the code.
const PLAIN = "function($rung,$rung_){";
const ASYNC = `async ${PLAIN}`;
// Outside an async function, `await (x)` is a call and `await [x]` an index.
const AMBIGUOUS_AWAIT = /\bawait\s*[([`+\-/]/;

/**
 * @typedef {object} Engine What a runner supplies.
 * @property {(source: string, path: string) => Function} evaluate
 * @property {(error: any) => number} lineOf Where evaluate's SyntaxError is.
 * @property {(path: string) => Main} main
 * @property {(value: unknown) => string} inspect
 * @property {(text: string) => void} show
 *
 * @typedef {{module: {exports: unknown}, require: Function, import: Function}} Main
 * @typedef {{file: string, module?: boolean, uses?: string[], map?: string, error?: {message: string, line: number}}} Header
 */

let awaiting = false;

/**
 * Throws what the program throws, or leaves it as an unhandled rejection.
 * @param {string} prepared
 * @param {Engine} engine
 */
function run(prepared, engine) {
  const cut = prepared.indexOf("\n");
  /** @type {Header} */
  const header = JSON.parse(prepared.slice(0, cut));
  const path = `${WORKSPACE}/${header.file}`;
  const body = prepared.slice(cut + 1);
  frames.setProgram(path, body, header.map);
  const main = engine.main(path);
  if (header.error) throw syntaxError(header.error.message, path, header.error.line);

  const { module } = main;
  const cell = {
    /** @type {unknown} */
    last: undefined,
    meta: { dirname: WORKSPACE, filename: path, url: `file://${path}` },
  };
  let program = compile(body, path, header, engine);
  if (header.uses) {
    /** @type {Record<string, unknown>} */
    const variables = {
      exports: module.exports,
      require: main.require,
      module,
      __filename: path,
      __dirname: WORKSPACE,
    };
    program = program(...header.uses.map((name) => variables[name]));
  }
  const result = program.call(header.module ? undefined : module.exports, cell, main.import);
  if (program[Symbol.toStringTag] !== "AsyncFunction") return show(cell.last, engine);
  awaiting = true;
  result.finally(() => (awaiting = false)).then(() => show(cell.last, engine));
}

/**
 * Node's variables go in a function of their own, so that the program may declare the same names.
 * @param {string} body @param {string} path @param {Header} header @param {Engine} engine @returns {any}
 */
function compile(body, path, header, engine) {
  let kinds = [PLAIN];
  if (header.module) kinds = [`${ASYNC}"use strict";`];
  else if (body.includes("await")) kinds.splice(AMBIGUOUS_AWAIT.test(body) ? 0 : 1, 0, ASYNC);
  let failure;
  for (const kind of kinds) {
    try {
      return engine.evaluate(`(${header.uses ? `(${header.uses})=>` : ""}${kind}${body}\n})`, path);
    } catch (error) {
      if (!(error instanceof SyntaxError)) throw error;
      if (!failure || kind.startsWith("async")) failure = error;
    }
  }
  const line = engine.lineOf(failure);
  // A fault beyond the code is in the wrapper, which the user never wrote.
  const message = line > body.split("\n").length ? "Unexpected end of input" : String(failure?.message);
  throw syntaxError(message, path, frames.userLine(line, Infinity));
}

/** @param {string} message @param {string} path @param {number} line */
function syntaxError(message, path, line) {
  const error = new SyntaxError(message);
  error.stack = `SyntaxError: ${message}\n    at ${path}:${line}`;
  return error;
}

/** @param {any} value @param {Engine} engine */
function show(value, engine) {
  if (value instanceof Promise) value.then((settled) => show(settled, engine));
  else if (value !== undefined && !isHandle(value)) engine.show(engine.inspect(value));
}

/**
 * Timers and emitters are what `setTimeout(…)` and `x.on(…)` happen to return.
 * @param {any} value
 */
function isHandle(value) {
  if (typeof value !== "object" || value === null) return false;
  return typeof value.setMaxListeners === "function" || typeof value.hasRef === "function";
}

/**
 * Describes an uncaught value, however badly it behaves.
 * @param {any} thrown
 * @param {(value: unknown) => string} inspect
 */
function describe(thrown, inspect) {
  try {
    const text = inspect(thrown);
    if (thrown instanceof Error) {
      // A subclass that sets no name is still known by its own.
      const name = thrown.name === "Error" ? thrown.constructor?.name || "Error" : thrown.name;
      return { name: String(name), message: String(thrown.message), traceback: `${text}\n` };
    }
    return { name: "Error", message: typeof thrown === "string" ? thrown : text, traceback: `Uncaught ${text}\n` };
  } catch {
    return { name: "Error", message: "", traceback: "Uncaught value that can't be shown\n" };
  }
}

/** Node's exit code when nothing is left that could end a top-level await. */
const unsettledCode = () => (awaiting ? 13 : undefined);

module.exports = { WORKSPACE, run, compile, syntaxError, show, describe, unsettledCode };
