// A page of the matching records.
import { isMeasure } from "./columns.js";
import { maxRows, saveRecords } from "./csv.js";
import { h } from "./dom.js";
import { counted, exact } from "./format.js";
import { isGroup, linesOf } from "./groups.js";
import { RECORDS_PER_PAGE } from "./questions.js";
import { button, card, downloadButton, icon, valueLabel } from "./view-controls.js";

/** @import {Cell, Column, Group} from "./api.js" */
/** @import {App} from "./app.js" */
/** @import {Answer} from "./questions.js" */
/** @import {State} from "./state.js" */
/** @import {Table} from "./table.js" */

const MAX_ITEMS = 100;

/**
 * Presses sort upwards, then downwards, then not at all.
 * @param {App} app
 * @param {State} shown
 * @param {Column} column
 */
function heading(app, shown, column) {
  const { name } = column;
  const isSorted = shown.sort === name;
  const isDescending = isSorted && shown.order === "desc";
  const direction = isDescending ? "descending" : "ascending";
  const next = { sort: isDescending ? "" : name, order: isSorted && !isDescending ? "desc" : "" };
  return h(
    "th",
    {
      key: name,
      scope: "col",
      class: isMeasure(column) && "number",
      "aria-sort": isSorted ? direction : undefined,
    },
    column.multi
      ? name
      : button(
          { class: "sort" },
          () => app.go(next),
          name,
          isSorted && icon(isDescending ? "down" : "up"),
        ),
  );
}

/**
 * A repeated group: its first item, which opens to show a line for each.
 * @param {Group} group
 */
function groupLabel(group) {
  const lines = linesOf(group);
  const more = lines.length - MAX_ITEMS;
  return h(
    "details",
    { class: "items", key: group.json },
    h("summary", {}, counted(lines.length, "item"), h("bdi", {}, lines[0])),
    lines.slice(0, MAX_ITEMS).map((line) => h("p", {}, h("bdi", {}, line))),
    more > 0 && h("p", { class: "note" }, `and ${exact(more)} more; the CSV has them all`),
  );
}

/**
 * @param {Column} column
 * @param {Cell} value
 */
function cell(column, value) {
  const props = { class: isMeasure(column) && "number" };
  if (value === null) return h("td", props, h("span", { class: "absent", title: "No value" }, "–"));
  if (isGroup(value)) return h("td", {}, groupLabel(value));
  if (Array.isArray(value)) return h("td", props, valueLabel(value.join(", ")));
  return h("td", props, isMeasure(column) ? exact(value) : valueLabel(value));
}

/**
 * A button with nowhere to go is not `disabled`, which would drop the keyboard's focus.
 * @param {App} app
 * @param {Answer} answer
 */
function pager(app, { state, records }) {
  const lastPage = Math.ceil(Number(records.total) / RECORDS_PER_PAGE);
  const skipped = (state.page - 1) * RECORDS_PER_PAGE;
  const span =
    records.rows.length > 0
      ? `${exact(skipped + 1)}–${exact(skipped + records.rows.length)}`
      : "None";
  /** @type {(label: string, arrow: "previous" | "next", page: number) => ReturnType<typeof h>} */
  const turn = (label, arrow, page) => {
    const exists = page >= 1 && page <= lastPage;
    return button(
      { "aria-label": label, "aria-disabled": !exists },
      () => exists && app.go({ page }),
      icon(arrow),
    );
  };
  return h(
    "div",
    { class: "actions" },
    h("span", { class: "note" }, `${span} of ${exact(records.total)}`),
    turn("Previous page", "previous", Math.min(app.state.page - 1, lastPage)),
    turn("Next page", "next", app.state.page + 1),
  );
}

/**
 * @param {App} app
 * @param {Table} table
 * @param {Answer} answer
 */
export function recordsCard(app, table, answer) {
  const { columns: names, rows, total } = answer.records;
  const columns = names.map(
    (name) => table.columns.get(name) ?? { name, type: "group", role: "", multi: true },
  );
  const shown = answer.recordColumns;
  const all = table.columns.size;
  const save = () => saveRecords(table, answer);
  return card(
    "records",
    [
      h("h2", {}, "Matching records"),
      downloadButton(app, {
        what: "the records",
        rows: Number(total),
        maxRows: maxRows(all),
        save,
      }),
    ],
    h(
      "div",
      { class: "sheet", role: "region", "aria-label": "Records", tabindex: 0 },
      h(
        "table",
        {},
        h(
          "thead",
          {},
          h(
            "tr",
            {},
            columns.map((column) => heading(app, answer.state, column)),
          ),
        ),
        h(
          "tbody",
          {},
          rows.map((row) =>
            h(
              "tr",
              {},
              row.map((value, i) => cell(columns[i], value)),
            ),
          ),
        ),
      ),
    ),
    h(
      "footer",
      {},
      shown < all &&
        h("p", { class: "note" }, `${shown} of ${exact(all)} columns; the CSV has them all`),
      pager(app, answer),
    ),
  );
}
