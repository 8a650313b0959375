// The present query, to take away.
import { h } from "./dom.js";
import { breakdownQuery } from "./questions.js";
import { curlLine, selector } from "./syntax.js";
import { button, card, icon, taskNote } from "./view-controls.js";

/** @import {App} from "./app.js" */
/** @import {State} from "./state.js" */
/** @import {Table} from "./table.js" */

/**
 * Browsers open the clipboard only to HTTPS and localhost. Elsewhere the text is left selected.
 * @param {string} id
 * @param {string} text
 */
async function copy(id, text) {
  if (!isSecureContext) {
    getSelection()?.selectAllChildren(/** @type {Node} */ (document.getElementById(id)));
    return "Selected; now copy it";
  }
  await navigator.clipboard.writeText(text);
  return "Copied";
}

/**
 * @param {App} app
 * @param {{id: string, label: string, text: string}} snippet
 */
function snippet(app, { id, label, text }) {
  const run = () => app.run(id, () => copy(id, text));
  return h(
    "div",
    { class: "snippet" },
    h("h3", {}, label),
    h(
      "div",
      { class: "actions" },
      taskNote(app, id),
      button({ "aria-label": `Copy ${label}` }, run, icon("copy"), "Copy"),
    ),
    h("code", { id }, text),
  );
}

/**
 * @param {App} app
 * @param {Table} table
 * @param {State} state settled
 */
export function queryCard(app, table, state) {
  return card(
    "query",
    [h("h2", {}, "Use this query")],
    snippet(app, { id: "selector", label: "Selector", text: selector(table, state.conditions) }),
    snippet(app, { id: "curl", label: "curl", text: curlLine(breakdownQuery(table, state)) }),
  );
}
