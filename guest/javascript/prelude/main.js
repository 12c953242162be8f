"use strict";
// Makes QuickJS's globals look like Node 20's, and exports the entry point of a run.

const host = require("./host.js");
const cell = require("./cell.js");
const { define, trap } = require("./lacks.js");
require("./language.js");
require("./sort.js");
const errors = require("./errors.js");
const loop = require("./loop.js");
const timers = require("./timers.js");
const modules = require("./modules.js");
const { inspect } = require("./inspect.js");
const { process, finish } = require("./process.js");

const { setTimeout, setInterval, setImmediate, clearTimeout, clearInterval, clearImmediate } = timers.callbacks;
Object.assign(globalThis, {
  global: globalThis,
  setTimeout,
  setInterval,
  setImmediate,
  clearTimeout,
  clearInterval,
  clearImmediate,
});
Object.assign(globalThis, { structuredClone: require("./clone.js") });
define(globalThis, {
  process,
  performance: timers.performance,
  console: require("./console.js"),
  Buffer: require("./buffer.js"),
  ...require("./text.js"),
});
trap(
  globalThis,
  "",
  `AbortController AbortSignal Atomics Blob BroadcastChannel ByteLengthQueuingStrategy CompressionStream
  CountQueuingStrategy Crypto CryptoKey CustomEvent DecompressionStream Event EventTarget File FormData Headers Intl
  MessageChannel MessageEvent MessagePort Performance PerformanceEntry PerformanceMark PerformanceMeasure
  PerformanceObserver PerformanceObserverEntryList PerformanceResourceTiming ReadableByteStreamController
  ReadableStream ReadableStreamBYOBReader ReadableStreamBYOBRequest ReadableStreamDefaultController
  ReadableStreamDefaultReader Request Response SubtleCrypto TextDecoderStream TextEncoderStream TransformStream
  TransformStreamDefaultController URL URLSearchParams WebAssembly WritableStream WritableStreamDefaultController
  WritableStreamDefaultWriter crypto fetch`,
);

/** @type {import("./cell.js").Engine} */
const engine = { evaluate: host.evaluate, lineOf: errors.lineOf, main: modules.main, inspect, show: host.result };

/** Runs a prepared program to its end, and gives its exit code. @param {string} prepared */
module.exports = (prepared) => {
  loop.task(() => cell.run(prepared, engine));
  do {
    loop.run();
    loop.task(() => process.emit("beforeExit", process.exitCode ?? 0));
  } while (loop.alive());
  return finish(process.exitCode ?? cell.unsettledCode());
};
