// A facet whose values are ticked.
import { h } from "./dom.js";
import { exact } from "./format.js";
import { listingOf } from "./questions.js";
import { toggled, valuesOf } from "./state.js";
import { button, searchBox, valueLabel } from "./view-controls.js";

/** @import {Rows, Value} from "./api.js" */
/** @import {App} from "./app.js" */
/** @import {Listing} from "./questions.js" */
/** @import {Table} from "./table.js" */

const FEW_VALUES = 12;
const MORE_VALUES = 25;

/**
 * @param {App} app
 * @param {string} column
 * @param {{value: Value, count?: Value, most?: number}} row
 */
export function tickRow(app, column, { value, count, most }) {
  const text = value === null ? null : String(value);
  const checked = valuesOf(app.state.conditions, column, "=").includes(text);
  const onchange = () => app.go({ conditions: toggled(app.state.conditions, column, text) });
  return h(
    "label",
    {
      key: JSON.stringify(text),
      class: "tick",
      "--share": most && value !== null ? Number(count) / most : 0,
    },
    h("input", { type: "checkbox", checked, onchange }),
    h("span", { class: "name" }, valueLabel(value)),
    count !== undefined && h("span", { class: "count" }, exact(count)),
  );
}

/**
 * @param {App} app
 * @param {string} column
 * @param {Value[][]} rows
 */
function tickRows(app, column, rows) {
  const ticksMissing = valuesOf(app.state.conditions, column, "=").includes(null);
  const shown = rows.filter(([value, count]) => value !== null || count !== "0" || ticksMissing);
  const most = shown.reduce(
    (max, [value, n]) => (value === null ? max : Math.max(max, Number(n))),
    0,
  );
  return shown.map(([value, count]) => tickRow(app, column, { value, count, most }));
}

/**
 * @param {App} app
 * @param {Table} table
 * @param {string} column
 * @param {Rows | undefined} facet
 */
export function valuesFacet(app, table, column, facet) {
  const listing = listingOf(table, app.panel, column);
  /** @param {Partial<Listing>} change */
  const relist = (change) => {
    const listings = new Map(app.panel.listings).set(column, { ...listing, ...change });
    app.arrange({ listings }, { isTyping: "search" in change });
  };
  const search = searchBox(`Search ${column}`, listing.search, (text) => relist({ search: text }));
  if (!facet || (table.unlisted.has(column) && !listing.search)) {
    const ticks = valuesOf(app.state.conditions, column, "=");
    const isUnlisted = table.unlisted.has(column) && ticks.length === 0;
    return [
      search,
      ...ticks.map((value) => tickRow(app, column, { value })),
      isUnlisted && h("p", { class: "note" }, "Too many values to list."),
    ];
  }

  const listed = facet.rows.filter(([value, count]) => value !== null && count !== "0").length;
  const rest = Number(facet.total) - listed;
  const isLong = Number(facet.total) > FEW_VALUES || app.panel.listings.has(column);
  const isByValue = listing.order === "value";
  const showMore = () => relist({ limit: listing.limit + MORE_VALUES });
  const reorder = () => relist({ order: isByValue ? "-count" : "value" });

  return [
    isLong && search,
    ...tickRows(app, column, facet.rows),
    facet.total === "0" && h("p", { class: "note" }, "No values match."),
    (isLong || rest > 0) &&
      h(
        "footer",
        { tabindex: -1 },
        rest > 0 && button({ class: "link", key: "more" }, showMore, `Show more (${exact(rest)})`),
        listed > 1 &&
          button(
            { class: "link quiet", key: "order" },
            reorder,
            isByValue ? "Sort by count" : "Sort by name",
          ),
      ),
  ];
}
