"use strict";
// Buffer.

const { need } = require("./host.js");
const { encoding, isEncoding } = require("./encodings.js");
const { define, expect, trap } = require("./lacks.js");

const INSPECT_MAX_BYTES = 50;

class Bytes extends Uint8Array {}

/** Node warns of the constructor. @type {any} */
const Buffer = function Buffer() {
  need("the Buffer constructor");
};
Buffer.prototype = Bytes.prototype;
Object.setPrototypeOf(Buffer, Uint8Array);
define(Bytes.prototype, { constructor: Buffer });
define(Buffer, { [Symbol.species]: Bytes });

/** @param {Uint8Array} bytes @returns {any} */
const wrap = (bytes) => new Bytes(/** @type {ArrayBuffer} */ (bytes.buffer), bytes.byteOffset, bytes.length);

/** @param {any} size @param {unknown} [fill] @param {string} [name] */
function alloc(size, fill, name) {
  expect(Number.isInteger(size) && size >= 0, "Buffer.alloc");
  const buffer = wrap(new Uint8Array(size));
  return fill === undefined ? buffer : buffer.fill(fill, 0, size, name);
}

/** @param {Uint8Array} a @param {Uint8Array} b */
function compare(a, b) {
  expect(a instanceof Uint8Array && b instanceof Uint8Array, "Buffer.compare");
  for (let i = 0; i < a.length && i < b.length; i++) if (a[i] !== b[i]) return Math.sign(a[i] - b[i]);
  return Math.sign(a.length - b.length);
}

/** @param {any} value @param {unknown} [name] @returns {Uint8Array} */
function toBytes(value, name) {
  if (typeof value === "string") return encoding(name).encode(value);
  expect(typeof value === "number" || value instanceof Uint8Array, "Buffer");
  return typeof value === "number" ? Uint8Array.of(value) : value;
}

/** @param {unknown[]} offsets */
const natural = (...offsets) => offsets.every((offset) => Number.isInteger(offset) && Number(offset) >= 0);

/** @type {Record<string, (...args: any[]) => unknown>} */
const statics = {
  alloc,
  allocUnsafe: (size) => alloc(size),
  compare,
  isEncoding,
  isBuffer: (value) => value instanceof Bytes,
  from(value, nameOrOffset, length) {
    if (typeof value === "string")
      return wrap(encoding(typeof nameOrOffset === "string" ? nameOrOffset : undefined).encode(value));
    if (value instanceof ArrayBuffer) return new Bytes(value, nameOrOffset, length);
    const items = value?.type === "Buffer" ? value.data : value;
    expect(Array.isArray(items) || ArrayBuffer.isView(items), "Buffer.from");
    return new Bytes(/** @type {number[]} */ (items));
  },
  byteLength(value, name) {
    expect(typeof value === "string" || typeof value?.byteLength === "number", "Buffer.byteLength");
    return typeof value === "string" ? encoding(name).encode(value).length : value.byteLength;
  },
  /** @param {Uint8Array[]} list @param {number} [length] */
  concat(list, length) {
    expect(Array.isArray(list) && list.every((part) => part instanceof Uint8Array), "Buffer.concat");
    const whole = alloc(length ?? list.reduce((sum, part) => sum + part.length, 0));
    list.reduce((at, part) => at + methods.copy.call(part, whole, at), 0);
    return whole;
  },
};
for (const [name, value] of Object.entries(statics)) Buffer[name] = value;
trap(Buffer, "Buffer.", "allocUnsafeSlow copyBytesFrom of poolSize");

/** @type {Record<string | symbol, (this: any, ...args: any[]) => any>} */
const methods = {
  /** @this {Uint8Array} @param {string} [name] */
  toString(name, start = 0, end = this.length) {
    return encoding(name).decode(this.subarray(Math.max(start, 0), Math.max(end, 0)));
  },
  toJSON() {
    return { type: "Buffer", data: Array.from(this) };
  },
  slice(start, end) {
    return this.subarray(start, end);
  },
  equals(other) {
    return compare(this, other) === 0;
  },
  compare(other, ...range) {
    expect(range.length === 0, "Buffer.compare");
    return compare(this, other);
  },
  copy(target, at = 0, start = 0, end = Infinity) {
    expect(
      target instanceof Uint8Array && natural(at, start, Math.min(end, this.length)) && start <= this.length,
      "Buffer.copy",
    );
    const part = this.subarray(start, Math.max(start, Math.min(end, start + target.length - at)));
    if (part.length > 0) target.set(part, at);
    return part.length;
  },
  write(text, at = 0, name) {
    if (typeof at === "string") [at, name] = [0, at];
    expect(typeof text === "string" && natural(at), "Buffer.write");
    const bytes = encoding(name).encode(text);
    expect(at + bytes.length <= this.length, "Buffer.write");
    this.set(bytes, at);
    return bytes.length;
  },
  /** @this {Uint8Array} @param {unknown} value @param {string} [name] */
  fill(value, start = 0, end = this.length, name) {
    const pattern = toBytes(value, name);
    expect(natural(start, end) && end <= this.length && pattern.length > 0, "Buffer.fill");
    if (pattern.length === 1) return Uint8Array.prototype.fill.call(this, pattern[0], start, end);
    for (let i = start; i < end; i++) this[i] = pattern[(i - start) % pattern.length];
    return this;
  },
  indexOf(value, start = 0, name) {
    expect(natural(start), "Buffer.indexOf");
    const { decode } = encoding("latin1");
    if (typeof value === "number") return Uint8Array.prototype.indexOf.call(this, value & 0xff, start);
    return decode(this).indexOf(decode(toBytes(value, name)), start);
  },
  includes(value, start, name) {
    return this.indexOf(value, start, name) >= 0;
  },
  [Symbol.for("nodejs.util.inspect.custom")]() {
    const more = this.length - INSPECT_MAX_BYTES;
    const hex = this.toString("hex", 0, INSPECT_MAX_BYTES).replace(/..(?!$)/g, "$& ");
    return `<Buffer ${hex}${more > 0 ? ` ... ${more} more byte${more > 1 ? "s" : ""}` : ""}>`;
  },
};

/** Adds the pair of methods for one type of number. @param {string} name @param {string} type DataView's name for it. */
function numeric(name, type) {
  const size = Number(type.replace(/\D/g, "")) / 8;
  /** @param {Uint8Array} bytes @param {number} at @returns {any} */
  const view = (bytes, at) => {
    expect(natural(at) && at + size <= bytes.length, "Buffer");
    return new DataView(bytes.buffer, bytes.byteOffset + at, size);
  };
  for (const order of size === 1 ? [""] : ["LE", "BE"]) {
    methods[`read${name}${order}`] = function (at = 0) {
      return view(this, at)[`get${type}`](0, order === "LE");
    };
    methods[`write${name}${order}`] = function (value, at = 0) {
      view(this, at)[`set${type}`](0, value, order === "LE");
      expect(type.startsWith("Float") || view(this, at)[`get${type}`](0, order === "LE") === value, "Buffer");
      return at + size;
    };
  }
}
for (const type of ["Int8", "Int16", "Int32", "BigInt64", "Uint8", "Uint16", "Uint32", "BigUint64"]) {
  for (const name of [type, type.replace("Uint", "UInt")]) numeric(name, type);
}
numeric("Float", "Float32");
numeric("Double", "Float64");
define(Bytes.prototype, methods);

const rare = ["inspect lastIndexOf offset parent swap16 swap32 swap64"];
for (const name of ["Int", "UInt", "Uint"]) rare.push(`read${name}LE read${name}BE write${name}LE write${name}BE`);
for (const name of ["ascii", "base64", "base64url", "latin1", "hex", "ucs2", "utf8"])
  rare.push(`${name}Slice ${name}Write`);
trap(Bytes.prototype, "Buffer.prototype.", rare.join(" "));

module.exports = Buffer;
