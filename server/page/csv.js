// Downloads rows as CSV, with the cells that `promsel query --format csv` would write.
import { batch } from "./api.js";
import { isNumber } from "./columns.js";
import { isGroup } from "./groups.js";
import { breakdownQuery, recordsQuery } from "./questions.js";

/** @import {Cell, Records} from "./api.js" */
/** @import {Answer} from "./questions.js" */
/** @import {Table} from "./table.js" */

const MAX_ROWS = 100_000;
const MAX_CELLS = 5_000_000;
const BYTE_ORDER_MARK = "\uFEFF"; // without it, Excel reads the file in a local encoding

/** A sign before nothing but digits and points, as in "-5" or "-", computes nothing. */
const FORMULA = /^[\t\r]|^[ \n]*([=@]|[+-](?![\d.]*$))/;

/** @param {string} text */
function textField(text) {
  const safe = FORMULA.test(text) ? `'${text}` : text;
  return /^$|^null$|[,";\t\r\n]/i.test(safe) ? `"${safe.replaceAll('"', '""')}"` : safe;
}

/**
 * @param {Cell} cell
 * @param {boolean} isNumeric
 */
function field(cell, isNumeric) {
  if (cell === null) return "";
  if (isGroup(cell)) return textField(cell.json);
  if (Array.isArray(cell)) return textField(cell.join("|"));
  return isNumeric && Number.isFinite(Number(cell)) ? String(cell) : textField(String(cell));
}

/**
 * The name of a file that was cut short says so.
 * @param {string} stem
 * @param {Records} content
 * @param {boolean[]} numeric by column
 */
function save(stem, { columns, rows, total }, numeric) {
  // Readers skip blank lines, so a row of one missing value has to say so.
  const lines = rows.map(
    (row) => row.map((cell, i) => field(cell, numeric[i])).join(",") || "NULL",
  );
  const text = [columns.map(textField).join(","), ...lines, ""].join("\r\n");
  const link = document.createElement("a");
  link.href = URL.createObjectURL(new Blob([BYTE_ORDER_MARK, text], { type: "text/csv" }));
  link.download = `${stem}${rows.length < Number(total) ? `-first-${rows.length}-of-${total}` : ""}.csv`;
  link.click();
  setTimeout(() => URL.revokeObjectURL(link.href), 60_000);
}

/**
 * How many rows a download holds at most.
 * @param {number} columns
 */
export function maxRows(columns) {
  return Math.min(MAX_ROWS, Math.floor(MAX_CELLS / columns));
}

/**
 * Asks the snapshot on the screen. A version's number comes again if the table is dropped and made
 * anew, so if that is all there is to ask by, the screen's own queries must still have their tag.
 * @param {Answer} answer
 * @param {object} query
 */
async function askAsShown({ version, snapshot, queries, tag }, query) {
  /** @param {object[]} some */
  const ask = (some) => batch(some.map((it) => ({ ...it, as_of: snapshot ?? Number(version) })));
  const { results } = await ask([query]);
  if (snapshot) return results[0];
  const { tag: tagNow } = await ask(queries);
  if (tag && tagNow && tagNow !== tag) {
    throw new Error("the table has been replaced since it was shown; reload the page");
  }
  return results[0];
}

/**
 * @param {Table} table
 * @param {Answer} answer whose version is read
 */
export async function saveRecords(table, answer) {
  const { state, version } = answer;
  const query = recordsQuery(state);
  const records = { ...query.records, limit: maxRows(table.columns.size) };
  const result = await askAsShown(answer, { ...query, records });
  const content = /** @type {Records} */ (result.records);
  const numeric = content.columns.map((name) => isNumber(table.columns.get(name)));
  save(`${table.name}-v${version}`, content, numeric);
}

/**
 * @param {Table} table
 * @param {Answer} answer whose version is read
 */
export async function saveBreakdown(table, answer) {
  const { state, version } = answer;
  const result = await askAsShown(answer, { ...breakdownQuery(table, state), limit: maxRows(2) });
  const numeric = [isNumber(table.columns.get(state.by)), true];
  save(`${table.name}-v${version}-by-${state.by}`, result, numeric);
}
