"use strict";
// The variables that a session's cells share, and the stack traces that run through several cells.

const cell = require("./cell.js");
const frames = require("./frames.js");

/** @typedef {import("./cell.js").Header & {variables?: string[], functions?: string[], strict?: boolean}} Header */
/** @typedef {Record<string, [() => unknown, (value: unknown) => void]>} Accessors */

const { defineProperty, getOwnPropertyDescriptor, entries, keys } = Object;
const { parse } = JSON;
const globals = globalThis;

/** @type {Set<string>} */
let builtIn;
/**
 * Libraries rely on Node's own globals. So a cell's `const URL` isn't one: each cell is handed its latest value.
 * @type {Record<string, () => unknown>}
 */
const handed = Object.create(null);
/** @type {Map<string, [body: string, mappings?: string]>} */
const programs = new Map();
/** @type {import("./cell.js").Main} */
let main;

/** @param {import("./cell.js").Engine} engine */
function install(engine) {
  const path = `${cell.WORKSPACE}/main.js`;
  main = engine.main(path);
  const { module, require } = main;
  const own = { module, require, exports: module.exports, __filename: path, __dirname: cell.WORKSPACE };
  for (const [name, value] of entries(own)) handed[name] = () => value;
  builtIn = new Set([...Object.getOwnPropertyNames(globals), ...keys(own)]);
  const heading = Error.prepareStackTrace ?? ((/** @type {Error} */ error) => Error.prototype.toString.call(error));
  Error.prepareStackTrace = (error, sites) => heading(error, []) + sites.map(formatFrame).join("");
}

/** @param {NodeJS.CallSite} site */
function formatFrame(site) {
  const path = site.getFileName() ?? "";
  const program = programs.get(path);
  if (program) frames.setProgram(path, ...program);
  return frames.format([site]);
}

/**
 * Shares what a cell keeps in variables of its own. Earlier cells' functions then call its functions.
 * @param {Accessors} accessors
 */
function share(accessors) {
  for (const [name, [get, setOwn]] of entries(accessors)) {
    if (builtIn.has(name)) {
      handed[name] = get;
      continue;
    }
    const setEarlier = getOwnPropertyDescriptor(globals, name)?.set;
    /** @param {unknown} value */
    const set = (value) => (setOwn(value), setEarlier?.(value));
    setEarlier?.(get());
    defineProperty(globals, name, { get, set, enumerable: true, configurable: true });
  }
}

/**
 * Runs a prepared cell, and calls end with its last value or failed with what it threw.
 * @param {string} prepared @param {number} number @param {import("./cell.js").Engine} engine
 * @param {(last: unknown) => void} end @param {(thrown: unknown) => void} failed
 */
function run(prepared, number, engine, end, failed) {
  const cut = prepared.indexOf("\n");
  /** @type {Header} */
  const header = parse(prepared.slice(0, cut));
  const { variables = [], functions = [] } = header;
  const path = `${cell.WORKSPACE}/<cell ${number}>`;
  const uses = [...new Set([...keys(handed), ...variables.filter((name) => builtIn.has(name))])];
  const accessors = [...uses, ...functions].map((name) => `${name}:[()=>${name},$rung=>${name}=$rung]`);
  const body = `${header.strict ? '"use strict";' : ""}$rung.share({${accessors}});${prepared.slice(cut + 1)}`;
  programs.set(path, [body, header.map]);
  frames.setProgram(path, body, header.map);
  const filename = `${cell.WORKSPACE}/${header.file}`;
  const context = { share, last: undefined, meta: { dirname: cell.WORKSPACE, filename, url: `file://${filename}` } };
  try {
    if (header.error) throw cell.syntaxError(header.error.message, path, header.error.line);
    const values = uses.map((name) => (name in handed ? handed[name]() : Reflect.get(globals, name)));
    const program = cell.compile(body, path, { ...header, uses }, engine)(...values);
    for (const name of variables) {
      if (!builtIn.has(name) && !getOwnPropertyDescriptor(globals, name)) {
        defineProperty(globals, name, { writable: true, enumerable: true, configurable: true });
      }
    }
    const result = program.call(header.module ? undefined : main.module.exports, context, main.import);
    if (program[Symbol.toStringTag] !== "AsyncFunction") end(context.last);
    else result.then(() => end(context.last)).catch(failed);
  } catch (thrown) {
    failed(thrown);
  }
}

module.exports = { install, run };
