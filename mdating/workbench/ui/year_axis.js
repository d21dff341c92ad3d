/** The axis of years that the page table's histogram and its timeline column share. */

/**
 * A linear horizontal axis of years.
 * @typedef {object} YearAxis
 * @property {number} start The year at the left edge, a multiple of 100.
 * @property {number} end The year at the right edge, a multiple of 100.
 */

/**
 * One bar of the histogram.
 * @typedef {object} HistogramBar
 * @property {boolean} isFilteredOut Whether the whole bin is outside the year filter.
 * @property {string} title The tooltip, with the bin's year range and count.
 * @property {object} style The CSS properties `left`, `right` and `height`, in percent.
 */

/** @type {YearAxis} The axis while no row has a year. */
export const DEFAULT_AXIS = { start: 1000, end: 1600 };

const CENTURY = 100;
const BIN_WIDTHS = [5, 10, 25, 50, 100, 250];
const FALLBACK_BIN_WIDTH = 1000;
const MAX_BIN_COUNT = 64;
const TICK_SPACINGS = [50, 100, 200, 500];
const FALLBACK_TICK_SPACING = 2000;
const MAX_TICK_INTERVAL_COUNT = 8;
// Keeps the right edge of the histogram inside its last bin.
const MAX_AXIS_FRACTION = 0.9999;
// The count of a full-height bar is at least this, so that a single page does not fill the histogram.
const MIN_FULL_HEIGHT_COUNT = 3;

/**
 * Format a year.
 * @param {number} year Negative for BCE.
 * @returns {string} The year, such as "1350" or "400 BCE".
 */
export function formatYear(year) {
  return year < 0 ? `${-year} BCE` : `${year}`;
}

/**
 * Compute the smallest axis of whole centuries that contains the 80% interval of every dated row.
 * @param {import("page_table_filters").TableRow[]} rows All rows of the table.
 * @returns {YearAxis | null} null if no row has a year.
 */
export function computeAxis(rows) {
  let minYear = Infinity;
  let maxYear = -Infinity;
  for (const row of rows) {
    if (!row.year) continue;
    minYear = Math.min(minYear, row.earliest);
    maxYear = Math.max(maxYear, row.latest);
  }
  if (minYear > maxYear) return null;
  return { start: roundDown(minYear, CENTURY), end: roundDown(maxYear, CENTURY) + CENTURY };
}

/**
 * Convert a year to a horizontal position.
 * @param {YearAxis} axis The axis that defines the scale.
 * @param {number} year A year, negative for BCE.
 * @returns {number} The distance from the left edge, in percent of the width and clamped to [0, 100].
 */
export function toPercent(axis, year) {
  const percent = (100 * (year - axis.start)) / (axis.end - axis.start);
  return Math.max(0, Math.min(100, percent));
}

/**
 * Choose the narrowest histogram bins of which the axis needs at most MAX_BIN_COUNT.
 * @param {YearAxis} axis The axis that the histogram spans.
 * @returns {number} The width of a bin, in years.
 */
export function computeBinWidth(axis) {
  const length = axis.end - axis.start;
  return BIN_WIDTHS.find((width) => length / width <= MAX_BIN_COUNT) ?? FALLBACK_BIN_WIDTH;
}

/**
 * Find the histogram bin at a horizontal position.
 * @param {YearAxis} axis The axis that the histogram spans.
 * @param {number} fraction The distance from the left edge, as a fraction of the width. It is clamped to the axis.
 * @returns {number} The first year of the bin.
 */
export function findBinStart(axis, fraction) {
  const clampedFraction = Math.max(0, Math.min(MAX_AXIS_FRACTION, fraction));
  const year = axis.start + clampedFraction * (axis.end - axis.start);
  return roundDown(year, computeBinWidth(axis));
}

/**
 * Choose the years to label, strictly inside the axis.
 * @param {YearAxis} axis The axis to label.
 * @returns {number[]} The years in ascending order, at a constant spacing, without year 0.
 */
export function computeTicks(axis) {
  const length = axis.end - axis.start;
  const spacing = TICK_SPACINGS.find((years) => length / years <= MAX_TICK_INTERVAL_COUNT) ?? FALLBACK_TICK_SPACING;
  const ticks = [];
  for (let year = roundDown(axis.start, spacing) + spacing; year < axis.end; year += spacing) {
    if (year !== 0) ticks.push(year); // The calendar has no year 0.
  }
  return ticks;
}

/**
 * Compute the bars of a histogram. Empty bins have none.
 * @param {YearAxis} axis The axis that the histogram spans.
 * @param {number[]} years The values to count.
 * @param {import("page_table_filters").YearRange} yearRange The inclusive range of the year filter.
 * @returns {HistogramBar[]} One bar for each non-empty bin.
 */
export function computeHistogramBars(axis, years, yearRange) {
  const binWidth = computeBinWidth(axis);
  const countByBinStart = new Map();
  for (const year of years) {
    const binStart = roundDown(year, binWidth);
    countByBinStart.set(binStart, (countByBinStart.get(binStart) ?? 0) + 1);
  }
  const fullHeightCount = Math.max(MIN_FULL_HEIGHT_COUNT, ...countByBinStart.values());
  return [...countByBinStart].map(([binStart, count]) => {
    const binEnd = binStart + binWidth;
    return {
      isFilteredOut: binEnd <= yearRange.from || binStart > yearRange.to,
      title: `${formatYear(binStart)} to ${formatYear(binEnd - 1)}: ${count}`,
      style: {
        left: `${toPercent(axis, binStart)}%`,
        right: `${100 - toPercent(axis, binEnd)}%`,
        height: `${(100 * count) / fullHeightCount}%`,
      },
    };
  });
}

/**
 * Round down to a multiple.
 * @param {number} value The number to round.
 * @param {number} multiple A positive step.
 * @returns {number} The largest multiple of `multiple` that does not exceed `value`.
 */
function roundDown(value, multiple) {
  return Math.floor(value / multiple) * multiple;
}
