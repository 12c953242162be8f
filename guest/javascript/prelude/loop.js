"use strict";
// The event loop, in Node's order: timers, input and files, then immediates,
// with ticks and promise jobs after every callback.

const host = require("./host.js");

/**
 * @typedef {{due: number, order: number, run: (() => void) | null, holds: boolean}} Entry
 * A timer or an immediate. `run` is null once it is done or cancelled, and `holds` keeps the program alive.
 */

/** What process.js does about a value that nothing caught. */
const handlers = {
  /** @type {(thrown: unknown, origin: string) => void} */
  uncaught: () => {},
  /** @type {(reason: unknown, promise: Promise<unknown>) => void} */
  rejected: () => {},
};

/** @type {(() => void)[]} */
const ticks = [];
let nextTick = 0;
/** A binary heap, soonest first. @type {Entry[]} */
const timers = [];
/** @type {Entry[]} */
let immediates = [];
/** @type {(() => void)[]} */
let requests = [];
let holders = 0;
let entries = 0;

/** Runs a callback and all that it queues. @param {() => unknown} callback */
function task(callback) {
  try {
    callback();
  } catch (thrown) {
    handlers.uncaught(thrown, "uncaughtException");
  }
  for (;;) {
    try {
      while (nextTick < ticks.length) ticks[nextTick++]();
      ticks.length = nextTick = 0;
      host.drain();
      if (ticks.length > 0) continue;
      const rejection = host.rejection();
      if (!rejection) return;
      handlers.rejected(rejection[0], rejection[1]);
    } catch (thrown) {
      handlers.uncaught(thrown, "uncaughtException");
    }
  }
}

/** @param {Entry} a @param {Entry} b */
const sooner = (a, b) => (a.due === b.due ? a.order < b.order : a.due < b.due);

function dropSoonest() {
  const moved = /** @type {Entry} */ (timers.pop());
  if (timers.length === 0) return;
  let at = 0;
  for (let child = 1; child < timers.length; at = child, child = 2 * child + 1) {
    if (child + 1 < timers.length && sooner(timers[child + 1], timers[child])) child++;
    if (!sooner(timers[child], moved)) break;
    timers[at] = timers[child];
  }
  timers[at] = moved;
}

/** Adds a timer, or with no delay an immediate. @param {() => void} run @param {number} [delay] */
function schedule(run, delay) {
  /** @type {Entry} */
  const entry = { due: delay === undefined ? 0 : host.now() + delay, order: entries++, run, holds: true };
  holders++;
  if (delay === undefined) {
    immediates.push(entry);
    return entry;
  }
  let at = timers.length;
  for (; at > 0 && sooner(entry, timers[(at - 1) >> 1]); at = (at - 1) >> 1) timers[at] = timers[(at - 1) >> 1];
  return (timers[at] = entry);
}

/** @param {Entry} entry @param {boolean} holds */
function hold(entry, holds) {
  if (entry.run) holders += Number(holds) - Number(entry.holds);
  entry.holds = holds;
}

/** @param {Entry} entry */
function cancel(entry) {
  if (entry.run && entry.holds) holders--;
  entry.run = null;
}

/** @param {Entry} entry */
function fire(entry) {
  const { run } = entry;
  cancel(entry);
  if (run) task(run);
}

const alive = () => holders > 0 || requests.length > 0;

function run() {
  /** @type {(() => void)[]} */
  let answered = [];
  // By the time that Node's loop first turns, a timer of 1 ms is nearly always due.
  for (let patience = 1; alive() || answered.length > 0; patience = 0) {
    while (timers.length > 0 && !timers[0].run) dropSoonest();
    const idle = immediates.length + requests.length + answered.length === 0;
    const wait = timers.length > 0 ? timers[0].due - host.now() : Infinity;
    if (idle || wait <= patience) host.sleep(wait);
    for (const now = host.now() + 1e-6; timers.length > 0 && timers[0].due <= now;) {
      const entry = timers[0];
      dropSoonest();
      fire(entry);
    }
    // A request takes a whole turn, as a round trip to Node's threads would.
    const ready = answered;
    answered = requests;
    requests = [];
    for (const callback of ready) task(callback);
    const due = immediates;
    immediates = [];
    for (const entry of due) fire(entry);
  }
}

module.exports = {
  handlers,
  task,
  schedule,
  hold,
  cancel,
  alive,
  run,
  tick: (/** @type {() => void} */ callback) => void ticks.push(callback),
  request: (/** @type {() => void} */ callback) => void requests.push(callback),
};
