// A facet of numbers or times: a histogram, and the two ends of a range.
import { isTime } from "./columns.js";
import { h } from "./dom.js";
import { counted, date, exact } from "./format.js";
import { describeRange, overlap, rangeOf, rangeOfRow, withRange } from "./ranges.js";
import { valuesOf } from "./state.js";
import { barChart } from "./view-bars.js";
import { tickRow } from "./view-values.js";

/** @import {Column, Rows, Value} from "./api.js" */
/** @import {App} from "./app.js" */
/** @import {EventOn} from "./dom.js" */
/** @import {Range} from "./ranges.js" */

/**
 * @param {Column} column
 * @param {Range} range the first or the last
 * @param {boolean} isFirst
 */
function axisLabel(column, { from, to, below }, isFirst) {
  const show = isTime(column) ? date : exact;
  const end = to || below;
  if (!from) return `${to ? "≤" : "<"} ${show(end)}`;
  if (!end) return `≥ ${show(from)}`;
  return show(isFirst ? from : end);
}

/**
 * @param {App} app
 * @param {Column} column
 * @param {Value[][]} rows
 */
function histogram(app, column, rows) {
  const chosen = rangeOf(app.state.conditions, column.name);
  const ranges = rows.map((row) => rangeOfRow(column, row));
  const bars = rows.map((row, slot) => ({
    slot,
    value: Number(row[2]),
    isMuted: !overlap(column, chosen, ranges[slot]),
  }));
  const chart = barChart(app, {
    label: `Histogram of ${column.name}`,
    bars,
    low: 0,
    high: Math.max(...bars.map((bar) => bar.value)),
    describe: (i) => [describeRange(column, ranges[i]), counted(rows[i][2], "record")],
    pick: (i) => app.go({ conditions: withRange(app.state.conditions, column.name, ranges[i]) }),
  });
  const ends = [ranges[0], ranges[ranges.length - 1]].map((range) =>
    h("span", {}, axisLabel(column, range, range === ranges[0])),
  );
  return h(
    "div",
    { class: "histogram", key: "histogram" },
    chart,
    h("div", { class: "axis", "aria-hidden": true }, ends),
  );
}

/**
 * @param {App} app
 * @param {Column} column
 * @param {{label: string, value: string, change: (text: string) => Partial<Range>}} end
 */
function endInput(app, column, { label, value, change }) {
  /** @param {EventOn<HTMLInputElement>} event */
  const onchange = ({ currentTarget: input }) => {
    if (!input.validity.valid) return;
    const { conditions } = app.state;
    const range = { ...rangeOf(conditions, column.name), ...change(input.value) };
    // A date's field changes with each keystroke, and a number's only when it is done.
    const typedIn = isTime(column) ? `${label} ${column.name}` : "";
    app.go({ conditions: withRange(conditions, column.name, range) }, { typedIn });
  };
  // While a year is typed, it passes through 0002, 0020 and 0202.
  const props = isTime(column)
    ? { type: "date", min: "1000-01-01", max: "9999-12-31", value: value.slice(0, 10) }
    : { type: "number", step: "any", placeholder: "any", value };
  const input = h("input", { ...props, "aria-label": `${label} ${column.name}`, onchange });
  return h("label", {}, h("span", {}, label), input);
}

/**
 * @param {App} app
 * @param {Column} column
 * @param {Rows | undefined} facet
 */
export function rangeFacet(app, column, facet) {
  const { from, to, below } = rangeOf(app.state.conditions, column.name);
  const rows = facet?.rows.filter(([start, end]) => start !== null || end !== null) ?? [];
  const missing = facet?.rows.find((row) => !rows.includes(row))?.[2] ?? "0";
  const ticksMissing = valuesOf(app.state.conditions, column.name, "=").includes(null);
  const hasRange = Boolean(from || to || below);
  return [
    rows.length > 1 && rows.some((row) => row[2] !== "0") && histogram(app, column, rows),
    h(
      "div",
      { class: "ends" },
      endInput(app, column, { label: "From", value: from, change: (it) => ({ from: it }) }),
      below
        ? endInput(app, column, { label: "Under", value: below, change: (it) => ({ below: it }) })
        : endInput(app, column, { label: "To", value: to, change: (it) => ({ to: it }) }),
    ),
    (ticksMissing || (missing !== "0" && !hasRange)) &&
      tickRow(app, column.name, { value: null, count: missing }),
  ];
}
