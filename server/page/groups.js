// Cells that hold a group of nested fields.

/** @import {Cell, Field, Group, Records} from "./api.js" */

const TOKEN = /"[^"\\]*(?:\\.[^"\\]*)*":?|[[\]{},]/g;

/**
 * @param {Cell} cell
 * @returns {cell is Group}
 */
export const isGroup = (cell) => typeof cell === "object" && cell !== null && !Array.isArray(cell);

/**
 * A line for each item of a repeated group, with spaces and without the quotes of plain names.
 * @param {Group} group
 */
export function linesOf({ json }) {
  let depth = 0;
  /** @param {string} token */
  const respell = (token) => {
    if (token.endsWith(":")) return `${token.replace(/^"([\w$]+)"/, "$1")} `;
    if (token === ",") return depth === 1 ? "\n" : ", ";
    if ("[{".includes(token)) return depth++ === 0 ? "" : token;
    return "]}".includes(token) && --depth === 0 ? "" : token;
  };
  return json.replace(TOKEN, respell).split("\n");
}

/**
 * What each of the records has for a field, which may have come in a group.
 * @param {Records} records
 * @param {Field} field
 * @param {Map<string, Field>} groups
 * @returns {unknown[][]}
 */
export function valuesOf(records, field, groups) {
  const index = records.columns.indexOf(field.name);
  const parent = groups.get(field.parent ?? "");
  if (index >= 0 || !parent) {
    return records.rows.map(({ [index]: cell }) =>
      [isGroup(cell) ? JSON.parse(cell.json) : cell].flat().filter((it) => it !== null),
    );
  }
  const name = field.name.slice(parent.name.length + 1);
  /** @param {unknown} item */
  const member = (item) => {
    if (field.anonymous) return item;
    return Object.entries(Object(item)).find(([key]) => key === name)?.[1] ?? [];
  };
  return valuesOf(records, parent, groups).map((items) => items.flatMap(member));
}
