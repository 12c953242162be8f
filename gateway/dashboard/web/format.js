// Names and numbers, as the page writes them.

import { h } from "./dom.js";

/** @type {Tier[]} */
export const LADDER = ["wasm", "gvisor", "microvm"];

/** @type {Record<Tier, string>} */
export const NAMES = { wasm: "Wasm", gvisor: "gVisor", microvm: "MicroVM" };

/** @param {Tier} tier */
export const tierTag = (tier) => h(`span.tier.${LADDER.includes(tier) ? tier : ""}`, {}, NAMES[tier] ?? tier);

/** @param {string} outcome a run's status, or a refusal's code */
export function outcomeTag(outcome) {
  const ran = ["error", "timeout", "memory_limit", "output_limit", "cancelled"].includes(outcome);
  return h(`span.tag.${outcome === "ok" ? "good" : ran ? "warn" : "bad"}`, {}, words(outcome));
}

/** @param {string} code */
export const words = (code) => code.replaceAll("_", " ");

const whole = new Intl.NumberFormat("en", { maximumFractionDigits: 0 });
const small = new Intl.NumberFormat("en", { maximumSignificantDigits: 2 });
const large = new Intl.NumberFormat("en", { notation: "compact", maximumSignificantDigits: 3 });

/** @param {number} n */
export const number = (n) => (n < 10 ? small : n < 1e5 ? whole : large).format(n);

/** @param {number} share is rounded down, so that 100% means all */
export const percent = (share) => `${Math.floor(share * 100 + 1e-9)}%`;

/**
 * @param {number} n
 * @param {string} noun
 */
export const counted = (n, noun) => `${number(n)} ${noun}${n === 1 ? "" : "s"}`;

/** @param {number} ms */
export const duration = (ms) => (ms < 1e3 ? `${number(ms)} ms` : ms < 12e4 ? `${number(ms / 1e3)} s` : `${number(ms / 6e4)} min`);

/** @param {number} n */
export const bytes = (n) => (n < 1024 ? `${n} B` : n < 2 ** 20 ? `${number(n / 1024)} KiB` : `${number(n / 2 ** 20)} MiB`);

const time = new Intl.DateTimeFormat(undefined, { timeStyle: "medium", hourCycle: "h23" });
const relative = new Intl.RelativeTimeFormat("en");

/** @param {string | number} when */
export const clock = (when) => time.format(new Date(when));

/**
 * @param {string} when
 * @param {string} now the server's time, since the browser's may be wrong
 */
export function ago(when, now) {
  const minutes = (Date.parse(when) - Date.parse(now)) / 6e4;
  const size = Math.round(Math.abs(minutes));
  const [span, unit] = size < 60 ? [1, "minute"] : size < 1440 ? [60, "hour"] : [1440, "day"];
  const text = size < 1 ? "just now" : relative.format(Math.round(minutes / span), /** @type {Intl.RelativeTimeFormatUnit} */ (unit));
  return h("time", { datetime: when, title: new Date(when).toLocaleString() }, text);
}

/**
 * @template T
 * @param {T[]} items
 * @param {(item: T) => number | undefined} value
 */
export const sum = (items, value) => items.reduce((total, item) => total + (value(item) ?? 0), 0);

/** @param {Route | undefined} route */
export const reasons = (route) => h("ul.reasons", {}, (route?.reasons ?? []).map((reason) => h("li", {}, reason)));

/** @param {Denial[]} [denied] the hosts are the program's own words */
export function denials(denied = []) {
  const line = (/** @type {Denial} */ { host, rule, message, count }) =>
    h("li", {}, h("bdi", {}, host), " ", h("span.tag.warn", {}, words(rule)), count > 1 && ` ${number(count)} times`, message && h("p.note", {}, message));
  return denied.length > 0 && h("div.denials", {}, h("h3", {}, "Denied connections"), h("ul.reasons", {}, denied.map(line)));
}
