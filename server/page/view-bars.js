// Upright bars, for the histograms and the trend. The chart is one stop for the Tab key: arrows or
// the pointer read a bar out, and Enter or a click picks it.
import { h } from "./dom.js";

/** @import {App} from "./app.js" */
/** @import {EventOn} from "./dom.js" */
/**
 * @typedef {{slot: number, value: number, isMuted?: boolean}} Bar
 * @typedef {object} Chart
 * @property {string} label unique on the page
 * @property {Bar[]} bars at least one, in rising slots from 0
 * @property {number} low the value at the foot
 * @property {number} high the value at the top
 * @property {(bar: number) => [string, string]} describe a bar's name and figure
 * @property {(bar: number) => void} pick
 */

const HEIGHT = 100;
const LEAST_HEIGHT = 1.5;

/**
 * @param {Chart} chart
 * @param {Bar[]} bars
 */
function outline({ low, high }, bars) {
  const scale = HEIGHT / (high - low || 1);
  const shapes = bars
    .filter((bar) => bar.value !== 0)
    .map(({ slot, value }) => {
      const height = Math.sign(value) * Math.max(Math.abs(value) * scale, LEAST_HEIGHT);
      return `M${slot + 0.1} ${HEIGHT + low * scale}h.8v${-height}h-.8z`;
    });
  return shapes.join("");
}

/**
 * @param {App} app
 * @param {Chart} chart
 */
export function barChart(app, chart) {
  const { label, bars } = chart;
  const last = bars.length - 1;
  const slots = bars[last].slot + 1;
  const isPointed = app.pointed?.chart === label;
  const at = isPointed ? Math.min(app.pointed?.bar ?? 0, last) : 0;
  const [name, figure] = chart.describe(at);

  /** @param {number} bar */
  const point = (bar) => {
    if (!isPointed || bar !== at) app.show({ pointed: { chart: label, bar } });
  };
  const leave = () => isPointed && app.show({ pointed: undefined });
  /** @param {MouseEvent & EventOn<HTMLElement>} event */
  const barUnder = (event) => {
    const { left, width } = event.currentTarget.getBoundingClientRect();
    const slot = ((event.clientX - left) / width) * slots;
    return Math.max(
      0,
      bars.findLastIndex((bar) => bar.slot <= slot),
    );
  };
  /** @param {KeyboardEvent} event */
  const onkeydown = (event) => {
    const steps = {
      ArrowLeft: -1,
      ArrowDown: -1,
      ArrowRight: 1,
      ArrowUp: 1,
      Home: -last,
      End: last,
    };
    const step = new Map(Object.entries(steps)).get(event.key);
    if (event.altKey || event.metaKey) return;
    if (step !== undefined) point(Math.max(0, Math.min(last, at + step)));
    else if (event.key === "Enter" || event.key === " ") chart.pick(at);
    else return;
    event.preventDefault();
  };

  return h(
    "div",
    {
      class: slots > 100 ? "bars dense" : "bars",
      key: "bars",
      tabindex: 0,
      role: "slider",
      "aria-label": label,
      "aria-valuemin": 0,
      "aria-valuemax": last,
      "aria-valuenow": at,
      "aria-valuetext": `${name}: ${figure}`,
      "--slots": slots,
      onkeydown,
      onkeyup: () => point(at),
      // Later, because removing a focused chart blurs it in the middle of drawing.
      onblur: () => queueMicrotask(leave),
      onpointerleave: leave,
      onpointermove: (/** @type {MouseEvent & EventOn<HTMLElement>} */ event) =>
        point(barUnder(event)),
      onclick: (/** @type {MouseEvent & EventOn<HTMLElement>} */ event) =>
        chart.pick(barUnder(event)),
    },
    h(
      "svg",
      { viewBox: `0 0 ${slots} ${HEIGHT}`, preserveAspectRatio: "none", "aria-hidden": true },
      isPointed &&
        h("path", { key: "lane", class: "lane", d: `M${bars[at].slot} 0h1v${HEIGHT}h-1z` }),
      h("path", {
        class: "muted",
        d: outline(
          chart,
          bars.filter((bar) => bar.isMuted),
        ),
      }),
      h("path", {
        d: outline(
          chart,
          bars.filter((bar) => !bar.isMuted),
        ),
      }),
    ),
    isPointed &&
      h("div", { class: "tip", "--at": (bars[at].slot + 0.5) / slots }, name, h("b", {}, figure)),
  );
}
