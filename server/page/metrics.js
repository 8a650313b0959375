// The metrics that the page offers.
import { isMeasure, isNumber } from "./columns.js";
import { exact, rounded } from "./format.js";
import { word } from "./syntax.js";

/** @import {Column, Value} from "./api.js" */
/** @import {Table} from "./table.js" */
/** @typedef {{metric: string, of: string}} Metric */

export const FUNCTIONS = new Map([
  ["count", "Records"],
  ["sum", "Total"],
  ["avg", "Average"],
  ["median", "Median"],
  ["min", "Lowest"],
  ["max", "Highest"],
  ["count_distinct", "Distinct"],
]);

/** @type {Metric} */
export const COUNT = { metric: "count", of: "" };

/** @param {Metric} it */
export const spell = ({ metric, of }) => (metric === "count" ? metric : `${metric}(${word(of)})`);

/** @param {Metric} it */
export const title = ({ metric, of }) => `${FUNCTIONS.get(metric)} ${of}`.trim();

/** @param {Metric} it */
export const hasShare = ({ metric }) => ["count", "sum", "count_distinct"].includes(metric);

/**
 * Only doubles that were computed are rounded.
 * @param {Table} table
 * @param {Metric} it
 * @param {Value} value
 */
export function figure(table, { metric, of }, value) {
  if (value === null) return "–";
  const isDouble = table.columns.get(of)?.type === "double";
  const isComputed = metric === "avg" || (isDouble && (metric === "sum" || metric === "median"));
  return isComputed ? rounded(value) : exact(value);
}

/**
 * The columns that a function can take.
 * @param {Table} table
 * @param {string} metric
 * @returns {Column[]}
 */
export function argumentsOf(table, metric) {
  if (metric === "count" || !FUNCTIONS.has(metric)) return [];
  return [...table.columns.values()].filter((it) => metric === "count_distinct" || isNumber(it));
}

/**
 * The nearest metric to `wish` that the table has. Amounts tend to be a table's last measure.
 * @param {Table} table
 * @param {Metric} wish
 * @returns {Metric}
 */
export function settleMetric(table, { metric, of }) {
  const columns = argumentsOf(table, metric);
  const column =
    columns.find((it) => it.name === of) ?? columns.findLast(isMeasure) ?? columns.at(0);
  return column ? { metric, of: column.name } : COUNT;
}

/**
 * The headline figures, which include the chosen one.
 * @param {Table} table
 * @param {Metric} chosen
 */
export function headlines(table, chosen) {
  const named = table.columns.get(chosen.of);
  const measure = isMeasure(named) ? named : [...table.columns.values()].findLast(isMeasure);
  const usual = measure
    ? ["sum", "avg", "max"].map((metric) => ({ metric, of: measure.name }))
    : [];
  const all = [COUNT, ...usual];
  return all.some((it) => spell(it) === spell(chosen)) ? all : [...all.slice(0, 3), chosen];
}
