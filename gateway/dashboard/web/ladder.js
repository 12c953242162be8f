// The ladder: each rung's sandboxes on each node, and its headroom.

import { bar, byId, h, patch } from "./dom.js";
import { LADDER, NAMES, counted, number, percent, sum } from "./format.js";

/** @type {Record<Tier, string>} */
const BOUNDARIES = { wasm: "In a confined worker", gvisor: "A user-space kernel", microvm: "A kernel of its own" };

/** @type {Record<string, string>} */
const STAND_INS = { gvisor: "gVisor stands in", emulated: "emulated: no security boundary" };

/** Past this share of what a rung can do, it counts as tight. */
const TIGHT = 0.8;

/**
 * @param {ServerNode[]} nodes
 * @param {boolean} zoning
 */
export function showLadder(nodes, zoning) {
  const rungs = LADDER.map((tier) => survey(tier, nodes));
  const [level, verdict] = judge(rungs);
  byId("room").className = `headline light ${level}`;
  patch(byId("room"), verdict);
  patch(byId("fleet"), `${counted(nodes.length, "node")} · zoning ${zoning ? "on" : "off"}`);
  patch(byId("ladder"), rungs.toReversed().map((rung) => row(rung, nodes)));
}

/**
 * @param {Tier} tier
 * @param {ServerNode[]} nodes
 */
function survey(tier, nodes) {
  const all = nodes.flatMap((node) => node.tiers[tier] ?? []);
  const open = nodes.flatMap((node) => (!node.draining && node.tiers[tier]?.available ? [node.tiers[tier]] : []));
  const busy = sum(all, (s) => s.busy);
  const slots = sum(open, (s) => s.slots);
  const refill = sum(open, (s) => s.refill_per_second);
  const demand = sum(all, (s) => s.demand_per_second);
  // Whichever runs out first, places to run or fresh sandboxes, sets the headroom.
  const load = Math.max(slots && busy / slots, refill && demand / refill);
  const standIn = all.some((s) => s.stand_in === "gvisor");
  return { tier, open: open.length > 0, standIn, warm: sum(open, (s) => s.warm), queued: sum(all, (s) => s.queued), busy, slots, refill, demand, load };
}

/** @typedef {ReturnType<typeof survey>} Rung */

/** @param {Rung[]} rungs */
function judge(rungs) {
  const list = (/** @type {(rung: Rung) => unknown} */ test) => new Intl.ListFormat("en").format(rungs.filter(test).map((rung) => NAMES[rung.tier]));
  const [open, queueing, tight] = [list((r) => r.open), list((r) => r.queued), list((r) => r.open && r.load > TIGHT)];
  if (!open) return ["bad", "No rung is available"];
  if (queueing) return ["warn", `Runs are queueing for ${queueing}`];
  if (tight) return ["warn", `Little room on ${tight}`];
  return ["good", rungs.every((rung) => rung.open) ? "There is room on every rung" : `There is room on ${open}`];
}

/**
 * @param {Rung} rung
 * @param {ServerNode[]} nodes
 */
function row(rung, nodes) {
  const { tier } = rung;
  const figure = (/** @type {"warm" | "busy" | "queued"} */ name) =>
    h(`div.${name}.${rung[name] ? "" : "zero"}`, {}, h("dt", {}, name), h("dd", {}, number(rung[name])));
  return h(
    `div.rung.${tier}.${rung.open ? "" : "closed"}`,
    { id: `rung-${tier}` },
    h("div.name", {}, h("h3", {}, NAMES[tier]), h("p.note", {}, BOUNDARIES[tier])),
    h("dl.figures", {}, figure("warm"), figure("busy"), figure("queued")),
    h("ul.nodes", { "aria-label": `${NAMES[tier]} by node` }, nodes.map((node) => nodeCell(node, node.tiers[tier]))),
    headroom(rung),
  );
}

/**
 * @param {ServerNode} node
 * @param {TierStatus | undefined} status
 */
function nodeCell(node, status) {
  const title = h(
    "p.line",
    {},
    h("strong", { title: status?.backend }, node.id),
    node.zone === "private" && h("span.tag", {}, "private"),
    node.draining && h("span.tag.warn", {}, "draining"),
  );
  const warnings = [
    status?.stand_in && h("p.note.warn", {}, STAND_INS[status.stand_in] ?? status.stand_in),
    !!status?.unenforced?.length && h("p.note.warn", {}, `can't limit ${status.unenforced.join(", ")}`),
  ];
  if (!status?.available) return h("li.off", {}, title, h("p.note", {}, status?.reason || "Not offered here"), warnings);
  const { warm, busy, queued } = status;
  const whole = Math.max(status.slots ?? 0, warm + busy + queued, 1);
  return h(
    "li",
    {},
    title,
    bar([busy / whole, "solid"], [warm / whole, "faint"], [queued / whole, "warn"]),
    h("p.note", {}, `${warm} warm · ${busy} busy · ${queued} queued`),
    status.reason && h("p.note", {}, status.reason),
    warnings,
  );
}

/** @param {Rung} rung */
function headroom({ tier, open, standIn, load, queued, busy, slots, refill, demand }) {
  const heading = (/** @type {string} */ value) => h("p.line", {}, h("span.note", {}, "Headroom"), h("strong.push", {}, value));
  if (!open) return h("div.headroom", {}, heading("–"), h("p.note", {}, standIn ? "Its runs go to gVisor" : "No node offers this rung"));
  const supply = refill ? `refills ${number(refill)}/s` : tier === "wasm" ? "needs no refill" : "no refill timed yet";
  const left = queued ? 0 : Math.max(1 - load, 0);
  // With neither slots nor a refill rate to go by, only a queue tells that the rung is full.
  const known = queued + slots + refill > 0;
  return h(
    `div.headroom.${queued || load > TIGHT ? "warn" : ""}`,
    {},
    heading(known ? percent(left) : "no queue"),
    known && bar([left, "solid"]),
    h("p.note", {}, `Demand ${number(demand)}/s · ${supply}`),
    slots > 0 && h("p.note", {}, `${busy} of ${counted(slots, "slot")} in use`),
  );
}
