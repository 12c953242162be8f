// Recent runs, from the audit trail, each with the reasons for its rung.

import { byId, empty, find, h, offer, patch, values } from "./dom.js";
import { NAMES, bytes, clock, denials, duration, outcomeTag, reasons, tierTag, words } from "./format.js";
import { refresh } from "./poll.js";

const OUTCOMES = [
  "ok", "error", "timeout", "memory_limit", "output_limit", "cancelled", "invalid_request", "unauthorized", "forbidden", "tier_not_allowed",
  "not_found", "too_large", "tier_unsuitable", "rate_limited", "quota_exceeded", "tier_unavailable", "overloaded", "internal",
  "session_unavailable", "workspace_full", "install_failed",
];

const root = byId("runs");
const filters = find("#filters", HTMLFormElement);
const chosen = () => Object.entries(values(filters)).filter(([, value]) => value);

export const runsQuery = () => new URLSearchParams([["kind", "run"], ["limit", "25"], ...chosen()]);

/** @param {Standing[]} standings */
export function showTenantFilter(standings) {
  offer(find("[name=tenant]", HTMLSelectElement, filters), [["", "All tenants"], ...standings.map(({ tenant }) => [tenant])]);
}

/** The list holds still for a reader. */
function held() {
  const reading = root.querySelector("[open], :focus-visible") !== null;
  patch(byId("runs-note"), reading ? "Paused while you read" : "Open one to see why it went where it did");
  return reading;
}

/** @param {AuditRecord[]} records */
export function showRuns(records) {
  if (held()) return;
  if (records.length) {
    const columns = ["Time", "Tenant", "Rung", "Outcome", "Risk", "Took", "Why"];
    patch(root, h("div.run-line.columns", { "aria-hidden": "true" }, columns.map((name) => h("span", {}, name))), records.map(row));
  } else if (chosen().length) {
    patch(root, empty("No recent run matches", "Loosen the filters above."));
  } else {
    const curl = `curl ${location.origin}/run -H "Authorization: Bearer $RUNG_API_KEY" -d '{"code": "6 * 7"}'`;
    patch(root, empty("Nothing has run yet", "Try the ", h("a", { href: "#playground" }, "playground"), ", or send a program:", h("code.command", {}, curl)));
  }
}

/** @param {AuditRecord} record */
function row(record) {
  const { route, usage, tier } = record;
  const facts = {
    Run: record.id,
    Key: record.key,
    Protocol: record.protocol,
    User: record.user,
    Session: record.session,
    Secrets: record.secrets?.join(", "),
    Factors: route && `author ${route.author}, reach ${route.reach}, tenancy ${route.tenancy}`,
    Allowed: route?.allowed?.map((name) => NAMES[name]).join(", "),
    Pinned: record.pin && NAMES[record.pin],
    Program: [record.language, route?.runtime, record.image !== "default" && record.image].filter(Boolean).join(" · "),
    Node: route?.node && route.node !== record.node ? `${route.node}, handed over by ${record.node}` : record.node,
    Usage: !!usage?.run_ms && `${route?.warm ? "warm" : "cold"}, queued ${duration(usage.queue_ms)}, CPU ${duration(usage.cpu_ms)}, ${bytes(usage.peak_memory_bytes)}`,
    "Exit code": record.exit_code?.toString(),
    "Code SHA-256": record.code_sha256,
  };
  const marks = [
    record.session && h("span.tag", {}, "session"),
    !!record.denied?.length && h("span.tag.warn", {}, "denied"),
    route?.climbed_from && h("span.tag", {}, "climbed"),
    route?.stand_in && h("span.tag.warn", {}, "stand-in"),
    record.override && h("span.tag.warn", {}, "override"),
  ];
  return h(
    "details",
    { id: `record-${record.id}` },
    h(
      "summary.run-line",
      {},
      h("time.note", { datetime: record.time, title: new Date(record.time).toLocaleString() }, clock(record.time)),
      h("span.who", {}, record.tenant, record.user && h("bdi.note", {}, record.user)),
      tier ? tierTag(tier) : h("span.note", {}, "–"),
      h("span", {}, outcomeTag(record.outcome)),
      h("span", {}, route ? String(route.score) : "–"),
      h("span", {}, duration(record.total_ms ?? 0)),
      h("span.why.note", {}, marks, record.detail || route?.reasons?.at(-1)?.replace(/^\w+ is chosen: /, "")),
    ),
    h(
      "div.run-facts",
      {},
      h("div", {}, record.detail && h("p", {}, record.detail), reasons(route), denials(record.denied)),
      h("dl", {}, Object.entries(facts).flatMap(([name, value]) => (value ? [h("dt", {}, name), h("dd", {}, value)] : []))),
    ),
  );
}

offer(find("[name=outcome]", HTMLSelectElement, filters), [["", "All outcomes"], ...OUTCOMES.map((code) => [code, words(code)])]);
showTenantFilter([]);
filters.addEventListener("change", () => {
  for (const open of root.querySelectorAll("[open]")) open.removeAttribute("open");
  refresh();
});
for (const type of ["toggle", "focusin", "focusout"]) root.addEventListener(type, held, true);
