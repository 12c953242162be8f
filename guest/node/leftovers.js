"use strict";
// Decides what keeps a cell from ending. A cell ends when the event loop runs dry,
// so whatever may go on in the background is unreferenced, and runs on without holding it.

const channels = require("node:diagnostics_channel");
const { ChildProcess } = require("node:child_process");
const net = require("node:net");

const SWEEP_MS = 50;
/** For how many sweeps an interval, or a connection that is silent, holds a cell whose own code has ended. */
const LINGER = 20;

const { setTimeout, setImmediate, clearTimeout, clearImmediate } = globalThis;
/** @type {() => any[]} */
const activeHandles = /** @type {any} */ (process)._getActiveHandles;

/** The timers and immediates made since the running cell began, or since the last one ended. @type {any[]} */
let timers = [];
/** The threads started in that time. @type {import("node:worker_threads").Worker[]} */
let workers = [];
let pruneAt = 1000;
/** At which sweep each connection last carried something. @type {WeakMap<object, {bytes: number, at: number}>} */
let heard = new WeakMap();
/** The connections of fetch, which unreferences them itself between requests. */
const fetching = new WeakSet();
/** @type {Set<unknown>} */
const own = new Set();
/** @type {NodeJS.Timeout | undefined} */
let sweeper;
let cancelled = false;
let sweeps = 0;

/**
 * Notes each new timer as its constructor sets a field. That catches those of timers/promises too,
 * and unlike async hooks it doesn't slow promises.
 * @param {object} sample @param {string} field
 */
function noteEach(sample, field) {
  Object.defineProperty(Object.getPrototypeOf(sample), field, {
    configurable: true,
    set(value) {
      Object.defineProperty(this, field, { value, writable: true, enumerable: true, configurable: true });
      if (timers.push(this) < pruneAt) return;
      timers = timers.filter((timer) => !timer._destroyed);
      pruneAt = 1000 + 2 * timers.length;
    },
  });
}

function install() {
  noteEach(setTimeout(Boolean).unref(), "_repeat");
  noteEach(setImmediate(Boolean), "_argv");
  // The runner's own thread has been announced by then.
  process.nextTick(() => process.on("worker", (worker) => workers.push(worker)));
  channels.subscribe("undici:client:connected", (/** @type {any} */ { socket }) => fetching.add(socket));
}

const handles = () => activeHandles().filter((handle) => !own.has(handle));

/** Lets go of all that was started between cells. @param {net.Socket} agent */
function begin(agent) {
  own.add(agent).add(process.stdout).add(process.stderr);
  for (const thing of [...timers, ...workers, ...handles()]) thing.unref?.();
  timers = [];
  workers = [];
  cancelled = false;
}

/** Starts to let go of what the cell has left in the background. */
function settle() {
  if (sweeper) return;
  sweeps = 0;
  heard = new WeakMap();
  sweeper = setTimeout(sweep, SWEEP_MS).unref();
}

function sweep() {
  sweeper?.refresh();
  if (cancelled) return cancel();
  if (++sweeps >= LINGER) for (const timer of timers) if (timer._repeat) timer.unref();
  const all = handles();
  const awaited = all.filter((one) => one instanceof ChildProcess && isAwaited(one));
  const held = new Set(awaited.flatMap((child) => [child, ...child.stdio]));
  for (const handle of all) {
    if (!held.has(handle) && !(handle instanceof net.Socket && isBusy(handle))) handle.unref?.();
  }
}

/** @param {ChildProcess} child */
const isAwaited = (child) => child.listenerCount("exit") + child.listenerCount("close") > 0;

/** @param {any} socket */
function isBusy(socket) {
  if (socket.server) return false;
  if (socket.connecting || socket.secureConnecting || socket._httpMessage || fetching.has(socket)) return true;
  const bytes = socket.bytesRead + socket.bytesWritten;
  if (heard.get(socket)?.bytes !== bytes) heard.set(socket, { bytes, at: sweeps });
  // One that never falls silent, such as a server's log, mustn't hold the cell for ever either.
  return sweeps - (heard.get(socket)?.at ?? 0) < LINGER && sweeps < 5 * LINGER;
}

/** Stops what a cell that was cut short is still waiting for. */
function cancel() {
  cancelled = true;
  // Those that are unreferenced may be Node's own.
  for (const timer of timers.filter((one) => one.hasRef())) {
    if ("_repeat" in timer) clearTimeout(timer);
    else clearImmediate(timer);
  }
  for (const worker of workers.splice(0)) worker.terminate();
  for (const handle of handles()) {
    if (handle._httpMessage || fetching.has(handle)) handle.destroy();
    else handle.unref?.();
  }
}

function end() {
  clearTimeout(sweeper);
  sweeper = undefined;
  timers = [];
  workers = [];
}

module.exports = { install, begin, settle, cancel, end };
