"use strict";
// console.

const host = require("./host.js");
const format = require("./format.js");
const { inspect } = require("./inspect.js");
const { expect, partial } = require("./lacks.js");
const { stdout, stderr } = require("./stdio.js");
const table = require("./table.js");

let indent = "";
/** @type {Map<string, number>} */
const counts = new Map();
/** @type {Map<string, number>} */
const timers = new Map();

/** Goes through the stream's `write`, which programs replace to capture output. @param {any} stream */
function printer(stream) {
  return (/** @type {unknown[]} */ ...args) => {
    const text = format(...args);
    stream.write(indent ? `${indent}${text.replaceAll("\n", `\n${indent}`)}\n` : `${text}\n`);
  };
}
const log = printer(stdout);
const warn = printer(stderr);

/** @param {string} label @param {unknown[]} args */
function logTime(label, args) {
  const start = timers.get(label) ?? 0;
  expect(timers.has(label), "console.timeEnd");
  const ms = host.now() - start;
  console.log("%s: %s", label, ms >= 1000 ? `${(ms / 1000).toFixed(3)}s` : `${Number(ms.toFixed(3))}ms`, ...args);
}

/** @param {unknown[]} args */
function group(...args) {
  if (args.length > 0) console.log(...args);
  indent += "  ";
}

/** @type {Record<string, (...args: any[]) => void>} */
const console = {
  log,
  info: log,
  debug: log,
  warn,
  error: warn,
  dir: (value, options) => log(inspect(value, { customInspect: false, ...options })),
  table: (data, columns) => console.log(typeof data === "object" && data !== null ? table(data, columns) : data),
  assert(holds, ...args) {
    if (!holds) console.warn(`Assertion failed${args.length > 0 ? `: ${args[0]}` : ""}`, ...args.slice(1));
  },
  group,
  groupCollapsed: group,
  groupEnd() {
    indent = indent.slice(2);
  },
  count(label = "default") {
    const count = (counts.get(`${label}`) ?? 0) + 1;
    counts.set(`${label}`, count);
    console.log(`${label}: ${count}`);
  },
  countReset: (label = "default") => expect(counts.delete(`${label}`), "console.countReset"),
  time(label = "default") {
    expect(!timers.has(`${label}`), "console.time");
    timers.set(`${label}`, host.now());
  },
  timeLog: (label = "default", ...args) => logTime(`${label}`, args),
  timeEnd(label = "default") {
    logTime(`${label}`, []);
    timers.delete(`${label}`);
  },
  clear() {},
};

module.exports = partial("console", console);
