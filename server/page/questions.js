// Turns the state into one batch of queries, and its results into what the page shows.
import { batch } from "./api.js";
import { isMeasure, isRanged, isTime } from "./columns.js";
import { hasShare, headlines, settleMetric, spell } from "./metrics.js";
import { quoted, word } from "./syntax.js";
import { inPanelOrder } from "./table.js";

/** @import {Column, Records, Rows, Value} from "./api.js" */
/** @import {Metric} from "./metrics.js" */
/** @import {State} from "./state.js" */
/** @import {Table} from "./table.js" */
/**
 * @typedef {{search: string, limit: number, order: string}} Listing How a facet lists its values.
 * @typedef {object} Panel What the user has done to the facets. It changes no result.
 * @property {string} search among the columns' names
 * @property {number} limit on the facets
 * @property {Map<string, Listing>} listings
 *
 * @typedef {object} Answer
 * @property {State} state what was asked, with every choice settled
 * @property {string} version
 * @property {string | undefined} snapshot
 * @property {object[]} queries
 * @property {string | undefined} tag of their reply
 * @property {string} tableRecords
 * @property {Map<string, Rows>} facets
 * @property {{metric: Metric, value: Value, share: Value}[]} totals
 * @property {Records} records
 * @property {number} recordColumns how many they show, those within groups too
 * @property {Rows | undefined} breakdown
 * @property {Rows | undefined} trend
 */

export const FACETS_AT_ONCE = 16;
export const RECORDS_PER_PAGE = 15;
export const UNITS = ["day", "week", "month"];
const VALUES_AT_FIRST = 8;
const BREAKDOWN_BARS = 8;
const MAX_LISTED_VALUES = 20_000;
const MAX_RECORD_COLUMNS = 24;
const MAX_MEASURES_OF_ITEMS = 4;
// Counting the records that lack an attribute takes a pass over them for each one.
const MAX_COLUMNS_FOR_MISSING = 100;

/**
 * Fills in the choices that the state leaves open, or that the table cannot meet. Conditions stay,
 * since dropping one would answer another question.
 * @param {Table} table
 * @param {State} state
 * @returns {State}
 */
export function settle(table, state) {
  const attributes = [...table.columns.values()].filter(
    (column) => !isRanged(column) && !table.unlisted.has(column.name),
  );
  const [plainest] = inPanelOrder(table, attributes);
  return {
    ...state,
    ...settleMetric(table, state),
    by: table.columns.has(state.by) ? state.by : (plainest?.name ?? ""),
    time: isTime(table.columns.get(state.time)) ? state.time : table.time,
    unit: UNITS.includes(state.unit) ? state.unit : table.unit,
    sort: table.columns.get(state.sort)?.multi === false ? state.sort : "",
  };
}

/**
 * @param {Table} table
 * @param {Panel} panel
 * @param {string} name
 * @returns {Listing}
 */
export function listingOf(table, panel, name) {
  const usual = table.ordinal.has(name)
    ? { search: "", limit: 12, order: "value" }
    : { search: "", limit: VALUES_AT_FIRST, order: "-count" };
  return panel.listings.get(name) ?? usual;
}

/**
 * The columns whose names hold the panel's search.
 * @param {Table} table
 * @param {Panel} panel
 */
export function foundColumns(table, panel) {
  const text = panel.search.trim().toLowerCase();
  return [...table.columns.values()].filter((column) => column.name.toLowerCase().includes(text));
}

/**
 * @param {Table} table
 * @param {Panel} panel
 * @param {Column} column
 * @returns {object[]} its facet, unless that would be slow and of no use
 */
function facetOf(table, panel, column) {
  const { name } = column;
  if (isRanged(column)) {
    const edges = table.edges.get(name);
    return [{ column: name, missing: true, ...(edges ? { edges } : { buckets: 40 }) }];
  }
  const { search, limit, order } = listingOf(table, panel, name);
  if (!search && table.unlisted.has(name)) return [];
  return [{ column: name, limit, order, ...(search ? { search } : { missing: true }) }];
}

/**
 * @param {Table} table
 * @param {State} state
 * @param {Panel} panel
 */
function facetsQuery(table, { conditions }, panel) {
  const query = { table: table.name, conditions };
  /** @param {Column[]} columns */
  const facetsOf = (columns) => columns.flatMap((column) => facetOf(table, panel, column));
  // A column that is called "*" takes that word's meaning away.
  if (panel.search.trim() || table.columns.has("*")) {
    return { ...query, facets: facetsOf(foundColumns(table, panel).slice(0, panel.limit)) };
  }
  const columns = [...table.columns.values()];
  const filtered = conditions.map((condition) => condition.column);
  const ranged = table.ranged.map((column) => column.name);
  // "*" finds no measures, and these have no histogram: each end of a range could meet another item.
  const ofItems = columns
    .filter((column) => isMeasure(column) && column.multi && column.parent)
    .slice(0, MAX_MEASURES_OF_ITEMS)
    .map((column) => column.name);
  const named = new Set([
    ...filtered,
    ...ranged,
    ...ofItems,
    ...table.ordinal,
    ...panel.listings.keys(),
  ]);
  const leftOut = columns.filter((column) => isTime(column) || table.unlisted.has(column.name));
  const facets = [
    ...facetsOf(columns.filter((column) => named.has(column.name))),
    { column: "*", limit: VALUES_AT_FIRST, missing: columns.length <= MAX_COLUMNS_FOR_MISSING },
    ...leftOut.map((column) => `-${quoted(column.name)}`),
  ];
  return { ...query, facets, max_facets: panel.limit };
}

/**
 * Every matching record, in the chosen order.
 * @param {State} state settled
 */
export function recordsQuery({ table, conditions, sort, order }) {
  const terms = sort ? [(order === "desc" ? "-" : "") + quoted(sort)] : [];
  return { table, conditions, records: { order_by: terms } };
}

/**
 * The bars of the breakdown, or without one, the total.
 * @param {Table} table
 * @param {State} state settled
 */
export function breakdownQuery(table, state) {
  const { by, conditions } = state;
  const query = { table: table.name, conditions, metrics: [spell(state)] };
  if (!by) return query;
  const column = table.columns.get(by);
  const group = column?.type === "timestamp" ? `day(${word(by)})` : by;
  return { ...query, group_by: [group], limit: BREAKDOWN_BARS };
}

/**
 * The conditions are its scope, because a facet would drop those on its own column.
 * @param {State} state settled
 */
function trendQuery(state) {
  const facets = state.time ? [{ column: state.time, interval: state.unit }] : [];
  return { table: state.table, scope: state.conditions, metrics: [spell(state)], facets };
}

/**
 * @param {Table} table
 * @param {State} state settled
 */
function pageOfRecords(table, state) {
  const inUse = new Set([
    state.by,
    state.of,
    state.sort,
    ...state.conditions.map((it) => it.column),
  ]);
  const all = [...table.columns.values()];
  const filled = all.filter((column) => isRanged(column) || table.common.has(column.name));
  const usual = all.length > MAX_RECORD_COLUMNS ? filled.slice(0, MAX_RECORD_COLUMNS) : all;
  const columns = all.filter((it) => usual.includes(it) || inUse.has(it.name)).map((it) => it.name);
  const offset = (state.page - 1) * RECORDS_PER_PAGE;
  return { ...recordsQuery(state).records, columns, limit: RECORDS_PER_PAGE, offset };
}

/**
 * @param {Table} table
 * @param {State} wish
 * @param {Panel} panel
 * @param {AbortSignal} signal
 * @returns {Promise<Answer>}
 */
export async function ask(table, wish, panel, signal) {
  const state = settle(table, wish);
  const shown = headlines(table, { metric: state.metric, of: state.of });
  const shared = shown.filter(hasShare);
  const metrics = [...shown.map(spell), ...shared.map((it) => `share(${spell(it)})`)];
  const page = pageOfRecords(table, state);
  const queries = [
    { table: table.name },
    { ...recordsQuery(state), metrics, records: page },
    facetsQuery(table, state, panel),
    breakdownQuery(table, state),
    trendQuery(state),
  ];
  const { results, tag } = await batch(queries, signal);
  const [whole, totals, filters, breakdown, trend] = results;

  const facets = new Map(Object.entries(filters.facets ?? {}));
  for (const [name, facet] of facets) {
    if (Number(facet.total) > MAX_LISTED_VALUES) table.unlisted.add(name);
  }
  const [values] = totals.rows;
  return {
    state,
    version: totals.version,
    snapshot: totals.snapshot,
    queries,
    tag,
    tableRecords: String(whole.rows[0][0]),
    facets,
    totals: shown.map((metric, i) => ({
      metric,
      value: values[i],
      share: hasShare(metric) ? values[shown.length + shared.indexOf(metric)] : null,
    })),
    records: /** @type {Records} */ (totals.records),
    recordColumns: page.columns.length,
    breakdown: state.by ? breakdown : undefined,
    trend: Object.values(trend.facets ?? {}).at(0),
  };
}
