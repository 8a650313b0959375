// Writes names, values and queries as selectors and shells read them.
import { isNumber } from "./columns.js";

/** @import {Condition} from "./state.js" */
/** @import {Table} from "./table.js" */

/** @param {string} text */
export function quoted(text) {
  /** @param {string} character */
  const escape = (character) => `\\u${character.charCodeAt(0).toString(16).padStart(4, "0")}`;
  return `"${text.replace(/["\\]/g, "\\$&").replace(/\p{Cc}/gu, escape)}"`;
}

/** @param {string} name */
export function word(name) {
  return /^[\p{L}\p{Nd}_]+$/u.test(name) ? name : quoted(name);
}

/**
 * @param {Table} table
 * @param {Condition[]} conditions
 */
export function selector(table, conditions) {
  const parts = conditions.map(({ column, op, values }) => {
    const isBare = isNumber(table.columns.get(column));
    const texts = values.map((value) => {
      if (value === null) return "null";
      return isBare && /^-?\d+(\.\d+)?$/.test(value) ? value : quoted(value);
    });
    return word(column) + op + (texts.length === 1 ? texts[0] : `[${texts.join(",")}]`);
  });
  return word(table.name) + (parts.length > 0 ? `{${parts.join(", ")}}` : "");
}

/**
 * A command for a POSIX shell.
 * @param {object} query
 */
export function curlLine(query) {
  /** @param {string} text */
  const argument = (text) => `'${text.replaceAll("'", "'\\''")}'`;
  const url = new URL("v1/query", location.href).href;
  return `curl ${argument(url)} -d ${argument(JSON.stringify(query))}`;
}
