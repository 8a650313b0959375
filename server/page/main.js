// Starts the filter page. app.js holds its state, and view-page.js is the root of what is drawn.
import { App } from "./app.js";
import { draw } from "./dom.js";
import { page } from "./view-page.js";

const root = /** @type {HTMLElement} */ (document.getElementById("page"));
const app = new App((shown) => {
  document.title = shown.state.table ? `${shown.state.table} · promsel` : "promsel";
  draw(root, page(shown));
});
addEventListener("popstate", () => app.followUrl());
app.followUrl();
