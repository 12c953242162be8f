"use strict";
// The module path, for POSIX.

const { WORKSPACE } = require("./cell.js");
const { expect, partial } = require("./lacks.js");

/** @param {unknown[]} paths */
const strings = (...paths) =>
  expect(
    paths.every((path) => typeof path === "string"),
    "path",
  );

/** Gives a path's names, with "." and ".." worked out. @param {string} path */
function names(path) {
  const kept = [];
  for (const name of path.split("/")) {
    if (name === "" || name === ".") continue;
    if (name === ".." && kept.length > 0 && kept.at(-1) !== "..") kept.pop();
    else if (name !== ".." || path[0] !== "/") kept.push(name);
  }
  return kept;
}

/** @param {string} path */
function normalize(path) {
  strings(path);
  const joined = (path[0] === "/" ? "/" : "") + names(path).join("/") || ".";
  return path.endsWith("/") && joined !== "/" ? `${joined}/` : joined;
}

/** @param {string[]} paths */
function resolve(...paths) {
  strings(...paths);
  return `/${names(paths.reduce((whole, path) => (path[0] === "/" ? path : `${whole}/${path}`), WORKSPACE)).join("/")}`;
}

/** Parts a path at the slash before its last name. @param {string} path */
function split(path) {
  strings(path);
  expect(!path.startsWith("//"), "path");
  const trimmed = path.replace(/(?<=.)\/+$/s, "");
  const slash = trimmed.lastIndexOf("/");
  return { dir: slash === 0 ? "/" : trimmed.slice(0, Math.max(slash, 0)), base: trimmed.slice(slash + 1) };
}

/** @param {string} path */
function parse(path) {
  const { dir, base } = split(path);
  const dot = base === ".." ? -1 : base.lastIndexOf(".");
  const ext = dot > 0 ? base.slice(dot) : "";
  return { root: path[0] === "/" ? "/" : "", dir, base, ext, name: base.slice(0, base.length - ext.length) };
}

/** @param {string} path @param {string} [suffix] */
function basename(path, suffix = "") {
  const { base } = split(path);
  strings(suffix);
  if (suffix === path) return "";
  return suffix && base !== suffix && base.endsWith(suffix) ? base.slice(0, -suffix.length) : base;
}

/** @param {string} from @param {string} to */
function relative(from, to) {
  const [up, down] = [names(resolve(from)), names(resolve(to))];
  let shared = 0;
  while (shared < up.length && up[shared] === down[shared]) shared++;
  return [...up.slice(shared).fill(".."), ...down.slice(shared)].join("/");
}

const path = {
  sep: "/",
  delimiter: ":",
  normalize,
  resolve,
  parse,
  basename,
  relative,
  dirname: (/** @type {string} */ name) => split(name).dir || ".",
  extname: (/** @type {string} */ name) => parse(name).ext,
  isAbsolute: (/** @type {string} */ name) => (strings(name), name[0] === "/"),
  join: (/** @type {string[]} */ ...parts) => (strings(...parts), normalize(parts.filter(Boolean).join("/"))),
};

module.exports = partial("path", Object.assign(path, { posix: path }));
