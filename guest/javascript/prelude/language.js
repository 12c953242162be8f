"use strict";
// Brings the language's own library to where Node 20 has it.

const { need } = require("./host.js");
const { define, trap } = require("./lacks.js");

const { getPrototypeOf } = Object;
const iteratorPrototype = getPrototypeOf(getPrototypeOf([].values()));
const asyncIteratorPrototype = getPrototypeOf(getPrototypeOf(async function* () {}).prototype);

/** @type {[any, string][]} */
const NEWER = [
  [globalThis, "AsyncDisposableStack DisposableStack Float16Array InternalError Iterator SuppressedError"],
  [Array, "fromAsync"],
  [ArrayBuffer.prototype, "detached immutable sliceToImmutable transfer transferToFixedLength transferToImmutable"],
  [DataView.prototype, "getFloat16 setFloat16"],
  [Error, "isError"],
  [Function.prototype, "columnNumber fileName lineNumber"],
  [JSON, "isRawJSON rawJSON"],
  [Map, "groupBy"],
  [Map.prototype, "getOrInsert getOrInsertComputed"],
  [Math, "f16round sumPrecise"],
  [Object, "groupBy"],
  [Promise, "try withResolvers"],
  [RegExp, "escape"],
  [Set.prototype, "difference intersection isDisjointFrom isSubsetOf isSupersetOf symmetricDifference union"],
  [Uint8Array, "fromBase64 fromHex"],
  [Uint8Array.prototype, "setFromBase64 setFromHex toBase64 toHex"],
  [WeakMap.prototype, "getOrInsert getOrInsertComputed"],
];
for (const [object, names] of NEWER) for (const name of names.split(" ")) delete object[name];
for (const prototype of [iteratorPrototype, asyncIteratorPrototype]) {
  for (const key of Reflect.ownKeys(prototype))
    if (key !== Symbol.iterator && key !== Symbol.asyncIterator) delete prototype[key];
}

trap(RegExp, "RegExp.", "$1 $2 $3 $4 $5 $6 $7 $8 $9 $& $' $+ $_ $` input lastMatch lastParen leftContext rightContext");
trap(Date.prototype, "Date.prototype.", "toLocaleString toLocaleDateString toLocaleTimeString");
trap(String.prototype, "String.prototype.", "toLocaleLowerCase toLocaleUpperCase");
trap(getPrototypeOf(Uint8Array.prototype), "TypedArray.prototype.", "toLocaleString");

for (const name of /** @type {const} */ (["toString", "toTimeString"])) {
  const plain = Date.prototype[name];
  define(Date.prototype, {
    /** @this {Date} */
    [name]() {
      return plain.call(this).replace("GMT+0000", "$& (Coordinated Universal Time)");
    },
  });
}

/** @param {unknown} locale @param {unknown} options */
const isEnglish = (locale, options) =>
  options === undefined && (locale === undefined || locale === "en" || locale === "en-US");

/** @this {number | bigint} @param {unknown} locale @param {unknown} options */
function toLocaleString(locale, options) {
  const value = this.valueOf();
  const whole = typeof value === "bigint" || (Number.isSafeInteger(value) && !Object.is(value, -0));
  if (!whole || !isEnglish(locale, options)) need("Intl, for toLocaleString");
  return String(value).replace(/\B(?=(\d{3})+$)/g, ",");
}
define(Number.prototype, { toLocaleString });
define(BigInt.prototype, { toLocaleString });
trap(Array.prototype, "Array.prototype.", "toLocaleString");

/** Unicode's default order for ASCII. Letter case only breaks ties, lower first. */
const COLLATION = "\t\n\v\f\r _-,;:!?.'\"()[]{}@*/\\&#%`^+<=>|~$0123456789abcdefghijklmnopqrstuvwxyz";
const COLLATABLE = /^[\t-\r -~]*$/;

define(String.prototype, {
  /** @this {string} @param {unknown} other @param {unknown} locale @param {unknown} options */
  localeCompare(other, locale, options) {
    const [a, b] = [`${this}`, `${other}`];
    if (!isEnglish(locale, options) || !COLLATABLE.test(a + b)) need("Intl, for localeCompare");
    let tie = 0;
    for (let i = 0; i < a.length && i < b.length; i++) {
      if (a[i] === b[i]) continue;
      const order = COLLATION.indexOf(a[i].toLowerCase()) - COLLATION.indexOf(b[i].toLowerCase());
      if (order !== 0) return Math.sign(order);
      tie ||= a[i] > b[i] ? -1 : 1;
    }
    return Math.sign(a.length - b.length) || tie;
  },
});

define(Math, {
  /** Rounds as V8 does, which scales the terms and compensates their sum. @param {number[]} terms */
  hypot(...terms) {
    const sizes = terms.map((term) => Math.abs(term));
    if (sizes.includes(Infinity)) return Infinity;
    const scale = Math.max(0, ...sizes);
    if (scale === 0) return 0;
    let sum = 0;
    let lost = 0;
    for (const size of sizes) {
      const square = (size / scale) * (size / scale) - lost;
      const next = sum + square;
      lost = next - sum - square;
      sum = next;
    }
    return Math.sqrt(sum) * scale;
  },
});
