"use strict";
// console.table.

const { inspect } = require("./inspect.js");
const { expect } = require("./lacks.js");
const { width } = require("./layout.js");

/** @param {unknown} value */
function cell(value) {
  const large = typeof value === "object" && value !== null && !Array.isArray(value) && Object.keys(value).length > 2;
  return inspect(value, { depth: large ? -1 : 0, maxArrayLength: 3, breakLength: Infinity });
}

/** Each column is its heading, then its cells. @param {string[][]} columns */
function draw(columns) {
  const widths = columns.map((column) => column.reduce((widest, text) => Math.max(widest, width(text)), 0));
  const rule = (/** @type {string} */ [left, middle, right]) =>
    left + widths.map((each) => "─".repeat(each + 2)).join(middle) + right;
  const rows = columns[0].map((_, row) => {
    const cells = columns.map(({ [row]: text = "" }, i) => text + " ".repeat(widths[i] - width(text)));
    return `│ ${cells.join(" │ ")} │`;
  });
  return [rule("┌┬┐"), rows[0], rule("├┼┤"), ...rows.slice(1), rule("└┴┘")].join("\n");
}

/** @param {any} data @param {string[] | undefined} wanted */
function table(data, wanted) {
  expect(
    (wanted === undefined || Array.isArray(wanted)) && !/^(Map|Set) Iterator$/.test(data[Symbol.toStringTag]),
    "console.table",
  );
  if (data instanceof Map || data instanceof Set) {
    const values = ["Values", ...Array.from(data.values(), cell)];
    const index = ["(iteration index)", ...values.slice(1).map((_, i) => String(i))];
    return draw(data instanceof Map ? [index, ["Key", ...Array.from(data.keys(), cell)], values] : [index, values]);
  }
  const index = Object.keys(data);
  /** An object, so that numeric headings come first, as they do in Node. @type {Record<string, string[]>} */
  const columns = Object.create(null);
  const values = ["Values"];
  index.forEach((name, i) => {
    const row = data[name];
    const isObject = Object(row) === row;
    if (!isObject && !wanted) values[i + 1] = cell(row);
    else
      for (const key of wanted ?? Object.keys(row))
        (columns[key] ??= [`${key}`])[i + 1] = isObject && Object.hasOwn(row, key) ? cell(row[key]) : "";
  });
  return draw([["(index)", ...index], ...Object.values(columns), ...(values.length > 1 ? [values] : [])]);
}

module.exports = table;
