"use strict";
// Sorts short arrays with the same comparisons as V8, in the same order. That
// decides the result when a comparator is wrong, as `(a, b) => a > b` is.

const { define } = require("./lacks.js");

/** From this length V8 merges runs, and the engine's own sort is used. */
const MERGING = 64;
const { sort: nativeSort, toSorted: nativeToSorted, includes } = Array.prototype;

/** @typedef {(a: unknown, b: unknown) => number} Comparator */

/** Finds the run that the items start with, then inserts each of the rest. @param {unknown[]} items @param {Comparator} compare */
function insertionSort(items, compare) {
  const falling = compare(items[1], items[0]) < 0;
  let sorted = 2;
  while (sorted < items.length && compare(items[sorted], items[sorted - 1]) < 0 === falling) sorted++;
  if (falling) items.unshift(...items.splice(0, sorted).reverse());
  for (; sorted < items.length; sorted++) {
    const item = items[sorted];
    let low = 0;
    for (let high = sorted; low < high;) {
      const middle = (low + high) >> 1;
      if (compare(item, items[middle]) < 0) high = middle;
      else low = middle + 1;
    }
    if (low < sorted) items.copyWithin(low + 1, low, sorted)[low] = item;
  }
  return items;
}

/** @param {unknown} array @param {unknown} compare */
const isShort = (array, compare) =>
  typeof compare === "function" &&
  Array.isArray(array) &&
  array.length > 1 &&
  array.length < MERGING &&
  !includes.call(array, undefined);

define(Array.prototype, {
  /** @this {unknown[]} @param {Comparator} compare */
  sort(compare) {
    if (!isShort(this, compare)) return nativeSort.call(this, compare);
    const items = insertionSort([...this], compare);
    for (let i = 0; i < items.length; i++) this[i] = items[i];
    return this;
  },
  /** @this {unknown[]} @param {Comparator} compare */
  toSorted(compare) {
    return isShort(this, compare) ? insertionSort([...this], compare) : nativeToSorted.call(this, compare);
  },
});
