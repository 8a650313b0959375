// The metric by the values of one column, largest first.
import { maxRows, saveBreakdown } from "./csv.js";
import { h } from "./dom.js";
import { counted, percent } from "./format.js";
import { figure, spell, title } from "./metrics.js";
import { settle } from "./questions.js";
import { toggled } from "./state.js";
import { button, card, downloadButton, select, valueLabel } from "./view-controls.js";

/** @import {Rows} from "./api.js" */
/** @import {App} from "./app.js" */
/** @import {Answer} from "./questions.js" */
/** @import {Table} from "./table.js" */

/**
 * @param {App} app
 * @param {Table} table
 * @param {Answer} answer
 * @param {Rows} groups
 */
function bars(app, table, { state, totals }, { rows }) {
  const sizes = rows.map((row) => Number(row[1]));
  const longest = Math.max(...sizes.map(Math.abs)) || 1;
  const whole = Number(totals.find((it) => spell(it.metric) === spell(state))?.value);
  const hasShares = ["count", "sum"].includes(state.metric) && whole > 0;
  return rows.map(([value, amount], i) => {
    const text = value === null ? null : String(value);
    const kind = sizes[i] < 0 ? "track negative" : "track";
    return button(
      { class: "group", key: JSON.stringify(text) },
      () => app.go({ conditions: toggled(app.state.conditions, state.by, text) }),
      h("span", { class: "name" }, valueLabel(value)),
      h("span", { class: kind, "--share": Math.abs(sizes[i]) / longest }),
      h("span", { class: "figure" }, figure(table, state, amount)),
      h("span", { class: "count" }, hasShares && amount !== null && percent(sizes[i] / whole)),
    );
  });
}

/**
 * @param {App} app
 * @param {Table} table
 * @param {Answer} answer
 */
export function breakdown(app, table, answer) {
  const groups = answer.breakdown;
  if (!groups) return null;
  const rows = Number(groups.total);
  const save = () => saveBreakdown(table, answer);
  return card(
    "breakdown",
    [
      h("h2", {}, `${title(answer.state)} by`),
      select("Break down by", [...table.columns.keys()], settle(table, app.state).by, (by) =>
        app.go({ by }),
      ),
      downloadButton(app, { what: "the breakdown", rows, maxRows: maxRows(2), save }),
    ],
    h("div", { class: "groups" }, bars(app, table, answer, groups)),
    rows > groups.rows.length &&
      h("p", { class: "note" }, `The top ${groups.rows.length} of ${counted(rows, "value")}`),
  );
}
