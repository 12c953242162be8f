// The five charts. Their figures describe the whole window, or the step under the cursor.

import { byId, h, patch } from "./dom.js";
import { LADDER, NAMES, clock, counted, duration, number, percent, sum, words } from "./format.js";
import { bars, linear, lines, logarithmic, plot, tallest } from "./plot.js";

/**
 * @typedef {object} Chart
 * @property {string} figure
 * @property {string} caption
 * @property {[color: string, name: string, value: string][]} legend
 * @property {import("./plot.js").Scale} scale
 * @property {(value: number) => string} label
 * @property {Element[]} marks
 * @property {string | false} nothing what to say in place of a picture
 */

/** @typedef {(stats: Stats, at: StatsPoint) => Chart} Charter */

/** @type {Record<string, string>} */
const SPANS = { "5m": "5 min", "1h": "1 hour", "24h": "24 hours" };

/** @type {(point: StatsPoint, field: keyof TierStats) => number} */
const across = (point, field) => sum(LADDER, (tier) => point.tiers?.[tier]?.[field]);

/** @type {(stats: Stats, value: (tier: TierStats) => number | undefined) => import("./plot.js").Series[]} */
const byTier = ({ points }, value) => LADDER.map((tier) => ({ color: tier, values: points.map(({ tiers }) => tiers?.[tier] && value(tiers[tier])) }));

/** @type {(at: StatsPoint, value: (tier: TierStats) => string) => Chart["legend"]} */
const tierLegend = ({ tiers }, value) => LADDER.flatMap((tier) => (tiers?.[tier]?.runs ? [[tier, NAMES[tier], value(tiers[tier])]] : []));

/** @type {Charter} */
function rate(stats, at) {
  const series = byTier(stats, (tier) => tier.runs / stats.step_seconds);
  const scale = linear(tallest(series) || 1);
  // The last step is still filling, and would understate the rate.
  const latest = at === stats.total ? stats.points.slice(stats.window === "5m" ? -6 : -2, -1) : [at];
  return {
    figure: `${number(sum(latest, (point) => across(point, "runs")) / latest.length / stats.step_seconds)}/s`,
    caption: `${counted(across(at, "runs"), "run")}, ${number(across(at, "failed"))} failed`,
    legend: tierLegend(at, (tier) => number(tier.runs)),
    scale,
    label: number,
    marks: bars(series, scale),
    nothing: !across(stats.total, "runs") && "No runs in this window",
  };
}

/** @type {Charter} */
function latency(stats, at) {
  const tails = byTier(stats, (tier) => tier.p99_ms || undefined).map(({ color, values }) => ({ color: `${color}.tail`, values }));
  const series = [...tails, ...byTier(stats, (tier) => tier.p50_ms || undefined)];
  const scale = logarithmic(series);
  const busiest = LADDER.toSorted((a, b) => (at.tiers?.[b]?.runs ?? 0) - (at.tiers?.[a]?.runs ?? 0))[0];
  const median = at.tiers?.[busiest]?.p50_ms;
  return {
    figure: median ? duration(median) : "–",
    caption: median ? `median on ${NAMES[busiest]}; faint lines are p99` : "",
    legend: tierLegend(at, (tier) => `${duration(tier.p50_ms)} / ${duration(tier.p99_ms)}`),
    scale,
    label: duration,
    marks: lines(series, scale),
    nothing: !across(stats.total, "runs") && "Each rung's median and p99 will show here",
  };
}

/** @type {Charter} */
function warmHits(stats, at) {
  const scale = linear(1);
  const runs = across(at, "runs");
  return {
    figure: runs ? percent(across(at, "warm") / runs) : "–",
    caption: runs ? counted(runs - across(at, "warm"), "cold start") : "",
    legend: tierLegend(at, (tier) => percent(tier.warm / tier.runs)),
    scale,
    label: percent,
    marks: lines(byTier(stats, (tier) => (tier.runs ? tier.warm / tier.runs : undefined)), scale),
    nothing: !across(stats.total, "runs") && "The share of runs that find a sandbox ready",
  };
}

/** @type {Charter} */
function climbs(stats, at) {
  const series = byTier(stats, (tier) => tier.climbs);
  const scale = linear(Math.max(tallest(series), 2));
  const [climbed, runs] = [across(at, "climbs"), across(at, "runs")];
  return {
    figure: number(climbed),
    caption: climbed && runs ? `${number((100 * climbed) / runs)}% of runs` : "",
    legend: LADDER.flatMap((tier) => (at.tiers?.[tier]?.climbs ? [[tier, `From ${NAMES[tier]}`, number(at.tiers[tier].climbs)]] : [])),
    scale,
    label: number,
    marks: bars(series, scale),
    nothing: !across(stats.total, "climbs") && "No run had to start again higher up",
  };
}

/** @param {string} code */
const blame = (code) => (["overloaded", "tier_unavailable", "internal"].includes(code) ? "bad" : ["rate_limited", "quota_exceeded"].includes(code) ? "warn" : "plain");

/** @type {Charter} */
function refusals({ points }, at) {
  const series = ["bad", "warn", "plain"].map((color) => ({
    color,
    values: points.map((point) => sum(Object.entries(point.refusals ?? {}), ([code, n]) => (blame(code) === color ? n : 0))),
  }));
  const scale = linear(Math.max(tallest(series), 2));
  const codes = Object.entries(at.refusals ?? {}).sort((a, b) => b[1] - a[1]);
  const refused = sum(codes, ([, n]) => n);
  return {
    figure: number(refused),
    caption: refused ? `${number((100 * refused) / (refused + across(at, "runs")))}% of requests` : "",
    legend: codes.map(([code, n]) => [blame(code), words(code), number(n)]),
    scale,
    label: number,
    marks: bars(series, scale),
    nothing: !tallest(series) && "No request was refused",
  };
}

/** @type {[id: string, title: string, make: Charter][]} */
const CHARTS = [
  ["rate", "Runs a second", rate],
  ["latency", "Latency", latency],
  ["warm", "Warm hits", warmHits],
  ["climbs", "Climbs", climbs],
  ["refusals", "Refusals", refusals],
];

const root = byId("charts");
/** @type {Stats | undefined} */
let shown;
/** @type {number | undefined} */
let cursor;

/** @param {Stats} stats */
export function showCharts(stats) {
  shown = stats;
  const at = stats.points[cursor ?? -1] ?? stats.total;
  const whose = stats.shared && !stats.local ? "All nodes" : `Node ${stats.node}`;
  patch(byId("scope"), at === stats.total ? `${whose}, in steps of ${duration(stats.step_seconds * 1e3)}` : `${whose}, at ${clock(at.time)}`);
  patch(root, CHARTS.map(([id, title, make]) => card(id, title, make(stats, at), stats)));
}

/**
 * @param {string} id
 * @param {string} title
 * @param {Chart} chart
 * @param {Stats} stats
 */
function card(id, title, chart, stats) {
  return h(
    "figure.card.chart",
    { id: `chart-${id}`, tabindex: 0, "aria-label": `${title}. The arrow keys step through time.` },
    h("figcaption", {}, h("h3", {}, title), h("p.line", {}, h("strong.figure", {}, chart.figure), h("span.note", {}, chart.caption))),
    chart.nothing
      ? h("div.plot.blank", {}, h("p.note", {}, chart.nothing))
      : h("div.plot", {}, plot({ ...chart, steps: stats.points.length, cursor }), h("p.span", {}, h("span", {}, `${SPANS[stats.window]} ago`), h("span", {}, "now"))),
    h("ul.legend", {}, chart.legend.map(([color, name, value]) => h(`li.${color}`, {}, `${name} `, h("strong", {}, value)))),
  );
}

/** @param {number | undefined} step */
function point(step) {
  const next = step === undefined || !shown ? undefined : Math.min(Math.max(step, 0), shown.points.length - 1);
  if (next === cursor) return;
  cursor = next;
  if (shown) showCharts(shown);
}

root.addEventListener("pointermove", ({ target, clientX }) => {
  const box = target instanceof Element ? target.closest("svg")?.getBoundingClientRect() : undefined;
  point(box && shown && Math.floor(((clientX - box.left) / box.width) * shown.points.length));
});
root.addEventListener("pointerleave", () => point(undefined));
root.addEventListener("focusout", () => point(undefined));
root.addEventListener("keydown", (event) => {
  const end = shown?.points.length ?? 0;
  /** @type {Record<string, number | undefined>} */
  const moves = { ArrowLeft: (cursor ?? end) - 1, ArrowRight: (cursor ?? end) + 1, Home: 0, End: end, Escape: undefined };
  if (!Object.hasOwn(moves, event.key) || event.altKey || event.ctrlKey || event.metaKey) return;
  event.preventDefault();
  point(moves[event.key]);
});
