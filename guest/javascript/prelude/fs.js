"use strict";
// The modules fs and fs/promises: whole files, folders and the standard descriptors.

const host = require("./host.js");
const loop = require("./loop.js");
const Buffer = require("./buffer.js");
const { define, expect, partial } = require("./lacks.js");
const { dirname, resolve } = require("./path.js");

const { parse } = JSON;
const ALL = 2 ** 31 - 1;
const [ENOENT, EEXIST] = [-2, -17];

/** @type {Record<number, [string, string]>} */
const ERRORS = {
  [ENOENT]: ["ENOENT", "no such file or directory"],
  [-13]: ["EACCES", "permission denied"],
  [EEXIST]: ["EEXIST", "file already exists"],
  [-20]: ["ENOTDIR", "not a directory"],
  [-39]: ["ENOTEMPTY", "directory not empty"],
};

/** Throws if a host function's answer is an errno. @template T @param {T | number} answer @param {string} syscall @param {string[]} paths */
function checked(answer, syscall, ...paths) {
  if (typeof answer !== "number") return answer;
  const [code, words] = ERRORS[answer] ?? host.need(`Node's own error for ${syscall} (errno ${-answer})`);
  const error = new Error(`${code}: ${words}, ${syscall} ${paths.map((path) => `'${path}'`).join(" -> ")}`);
  throw Object.assign(error, { errno: answer, code, syscall, path: paths[0] }, paths.length > 1 && { dest: paths[1] });
}

/** @param {any} path @returns {string} */
function named(path) {
  expect(typeof path === "string" && !path.includes("\0"), "fs");
  return path;
}

/** Reads options, of which only these may be set. @param {any} given @param {string[]} known */
function options(given, ...known) {
  const object = typeof given === "string" ? { encoding: given } : (given ?? {});
  expect(typeof object === "object" && Object.keys(object).every((key) => known.includes(key)), "fs");
  return object;
}

/** @param {string} name @param {string} kind @param {object} fields */
function entry(name, kind, fields) {
  const tests = { isFile: () => kind === "file", isDirectory: () => kind === "folder", isSymbolicLink: () => false };
  return partial(name, { ...fields, ...tests });
}

/** @param {string} path @param {string} syscall @returns {{kind: string, size: number, mtimeMs: number}} */
const describe = (path, syscall) => parse(checked(host.stat(named(path)), syscall, path));

/** @param {string} syscall */
const statter = (syscall) => (/** @type {string} */ path, /** @type {unknown} */ given) => {
  if (options(given, "throwIfNoEntry").throwIfNoEntry === false && host.stat(named(path)) === ENOENT) return undefined;
  const { kind, size, mtimeMs } = describe(path, syscall);
  return entry("fs.Stats", kind, { mtimeMs, mtime: new Date(mtimeMs), ...(kind === "file" && { size }) });
};

/** @param {string} usualFlag */
const writer = (usualFlag) => (/** @type {unknown} */ path, /** @type {any} */ data, /** @type {unknown} */ given) => {
  const { encoding, flag = usualFlag } = options(given, "encoding", "flag");
  if (typeof data === "string" && encoding) data = Buffer.from(data, encoding);
  expect((typeof data === "string" || data instanceof Uint8Array) && ["w", "a", "wx"].includes(flag), "fs.writeFile");
  if (path === 1 || path === 2) host.write(path, data);
  else checked(host.writeFile(named(path), data, flag), "open", named(path));
};

/** Gives the first folder that it made. @param {string} path @returns {string | undefined} */
function makeFolders(path) {
  const found = host.stat(path);
  if (typeof found === "string" && parse(found).kind === "folder") return undefined;
  const first = found === ENOENT && path !== "" ? makeFolders(dirname(path)) : undefined;
  expect(host.mkdir(path) === undefined, "fs.mkdir");
  return first ?? resolve(path);
}

/** @type {Record<string, (...args: any[]) => any>} */
const operations = {
  readFile(path, given) {
    const { encoding, flag = "r" } = options(given, "encoding", "flag");
    expect(flag === "r", "fs.readFile");
    const bytes =
      path === 0 || path === "/dev/stdin" ? host.stdin(ALL) : checked(host.readFile(named(path)), "open", path);
    const buffer = Buffer.from(bytes.buffer);
    return encoding ? buffer.toString(encoding) : buffer;
  },
  writeFile: writer("w"),
  appendFile: writer("a"),
  stat: statter("stat"),
  lstat: statter("lstat"),
  access(path, mode) {
    expect(!mode, "fs.access");
    describe(path, "access");
  },
  readdir(path, given) {
    /** @type {string[]} */
    const names = parse(checked(host.list(named(path)), "scandir", path));
    if (!options(given, "withFileTypes").withFileTypes) return names;
    return names.map((name) => entry("fs.Dirent", describe(`${path}/${name}`, "lstat").kind, { name }));
  },
  mkdir(path, given) {
    return options(given, "recursive").recursive
      ? makeFolders(named(path))
      : checked(host.mkdir(named(path)), "mkdir", path);
  },
  rmdir: (path, given) => (options(given), checked(host.rmdir(named(path)), "rmdir", path)),
  unlink: (path) => checked(host.unlink(named(path)), "unlink", path),
  rename: (from, to) => checked(host.rename(named(from), named(to)), "rename", from, to),
  copyFile(from, to, mode) {
    const bytes = checked(host.readFile(named(from)), "copyfile", from, to);
    expect(!mode, "fs.copyFile");
    checked(host.writeFile(named(to), bytes, "w"), "copyfile", from, to);
  },
  rm(path, given) {
    const { recursive, force } = options(given, "recursive", "force");
    if (force && host.stat(named(path)) === ENOENT) return undefined;
    if (describe(path, "lstat").kind !== "folder") return operations.unlink(path);
    expect(recursive, "fs.rm");
    for (const name of operations.readdir(path)) operations.rm(`${path}/${name}`, given);
    return operations.rmdir(path);
  },
};

/** Does the work at once, and reports it on a later turn of the loop. @param {() => unknown} work @param {Function} done */
function later(work, done) {
  try {
    const value = work();
    loop.request(() => (value === undefined ? done(null) : done(null, value)));
  } catch (/** @type {any} */ error) {
    define(error, { stack: `Error: ${error.message}` });
    loop.request(() => done(error));
  }
}

/** @type {Record<string, unknown>} */
const promises = {};
/** @type {Record<string, unknown>} */
const fs = {
  promises,
  constants: partial("fs.constants", { F_OK: 0 }),
  existsSync: (/** @type {unknown} */ path) => typeof host.stat(named(path)) === "string",
  /** @param {number} fd @param {unknown} text @param {unknown[]} rest */
  writeSync(fd, text, ...rest) {
    expect((fd === 1 || fd === 2) && rest.length === 0, "fs.writeSync");
    operations.writeFile(fd, text);
    return Buffer.byteLength(text);
  },
};
for (const [name, operation] of Object.entries(operations)) {
  fs[`${name}Sync`] = operation;
  fs[name] = (/** @type {any[]} */ ...args) => {
    const done = args.pop();
    expect(typeof done === "function", `fs.${name}`);
    later(() => operation(...args), done);
  };
  promises[name] = (/** @type {any[]} */ ...args) =>
    new Promise((resolve, reject) => {
      named(args[0]);
      later(
        () => operation(...args),
        (/** @type {unknown} */ error, /** @type {unknown} */ value) => (error ? reject(error) : resolve(value)),
      );
    });
}
partial("fs/promises", promises);

module.exports = partial("fs", fs);
