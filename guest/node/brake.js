"use strict";
// Interrupts a session's cell. A busy Node takes no signals, so a second thread,
// which runs this file too, hears the agent and has V8 abort the script.

const fs = require("node:fs");
const net = require("node:net");
const threads = require("node:worker_threads");
const promiseHooks = threads.isMainThread ? require("node:v8").promiseHooks : undefined;

// What the threads share: the last cell that was interrupted, the last that ended,
// a count of the main thread's answers, and its word on whether to abort it.
const PULLED = 0;
const FINISHED = 1;
const ANSWERS = 2;
const VERDICT = 3;
const [PENDING, ABORT, SPARE] = [0, 1, 2];
const PATIENCE_MS = 150;
const CHAIN_MS = 500;
const MAX_SPARED = 3;

/** @type {Int32Array} */
const shared = threads.workerData?.shared ?? new Int32Array(new SharedArrayBuffer(16));
/** @type {import("node:inspector").Session | undefined} */
let session;
/** The times in a row that the main thread was busy, but not in the program. */
let spared = 0;

/**
 * Must come before the first stdin is opened, as the agent writes to the one that Node was started with.
 * @param {(number: number) => void} halt
 * @returns {Promise<unknown>} Settles once interrupts are heard, or never will be.
 */
function install(halt) {
  return new Promise((settle) => {
    const fd = fs.openSync("/proc/self/fd/0", fs.constants.O_RDONLY | fs.constants.O_NONBLOCK);
    const worker = new threads.Worker(__filename, { workerData: { shared, fd }, env: {}, execArgv: [] });
    worker.on("error", settle);
    worker.on("message", (number) => {
      Atomics.add(shared, ANSWERS, 1);
      Atomics.notify(shared, ANSWERS);
      spared = 0;
      if (!number) return settle(number);
      halt(number);
      breakChain(number);
    });
    worker.unref();
  }).catch(() => {}); // There is no room for a thread. An interrupt will then cost the state.
}

/** @param {number} number */
const isPulled = (number) => Atomics.load(shared, PULLED) === number;

/** @param {number} number */
const finished = (number) => Atomics.store(shared, FINISHED, number);

/** Gives this thread's line to the main thread's engine. */
function inspector() {
  if (!session) {
    session = new (require("node:inspector").Session)();
    if (threads.isMainThread) session.connect();
    else session.connectToMainThread();
  }
  return session;
}

/** Returns to the event loop, past every catch and finally. @returns {never} */
function abortScript() {
  inspector().post("Runtime.terminateExecution");
  for (;;);
}

/**
 * Ends a loop that awaits only I/O: aborts the next continuation of a promise, if the cell is still running in a while.
 * @param {number} number
 */
function breakChain(number) {
  setTimeout(() => abortContinuation(number), CHAIN_MS).unref();
}

/** @param {number} number */
function abortContinuation(number) {
  if (shared[FINISHED] >= number) return;
  const unhook = promiseHooks?.onBefore(() => {
    unhook?.();
    if (shared[FINISHED] < number) abortScript();
  });
}

/** Asks the main thread to halt a cell, and aborts whatever keeps it from answering. @param {number} number */
function pull(number) {
  Atomics.store(shared, PULLED, number);
  const answers = Atomics.load(shared, ANSWERS);
  threads.parentPort?.postMessage(number);
  while (Atomics.wait(shared, ANSWERS, answers, PATIENCE_MS) === "timed-out") {
    if (Atomics.load(shared, FINISHED) >= number) return;
    Atomics.store(shared, VERDICT, PENDING);
    // The main thread takes this up even while it is busy.
    inspector().post("Runtime.evaluate", { expression: `process[Symbol.for("rung.judge")](${number})` });
    Atomics.wait(shared, VERDICT, PENDING);
    if (Atomics.load(shared, VERDICT) === ABORT) inspector().post("Runtime.terminateExecution");
    tell(PENDING);
  }
}

/** @param {number} verdict */
function tell(verdict) {
  Atomics.store(shared, VERDICT, verdict);
  Atomics.notify(shared, VERDICT);
}

/** Holds the main thread until the abort is on its way, so that it hits nothing else. @param {number} number */
function judge(number) {
  let verdict = SPARE;
  try {
    if (shared[FINISHED] < number && isInProgram()) verdict = ABORT;
    // A loop of bare awaits is nearly always found between two of them.
    else if (++spared === MAX_SPARED) abortContinuation(number);
  } finally {
    tell(verdict);
  }
  Atomics.wait(shared, VERDICT, verdict);
}

/** A thread that is merely starved may be in Node's code or the runner's, which must be left to finish. */
function isInProgram() {
  const { prepareStackTrace, stackTraceLimit } = Error;
  Error.stackTraceLimit = Infinity;
  Error.prepareStackTrace = (_, sites) => sites.some((site) => isPrograms(site.getFileName()));
  // While another stack is being formatted, this one comes as text.
  const found = /** @type {unknown} */ (new Error().stack) === true;
  Object.assign(Error, { prepareStackTrace, stackTraceLimit });
  return found;
}

/** @param {string | null | undefined} file */
const isPrograms = (file) => file && !file.startsWith("node:") && !file.startsWith(__dirname);

if (threads.isMainThread) {
  Object.defineProperty(process, Symbol.for("rung.judge"), { value: judge });
} else {
  const orders = new net.Socket({ fd: threads.workerData.fd, readable: true, writable: false });
  orders.on("data", (lines) => pull(Number(String(lines).trim().split("\n").at(-1))));
  threads.parentPort?.postMessage(0);
}

module.exports = { install, isPulled, finished, abortScript };
