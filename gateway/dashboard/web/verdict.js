// The risk factors, and what the server makes of them.

import { bar, byId, empty, find, h, patch } from "./dom.js";
import { LADDER, NAMES, reasons, tierTag } from "./format.js";

/** @type {[Factor, string, Record<string, number>][]} The points are only labels: the server does the scoring. */
const FACTORS = [
  ["author", "Who wrote it", { trusted: 0, reviewed: 10, model: 30 }],
  ["reach", "What it can reach", { none: 0, public: 10, private: 25, secrets: 40 }],
  ["tenancy", "Who shares the hosts", { single: 0, multi: 30 }],
];

const factors = byId("factors");
factors.append(
  ...FACTORS.map(([name, question, levels]) =>
    h(
      "fieldset",
      {},
      h("legend", {}, question),
      h("div.segments", {}, Object.entries(levels).map(([value, points]) => h("label", {}, h("input", { type: "radio", name, value }), value, h("small", {}, `+${points}`)))),
    ),
  ),
);

/**
 * Sets each factor to where the key starts, and closes the levels below.
 * @param {Record<Factor, string>} floor
 */
export function startFrom(floor) {
  for (const [name, , levels] of FACTORS) {
    for (const [value, points] of Object.entries(levels)) {
      const input = find(`[name=${name}][value=${value}]`, HTMLInputElement, factors);
      input.disabled = points < levels[floor[name]];
      input.checked = value === floor[name];
    }
  }
}

/** @param {{tier: Tier | "", route: Route}} explanation */
export function showVerdict({ tier, route }) {
  const state = (/** @type {Tier} */ rung) => (rung === tier ? "chosen" : route.allowed?.includes(rung) ? "allowed" : "barred");
  const says = { chosen: "starts here", allowed: "allowed", barred: "not allowed" };
  patch(
    byId("verdict"),
    h(
      "p.line",
      {},
      h("strong.figure", {}, tier ? `Runs on ${NAMES[tier]}` : "No rung can take it now"),
      h("span.note.push", {}, "risk ", h("strong.score", {}, String(route.score))),
    ),
    bar([route.score / 100, tier || "bad"]),
    h("ul.steps", {}, LADDER.toReversed().map((rung) => h(`li.${rung}.${state(rung)}`, {}, tierTag(rung), h("span.note", {}, says[state(rung)])))),
    reasons(route),
  );
}

/**
 * @param {string} title
 * @param {import("./dom.js").Child[]} why
 */
export const showNoVerdict = (title, ...why) => patch(byId("verdict"), empty(title, ...why));
