"use strict";
// The Node runner: starts ahead of its program, takes it from the agent on
// descriptor 3, and runs it as the main module. For a session, session.js takes over.

const fs = require("node:fs");
const Module = require("node:module");
const util = require("node:util");
const vm = require("node:vm");
const cell = require("./cell.js");
const frames = require("./frames.js");

const AGENT = 3;
const MAX_TEXT = 1 << 20;
// Taken now, since the program may replace them.
const { readSync, writeSync } = fs;
const { stringify } = JSON;
const { inspect } = util;

/** @param {number} fd @param {string} text */
function writeAll(fd, text) {
  const bytes = Buffer.from(text);
  for (let done = 0; done < bytes.length;) done += writeSync(fd, bytes, done);
}

/** @param {object} message */
function send(message) {
  try {
    writeAll(AGENT, `${stringify(message)}\n`);
  } catch {
    // The program closed the descriptor. Its output and exit code still count.
  }
}

/** @returns {{type: string, dir: string, code: string, args?: string[], env?: Record<string, string>}} */
function receive() {
  const chunks = [];
  for (;;) {
    const chunk = Buffer.allocUnsafe(1 << 16);
    const size = readSync(AGENT, chunk);
    if (size === 0) process.exit(0);
    chunks.push(chunk.subarray(0, size));
    // An order to reseed may follow, which a session that has yet to start can do without.
    if (chunk[size - 1] === 10) return JSON.parse(Buffer.concat(chunks).toString().split("\n", 1)[0]);
  }
}

/** @param {string} path @returns {import("./cell.js").Main} */
function main(path) {
  /** @type {any} */
  const module = new Module(".");
  module.filename = process.argv[1] = path;
  module.path = cell.WORKSPACE;
  module.paths = /** @type {any} */ (Module)._nodeModulePaths(cell.WORKSPACE);
  process.mainModule = module;
  // Only code that Node compiled at this path has a require and an import() that start from it.
  const loaders = module._compile("return { require, import: (name, options) => import(name, options) }", path);
  return { module, ...loaders };
}

/** @type {import("./cell.js").Engine} */
const engine = {
  main,
  inspect,
  evaluate: (source, filename) => new vm.Script(source, { filename }).runInThisContext({ displayErrors: false }),
  lineOf: (error) => Number(/^.*:(\d+)\n/.exec(error.stack)?.[1] ?? 2),
  show: (text) => send({ type: "result", bundle: { "text/plain": text } }),
};

function reportFailures() {
  const heading = Error.prepareStackTrace ?? ((/** @type {Error} */ error) => Error.prototype.toString.call(error));
  Error.prepareStackTrace = (error, sites) => heading(error, []) + frames.format(sites);
  // Node would wrap a reason that isn't an Error in one of its own.
  process.on("unhandledRejection", (reason) => {
    if (process.listenerCount("unhandledRejection") === 1) throw reason;
  });
  process.on("uncaughtExceptionMonitor", (thrown) => {
    if (process.listenerCount("uncaughtException") > 0 || process.hasUncaughtExceptionCaptureCallback()) return;
    const exception = cell.describe(thrown, inspect);
    const [message, traceback] = [exception.message, exception.traceback].map((text) => text.slice(0, MAX_TEXT));
    send({ type: "exception", exception: { ...exception, message, traceback } });
    try {
      writeAll(2, exception.traceback);
    } finally {
      process.exit(1);
    }
  });
}

/** Tells the agent as soon as the program's last exit listener has run, which spares it Node's teardown. */
function reportExit() {
  const before = process.cpuUsage();
  /** @type {Function} */
  const emit = process.emit;
  /** @this {unknown} @param {string} event @param {unknown[]} args */
  function emitAndReport(event, ...args) {
    if (event === "beforeExit" && cell.unsettledCode()) process.exitCode ??= cell.unsettledCode();
    const heard = emit.call(this, event, ...args);
    if (event === "exit") {
      const { user, system } = process.cpuUsage(before);
      const code = Number(process.exitCode ?? 0) & 0xff;
      send({ type: "exit", code, cpu_us: user + system, peak_bytes: process.resourceUsage().maxRSS * 1024 });
    }
    return heard;
  }
  process.emit = /** @type {any} */ (emitAndReport);
}

/** Leaves the time that the sandbox spent waiting for its program out of the clocks that count from the start. */
function restartClocks() {
  const now = performance.now.bind(performance);
  const waited = now();
  Object.defineProperties(performance, {
    now: { value: () => now() - waited, writable: true, configurable: true },
    timeOrigin: { value: performance.timeOrigin + waited, configurable: true },
  });
  process.uptime = () => (now() - waited) / 1000;
}

function warmUp() {
  for (const stream of [process.stdout, process.stderr]) {
    // Node queues what a full pipe won't take, and a kill or process.exit would lose it.
    /** @type {any} */ (stream)._handle?.setBlocking?.(true);
    stream.write("");
  }
  for (const name of ["assert", "readline", "fs/promises"]) require(`node:${name}`);
  performance.now();
  util.format("%s", { warm: [1, "a"] }, new Map());
  cell.run('{"file":"main.js"}\n\n', engine);
}

warmUp();
send({ type: "ready" });
const request = receive();
process.execArgv = [];
restartClocks();
if (request.type === "keep") {
  require("./session.js").serve(request.dir, engine);
} else {
  process.chdir(cell.WORKSPACE);
  Object.assign(process.env, request.env);
  process.argv = [process.execPath, "", ...(request.args ?? [])];
  reportFailures();
  reportExit();
  cell.run(request.code, engine);
}
