"use strict";
// The module events.

const { need } = require("./host.js");
const { expect, opaque, trap } = require("./lacks.js");

const DEFAULT_MAX_LISTENERS = 10;

/** @typedef {{listener: Function, once: boolean, fired?: boolean}} Subscription */

/** Lists are replaced and never changed, so that emit can walk one. @type {WeakMap<object, Map<unknown, Subscription[]>>} */
const tables = new WeakMap();
/** @type {WeakMap<object, number>} */
const limits = new WeakMap();

/** @param {object} emitter @param {unknown} event */
const subscriptions = (emitter, event) => tables.get(emitter)?.get(key(event)) ?? [];

/** @param {unknown} event */
const key = (event) => (typeof event === "symbol" ? event : String(event));

/** @param {object} emitter @param {unknown} event @param {Subscription[]} list */
function store(emitter, event, list) {
  const table = tables.get(emitter) ?? new Map();
  tables.set(emitter, table);
  if (list.length > 0) table.set(key(event), list);
  else table.delete(key(event));
}

/** @param {any} emitter @param {unknown} event @param {Subscription} subscription */
function drop(emitter, event, subscription) {
  const rest = subscriptions(emitter, event).filter((other) => other !== subscription);
  store(emitter, event, rest);
  if (subscriptions(emitter, "removeListener").length > 0) emitter.emit("removeListener", event, subscription.listener);
}

/** Called when an emitter of the prelude's own gets a listener. */
const SUBSCRIBED = Symbol("subscribed");

/** @param {boolean} once @param {boolean} first */
function subscriber(once, first) {
  /** @this {any} @param {unknown} event @param {Function} listener */
  return function (event, listener) {
    expect(typeof listener === "function", "EventEmitter");
    if (subscriptions(this, "newListener").length > 0) this.emit("newListener", event, listener);
    const list = subscriptions(this, event);
    if (list.length >= ((limits.get(this) ?? DEFAULT_MAX_LISTENERS) || Infinity))
      need("Node's warning of too many listeners");
    store(this, event, first ? [{ listener, once }, ...list] : [...list, { listener, once }]);
    this[SUBSCRIBED]?.(event);
    return this;
  };
}

/** A function and not a class, so that `EventEmitter.call(this)` works. @type {any} */
const EventEmitter = function EventEmitter(/** @type {unknown} */ options) {
  expect(!(/** @type {any} */ (options)?.captureRejections), "EventEmitter");
};

/** @type {Record<string, (this: any, ...args: any[]) => unknown>} */
const methods = {
  on: subscriber(false, false),
  once: subscriber(true, false),
  prependListener: subscriber(false, true),
  prependOnceListener: subscriber(true, true),
  emit(event, ...args) {
    const list = subscriptions(this, event);
    if (list.length === 0 && event === "error") {
      expect(args[0] instanceof Error, "EventEmitter");
      throw args[0];
    }
    for (let i = 0; i < list.length; i++) {
      const subscription = list[i];
      if (subscription.fired) continue;
      if (subscription.once) {
        subscription.fired = true;
        drop(this, event, subscription);
      }
      subscription.listener.apply(this, args);
    }
    return list.length > 0;
  },
  off(event, listener) {
    expect(typeof listener === "function", "EventEmitter");
    const found = subscriptions(this, event).findLast((subscription) => subscription.listener === listener);
    if (found) drop(this, event, found);
    return this;
  },
  removeAllListeners(...events) {
    for (const event of events.length > 0 ? events.slice(0, 1) : this.eventNames()) {
      for (const subscription of subscriptions(this, event).toReversed()) drop(this, event, subscription);
    }
    return this;
  },
  listeners(event) {
    return subscriptions(this, event).map((subscription) => subscription.listener);
  },
  listenerCount(event, listener) {
    return subscriptions(this, event).filter((subscription) => !listener || subscription.listener === listener).length;
  },
  eventNames() {
    return [...(tables.get(this)?.keys() ?? [])];
  },
  setMaxListeners(limit) {
    expect(typeof limit === "number" && limit >= 0, "EventEmitter");
    limits.set(this, limit);
    return this;
  },
  getMaxListeners() {
    return limits.get(this) ?? DEFAULT_MAX_LISTENERS;
  },
};
Object.assign(EventEmitter.prototype, methods, { addListener: methods.on, removeListener: methods.off });
trap(EventEmitter.prototype, "EventEmitter.prototype.", "rawListeners _events _eventsCount _maxListeners");
opaque.set(EventEmitter.prototype, "EventEmitter");

EventEmitter.EventEmitter = EventEmitter;
/** @param {any} emitter @param {unknown} event @param {unknown} options */
EventEmitter.once = async (emitter, event, options) => {
  expect(emitter instanceof EventEmitter && options === undefined, "events.once");
  return new Promise((resolve, reject) => {
    const heard = (/** @type {unknown[]} */ ...args) => (emitter.off("error", failed), resolve(args));
    const failed = (/** @type {unknown} */ error) => (emitter.off(event, heard), reject(error));
    emitter.once(event, heard);
    if (event !== "error") emitter.once("error", failed);
  });
};
trap(
  EventEmitter,
  "events.",
  `EventEmitterAsyncResource addAbortListener captureRejectionSymbol captureRejections errorMonitor getEventListeners
  getMaxListeners init listenerCount on setMaxListeners usingDomains kMaxEventTargetListeners kMaxEventTargetListenersWarned`,
);
Object.defineProperty(EventEmitter, "defaultMaxListeners", {
  get: () => DEFAULT_MAX_LISTENERS,
  set() {
    need("events.defaultMaxListeners");
  },
});

module.exports = { EventEmitter, SUBSCRIBED };
