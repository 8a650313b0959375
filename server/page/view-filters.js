// The panel of facets.
import { isRanged } from "./columns.js";
import { h } from "./dom.js";
import { FACETS_AT_ONCE, foundColumns } from "./questions.js";
import { without } from "./state.js";
import { inPanelOrder } from "./table.js";
import { button, searchBox } from "./view-controls.js";
import { rangeFacet } from "./view-range.js";
import { valuesFacet } from "./view-values.js";

/** @import {Column, Rows} from "./api.js" */
/** @import {App} from "./app.js" */
/** @import {Table} from "./table.js" */

/**
 * @param {App} app
 * @param {Column} column
 */
const isFiltered = (app, column) => app.state.conditions.some((it) => it.column === column.name);

/**
 * The facets that the server found most relevant, and those that the user has touched.
 * @param {App} app
 * @param {Table} table
 * @param {Map<string, Rows>} facets
 */
function shownColumns(app, table, facets) {
  const found = foundColumns(table, app.panel);
  if (app.panel.search.trim()) return found.slice(0, app.panel.limit);
  /** @param {Column} column */
  const isShown = (column) =>
    isFiltered(app, column) ||
    app.panel.listings.has(column.name) ||
    table.unlisted.has(column.name) ||
    Number(facets.get(column.name)?.total) > 0;
  return inPanelOrder(table, found.filter(isShown));
}

/**
 * @param {App} app
 * @param {Table} table
 * @param {Column} column
 * @param {Rows | undefined} rows
 */
function facet(app, table, column, rows) {
  const { name } = column;
  const clear = () => app.go({ conditions: without(app.state.conditions, name) });
  return h(
    "div",
    { key: name, class: "facet", role: "group", "aria-label": name, tabindex: -1 },
    h(
      "header",
      {},
      h("h3", { title: name }, name),
      isFiltered(app, column) &&
        button({ class: "link", "aria-label": `Clear ${name}` }, clear, "Clear"),
    ),
    isRanged(column) ? rangeFacet(app, column, rows) : valuesFacet(app, table, name, rows),
  );
}

/**
 * @param {App} app
 * @param {Table} table
 */
export function filters(app, table) {
  const { panel } = app;
  const facets = app.answer?.facets ?? new Map();
  const columns = shownColumns(app, table, facets);
  const hasMore =
    columns.length >= panel.limit && foundColumns(table, panel).length > columns.length;
  const showMore = () => app.arrange({ limit: panel.limit + FACETS_AT_ONCE });
  return [
    searchBox("Find an attribute", panel.search, (search) =>
      app.arrange({ search }, { isTyping: true }),
    ),
    ...columns.map((column) => facet(app, table, column, facets.get(column.name))),
    columns.length === 0 && h("p", { class: "note" }, "No attributes match."),
    hasMore && button({ class: "button more" }, showMore, "More attributes"),
  ];
}
