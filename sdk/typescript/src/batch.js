// Many runs' results as they end.

/** @import * as api from "./api.js" */
/** @import { Transport } from "./transport.js" */

import { APIError, TransportError } from "./errors.js";
import { onTheWire } from "./transport.js";

const JSON_LINES = "application/x-ndjson";

/**
 * @param {Transport} transport
 * @param {Iterable<api.BatchRun>} runs
 * @param {api.BatchOptions} options
 * @returns {AsyncGenerator<api.BatchResult, void, undefined>}
 */
export async function* batch(transport, runs, { signal, tier, concurrency, ...base }) {
  const sent = [...runs].map((run) => (run && typeof run === "object" ? onTheWire({ ...run }) : run));
  const awaited = new Set(sent.keys());
  if (!awaited.size) return;
  const response = await transport.post("/run/batch", { signal, tier, concurrency, base: onTheWire(base), runs: sent }, JSON_LINES);
  if (response.contentType !== JSON_LINES) {
    response.close();
    throw response.foreign();
  }
  try {
    // It reads on after the last, since the connection is reused only once the body's end was read.
    for await (const line of response.lines()) {
      signal?.throwIfAborted();
      const { index, error, ...reply } = response.parse(line, "index");
      if (!(error?.code ?? reply.status) || !awaited.delete(index)) throw response.foreign();
      if (error) yield { index, error: new APIError(error.message, { code: error.code, status: response.status, requestId: response.requestId }) };
      else yield { index, reply };
    }
  } catch (error) {
    if (awaited.size || !(error instanceof TransportError)) throw error;
  }
  if (awaited.size) throw response.broken(`the batch was cut short, with ${awaited.size} runs to go`);
}
