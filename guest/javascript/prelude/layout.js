"use strict";
// Where inspect puts its line breaks and padding.

/**
 * @typedef {object} Layout
 * @property {number} indent
 * @property {number} breakLength
 * @property {number | false} compact
 * @property {number} currentDepth The depth of the object that was last opened.
 */

const { need } = require("./host.js");

const ASCII = /^[ -~]*$/;
const WIDE =
  /[\p{Emoji_Presentation}\u1100-\u115f\u2e80-\u303e\u3041-\ua4cf\uac00-\ud7a3\uf900-\ufaff\ufe30-\ufe6b\uff01-\uff60\uffe0-\uffe6\u{20000}-\u{3fffd}]/u;
const ZERO_WIDTH = /[\p{Cc}\p{Cf}\p{Me}\p{Mn}]/u;

/** Counts the columns of a terminal that a text takes. @param {string} text */
function width(text) {
  if (ASCII.test(text)) return text.length;
  if (text.includes("\x1b")) need("Node's width of coloured text");
  let columns = 0;
  for (const letter of text.normalize()) columns += ZERO_WIDTH.test(letter) ? 0 : WIDE.test(letter) ? 2 : 1;
  return columns;
}

/**
 * Sets the short items of a long array in rows, if they are alike enough in length.
 * @param {Layout} layout @param {string[]} items @param {boolean} hasMore The last item is "... more items".
 * @param {ArrayLike<unknown>} array
 */
function inRows(layout, items, hasMore, array) {
  const count = items.length - Number(hasMore);
  const widths = items.slice(0, count).map(width);
  const total = widths.reduce((sum, each) => sum + each + 2, 0);
  const widest = widths.reduce((a, b) => Math.max(a, b), 0) + 2;
  if (widest * 3 + layout.indent >= layout.breakLength || (total / widest <= 5 && widest > 8)) return items;

  // Aim at a square, with characters 2.5 times as high as they are wide.
  const typical = Math.max(widest - 3 - Math.sqrt(widest - total / items.length), 1);
  const square = Math.round(Math.sqrt(2.5 * typical * count) / typical);
  const columns = Math.min(
    square,
    Math.floor((layout.breakLength - layout.indent) / widest),
    Number(layout.compact) * 4,
    15,
  );
  if (columns <= 1) return items;

  const columnWidths = new Array(columns).fill(0);
  widths.forEach((each, i) => (columnWidths[i % columns] = Math.max(columnWidths[i % columns], each)));
  const numeric = items.every((_, i) => typeof array[i] === "number" || typeof array[i] === "bigint");
  const rows = [];
  for (let start = 0; start < count; start += columns) {
    const cells = items.slice(start, Math.min(start + columns, count));
    const padded = cells.map((cell, i) => {
      const gap = " ".repeat(columnWidths[i] - widths[start + i]);
      if (i === cells.length - 1) return numeric ? gap + cell : cell;
      return numeric ? `${gap}${cell}, ` : `${cell}, ${gap}`;
    });
    rows.push(padded.join(""));
  }
  return rows.concat(items.slice(count));
}

/**
 * Joins an object's entries: on one line if they are few, short and shallow, or else one to a line.
 * @param {Layout} layout @param {string[]} entries @param {{base: string, open: string, close: string}} frame @param {number} depth
 * @param {boolean} mayJoin
 */
function join(layout, entries, { base, open, close }, depth, mayJoin) {
  const start = base ? `${base} ${open}` : open;
  if (mayJoin && layout.compact && layout.currentDepth - depth < layout.compact) {
    let length = 2 * entries.length + layout.indent + open.length + base.length + 10;
    for (let i = 0; i < entries.length; i++) length += entries[i].length;
    if (length <= layout.breakLength && !base.includes("\n")) {
      const line = entries.join(", ");
      if (!line.includes("\n")) return `${start} ${line} ${close}`;
    }
  }
  const newline = `\n${" ".repeat(layout.indent)}`;
  return `${start}${newline}  ${entries.join(`,${newline}  `)}${newline}${close}`;
}

module.exports = { width, inRows, join };
