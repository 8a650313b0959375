// The filters in force, each of which can be removed.
import { h } from "./dom.js";
import { describeRange, rangeOf } from "./ranges.js";
import { toggled, valuesOf } from "./state.js";
import { button, icon, valueLabel } from "./view-controls.js";

/** @import {App} from "./app.js" */
/** @import {Child} from "./dom.js" */
/** @import {Condition} from "./state.js" */

/**
 * @param {App} app
 * @param {string} column
 */
function chipsOf(app, column) {
  const { conditions } = app.state;
  /** @type {(id: unknown, label: Child, rest: () => Condition[]) => Child} */
  const chip = (id, label, rest) =>
    button(
      { class: "chip", key: JSON.stringify([column, id]) },
      () => app.go({ conditions: rest() }),
      h("span", { class: "unseen" }, "Remove "),
      h("bdi", { class: "column" }, column),
      " ",
      h("span", { class: "name" }, label),
      icon("close"),
    );
  const ticks = valuesOf(conditions, column, "=").map((value) =>
    chip(value, valueLabel(value), () => toggled(conditions, column, value)),
  );
  const unbounded = conditions.filter((it) => it.column !== column || it.op === "=");
  if (unbounded.length === conditions.length) return ticks;
  const range = describeRange(app.table?.columns.get(column), rangeOf(conditions, column));
  return [...ticks, chip(0, range, () => unbounded)];
}

/** @param {App} app */
export function chips(app) {
  const columns = [...new Set(app.state.conditions.map((condition) => condition.column))];
  return h(
    "div",
    { id: "chips", role: "group", "aria-label": "Filters in force", tabindex: -1 },
    columns.flatMap((column) => chipsOf(app, column)),
    columns.length > 0
      ? button({ class: "link" }, () => app.go({ conditions: [] }), "Clear all")
      : h("p", { class: "note" }, "All records. Tick a value or pick a bar to narrow them."),
  );
}
