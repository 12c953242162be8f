// Draws series as SVG, in a box of one unit a step by 100, which the page stretches.

import { h } from "./dom.js";

/** @typedef {{color: string, values: (number | undefined)[]}} Series */
/** @typedef {{ticks: number[], y: (value: number) => number}} Scale */

/**
 * From zero to a round number whose half is round too.
 * @param {number} most
 * @returns {Scale}
 */
export function linear(most) {
  const power = 10 ** Math.floor(Math.log10(most));
  const steps = power > 1 ? [1, 2, 3, 4, 5, 6, 8] : [1, 2, 4, 6, 8];
  const top = power * (steps.find((n) => n * power >= most) ?? 10);
  return { ticks: [top, top / 2, 0], y: (value) => 100 - (100 * value) / top };
}

/**
 * Whole powers of ten, since the rungs' latencies are that far apart.
 * @param {Series[]} series
 * @returns {Scale}
 */
export function logarithmic(series) {
  const powers = series.flatMap(({ values }) => values.flatMap((value) => (value ? [Math.log10(value)] : [])));
  const low = Math.floor(Math.min(0, ...powers));
  const high = Math.ceil(Math.max(low + 2, ...powers));
  return {
    ticks: Array.from({ length: high - low + 1 }, (_, i) => 10 ** (high - i)),
    y: (value) => (100 * (high - Math.log10(value))) / (high - low),
  };
}

/** @param {Series[]} series */
export const tallest = (series) => Math.max(0, ...(series[0]?.values ?? []).map((_, i) => series.reduce((total, { values }) => total + (values[i] ?? 0), 0)));

/**
 * Stacked bars, on which even one event shows.
 * @param {Series[]} series
 * @param {Scale} scale
 */
export function bars(series, scale) {
  /** @type {number[]} */
  const tops = [];
  return series.map(({ color, values }) => {
    const steps = values.map((value, i) => {
      if (!value) return "";
      const [base, height] = [tops[i] ?? 100, Math.max(100 - scale.y(value), 1.5)];
      tops[i] = base - height;
      return `M${i + 0.1} ${base.toFixed(2)}v${-height.toFixed(2)}h.8V${base.toFixed(2)}z`;
    });
    return h(`path.area.${color}`, { d: steps.join("") });
  });
}

/**
 * Lines that break where a few steps in a row have no value, and leave a dot for one that stands alone.
 * @param {Series[]} series
 * @param {Scale} scale
 */
export function lines(series, scale) {
  return series.map(({ color, values }) => {
    let last = -Infinity;
    const steps = values.map((value, i) => {
      if (value === undefined) return "";
      const [to, joined] = [`${i + 0.5} ${scale.y(value).toFixed(2)}`, i - last <= 5];
      last = i;
      return joined ? `L${to}` : `M${to}h.2`;
    });
    return h(`path.trace.${color}`, { d: steps.join("") });
  });
}

/**
 * @param {{scale: Scale, label: (value: number) => string, marks: Element[], steps: number, cursor?: number}} picture
 */
export function plot({ scale, label, marks, steps, cursor }) {
  return [
    h("div.axis", { "aria-hidden": "true" }, scale.ticks.map((tick) => h("span", {}, label(tick)))),
    h(
      "svg",
      { viewBox: `0 0 ${steps} 100`, preserveAspectRatio: "none", "aria-hidden": "true" },
      h("path.grid", { d: scale.ticks.map((tick) => `M0 ${scale.y(tick).toFixed(2)}H${steps}`).join("") }),
      marks,
      h("path.cursor", { d: cursor === undefined ? "" : `M${cursor + 0.5} 0V100` }),
    ),
  ];
}
