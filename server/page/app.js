// Holds what the page knows, and fetches the answer to each change.
import { Unauthorized, listTables, useToken } from "./api.js";
import { FACETS_AT_ONCE, ask } from "./questions.js";
import { readState, writeState } from "./state.js";
import { openTable } from "./table.js";

/** @import {Answer, Panel} from "./questions.js" */
/** @import {State} from "./state.js" */
/** @import {Table} from "./table.js" */

const TYPING_PAUSE_MS = 180;

/** @returns {Panel} */
const newPanel = () => ({ search: "", limit: FACETS_AT_ONCE, listings: new Map() });

/** @param {unknown} error */
const messageOf = (error) => (error instanceof Error ? error.message : String(error));

export class App {
  state = readState(location.search);
  panel = newPanel();
  /** @type {string[] | undefined} */
  tables;
  /** @type {Table | undefined} */
  table;
  /** @type {Answer | undefined} The latest; while loading, it is to an earlier state. */
  answer;
  isLoading = true;
  /** Why there is no answer to the present state, or empty. */
  error = "";
  needsToken = false;
  /** @type {{id: string, note: string} | undefined} What became of the last download or copy. */
  task;
  /** On a phone, the filters take the place of the results. */
  showsFilters = false;
  /** @type {{chart: string, bar: number} | undefined} */
  pointed;
  #request = new AbortController();
  /** The field whose keystroke made the history's present step, or empty. */
  #typedIn = "";

  /** @param {(app: App) => void} draw */
  constructor(draw) {
    this.draw = () => draw(this);
  }

  /**
   * Changes the state, as a step in the browser's history. Most changes return to the first page.
   * @param {Partial<State>} change
   * @param {{typedIn?: string}} options keystrokes that follow each other in a field share a step
   */
  go(change, { typedIn = "" } = {}) {
    const url = writeState({ ...this.state, page: 1, ...change });
    const hasStep = typedIn !== "" && typedIn === this.#typedIn;
    const isNew = url !== location.search;
    if (isNew) history[hasStep ? "replaceState" : "pushState"](null, "", url);
    this.followUrl();
    if (isNew || hasStep) this.#typedIn = typedIn;
  }

  /** @param {string} table */
  open(table) {
    this.panel = newPanel();
    this.go({ ...readState(""), table });
  }

  followUrl() {
    this.#typedIn = "";
    this.state = readState(location.search);
    if (this.state.table !== this.table?.name) {
      this.table = this.answer = undefined;
      this.panel = newPanel();
      this.error = "";
    }
    void this.#refresh(0);
  }

  /**
   * @param {Partial<Panel>} change
   * @param {{isTyping?: boolean}} options
   */
  arrange(change, { isTyping = false } = {}) {
    this.panel = { ...this.panel, ...change };
    void this.#refresh(isTyping ? TYPING_PAUSE_MS : 0);
  }

  /** Starts afresh, since tables and their columns may have changed. */
  retry() {
    this.tables = this.table = undefined;
    this.followUrl();
  }

  /** @param {string} token */
  signIn(token) {
    useToken(token);
    this.retry();
  }

  /** @param {Partial<Pick<App, "showsFilters" | "pointed" | "task">>} change */
  show(change) {
    Object.assign(this, change);
    this.draw();
  }

  /**
   * Does some work for a button, beside which its progress is told.
   * @param {string} id
   * @param {() => Promise<string>} work gives the note for its success
   */
  async run(id, work) {
    this.show({ task: { id, note: "Working…" } });
    const note = await work().catch((error) => `Failed: ${messageOf(error)}`);
    this.show({ task: { id, note } });
  }

  /**
   * Each call cancels the one before it, so a late reply is never shown.
   * @param {number} delayMs
   */
  async #refresh(delayMs) {
    this.#request.abort();
    this.#request = new AbortController();
    const { signal } = this.#request;
    this.isLoading = true;
    this.show({ task: undefined });
    if (delayMs > 0) await new Promise((resume) => setTimeout(resume, delayMs));
    try {
      await this.#load(signal);
      this.error = "";
    } catch (error) {
      if (signal.aborted) return;
      this.error = messageOf(error);
      this.needsToken = error instanceof Unauthorized;
    }
    this.isLoading = false;
    this.draw();
  }

  /** @param {AbortSignal} signal */
  async #load(signal) {
    /** @type {<T>(result: T) => T} */
    const ifWanted = (result) => (signal.throwIfAborted(), result);
    this.tables ??= ifWanted(await listTables(signal));
    if (!this.state.table) {
      if (this.tables.length === 0) return;
      this.state = { ...this.state, table: this.tables[0] };
      history.replaceState(null, "", writeState(this.state));
    }
    this.table ??= ifWanted(await openTable(this.state.table, signal));
    this.answer = ifWanted(await ask(this.table, this.state, this.panel, signal));
  }
}
