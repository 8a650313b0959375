// The whole page, and what stands in for results that it does not have.
import { h } from "./dom.js";
import { counted } from "./format.js";
import { breakdown } from "./view-breakdown.js";
import { chips } from "./view-chips.js";
import { button, icon, select } from "./view-controls.js";
import { filters } from "./view-filters.js";
import { queryCard } from "./view-query.js";
import { recordsCard } from "./view-records.js";
import { metricPicker, totals } from "./view-totals.js";
import { trend } from "./view-trend.js";

/** @import {App} from "./app.js" */
/** @import {Child} from "./dom.js" */

/**
 * @param {"search" | "warning" | "filter"} symbol
 * @param {string} heading
 * @param {...Child} content
 */
function notice(symbol, heading, ...content) {
  const role = symbol === "warning" ? "alert" : undefined;
  return h(
    "div",
    { key: symbol, class: `card notice ${symbol}-notice`, role },
    icon(symbol),
    h("h2", {}, heading),
    content,
  );
}

/** @param {App} app */
function tokenForm(app) {
  /** @param {Event & {currentTarget: HTMLFormElement}} event */
  const onsubmit = (event) => {
    event.preventDefault();
    app.signIn(String(new FormData(event.currentTarget).get("token")).trim());
  };
  const field = { type: "password", name: "token", "aria-label": "Token", autocomplete: "off" };
  return h(
    "form",
    { class: "token-form", onsubmit },
    h("input", { ...field, required: true, pattern: "[ -~]+" }),
    h("button", { class: "button" }, "Continue"),
  );
}

/** @param {number} count */
function placeholders(count) {
  return Array.from({ length: count }, () =>
    h("div", { key: "placeholder", class: "placeholder" }),
  );
}

/**
 * @param {App} app
 * @returns {Child[]}
 */
function results(app) {
  const { table, answer } = app;
  if (app.error && app.needsToken) {
    const cause = h("p", { class: "cause" }, app.error);
    return [notice("warning", "This server needs a token", cause, tokenForm(app))];
  }
  if (app.error) {
    const retry = button({}, () => app.retry(), "Try again");
    const restart = button({ class: "link" }, () => app.open(table?.name ?? ""), "Start over");
    return [
      notice("warning", "That did not work", h("p", { class: "cause" }, app.error), retry, restart),
    ];
  }
  if (app.tables?.length === 0 && !app.state.table) {
    const command = h("code", {}, "promsel load sales sales.csv --server HOST");
    const retry = button({}, () => app.retry(), "Look again");
    return [
      notice(
        "filter",
        "No tables yet",
        h("p", {}, "Load a CSV, TSV or JSON Lines file."),
        command,
        retry,
      ),
    ];
  }
  if (!table || !answer) return placeholders(3);
  const query = queryCard(app, table, answer.state);
  if (answer.tableRecords === "0") return [notice("search", "This table has no records"), query];
  if (answer.records.total === "0") {
    const clear = button({}, () => app.go({ conditions: [] }), "Clear the filters");
    return [
      notice("search", "No records match", h("p", {}, "Remove a filter, or widen a range."), clear),
      query,
    ];
  }
  return [
    totals(app, table, answer),
    h("div", { id: "charts" }, breakdown(app, table, answer), trend(app, table, answer)),
    recordsCard(app, table, answer),
    query,
  ];
}

/** @param {App} app */
function masthead(app) {
  const { answer, state } = app;
  const tables = [...new Set([...(app.tables ?? []), state.table])].filter(Boolean);
  return h(
    "header",
    { id: "masthead" },
    button(
      { class: "button skip" },
      () => document.getElementById("results")?.focus(),
      "Skip to the results",
    ),
    h("h1", {}, h("img", { src: "page/icon.svg", alt: "" }), "promsel"),
    tables.length > 0 && select("Table", tables, state.table, (name) => app.open(name)),
    answer &&
      h(
        "p",
        { class: "note" },
        `${counted(answer.tableRecords, "record")} · version ${answer.version}`,
      ),
  );
}

/**
 * On a phone, changes between the filters and the results.
 * @param {App} app
 * @param {string} matches
 */
function switcher(app, matches) {
  const flip = () => {
    app.show({ showsFilters: !app.showsFilters });
    scrollTo(0, 0);
    document
      .getElementById(app.showsFilters ? "filters" : "results")
      ?.focus({ preventScroll: true });
  };
  const content = app.showsFilters
    ? [`Show ${matches || "the results"}`]
    : [icon("filter"), "Filters"];
  return button({ id: "switcher" }, flip, ...content);
}

/** @param {App} app */
export function page(app) {
  const { table, answer } = app;
  const hasPanel = answer !== undefined || (app.isLoading && !app.error);
  const matches = answer && !app.error ? counted(answer.records.total, "record") : "";
  const modes = [
    hasPanel && "has-panel",
    answer && app.showsFilters && "shows-filters",
    app.error && "has-failed",
  ];
  return h(
    "div",
    { id: "app", class: modes.filter(Boolean).join(" "), "aria-busy": app.isLoading },
    masthead(app),
    hasPanel &&
      h(
        "aside",
        { id: "filters", "aria-label": "Filters", tabindex: -1 },
        h("h2", { class: "unseen" }, "Filters"),
        table && answer ? filters(app, table) : placeholders(4),
      ),
    h(
      "main",
      { id: "results", tabindex: -1 },
      (table !== undefined || app.state.conditions.length > 0) &&
        h("div", { id: "toolbar" }, chips(app), table && metricPicker(app, table)),
      results(app),
    ),
    answer && switcher(app, matches),
    h("p", { class: "unseen", role: "status" }, matches),
  );
}
