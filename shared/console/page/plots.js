// Plots as SVG. The drawing stretches to its box, and the labels are ordinary text around it.

import { html, svg } from "./dom.js";

/** @typedef {{ values: (number | null)[], style: string }} Line */

/** The least of 1, 2, 4, 5 and 8 times a power of ten that holds every value. */
function ceiling(/** @type {(number | null)[]} */ values) {
  const most = Math.max(1, ...values.map((value) => value ?? 0));
  const power = 10 ** Math.floor(Math.log10(most));
  return power * ([1, 2, 4, 5, 8].find((step) => step * power >= most) ?? 10);
}

/** @type {(style: string, shapes: SVGElement[]) => SVGElement} */
const drawing = (style, shapes) =>
  svg("svg", { class: style, viewBox: "0 0 100 100", preserveAspectRatio: "none", "aria-hidden": "true" }, ...shapes);

/**
 * The last value is at the right edge. A missing value breaks the line, and a lone one shows as a dot.
 * @type {(line: Line, slots: number, top: number) => SVGElement[]}
 */
function shapes({ values, style }, slots, top) {
  const x = (/** @type {number} */ slot) => (100 - ((values.length - 1 - slot) * 100) / (slots - 1)).toFixed(2);
  const steps = values.map((value, slot) =>
    value === null
      ? ""
      : `${typeof values[slot - 1] === "number" ? "L" : "M"}${x(slot)} ${(100 - (value * 100) / top).toFixed(2)}h0`,
  );
  const line = svg("path", { class: `line ${style}`, d: steps.join("") });
  const isWhole = values.length > 0 && !values.includes(null);
  return style === "filled" && isWhole
    ? [svg("path", { class: "area", d: `${steps.join("")}V100H${x(0)}Z` }), line]
    : [line];
}

/** @type {(line: Line, slots: number) => SVGElement} */
export const sparkline = (line, slots) => drawing("sparkline", shapes(line, slots, ceiling(line.values)));

/** @type {(drawn: SVGElement[], top: number, format: (value: number) => string, marks: string[]) => HTMLElement} */
function framed(drawn, top, format, marks) {
  const labels = (/** @type {string} */ style, /** @type {string[]} */ texts) =>
    html("div", { class: style }, ...texts.map((text) => html("span", {}, text)));
  const grid = svg("path", { class: "grid", d: "M0 0H100M0 50H100M0 100H100" });
  return html(
    "div",
    { class: "plot" },
    labels("values", [top, top / 2, 0].map(format)),
    drawing("", [grid, ...drawn]),
    labels("marks", marks),
  );
}

/** @type {(lines: Line[], slots: number, format: (value: number) => string, marks: string[]) => HTMLElement} */
export function linePlot(lines, slots, format, marks) {
  const top = ceiling(lines.flatMap((line) => line.values));
  return framed(
    lines.flatMap((line) => shapes(line, slots, top)),
    top,
    format,
    marks,
  );
}

/** @type {(counts: number[], format: (value: number) => string, title: (bar: number) => string, marks: string[]) => HTMLElement} */
export function barPlot(counts, format, title, marks) {
  const [top, width] = [ceiling([2, ...counts]), 100 / counts.length];
  const bars = counts.map((count, bar) => {
    const height = count && Math.max(1.5, (count * 100) / top);
    return svg(
      "rect",
      { class: "bar", x: (bar + 0.12) * width, width: 0.76 * width, y: 100 - height, height },
      svg("title", {}, title(bar)),
    );
  });
  return framed(bars, top, format, marks);
}
