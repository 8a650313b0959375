// What the user has chosen, and its spelling in the URL. A state is never changed, only replaced.

/**
 * @typedef {"=" | ">=" | "<=" | "<"} Operator
 * @typedef {{column: string, op: Operator, values: (string | null)[]}} Condition
 * @typedef {object} State An empty text leaves the choice to the table.
 * @property {string} table
 * @property {Condition[]} conditions
 * @property {string} metric a function, such as "sum"
 * @property {string} of its column
 * @property {string} by the breakdown's column
 * @property {string} time the trend's column
 * @property {string} unit the trend's unit
 * @property {string} sort the records' column
 * @property {string} order "desc" or empty
 * @property {number} page of the records, from 1
 */

const CHOICES = /** @type {const} */ (["metric", "of", "by", "time", "unit", "sort", "order"]);

/** @type {[string, Operator][]} */
const PREFIXES = [
  ["is.", "="],
  ["from.", ">="],
  ["to.", "<="],
  ["below.", "<"],
];

/**
 * @param {Condition[]} conditions
 * @param {string} column
 * @param {Operator} op
 */
export function valuesOf(conditions, column, op) {
  return conditions.find((it) => it.column === column && it.op === op)?.values ?? [];
}

/**
 * Replaces one condition where it stands. No values remove it.
 * @param {Condition[]} conditions
 * @param {string} column
 * @param {Operator} op
 * @param {(string | null)[]} values
 */
export function withValues(conditions, column, op, values) {
  const at = conditions.findIndex((it) => it.column === column && it.op === op);
  const changed = [...conditions];
  changed[at < 0 ? changed.length : at] = { column, op, values };
  return changed.filter((it) => it.values.length > 0);
}

/**
 * @param {Condition[]} conditions
 * @param {string} column
 * @param {string | null} value
 */
export function toggled(conditions, column, value) {
  const ticks = valuesOf(conditions, column, "=");
  const values = ticks.includes(value) ? ticks.filter((it) => it !== value) : [...ticks, value];
  return withValues(conditions, column, "=", values);
}

/**
 * @param {Condition[]} conditions
 * @param {string} column
 */
export function without(conditions, column) {
  return conditions.filter((it) => it.column !== column);
}

/**
 * @param {string} search the URL's query
 * @returns {State}
 */
export function readState(search) {
  const parameters = new URLSearchParams(search);
  /** @type {Condition[]} */
  let conditions = [];
  /** @type {(column: string, op: Operator, value: string | null) => void} */
  const add = (column, op, value) => {
    const earlier = op === "=" ? valuesOf(conditions, column, op) : [];
    conditions = withValues(conditions, column, op, [...new Set([...earlier, value])]);
  };
  for (const [name, value] of parameters) {
    const [prefix, op] = PREFIXES.find(([it]) => name.startsWith(it)) ?? [];
    if (prefix && op) add(name.slice(prefix.length), op, value);
    else if (name === "missing") add(value, "=", null);
  }
  const [metric, of, by, time, unit, sort, order] = CHOICES.map((it) => parameters.get(it) ?? "");
  const page = Math.max(1, parseInt(parameters.get("page") ?? "") || 1);
  const table = parameters.get("table") ?? "";
  return { table, conditions, metric, of, by, time, unit, sort, order, page };
}

/** @param {State} state */
export function writeState(state) {
  const parameters = new URLSearchParams(state.table ? { table: state.table } : {});
  for (const { column, op, values } of state.conditions) {
    const prefix = PREFIXES.find(([, it]) => it === op)?.[0];
    for (const value of values) {
      if (value === null) parameters.append("missing", column);
      else parameters.append(prefix + column, value);
    }
  }
  for (const name of CHOICES) if (state[name]) parameters.set(name, state[name]);
  if (state.page > 1) parameters.set("page", String(state.page));
  return `?${parameters}`;
}
