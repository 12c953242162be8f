"use strict";
// The first file that QuickJS evaluates. The binding calls its value with the
// host's functions and the other files, and keeps the function that comes back.

/** @param {typeof import("./host.js")} host @param {Record<string, string>} sources */
function load(host, sources) {
  /** @type {Record<string, {exports: any}>} */
  const modules = { "./host.js": { exports: host } };
  /** @param {string} name */
  function require(name) {
    if (!modules[name]) {
      modules[name] = { exports: {} };
      host.evaluate(`(function(module,require){${sources[name]}\n})`, `rung:${name}`)(modules[name], require);
    }
    return modules[name].exports;
  }
  return require("./main.js");
}

module.exports = load;
