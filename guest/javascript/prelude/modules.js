"use strict";
// require and import: the offered modules of Node's, and the workspace's own CommonJS and JSON files.

const host = require("./host.js");
const { expect, partial } = require("./lacks.js");
const assert = require("./assert.js");
const fs = require("./fs.js");
const path = require("./path.js");
const readline = require("./readline.js");
const timers = require("./timers.js");
const util = require("./util.js");
const { process } = require("./process.js");

/** Enough for `fileURLToPath(import.meta.url)`. @param {string} url */
function fileURLToPath(url) {
  expect(typeof url === "string" && /^file:\/\/(\/\w[\w.-]*)+$/.test(url), "url.fileURLToPath");
  return url.slice("file://".length);
}

/** @type {Map<string, any>} */
const BUILT_IN = new Map(
  Object.entries({
    assert,
    "assert/strict": assert.strict,
    buffer: partial("buffer", { Buffer: require("./buffer.js"), atob, btoa }),
    console: require("./console.js"),
    events: require("./events.js").EventEmitter,
    fs,
    "fs/promises": fs.promises,
    os: partial("os", { EOL: "\n", platform: () => "linux" }),
    path,
    "path/posix": path,
    perf_hooks: partial("perf_hooks", { performance: timers.performance }),
    process,
    readline,
    "readline/promises": readline.promises,
    timers: timers.callbacks,
    "timers/promises": timers.promises,
    url: partial("url", { fileURLToPath }),
    util,
    "util/types": util.types,
  }),
);

/** @param {string} name */
const builtIn = (name) => BUILT_IN.get(name.startsWith("node:") ? name.slice("node:".length) : name);

/** @param {string} name */
const lacking = (name) => host.need(`the module ${name}`);

/** @type {Map<string, {exports: any}>} */
const loaded = new Map();

const Module = partial("module", {});

/** @param {string} id @param {string} filename @param {string} folder @param {unknown} parent */
function newModule(id, filename, folder, parent) {
  const module = { __proto__: Module, id, filename, path: folder, parent, exports: {} };
  /** @param {string} name */
  const require = (name) => {
    expect(typeof name === "string", "require");
    return builtIn(name) ?? load(locate(name, folder), module);
  };
  if (id === ".") process.mainModule = module;
  require.main = process.mainModule;
  return { module, require: Object.setPrototypeOf(require, Require) };
}
const Require = partial("require", Object.create(Function.prototype));

/** @param {string} name @param {string} folder */
function locate(name, folder) {
  if (!/^\.{0,2}\//.test(name)) return lacking(name);
  const start = path.resolve(folder, name);
  const file = ["", ".js", ".json", "/index.js"]
    .map((suffix) => start + suffix)
    .find((candidate) => kindOf(candidate) === "file");
  // A package.json can change what a name means, and how a file is read.
  for (let above = file ?? "/"; above !== "/";) {
    above = path.dirname(above);
    if (kindOf(`${above}/package.json`)) return lacking(name);
  }
  return file && /^\/workspace\/.*\.(c?js|json)$/s.test(file) ? file : lacking(name);
}

/** @param {string} file */
function kindOf(file) {
  const found = host.stat(file);
  return typeof found === "string" ? JSON.parse(found).kind : undefined;
}

/** @param {string} file @param {unknown} parent */
function load(file, parent) {
  const known = loaded.get(file);
  if (known) return known.exports;
  const source = host.decode(/** @type {Uint8Array} */ (host.readFile(file))).replace(/^\ufeff/, "");
  const { module, require } = newModule(file, file, path.dirname(file), parent);
  let body;
  try {
    if (file.endsWith(".json")) module.exports = JSON.parse(source);
    else body = host.evaluate(`(function(exports,require,module,__filename,__dirname){${source}\n})`, file);
  } catch {
    // It may be an ES module.
    lacking(file);
  }
  loaded.set(file, module);
  try {
    body?.call(module.exports, module.exports, require, module, file, module.path);
  } catch (error) {
    loaded.delete(file);
    throw error;
  }
  return module.exports;
}

/** Only Node knows which names a file exports, so importing one is a need. @param {unknown} name */
async function importBuiltIn(name) {
  const exports = builtIn(`${name}`) ?? lacking(`${name}`);
  return Object.create(exports, { default: { value: exports } });
}

/** @param {string} filename @returns {import("./cell.js").Main} */
function main(filename) {
  const { module, require } = newModule(".", filename, process.cwd(), null);
  return { module, require, import: importBuiltIn };
}

module.exports = { main };
