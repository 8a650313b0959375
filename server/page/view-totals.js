// The headline figures, and the choice of the metric that the charts show.
import { h } from "./dom.js";
import { percent } from "./format.js";
import { FUNCTIONS, argumentsOf, figure, settleMetric, spell, title } from "./metrics.js";
import { button, select } from "./view-controls.js";

/** @import {App} from "./app.js" */
/** @import {Answer} from "./questions.js" */
/** @import {Table} from "./table.js" */

/**
 * @param {App} app
 * @param {Table} table
 */
export function metricPicker(app, table) {
  const { metric, of } = settleMetric(table, app.state);
  const functions = [...FUNCTIONS].filter(
    ([it]) => it === "count" || argumentsOf(table, it).length > 0,
  );
  const columns = argumentsOf(table, metric).map((column) => column.name);
  return h(
    "div",
    { id: "metric" },
    h("span", { class: "note" }, "Metric"),
    select("Metric", functions, metric, (it) => app.go(settleMetric(table, { metric: it, of }))),
    columns.length > 0 && select("Column of the metric", columns, of, (it) => app.go({ of: it })),
  );
}

/**
 * @param {App} app
 * @param {Table} table
 * @param {Answer} answer
 */
export function totals(app, table, answer) {
  const tiles = answer.totals.map(({ metric, value, share }) => {
    const text = figure(table, metric, value);
    const isChosen = spell(metric) === spell(answer.state);
    return button(
      { class: "card total", "aria-pressed": isChosen, "--length": text.length },
      () => app.go(metric),
      h("span", { class: "name" }, title(metric)),
      h("strong", { title: String(value ?? "") }, text),
      share !== null &&
        h("span", { class: "share", "--share": Number(share) }, `${percent(share)} of all`),
    );
  });
  return h("div", { id: "totals", role: "group", "aria-label": "Totals", tabindex: -1 }, tiles);
}
