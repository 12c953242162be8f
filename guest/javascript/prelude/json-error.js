"use strict";
// Words the fault in a JSON text as V8 does.

const CONTEXT = 10;
const SPACE = /[ \t\r\n]*/y;
// eslint-disable-next-line no-control-regex -- JSON's strings may not hold these.
const STRING_START = /"(?:[^"\\\x00-\x1f]+|\\["\\/bfnrt]|\\u[\da-fA-F]{4})*/y;
const NUMBER = /-?(?:0|[1-9]\d*)(?:\.\d+)?(?:[eE][+-]?\d+)?/y;

class Fault {
  /** @param {string} message */
  constructor(message) {
    this.message = message;
  }
}

class Checker {
  /** @param {string} text */
  constructor(text) {
    this.text = text;
    this.at = 0;
  }

  /** @param {RegExp} pattern */
  skip(pattern) {
    pattern.lastIndex = this.at;
    const found = pattern.test(this.text);
    if (found) this.at = pattern.lastIndex;
    return found;
  }

  next() {
    this.skip(SPACE);
    return this.text[this.at];
  }

  /** @param {string} mark */
  take(mark) {
    return this.next() === mark && ++this.at > 0;
  }

  /** @param {string} what */
  fault(what) {
    return new Fault(`${what} in JSON at position ${this.at}`);
  }

  unexpected() {
    const { text, at } = this;
    if (at >= text.length) return new Fault("Unexpected end of JSON input");
    if (text[at] === '"') return this.fault("Unexpected string");
    if (/[\d-]/.test(text[at])) return this.fault("Unexpected number");
    if (["undefined", "NaN", "Infinity", "[object Object]"].includes(text))
      return new Fault(`"${text}" is not valid JSON`);
    let quoted = `"${text}"`;
    if (text.length > 2 * CONTEXT) {
      const [cutsHead, cutsTail] = [at >= CONTEXT, at < text.length - CONTEXT];
      quoted = `${cutsHead ? "..." : ""}"${text.slice(cutsHead ? at - CONTEXT : 0, at + CONTEXT)}"${cutsTail ? "..." : ""}`;
    }
    return new Fault(`Unexpected token '${text[at]}', ${quoted} is not valid JSON`);
  }

  string() {
    this.skip(STRING_START);
    const stop = this.text[this.at];
    if (stop === undefined) throw this.fault("Unterminated string");
    if (stop < " ") throw this.fault("Bad control character in string literal");
    this.at++;
    if (stop === '"') return;
    throw this.fault(this.skip(/u[\da-fA-F]*/y) ? "Bad Unicode escape" : "Bad escaped character");
  }

  number() {
    const start = this.at;
    if (!this.skip(NUMBER) && this.take("-")) throw this.fault("No number after minus sign");
    const digits = this.text.slice(start, this.at);
    if (/\d/.test(this.text[this.at] ?? "")) throw this.unexpected();
    if (!/[.eE]/.test(digits) && this.skip(/\./y)) throw this.fault("Unterminated fractional number");
    if (!/[eE]/.test(digits) && this.skip(/[eE][+-]?/y)) throw this.fault("Exponent part is missing a number");
  }

  object() {
    if (this.take("}")) return;
    let first = true;
    do {
      if (this.next() !== '"')
        throw this.fault(first ? "Expected property name or '}'" : "Expected double-quoted property name");
      this.string();
      if (!this.take(":")) throw first ? this.fault("Expected ':' after property name") : this.unexpected();
      this.value();
      first = false;
    } while (this.take(","));
    if (!this.take("}")) throw this.fault("Expected ',' or '}' after property value");
  }

  array() {
    if (this.take("]")) return;
    do this.value();
    while (this.take(","));
    if (!this.take("]")) throw this.fault("Expected ',' or ']' after array element");
  }

  /** @returns {void} */
  value() {
    if (this.take("{")) return this.object();
    if (this.take("[")) return this.array();
    const first = this.next() ?? "";
    if (first === '"') return this.string();
    if (/[\d-]/.test(first)) return this.number();
    const word = ["true", "false", "null"].find((candidate) => candidate[0] === first);
    if (!word) throw this.unexpected();
    for (const letter of word) {
      if (this.text[this.at] !== letter) throw this.unexpected();
      this.at++;
    }
  }
}

/** Gives undefined for a text that is sound. @param {string} text */
module.exports = (text) => {
  const checker = new Checker(text);
  try {
    checker.value();
  } catch (fault) {
    if (fault instanceof Fault) return fault.message;
    throw fault;
  }
  return checker.next() === undefined
    ? undefined
    : `Unexpected non-whitespace character after JSON at position ${checker.at}`;
};
