// What a call throws.

/** @import * as api from "./api.js" */

/** @implements {api.RungError} */
export class RungError extends Error {
  /**
   * @param {string} message
   * @param {ConstructorParameters<typeof api.RungError>[1]} [details]
   */
  constructor(message, { code = "transport", status, requestId, retryAfterMs, cause } = {}) {
    super(message, cause === undefined ? undefined : { cause });
    this.code = code;
    this.status = status;
    this.requestId = requestId;
    this.retryAfterMs = retryAfterMs;
  }
}

/** @implements {api.APIError} */
export class APIError extends RungError {
  /** @type {"APIError"} */
  name = "APIError";
}

/** @implements {api.TransportError} */
export class TransportError extends RungError {
  /** @type {"TransportError"} */
  name = "TransportError";
}
