// The kinds of column that the page tells apart.

/** @import {Column} from "./api.js" */

/** @param {Column | undefined} column */
export const isNumber = (column) => /^(integer|decimal|double)/.test(column?.type ?? "");

/** @param {Column | undefined} column */
export const isMeasure = (column) => column?.role === "measure" && isNumber(column);

/** @param {Column | undefined} column */
export const isTime = (column) => /^(date|timestamp)/.test(column?.type ?? "") && !column?.multi;

/**
 * Whether it is filtered by a range, and not by ticks.
 * @param {Column} column
 */
export const isRanged = (column) => isTime(column) || (isMeasure(column) && !column.multi);
