// The metric by day, week or month.
import { isTime } from "./columns.js";
import { h } from "./dom.js";
import { DAY_MS, compact, date } from "./format.js";
import { figure, title } from "./metrics.js";
import { UNITS, settle } from "./questions.js";
import { describeRange, rangeOfRow, withRange } from "./ranges.js";
import { barChart } from "./view-bars.js";
import { button, card, select } from "./view-controls.js";

/** @import {Column, Value} from "./api.js" */
/** @import {App} from "./app.js" */
/** @import {Answer} from "./questions.js" */
/** @import {State} from "./state.js" */
/** @import {Table} from "./table.js" */

const DAYS_IN = new Map([
  ["day", 1],
  ["week", 7],
  ["month", 365.2425 / 12],
]);

/**
 * Round values that span `values` and 0, from the top down.
 * @param {number[]} values
 */
function gridLines(values) {
  const low = values.reduce((a, b) => Math.min(a, b), 0);
  const high = values.reduce((a, b) => Math.max(a, b), 0) || Number(low === 0);
  const least = Math.max((high - low) / 4, values.every(Number.isInteger) ? 1 : 0);
  const power = 10 ** Math.floor(Math.log10(least));
  const step = power * ([1, 2, 5].find((it) => it * power >= least) ?? 10);
  const top = Math.ceil(high / step);
  return Array.from({ length: top - Math.floor(low / step) + 1 }, (_, i) => (top - i) * step);
}

/**
 * Bars are placed by their dates, because a long trend lists no empty periods.
 * @param {App} app
 * @param {Table} table
 * @param {State} state
 * @param {Value[][]} rows
 */
function plot(app, table, state, rows) {
  const column = /** @type {Column} */ (table.columns.get(state.time));
  const starts = rows.map(([start]) => String(start));
  const period = DAY_MS * (DAYS_IN.get(state.unit) ?? 1);
  const bars = rows.map((row, i) => ({
    slot: Math.round((Date.parse(starts[i]) - Date.parse(starts[0])) / period),
    value: Number(row[2]) || 0,
  }));
  const lines = gridLines(bars.map((bar) => bar.value));
  const ends = new Set([starts[0], starts[starts.length - 1]]);
  /** @param {number} i */
  const range = (i) => rangeOfRow(column, rows[i]);
  return h(
    "div",
    { class: "plot" },
    h(
      "div",
      { class: "grid", "aria-hidden": true },
      lines.map((line) => h("span", {}, compact(line))),
    ),
    barChart(app, {
      label: "Trend",
      bars,
      low: lines[lines.length - 1],
      high: lines[0],
      describe: (i) => [describeRange(column, range(i)), figure(table, state, rows[i][2])],
      pick: (i) => app.go({ conditions: withRange(app.state.conditions, column.name, range(i)) }),
    }),
    h(
      "div",
      { class: "dates" },
      [...ends].map((it) => h("span", {}, date(it, state.unit === "month" ? "month" : "day"))),
    ),
  );
}

/**
 * @param {App} app
 * @param {Table} table
 * @param {Answer} answer
 */
export function trend(app, table, { state, trend: periods }) {
  if (!periods) return null;
  const chosen = settle(table, app.state);
  const times = [...table.columns.values()].filter(isTime).map((column) => column.name);
  const units = UNITS.map((unit) =>
    button(
      { class: "segment", "aria-pressed": unit === chosen.unit },
      () => app.go({ unit }),
      unit,
    ),
  );
  return card(
    "trend",
    [
      h("h2", {}, `${title(state)} over time`),
      times.length > 1 &&
        select("Column of the trend", times, chosen.time, (time) => app.go({ time })),
      h("div", { class: "actions segments", role: "group", "aria-label": "Period" }, units),
    ],
    periods.rows.length > 0
      ? plot(app, table, state, periods.rows)
      : h("p", { class: "note" }, `No matching record has a value for ${state.time}.`),
  );
}
