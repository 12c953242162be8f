"use strict";
// Sends Node's TCP connections through the proxy that the environment names, which Node doesn't do by itself.
// fetch, http, https, tls and database drivers all end in Socket's connect, so only that is replaced.

const fs = require("node:fs");
const net = require("node:net");

const PROXY = /^http:\/\/([\d.]+):(\d+)\/?$/.exec(process.env.https_proxy ?? "");
const LOOPBACK = /^(127(\.\d+){3}|0\.0\.0\.0|::1?|(.+\.)?localhost\.?|sandbox)$/i;
const MAX_REFUSAL = 4096;

/** @type {Function} */
const connect = net.Socket.prototype.connect;

/** Says whether a program in the sandbox listens on a port. @param {number} port */
function listening(port) {
  const entry = new RegExp(`:${port.toString(16).padStart(4, "0")} +[0:]+ +0A `, "i");
  return ["tcp", "tcp6"].some((table) => {
    try {
      return entry.test(fs.readFileSync(`/proc/net/${table}`, "latin1"));
    } catch {
      return false; // The kernel may have no IPv6.
    }
  });
}

/** @param {string} target @param {string} reply */
function refusal(target, reply) {
  const status = reply.split("\r\n", 1)[0];
  const body = reply.split("\r\n\r\n").slice(1).join(" ").trim();
  const message = `connect ECONNREFUSED ${target}: ${body || status || "the proxy closed the connection"}`;
  return Object.assign(new Error(message), { code: "ECONNREFUSED", syscall: "connect" });
}

/**
 * Asks the proxy for a connection, and waits until it has agreed.
 * @param {net.Socket} tunnel @param {string} target @returns {Promise<void>}
 */
function negotiate(tunnel, target) {
  return new Promise((resolve, reject) => {
    let reply = Buffer.alloc(0);
    const refuse = () => reject(refusal(target, reply.toString()));
    tunnel.on("error", reject).on("end", refuse).on("close", refuse);
    tunnel.on("data", function take(chunk) {
      reply = Buffer.concat([reply, chunk]);
      const end = reply.indexOf("\r\n\r\n") + 4;
      if (end < 4) return;
      const head = reply.toString("latin1", 0, end);
      if (/^\S+ 2\d\d/.test(head)) {
        tunnel.pause().off("data", take).off("end", refuse).off("close", refuse).unshift(reply.subarray(end));
        resolve();
      } else if (reply.length - end >= Math.min(Number(/^content-length: *(\d+)/im.exec(head)?.[1] ?? Infinity), MAX_REFUSAL)) {
        refuse();
      }
    });
    tunnel.write(`CONNECT ${target} HTTP/1.1\r\nHost: ${target}\r\n\r\n`);
  });
}

/**
 * Opens a port whose one connection is joined to the tunnel. A TLS socket owns its
 * descriptor from the start, so it can't take over one on which the proxy has answered.
 * @param {net.Socket} tunnel @param {net.Socket} owner @returns {Promise<number>}
 */
function expose(tunnel, owner) {
  return new Promise((resolve, reject) => {
    const door = net.createServer({ allowHalfOpen: true, noDelay: true }, (near) => {
      door.close();
      // Only the program's own socket keeps the process alive, and after that what it has left to be passed on.
      tunnel.unref();
      if (!owner.destroyed) near.unref();
      owner.once("close", () => near.ref());
      near.on("error", () => tunnel.destroy());
      tunnel.on("error", () => near.destroyed || near.resetAndDestroy());
      near.pipe(tunnel).pipe(near);
    });
    tunnel.once("close", () => door.close());
    door.on("error", reject);
    door.listen({ host: "127.0.0.1", port: 0, exclusive: true }, () => resolve(/** @type {net.AddressInfo} */ (door.address()).port));
  });
}

/** @this {net.Socket} @param {any[]} args */
function connectByProxy(...args) {
  const given = Array.isArray(args[0]) ? args[0] : args;
  const options = typeof given[0] === "object" ? given[0] : { port: given[0], host: typeof given[1] === "string" && given[1] };
  const [host, port] = [options?.host || "localhost", Number(options?.port)];
  const valid = Number.isInteger(port) && port > 0 && port < 65536 && typeof host === "string" && /^[^\s/]+$/.test(host);
  // Node has its own errors for what isn't valid.
  if (!PROXY || !valid || options.path || (LOOPBACK.test(host) && listening(port))) return connect.apply(this, args);

  const tunnel = new net.Socket({ allowHalfOpen: true });
  connect.call(tunnel, { host: PROXY[1], port: Number(PROXY[2]) }).setNoDelay();
  const giveUp = () => tunnel.destroy();
  // A socket that has closed may be connected again.
  if (this.destroyed) /** @type {any} */ (this)._undestroy();
  // Until the real connect, the socket holds back what is written to it.
  Object.assign(this, { connecting: true }).once("close", giveUp).once("connect", () => this.off("close", giveUp));
  const onConnect = given.find((arg) => typeof arg === "function");
  negotiate(tunnel, `${net.isIPv6(host) ? `[${host}]` : host}:${port}`)
    .then(() => expose(tunnel, this))
    .then((door) => this.destroyed || connect.call(this, { host: "127.0.0.1", port: door }, onConnect))
    .catch((error) => this.destroy(error));
  return this;
}

net.Socket.prototype.connect = connectByProxy;
