"use strict";
// Runs a session's cells one after another. docs/cells.md has the protocol, and the rule for when a cell ends.

const net = require("node:net");
const cell = require("./cell.js");
const brake = require("./brake.js");
const leftovers = require("./leftovers.js");
const random = require("./random.js");
const scope = require("./scope.js");
const stdio = require("./stdio.js");

const AGENT = 3;
const MAX_TEXT = 1 << 20;
// Taken now, since a program may replace them.
const { parse, stringify } = JSON;
const { setImmediate } = globalThis;

/**
 * @typedef {{type: string, cell: number, code: string, args: string[], env: object, unset?: string[], stdin?: string}} Job
 * @typedef {{number: number, halted?: boolean, code?: number, exception?: object}} Running
 */

/** @type {Running | undefined} */
let running;
/** @type {net.Socket} */
let agent;
/** @type {import("./cell.js").Engine} */
let engine;

/** The first line break ends a message that an interrupt cut short. @param {object} message */
function send(message) {
  try {
    stdio.writeAll(AGENT, Buffer.from(`\n${stringify(message)}\n`));
  } catch {
    // The program closed the descriptor, and the agent will give up on it.
  }
}

/** @param {Job} job */
function begin(job) {
  /** @type {Running} */
  const mine = (running = { number: job.cell });
  for (const name of job.unset ?? []) delete process.env[name];
  Object.assign(process.env, job.env);
  process.argv = [process.execPath, process.argv[1], ...job.args];
  process.exitCode = undefined;
  stdio.reopen();
  stdio.openStdin(job.stdin);
  leftovers.begin(agent);
  if (brake.isPulled(job.cell)) return halt(1);
  /** @param {string} text */
  const show = (text) => isLive(mine) && send({ type: "result", bundle: { "text/plain": text, last: "" } });
  /** @param {unknown} last */
  const end = (last) => {
    if (last instanceof Promise) return void last.then(end, failed);
    if (!isLive(mine)) return;
    cell.show(last, { ...engine, show });
    awaitQuiet();
  };
  /** @param {unknown} thrown */
  const failed = (thrown) => isLive(mine) && fail(thrown);
  scope.run(job.code, job.cell, engine, end, failed);
}

/** @param {Running} which */
const isLive = (which) => which === running && !which.halted;

/** Lets the event loop run dry, which ends the cell. */
function awaitQuiet() {
  agent.unref();
  leftovers.settle();
}

/** Ends the running cell early. The first reason stands. @param {number} code @param {object} [exception] */
function halt(code, exception) {
  if (!running) return;
  if (!running.halted) Object.assign(running, { halted: true, code, exception });
  leftovers.cancel();
  awaitQuiet();
}

function finish() {
  agent.ref();
  if (!running) return;
  const { number, code = Number(process.exitCode ?? 0), exception } = running;
  running = undefined;
  brake.finished(number);
  leftovers.end();
  const { userCPUTime, systemCPUTime, maxRSS } = process.resourceUsage();
  send({ type: "done", cell: number, code, exception, cpu_us: userCPUTime + systemCPUTime, peak_bytes: maxRSS * 1024 });
}

/** @param {unknown} thrown @param {(code: number, exception: object) => void} end */
function fail(thrown, end = halt) {
  if (running?.halted) return; // Cancelling its work is what threw.
  const { name, message, traceback } = cell.describe(thrown, engine.inspect);
  end(1, { name, message: message.slice(0, MAX_TEXT), traceback: traceback.slice(0, MAX_TEXT) });
  process.stderr.write(traceback);
}

/**
 * Offers an uncaught error to the listeners. For one from outside its tests, that of node:test only sets the
 * exit code, and saves the reason for an exit that never comes. Its tests go on, as cancelling one would stall the rest.
 * @param {unknown} thrown @param {() => boolean} offer
 */
function uncaught(thrown, offer) {
  const testing = /** @type {any} */ (process).moduleLoadList.includes("NativeModule internal/test_runner/harness");
  const before = process.exitCode;
  if (testing) process.exitCode = undefined;
  if (!offer()) fail(thrown);
  else if (testing && process.exitCode) fail(thrown, (_, exception) => running && (running.exception ??= exception));
  process.exitCode ??= before;
}

/** Keeps the process through all that would end it. */
function survive() {
  /** @type {Function} */
  const emit = process.emit;
  /** A program can remove listeners, but not this. @this {unknown} @param {string} event @param {unknown[]} args */
  function intercept(event, ...args) {
    if (event === "beforeExit") finish();
    else if (event !== "uncaughtException" && event !== "unhandledRejection") return emit.call(this, event, ...args);
    else uncaught(args[0], () => emit.call(this, event, ...args));
    return true;
  }
  process.emit = /** @type {any} */ (intercept);
  process.exit = (code) => {
    halt(Number(code ?? process.exitCode ?? 0) & 0xff);
    return brake.abortScript();
  };
}

function listen() {
  /** @type {Buffer[]} */
  let chunks = [];
  agent = new net.Socket({ fd: AGENT, readable: true, writable: false });
  agent.on("close", () => process.kill(process.pid, "SIGKILL"));
  agent.on("data", (chunk) => {
    chunks.push(chunk);
    if (chunk.at(-1) !== 10) return;
    const lines = Buffer.concat(chunks).toString().trimEnd().split("\n");
    chunks = [];
    for (const job of lines.map((line) => parse(line))) {
      // A cell that is cut short mustn't take this stream's own code with it.
      if (job.type === "cell") setImmediate(begin, job);
      else random.reseed();
    }
  });
}

/** @param {string} dir @param {import("./cell.js").Engine} runner */
function serve(dir, runner) {
  engine = runner;
  process.chdir(dir);
  process.env.PWD = dir;
  const ready = brake.install((number) => running?.number === number && halt(1));
  stdio.install();
  random.install();
  scope.install(engine);
  listen();
  leftovers.install();
  survive();
  ready.then(() => send({ type: "kept" }));
}

module.exports = { serve };
