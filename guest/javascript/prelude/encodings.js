"use strict";
// Text to bytes and back, in Buffer's encodings.

const host = require("./host.js");
const { expect } = require("./lacks.js");

const { atob, btoa } = globalThis;

/** @param {ArrayLike<number>} units */
function fromUnits(units) {
  let text = "";
  for (let i = 0; i < units.length; i += 8192)
    text += String.fromCharCode(...Array.prototype.slice.call(units, i, i + 8192));
  return text;
}

/** @template {Uint8Array | Uint16Array} T @param {string} text @param {T} units */
function toUnits(text, units) {
  for (let i = 0; i < text.length; i++) units[i] = text.charCodeAt(i);
  return units;
}

/** @param {string} text */
const fromLatin1 = (text) => toUnits(text, new Uint8Array(text.length));

/** Skips what isn't base64, and stops at padding. @param {string} text */
function fromBase64(text) {
  const digits = text
    .split("=", 1)[0]
    .replaceAll("-", "+")
    .replaceAll("_", "/")
    .replace(/[^A-Za-z\d+/]/g, "");
  return fromLatin1(atob(digits.length % 4 === 1 ? digits.slice(0, -1) : digits));
}

/** @typedef {{encode: (text: string) => Uint8Array, decode: (bytes: Uint8Array) => string}} Encoding */

/** @type {Encoding} */
const utf8 = { encode: host.encode, decode: host.decode };
/** @type {Encoding} */
const latin1 = { encode: fromLatin1, decode: fromUnits };
/** @type {Encoding} */
const utf16 = {
  encode: (text) => new Uint8Array(toUnits(text, new Uint16Array(text.length)).buffer),
  decode: (bytes) => fromUnits(new Uint16Array(new Uint8Array(bytes).buffer, 0, bytes.length >> 1)),
};

/** @type {Record<string, Encoding>} */
const ENCODINGS = {
  utf8,
  "utf-8": utf8,
  latin1,
  binary: latin1,
  utf16le: utf16,
  "utf-16le": utf16,
  ucs2: utf16,
  "ucs-2": utf16,
  ascii: { encode: fromLatin1, decode: (bytes) => fromUnits(Array.from(bytes, (byte) => byte & 0x7f)) },
  base64: { encode: fromBase64, decode: (bytes) => btoa(fromUnits(bytes)) },
  base64url: {
    encode: fromBase64,
    decode: (bytes) => btoa(fromUnits(bytes)).replaceAll("+", "-").replaceAll("/", "_").replaceAll("=", ""),
  },
  hex: {
    encode: (text) => Uint8Array.from(text.match(/[\da-f]{2}/giy) ?? [], (pair) => parseInt(pair, 16)),
    decode: (bytes) => Array.from(bytes, (byte) => byte.toString(16).padStart(2, "0")).join(""),
  },
};

/** @param {unknown} name */
const isEncoding = (name) => typeof name === "string" && Object.hasOwn(ENCODINGS, name.toLowerCase());

/** @param {any} name */
function encoding(name) {
  if (name === undefined) return utf8;
  expect(isEncoding(name), "Buffer");
  return ENCODINGS[name.toLowerCase()];
}

/** Counts the bytes at the end that begin a UTF-8 character and don't finish it. @param {Uint8Array} bytes */
function unfinished(bytes) {
  for (let count = 1; count <= 3 && count <= bytes.length; count++) {
    const byte = bytes[bytes.length - count];
    if (byte >> 6 !== 2) return Math.clz32(~(byte << 24)) > count ? count : 0;
  }
  return 0;
}

module.exports = { encoding, isEncoding, unfinished };
