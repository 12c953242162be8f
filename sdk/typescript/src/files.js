// A session's workspace.

/** @import * as api from "./api.js" */
/** @import { Body, Transport } from "./transport.js" */

import { randomUUID } from "node:crypto";
import fs from "node:fs/promises";
import { basename, dirname, join } from "node:path";

const CHUNK_BYTES = 256 << 10;

/** @implements {api.Files} */
export class Files {
  #transport;
  #sessionRoute;
  #user;

  /**
   * @param {Transport} transport
   * @param {string} sessionRoute
   * @param {string} [user]
   */
  constructor(transport, sessionRoute, user) {
    this.#transport = transport;
    this.#sessionRoute = sessionRoute;
    this.#user = user;
  }

  /** @type {api.Files["write"]} */
  async write(path, data, options) {
    return this.#put(path, bodyOf(data), options);
  }

  /** @type {api.Files["upload"]} */
  async upload(local, path = basename(local), options) {
    const file = await fs.open(local);
    try {
      const info = await file.stat();
      if (info.isDirectory()) throw new TypeError(`${JSON.stringify(local)} is a folder; upload its files`);
      // A pipe has no size, and the kernel's own files say 0.
      const size = (info.isFile() && info.size) || undefined;
      return await this.#put(path, { chunks: () => chunksOf(file, info.isFile(), size), repeatable: info.isFile(), size }, options);
    } finally {
      await file.close();
    }
  }

  /** @type {api.Files["open"]} */
  async open(path, options) {
    const response = await this.#get(path, options);
    const chunks = response.chunks();
    return new ReadableStream({
      async pull(controller) {
        const { done, value } = await chunks.next();
        if (done) controller.close();
        else controller.enqueue(value);
      },
      cancel: () => response.close(),
    });
  }

  /** @type {api.Files["read"]} */
  async read(path, options) {
    return (await this.#get(path, options)).bytes();
  }

  /** @type {api.Files["download"]} */
  async download(path, local, options) {
    const old = await fs.stat(local).catch(() => undefined);
    if (old && !old.isFile()) throw new TypeError(`${JSON.stringify(local)} is a folder or a device; name a file`);
    const target = old ? await fs.realpath(local) : local;
    const partial = join(dirname(target), `.rung-${randomUUID()}`);
    const response = await this.#get(path, options);
    try {
      await fs.writeFile(partial, response.chunks(), { flag: "wx", mode: old && old.mode & 0o777 });
      await fs.rename(partial, target);
    } finally {
      response.close();
      await fs.rm(partial, { force: true });
    }
  }

  /** @type {api.Files["list"]} */
  async list(folder = "", { depth, signal } = {}) {
    return (await this.#transport.send("GET", `${this.#route(folder)}/`, { query: { user: this.#user, depth }, signal })).json("files");
  }

  /** @type {api.Files["mkdir"]} */
  async mkdir(folder, options) {
    return (await this.#send("PUT", `${this.#route(folder)}/`, options, bodyOf(""))).json("path");
  }

  /** @type {api.Files["delete"]} */
  async delete(path, options) {
    await (await this.#send("DELETE", this.#route(path), options)).bytes();
  }

  /**
   * @param {string} path
   * @param {api.CallOptions} [options]
   */
  async #get(path, options) {
    const response = await this.#send("GET", this.#route(path), options);
    if (response.contentType === "application/octet-stream") return response;
    response.close();
    throw new TypeError(`${JSON.stringify(path)} is a folder; list it, and read its files`);
  }

  /**
   * @param {string} path
   * @param {Body} body
   * @param {api.CallOptions} [options]
   */
  async #put(path, body, options) {
    if (/(^|\/)\.?$/.test(path)) throw new TypeError(`${JSON.stringify(path)} names a folder; add the file's name`);
    return (await this.#send("PUT", this.#route(path), options, body)).json("path");
  }

  /**
   * @param {string} method
   * @param {string} route
   * @param {api.CallOptions} [options]
   * @param {Body} [body]
   */
  #send(method, route, options, body) {
    return this.#transport.send(method, route, { body, query: { user: this.#user }, signal: options?.signal });
  }

  /**
   * It has no slash at its end, and nothing that a proxy would tidy into another path.
   * @param {string} path
   */
  #route(path) {
    const names = path.split("/").filter((name) => name !== "" && name !== ".").map(encodeURIComponent);
    if (names.includes("..") || (path.startsWith("/") && !names.length)) {
      throw new TypeError(`${JSON.stringify(path)} leaves the workspace; name the file from the workspace down`);
    }
    if (path.startsWith("/")) names[0] = `%2F${names[0]}`;
    return [this.#sessionRoute, "files", ...names].join("/");
  }
}

/**
 * @param {api.FileSource} data
 * @returns {Body}
 */
function bodyOf(data) {
  if (typeof data === "string") return bodyOf(Buffer.from(data));
  if (data instanceof ArrayBuffer) return bodyOf(new Uint8Array(data));
  if (data instanceof Uint8Array) return { chunks: () => [data], repeatable: true, size: data.length };
  if (data instanceof Blob) return { chunks: () => data.stream(), repeatable: true, size: data.size };
  if (typeof data?.[Symbol.asyncIterator] !== "function") throw new TypeError("a file's content is a string, bytes, a Blob or a stream");
  return { chunks: () => data, repeatable: false };
}

/**
 * @param {fs.FileHandle} file
 * @param {boolean} seekable
 * @param {number} [size]
 */
async function* chunksOf(file, seekable, size = Infinity) {
  for (let at = 0; at < size; ) {
    const buffer = Buffer.allocUnsafe(Math.min(size - at, CHUNK_BYTES));
    const { bytesRead } = await file.read(buffer, 0, buffer.length, seekable ? at : null);
    if (!bytesRead && size === Infinity) return;
    if (!bytesRead) throw new Error("the file shrank while it was being uploaded");
    at += bytesRead;
    yield buffer.subarray(0, bytesRead);
  }
}
