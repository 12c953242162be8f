// The package is JavaScript, so that it needs no build. api.d.ts declares it, and tsc holds each class to that.

export { Client } from "./client.js";
export { APIError, RungError, TransportError } from "./errors.js";
