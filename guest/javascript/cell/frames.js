"use strict";
// Stack traces that hold only the user's frames, at the user's line numbers.
// They have no columns, on which the engines disagree.

const BASE64 = "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789+/";

const program = { path: "", body: "", mappings: "" };
/** @type {string[] | undefined} */
let lines;
/** @type {number[][][] | undefined} */
let sourceMap;

/** @param {string} path @param {string} body Its first line isn't the user's. @param {string} [mappings] */
function setProgram(path, body, mappings = "") {
  program.path = path;
  program.body = body;
  program.mappings = mappings;
  lines = sourceMap = undefined;
}

const bodyLines = () => (lines ??= program.body.split("\n"));

/** The text of the line that a frame is in, or "" outside the main file. @param {NodeJS.CallSite} frame */
function sourceLine(frame) {
  return frame.getFileName() === program.path ? (bodyLines()[(frame.getLineNumber() ?? 0) - 1] ?? "") : "";
}

/** Gives, for each generated line, its pairs of column and source line. @param {string} mappings */
function decode(mappings) {
  let source = 1;
  return mappings.split(";").map((row) => {
    let column = 1;
    return (row ? row.split(",") : []).map((segment) => {
      const fields = [];
      let value = 0;
      let shift = 0;
      for (const letter of segment) {
        const digit = BASE64.indexOf(letter);
        value |= (digit & 31) << shift;
        shift += 5;
        if (digit < 32) {
          fields.push(value & 1 ? -(value >> 1) : value >> 1);
          value = shift = 0;
        }
      }
      return [(column += fields[0]), (source += fields[2] ?? 0)];
    });
  });
}

/** Maps a place in the body to the user's line, or 0 if it has none. @param {number} line @param {number} column */
function userLine(line, column) {
  if (!program.mappings) return Math.min(line, bodyLines().length) - 1;
  const row = (sourceMap ??= decode(program.mappings))[line - 2] ?? [];
  return (row.findLast(([start]) => start <= column) ?? row[0])?.[1] ?? 0;
}

/** Gives what follows an error's heading in its stack. @param {NodeJS.CallSite[]} frames */
function format(frames) {
  let text = "";
  for (const frame of frames) {
    const path = frame.getFileName()?.replace(/^file:\/\//, "") ?? "";
    if (!path.startsWith("/workspace/") || frame.isAsync?.()) continue;
    let line = frame.getLineNumber() ?? 0;
    if (path === program.path) line = userLine(line, frame.getColumnNumber() ?? 0);
    if (line < 1) continue;
    const name = frame.getFunctionName();
    const place = `${path}:${line}`;
    text +=
      name && name !== "<anonymous>"
        ? `\n    at ${frame.isConstructor() ? "new " : ""}${name} (${place})`
        : `\n    at ${place}`;
  }
  return text;
}

module.exports = { setProgram, sourceLine, userLine, format };
