"use strict";
// The process object, and how a program ends.

const host = require("./host.js");
const cell = require("./cell.js");
const loop = require("./loop.js");
const { EventEmitter } = require("./events.js");
const { inspect } = require("./inspect.js");
const { expect, partial } = require("./lacks.js");
const { stdin, stdout, stderr } = require("./stdio.js");

const { parse } = JSON;
let exiting = false;

/** Runs the exit listeners, and gives the exit code. @param {unknown} code */
function finish(code) {
  process.exitCode = code;
  if (!exiting) {
    exiting = true;
    try {
      process.emit("exit", code ?? 0);
    } catch {
      host.need("Node's own handling of an error in an exit listener");
    }
  }
  const final = Number(process.exitCode ?? 0);
  expect(Number.isInteger(final), "process.exit");
  return final & 0xff;
}

/** @param {number[]} [earlier] */
function hrtime(earlier = [0, 0]) {
  const nanoseconds = Math.round(host.now() * 1e6) - earlier[0] * 1e9 - earlier[1];
  return [Math.floor(nanoseconds / 1e9), nanoseconds % 1e9];
}
hrtime.bigint = () => BigInt(Math.round(host.now() * 1e6));

/** @type {any} */
const process = Object.assign(new EventEmitter(), {
  stdin,
  stdout,
  stderr,
  hrtime,
  platform: "linux",
  exitCode: undefined,
  mainModule: undefined,
  cwd: () => cell.WORKSPACE,
  uptime: () => host.now() / 1000,
  exit: (/** @type {unknown} */ code) => host.exit(finish(code ?? process.exitCode)),
  /** @param {Function} callback @param {unknown[]} args */
  nextTick(callback, ...args) {
    expect(typeof callback === "function", "process.nextTick");
    loop.tick(() => callback(...args));
  },
});

/** Most programs never look at these. @param {string} name @param {(settings: any) => unknown} make */
function lazily(name, make) {
  const set = (/** @type {unknown} */ value) => Object.defineProperty(process, name, { value, writable: true })[name];
  Object.defineProperty(process, name, {
    configurable: true,
    enumerable: true,
    set,
    get: () => set(make(parse(host.settings()))),
  });
}
lazily("argv", ({ args }) => ["/usr/bin/node", process.mainModule.filename, ...(args ?? [])]);
lazily("env", ({ env }) => {
  return new Proxy(env, {
    set: (target, name, value) => (name === "TZ" ? host.need("time zones") : Reflect.set(target, name, `${value}`)),
  });
});
partial("process", process);

loop.handlers.uncaught = (thrown, origin) => {
  try {
    process.emit("uncaughtExceptionMonitor", thrown, origin);
    if (process.emit("uncaughtException", thrown, origin)) return;
  } catch {
    host.need("Node's own handling of an error in an uncaughtException listener");
  }
  const { name, message, traceback } = cell.describe(thrown, inspect);
  host.exception(name, message, traceback);
  host.write(2, traceback);
  host.exit(finish(1));
};

loop.handlers.rejected = (reason, promise) => {
  if (!process.emit("unhandledRejection", reason, promise)) throw reason;
};

module.exports = { process, finish };
