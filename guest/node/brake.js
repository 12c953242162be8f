"use strict";
// Interrupts a session's cell. A busy Node takes no signals, so a second thread,
// which runs this file too, hears the agent and has V8 abort the script.

const fs = require("node:fs");
const net = require("node:net");
const threads = require("node:worker_threads");

// What the threads share: the last cell that was interrupted, the last that ended, and a count of the main thread's answers.
const PULLED = 0;
const FINISHED = 1;
const ANSWERS = 2;
const PATIENCE_MS = 150;
const CHAIN_MS = 500;

/** @type {Int32Array} */
const shared = threads.workerData?.shared ?? new Int32Array(new SharedArrayBuffer(12));
/** @type {import("node:inspector").Session | undefined} */
let ownSession;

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

/** Returns to the event loop, past every catch and finally. @returns {never} */
function abortScript() {
  if (!ownSession) {
    ownSession = new (require("node:inspector").Session)();
    ownSession.connect();
  }
  ownSession.post("Runtime.terminateExecution");
  for (;;);
}

/**
 * Aborts the next continuation of a promise, if the cell is still running in a while. That ends a loop that awaits only I/O.
 * @param {number} number
 */
function breakChain(number) {
  setTimeout(() => {
    if (shared[FINISHED] >= number) return;
    const unhook = require("node:v8").promiseHooks.onBefore(() => {
      unhook();
      if (shared[FINISHED] < number) abortScript();
    });
  }, CHAIN_MS).unref();
}

/** Asks the main thread to halt a cell, and aborts whatever keeps it from answering. @param {number} number */
function pull(number) {
  Atomics.store(shared, PULLED, number);
  const answers = Atomics.load(shared, ANSWERS);
  if (Atomics.load(shared, FINISHED) >= number) return;
  threads.parentPort?.postMessage(number);
  Atomics.wait(shared, ANSWERS, answers, PATIENCE_MS);
  if (Atomics.load(shared, ANSWERS) !== answers || Atomics.load(shared, FINISHED) >= number) return;
  const session = new (require("node:inspector").Session)();
  session.connectToMainThread();
  // The main thread takes this up even while it is busy, perhaps much later, and so says itself whether the cell is still running.
  const check = { expression: `process[Symbol.for("rung.running")](${number}, ${answers})` };
  session.post("Runtime.evaluate", check, (_, reply) => {
    if (!reply?.result.value) return session.disconnect();
    session.post("Runtime.terminateExecution", () => session.disconnect());
    threads.parentPort?.postMessage(number); // In case it was the first message's handler that was aborted.
  });
}

if (threads.isMainThread) {
  /** @param {number} number @param {number} answers */
  const value = (number, answers) => shared[FINISHED] < number && shared[ANSWERS] === answers;
  Object.defineProperty(process, Symbol.for("rung.running"), { value });
} else {
  const orders = new net.Socket({ fd: threads.workerData.fd, readable: true, writable: false });
  orders.on("data", (lines) => pull(Number(String(lines).trim().split("\n").at(-1))));
  threads.parentPort?.postMessage(0);
}

module.exports = { install, isPulled, finished, abortScript };
