// Small parts that several views use.
import { h } from "./dom.js";
import { exact } from "./format.js";

/** @import {Value} from "./api.js" */
/** @import {App} from "./app.js" */
/** @import {Child, EventOn, Props, Sketch} from "./dom.js" */

const ICONS = {
  close: "M4.5 4.5l7 7m0-7l-7 7",
  copy: "M6 6h7.5v7.5H6zM10 3.5v-1H2.5V10h1",
  down: "M8 3v10M4.5 9.5L8 13l3.5-3.5",
  download: "M8 2.5v8M4.5 7.5L8 11l3.5-3.5M3 13.5h10",
  filter: "M2.5 4h11M4.5 8h7M6.5 12h3",
  next: "M6 3.5L10.5 8 6 12.5",
  previous: "M10 3.5L5.5 8l4.5 4.5",
  search: "M7 2.5a4.5 4.5 0 100 9 4.5 4.5 0 000-9zm3.5 8l3 3",
  up: "M8 13V3M4.5 6.5L8 3l3.5 3.5",
  warning: "M8 2l6.5 11.5h-13zM8 6.5v3m0 2v.01",
};

/** @param {keyof typeof ICONS} name */
export function icon(name) {
  const props = { class: "icon", viewBox: "0 0 16 16", "aria-hidden": true };
  return h("svg", props, h("path", { d: ICONS[name] }));
}

/**
 * @param {Props} props
 * @param {() => unknown} onclick
 * @param {...Child} content
 */
export function button(props, onclick, ...content) {
  return h("button", { type: "button", class: "button", onclick, ...props }, content);
}

/** @type {Map<string, {json: string, items: Sketch[]}>} */
const optionLists = new Map();

/**
 * A menu may list thousands of columns. While it gets the same array, drawing passes over them.
 * @param {string} label
 * @param {(string | [string, string])[]} options
 */
function optionList(label, options) {
  const json = JSON.stringify(options);
  const known = optionLists.get(label);
  if (known?.json === json) return known.items;
  const pairs = options.map((option) => (typeof option === "string" ? [option, option] : option));
  const items = pairs.map(([value, text]) => h("option", { key: value, value }, text));
  optionLists.set(label, { json, items });
  return items;
}

/**
 * @param {string} label
 * @param {(string | [string, string])[]} options values, alone or with their texts
 * @param {string} value
 * @param {(value: string) => void} choose
 */
export function select(label, options, value, choose) {
  /** @param {EventOn<HTMLSelectElement>} event */
  const onchange = (event) => choose(event.currentTarget.value);
  const menu = h("select", { "aria-label": label, value, onchange });
  return h(
    "span",
    { class: "select", key: label },
    { ...menu, children: optionList(label, options) },
  );
}

/**
 * @param {string} label
 * @param {string} value
 * @param {(text: string) => void} search
 */
export function searchBox(label, value, search) {
  /** @param {EventOn<HTMLInputElement>} event */
  const oninput = (event) => search(event.currentTarget.value);
  const props = { type: "search", "aria-label": label, placeholder: label, maxlength: 256 };
  return h(
    "div",
    { class: "search", key: "search" },
    icon("search"),
    h("input", { ...props, value, oninput }),
  );
}

/**
 * A value, set apart from the words for having none, so that no text can pass for them.
 * @param {Value} value
 */
export function valueLabel(value) {
  if (value === null) return h("i", { class: "absent" }, "No value");
  if (value === "") return h("i", { class: "absent" }, "Empty text");
  return h("bdi", { title: String(value) }, String(value));
}

/**
 * @param {App} app
 * @param {string} id
 */
export function taskNote(app, id) {
  return h("span", { class: "note", role: "status" }, app.task?.id === id && app.task.note);
}

/**
 * @param {App} app
 * @param {{what: string, rows: number, maxRows: number, save: () => Promise<void>}} download
 */
export function downloadButton(app, { what, rows, maxRows, save }) {
  const text = rows > maxRows ? `CSV of first ${exact(maxRows)}` : "CSV";
  const run = () => app.run(what, () => save().then(() => ""));
  const props = { "aria-label": `Download ${what}: ${text}` };
  return h(
    "div",
    { class: "actions" },
    taskNote(app, what),
    button(props, run, icon("download"), text),
  );
}

/**
 * @param {string} id
 * @param {Child[]} heading
 * @param {...Child} content
 */
export function card(id, heading, ...content) {
  return h("section", { id, class: "card", tabindex: -1 }, h("header", {}, heading), content);
}
