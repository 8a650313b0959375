// Opens a table: its columns, and from one survey, how each is best shown.
import { batch, describe } from "./api.js";
import { isMeasure, isRanged, isTime } from "./columns.js";
import { DAY_MS } from "./format.js";
import { valuesOf } from "./groups.js";
import { word } from "./syntax.js";

/** @import {Column, Field, Records, Value} from "./api.js" */
/**
 * @typedef {object} Table
 * @property {string} name
 * @property {Map<string, Column>} columns in the table's order
 * @property {Map<string, Field>} groups of nested fields
 * @property {Column[]} ranged those whose histograms are shown unasked
 * @property {Map<string, string[]>} edges of the histograms, for the measures that were surveyed
 * @property {Set<string>} unlisted attributes with too many values to list; grows as they are found
 * @property {Set<string>} common attributes that most records have
 * @property {Set<string>} varied attributes with many values
 * @property {Set<string>} ordinal attributes such as sizes, which read best in natural order
 * @property {string} time the column for the trend, or empty
 * @property {string} unit for the trend
 */

const SAMPLE_RECORDS = 1000;
const SAMPLE_COLUMNS = 60;
const MAX_HISTOGRAMS = 6;
const HISTOGRAM_BARS = 24;

/**
 * Round edges from `low` to `high`; none where doubles could not spell them.
 * @param {Column} column
 * @param {number} low
 * @param {number} high
 */
function roundEdges(column, low, high) {
  const places = column.type === "double" ? 9 : Number(/\d/.exec(column.type)?.[0] ?? 0);
  const least = Math.max((high - low) / HISTOGRAM_BARS, 10 ** -places);
  const exponent = Math.floor(Math.log10(least));
  const step = 10 ** exponent * ([1, 2, 5].find((it) => it * 10 ** exponent >= least) ?? 10);
  if (!(high > low) || Math.max(-low, high) / Math.min(step, 1) > 1e14) return [];
  const edges = [];
  for (let i = Math.floor(low / step); i <= Math.floor(high / step) + 1; i++) {
    edges.push((i * step).toFixed(Math.max(0, -exponent)));
  }
  return edges;
}

/**
 * @param {Table} table
 * @param {string} name
 * @param {unknown[][]} sample each record's values
 */
function judgeAttribute(table, name, sample) {
  const values = sample.flat();
  const distinct = [...new Set(values)];
  if (distinct.length > Math.max(200, 0.8 * values.length)) table.unlisted.add(name);
  if (values.length > sample.length / 2) table.common.add(name);
  if (distinct.length > 50) table.varied.add(name);
  const startWithDigits = distinct.every((value) => /^-?\d/.test(String(value)));
  if (startWithDigits && distinct.length > 1 && distinct.length <= 10) table.ordinal.add(name);
}

/**
 * @param {Value} first
 * @param {Value} last
 */
function unitForSpan(first, last) {
  const days = (Date.parse(String(last)) - Date.parse(String(first))) / DAY_MS;
  if (days > 730) return "month";
  return days > 120 ? "week" : "day";
}

/**
 * Counting every value of a nearly unique attribute is slow, so a sample finds those beforehand.
 * Histograms leave the outer records to open ranges, lest one outlier squeeze the rest into a bar.
 * @param {Table} table
 * @param {AbortSignal} signal
 */
async function survey(table, signal) {
  const measures = table.ranged.filter(isMeasure);
  const sampled = [...table.columns.values()]
    .filter((column) => !isRanged(column))
    .slice(0, SAMPLE_COLUMNS);
  const metrics = measures.flatMap(({ name }) =>
    [0.01, 0.98].map((level) => `approx_quantile(${word(name)},${level})`),
  );
  if (table.time) metrics.push(`min(${word(table.time)})`, `max(${word(table.time)})`);
  const columns = sampled.map((column) => column.name);
  const records = columns.length > 0 ? { columns, limit: SAMPLE_RECORDS } : null;
  const [result] = (await batch([{ table: table.name, metrics, records }], signal)).results;

  const figures = [...result.rows[0]];
  for (const column of measures) {
    const edges = roundEdges(column, Number(figures.shift()), Number(figures.shift()));
    if (edges.length > 0) table.edges.set(column.name, edges);
  }
  if (table.time) table.unit = unitForSpan(figures[0], figures[1]);
  const sample = /** @type {Records} */ (result.records);
  for (const column of sampled) {
    judgeAttribute(table, column.name, valuesOf(sample, column, table.groups));
  }
}

/**
 * @param {string} name
 * @param {AbortSignal} signal
 */
export async function openTable(name, signal) {
  const { columns, groups = [], key, partition_by: partition } = await describe(name, signal);
  const times = columns.filter(isTime);
  const time = times.find((column) => column.name === partition) ?? times.at(0);
  const others = columns.filter((column) => isRanged(column) && column !== time);
  /** @type {Table} */
  const table = {
    name,
    columns: new Map(columns.map((column) => [column.name, column])),
    groups: new Map(groups.map((group) => [group.name, group])),
    ranged: [...(time ? [time] : []), ...others].slice(0, MAX_HISTOGRAMS),
    edges: new Map(),
    unlisted: new Set(key.length === 1 ? key : []),
    common: new Set(),
    varied: new Set(),
    ordinal: new Set(),
    time: time?.name ?? "",
    unit: "day",
  };
  await survey(table, signal);
  return table;
}

/**
 * The columns that are easiest to pick from come first. The order does not depend on the filters,
 * so that no facet jumps away from under the pointer.
 * @param {Table} table
 * @param {Column[]} columns
 */
export function inPanelOrder(table, columns) {
  /** @param {Column} column */
  const rank = (column) => {
    if (isRanged(column)) return isTime(column) ? 0 : 1;
    if (table.unlisted.has(column.name)) return 4;
    if (!table.common.has(column.name)) return 3;
    return table.varied.has(column.name) ? 2 : 0;
  };
  return columns.toSorted((a, b) => rank(a) - rank(b));
}
