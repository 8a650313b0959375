// Numbers and dates for reading.

/** @import {Value} from "./api.js" */

export const DAY_MS = 86_400_000;

/**
 * Every digit, in groups of three.
 * @param {Value | number} number
 */
export function exact(number) {
  return String(number).replace(/^-?\d+/, (whole) => whole.replace(/\B(?=(\d{3})+$)/g, ","));
}

/** @param {Value} number */
export function rounded(number) {
  const value = Number(number);
  // Past here, two places would be more digits than a double has.
  if (Math.abs(value) >= 1e13) return exact(number);
  const digits =
    Math.abs(value) < 1
      ? { maximumSignificantDigits: 3 }
      : { minimumFractionDigits: 2, maximumFractionDigits: 2 };
  return value.toLocaleString("en", digits);
}

/** @param {number} number */
export function compact(number) {
  return number.toLocaleString("en", { notation: "compact", maximumSignificantDigits: 3 });
}

/**
 * A part is never rounded to none or all.
 * @param {Value | number} share
 */
export function percent(share) {
  const value = Number(share);
  if (value > 0 && value < 0.001) return "<0.1%";
  if (value > 0.999 && value < 1) return ">99.9%";
  return value.toLocaleString("en", {
    style: "percent",
    minimumFractionDigits: value === 1 ? 0 : 1,
  });
}

/**
 * @param {Value | number} count
 * @param {string} noun
 */
export function counted(count, noun) {
  return `${exact(count)} ${noun}${Number(count) === 1 ? "" : "s"}`;
}

/**
 * An ISO date or time, as the table's clock shows it: the browser's zone plays no part.
 * @param {string} iso
 * @param {"day" | "month"} unit
 */
export function date(iso, unit = "day") {
  const midnight = new Date(iso.slice(0, 10));
  if (!/^\d{4}-\d\d-\d\d/.test(iso) || Number.isNaN(midnight.getTime())) return iso;
  const day = unit === "day" ? "numeric" : undefined;
  const text = midnight.toLocaleDateString("en", {
    timeZone: "UTC",
    year: "numeric",
    month: "short",
    day,
  });
  return `${text} ${iso.slice(11).replace(/(:00)?(Z|[+-][\d:]+)$/, "")}`.trim();
}

/** @param {string} iso a date */
export function dayBefore(iso) {
  return new Date(Date.parse(iso) - DAY_MS).toISOString().slice(0, 10);
}
