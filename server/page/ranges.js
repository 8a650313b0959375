// Ranges of numbers and times: as conditions, and in words.
import { isTime } from "./columns.js";
import { date, dayBefore, exact } from "./format.js";
import { valuesOf, without } from "./state.js";

/** @import {Column, Value} from "./api.js" */
/** @import {Condition, Operator} from "./state.js" */
/** @typedef {{from: string, to: string, below: string}} Range An empty bound is open. */

/**
 * @param {Condition[]} conditions
 * @param {string} column
 * @returns {Range}
 */
export function rangeOf(conditions, column) {
  /** @param {Operator} op */
  const bound = (op) => valuesOf(conditions, column, op)[0] ?? "";
  return { from: bound(">="), to: bound("<="), below: bound("<") };
}

/**
 * The range of a facet's row, which leaves its end out. People name the last day or whole number.
 * @param {Column} column
 * @param {Value[]} row
 * @returns {Range}
 */
export function rangeOfRow(column, row) {
  const [from, end] = [String(row[0] ?? ""), String(row[1] ?? "")];
  if (/^\d{4}-\d\d-\d\d$/.test(end)) return { from, to: dayBefore(end), below: "" };
  if (end && column.type === "integer") return { from, to: String(BigInt(end) - 1n), below: "" };
  return { from, to: "", below: end };
}

/**
 * Makes `range` the column's only filter.
 * @param {Condition[]} conditions
 * @param {string} column
 * @param {Range} range
 */
export function withRange(conditions, column, { from, to, below }) {
  /** @type {Condition[]} */
  const bounds = [
    { column, op: ">=", values: [from] },
    { column, op: "<=", values: [to] },
    { column, op: "<", values: [below] },
  ];
  return [...without(conditions, column), ...bounds.filter((it) => it.values[0])];
}

/**
 * @param {Column | undefined} column
 * @param {Range} range
 */
export function describeRange(column, range) {
  const [from, to, below] = [range.from, range.to, range.below].map((bound) =>
    isTime(column) ? date(bound) : exact(bound),
  );
  const end = [to, below && `under ${below}`].filter(Boolean).join(" and ");
  if (!end) return `from ${from}`;
  if (!from) return to ? `up to ${end}` : end;
  return from === end ? from : `${from} to ${end}`;
}

/**
 * Whether two ranges share a value. Only the shading of bars depends on it, so doubles will do.
 * @param {Column} column
 * @param {Range} a
 * @param {Range} b
 */
export function overlap(column, a, b) {
  /** @type {(x: string, y: string) => number} */
  const compare = (x, y) => {
    if (!isTime(column)) return Number(x) - Number(y);
    const isByDay = Math.min(x.length, y.length) <= 10;
    return isByDay ? x.slice(0, 10).localeCompare(y.slice(0, 10)) : Date.parse(x) - Date.parse(y);
  };
  /** @type {(x: Range, y: Range) => boolean} */
  const precedes = ({ to, below }, { from }) =>
    from !== "" &&
    ((to !== "" && compare(to, from) < 0) || (below !== "" && compare(below, from) <= 0));
  return !precedes(a, b) && !precedes(b, a);
}
