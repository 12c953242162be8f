// A run's output as it happens.

/** @import * as api from "./api.js" */
/** @import { Response } from "./response.js" */
/** @import { Transport } from "./transport.js" */

import { TransportError } from "./errors.js";

const EVENT_STREAM = "text/event-stream";

/**
 * @param {Transport} transport
 * @param {Parameters<Transport["post"]>[1]} options
 * @returns {AsyncGenerator<api.RunEvent, void, undefined>}
 */
export async function* stream(transport, options) {
  const response = await transport.post("/run", options, EVENT_STREAM);
  if (response.contentType !== EVENT_STREAM) {
    response.close();
    throw response.foreign();
  }
  let reply;
  try {
    // It reads on after done, since the connection is reused only once the body's end was read.
    for await (const { kind, data } of messages(response)) {
      options.signal?.throwIfAborted();
      if (kind === "route") yield { ...response.parse(data, "route"), kind };
      else if (kind === "stdout" || kind === "stderr") yield { kind, text: response.parse(data, "text").text };
      else if (kind === "result") yield { kind, result: response.parse(data) };
      else if (kind === "done") reply = response.parse(data, "status");
      else if (kind === "error") throw await response.refusal(data);
    }
  } catch (error) {
    if (!reply || !(error instanceof TransportError)) throw error;
  }
  if (!reply) throw response.broken("the stream ended before the run did");
  yield { kind: "done", reply };
}

/**
 * A heartbeat is a message of no kind.
 * @param {Response} response
 */
async function* messages(response) {
  let [kind, data] = ["", ""];
  for await (const line of response.lines()) {
    if (line.startsWith("event:")) {
      kind = line.slice("event:".length).trim();
    } else if (line.startsWith("data:")) {
      data += line.slice("data:".length);
    } else if (line === "" || line === "\r") {
      yield { kind, data };
      kind = data = "";
    }
  }
}
