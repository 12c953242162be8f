"use strict";
// How inspect writes values that aren't objects.

// eslint-disable-next-line no-control-regex -- These are what must be escaped.
const SPECIAL = /[\x00-\x1f\x7f-\x9f\\'\ud800-\udfff]/u;
const EVERY_SPECIAL = new RegExp(SPECIAL, "gu");
/** @type {Record<string, string>} */
const ESCAPES = { "\b": "\\b", "\t": "\\t", "\n": "\\n", "\f": "\\f", "\r": "\\r", "\\": "\\\\", "'": "\\'" };

/** @param {string} letter */
function escapeLetter(letter) {
  const hex = letter.charCodeAt(0).toString(16);
  return ESCAPES[letter] ?? (hex.length > 2 ? `\\u${hex}` : `\\x${hex.toUpperCase().padStart(2, "0")}`);
}

/** @param {string} text */
const escape = (text) => text.replace(EVERY_SPECIAL, escapeLetter);

/** Uses the first kind of quote that the text doesn't. @param {string} text */
function quote(text) {
  if (!SPECIAL.test(text)) return `'${text}'`;
  let mark = "'";
  if (text.includes("'") && !text.includes('"')) mark = '"';
  else if (text.includes("'") && !text.includes("`") && !text.includes("${")) mark = "`";
  return (
    mark +
    text.replace(EVERY_SPECIAL, (letter) => (letter === "'" && mark !== "'" ? letter : escapeLetter(letter))) +
    mark
  );
}

/** @param {number} count @param {string} noun */
const plural = (count, noun) => `${count} ${noun}${count === 1 ? "" : "s"}`;

/** @param {unknown} value Anything but a string. */
function scalar(value) {
  if (typeof value === "bigint") return `${value}n`;
  return value === 0 && 1 / value < 0 ? "-0" : String(value);
}

/** @param {unknown} value @param {{indent: number, breakLength: number, maxStringLength: number}} options */
function primitive(value, options) {
  if (typeof value !== "string") return scalar(value);
  const more = value.length - options.maxStringLength;
  const text = more > 0 ? value.slice(0, options.maxStringLength) : value;
  const trailer = more > 0 ? `... ${plural(more, "more character")}` : "";
  if (text.length <= 16 || text.length <= options.breakLength - options.indent - 4) return quote(text) + trailer;
  const lines = text.split(/(?<=\n)/).map(quote);
  return lines.join(` +\n${" ".repeat(options.indent + 2)}`) + trailer;
}

module.exports = { escape, quote, plural, scalar, primitive };
