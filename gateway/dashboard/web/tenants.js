// Tenants against their quotas.

import { bar, byId, empty, h, patch, table } from "./dom.js";
import { number } from "./format.js";

const FEW = 8;
const NEAR = 0.8;

const root = byId("tenants");
/** @type {Standing[]} */
let shown = [];
let showAll = false;

/**
 * @param {Standing} standing
 * @returns {[used: number, quota: number | undefined][]}
 */
const gauges = ({ used, quotas }) => [
  [used.requests_this_minute, quotas.requests_per_minute],
  [used.concurrent_runs, quotas.concurrent_runs],
  [used.sessions, quotas.sessions],
  [used.cpu_seconds_today, quotas.cpu_seconds_per_day],
];

/** @param {Standing} standing */
const fullness = (standing) => Math.max(...gauges(standing).map(([used, quota]) => (quota ? used / quota : 0)));

/** @param {Standing[]} standings */
export function showTenants(standings) {
  shown = standings;
  if (!standings.length) return patch(root, empty("No tenants yet", "Make one, and a key for it, under ", h("a", { href: "#keys" }, "Keys"), "."));
  // Sorting by fullness itself would have the rows trade places at every refresh.
  const near = (/** @type {Standing} */ standing) => Number(fullness(standing) >= NEAR);
  const sorted = standings.toSorted((a, b) => near(b) - near(a) || b.used.cpu_seconds_today - a.used.cpu_seconds_today || a.tenant.localeCompare(b.tenant));
  const rows = (showAll ? sorted : sorted.slice(0, FEW)).map((standing) => ({
    cells: [[`${standing.tenant} `, fullness(standing) >= 1 && h("span.tag.bad", {}, "at a limit")], ...gauges(standing).map(gauge)],
  }));
  patch(
    root,
    table(["Tenant", "Requests this minute", "Runs at once", "Sessions", "CPU seconds today"], rows),
    standings.length > FEW && h("button.quiet.more", {}, showAll ? "Show fewer" : `Show all ${standings.length}`),
  );
}

/** @param {[used: number, quota: number | undefined]} use */
function gauge([used, quota]) {
  const share = quota ? used / quota : 0;
  return h(
    "div.gauge",
    {},
    h("span", {}, number(used), h("span.note", {}, quota ? ` of ${number(quota)}` : " · no limit")),
    !!quota && bar([share, share >= 1 ? "bad" : share >= NEAR ? "warn" : "plain"]),
  );
}

root.addEventListener("click", ({ target }) => {
  if (!(target instanceof HTMLButtonElement)) return;
  showAll = !showAll;
  showTenants(shown);
});
