/** The AG Grid column definitions of the page table. User text is never parsed as HTML. */

import { STATUS_LABELS } from "page_table_filters";
import { formatYear, toPercent } from "year_axis";

/** @typedef {import("page_table_filters").TableRow} TableRow */
/** @typedef {import("year_axis").YearAxis} YearAxis */

/** Compare two names in natural order, so that "f2" precedes "f10". */
export const compareNames = new Intl.Collator(undefined, { numeric: true }).compare;

/**
 * Create the column definitions. A column is hidden while the grid is narrower than its `context.minGridWidth`.
 * @param {() => YearAxis} getAxis Returns the current axis of the timeline column.
 * @returns {object[]} AG Grid's ColDef objects, from left to right.
 */
export function createColumnDefinitions(getAxis) {
  return [
    {
      colId: "thumbnail",
      headerName: "Image",
      headerClass: "hidden-label",
      width: 64,
      sortable: false,
      cellClass: "thumbnail-cell",
      cellRenderer: ({ data }) => renderThumbnail(data),
    },
    {
      field: "name",
      headerName: "Page",
      flex: 3,
      minWidth: 130,
      comparator: compareNames,
      cellRenderer: ({ data }) => renderTwoLines(renderName(data.name), data.note, data.status),
    },
    {
      field: "volume",
      flex: 1.5,
      minWidth: 110,
      comparator: compareNames,
      cellRenderer: ({ data }) => renderName(data.volume),
      context: { minGridWidth: 760 },
    },
    {
      field: "year",
      headerName: "Model's date",
      width: 124,
      comparator: compareYears,
      cellRenderer: ({ data }) => renderPredictedDate(data),
    },
    {
      colId: "timeline",
      headerValueGetter: () => `Timeline, ${formatYear(getAxis().start)} to ${formatYear(getAxis().end)}`,
      flex: 2.5,
      minWidth: 160,
      sortable: false,
      cellRenderer: ({ data }) => renderIntervalBar(data, getAxis()),
      context: { minGridWidth: 1000 },
    },
    {
      colId: "status",
      headerName: "Status",
      width: 105,
      valueGetter: ({ data }) => STATUS_LABELS[data.status],
      cellClass: "muted",
      context: { minGridWidth: 1200 },
    },
    {
      field: "user_not_before",
      headerName: "Your date and note",
      flex: 2,
      minWidth: 150,
      comparator: compareYears,
      cellRenderer: ({ data }) => renderTwoLines(data.user_date, data.user_note, "annotation"),
      context: { minGridWidth: 620 },
    },
  ];
}

/**
 * Compare two years for AG Grid, so that rows without a year are last in either direction.
 * @param {number | null} firstYear The left operand, or null for a row without a year.
 * @param {number | null} secondYear The right operand, or null for a row without a year.
 * @param {object} _firstNode The row node of `firstYear`, which is not used.
 * @param {object} _secondNode The row node of `secondYear`, which is not used.
 * @param {boolean} isDescending If true, AG Grid negates the result.
 * @returns {number} Negative if `firstYear` sorts first, positive if it sorts last, and 0 for a tie.
 */
function compareYears(firstYear, secondYear, _firstNode, _secondNode, isDescending) {
  if (firstYear !== null && secondYear !== null) return firstYear - secondYear;
  const missingOrder = Number(firstYear === null) - Number(secondYear === null);
  return isDescending ? -missingOrder : missingOrder;
}

/**
 * Create a DOM element.
 * @param {string} tagName The HTML tag, such as "div".
 * @param {object} properties The DOM properties to assign, such as `className`.
 * @param {...(Node | string)} children Empty strings are skipped.
 * @returns {HTMLElement} The element, which is not attached to the document.
 */
function createElement(tagName, properties, ...children) {
  const element = Object.assign(document.createElement(tagName), properties);
  element.append(...children.filter(Boolean));
  return element;
}

/**
 * Render a name that is truncated at its start, since names differ at their end. widgets.py has the same markup.
 * @param {string} name The name of a page or volume, which is also the tooltip.
 * @returns {HTMLElement} The content of a cell, or of its upper line.
 */
function renderName(name) {
  const text = createElement("span", { dir: "auto" }, name);
  return createElement("div", { className: "name-label", title: name }, text);
}

/**
 * Render a line of text with a smaller one below it.
 * @param {Node | string} primaryContent The content of the upper line.
 * @param {string} secondaryText It is also the tooltip, since it may be truncated.
 * @param {string} className An additional CSS class of the cell.
 * @returns {HTMLElement} The content of the cell.
 */
function renderTwoLines(primaryContent, secondaryText, className) {
  const primaryLine = createElement("div", {}, primaryContent);
  const secondaryLine = createElement("small", { title: secondaryText }, secondaryText);
  return createElement("div", { className: `two-line-cell ${className}` }, primaryLine, secondaryLine);
}

/**
 * Render a row's thumbnail. The revision in the URL bypasses the browser's cache after a change.
 * @param {TableRow} row A page or a box.
 * @returns {HTMLElement | ""} The image, or "" if the row has no thumbnail.
 */
function renderThumbnail(row) {
  if (!row.has_thumbnail) return "";
  return createElement("img", { src: `thumbnails/${row.id}?${row.revision}`, alt: "" });
}

/**
 * Render the predicted year with its interval, or the status of a row that has no year.
 * @param {TableRow} row A page or a box.
 * @returns {HTMLElement} The content of the cell.
 */
function renderPredictedDate(row) {
  if (!row.year) return createElement("span", { className: `status ${row.status}` }, STATUS_LABELS[row.status]);
  const boundsSuffix = row.has_known_bounds ? ", in your bounds" : "";
  const intervalText = `${formatYear(row.earliest)} to ${formatYear(row.latest)}${boundsSuffix}`;
  return renderTwoLines(`c. ${formatYear(row.year)}`, intervalText, "dated");
}

/**
 * Render the predicted interval, the predicted year and the user's date on an axis.
 * @param {TableRow} row A page or a box.
 * @param {YearAxis} axis The axis of the timeline column.
 * @returns {HTMLElement} The content of the cell, which is empty for a row without dates.
 */
function renderIntervalBar(row, axis) {
  const intervalBar = createElement("div", { className: "interval-bar" });
  if (row.year) {
    intervalBar.append(renderYearRange(axis, row.earliest, row.latest, "interval-range"));
    intervalBar.append(renderYearRange(axis, row.year, row.year, "year-marker"));
  }
  if (row.user_not_before) {
    intervalBar.append(renderYearRange(axis, row.user_not_before, row.user_not_after, "annotation-range"));
  }
  return intervalBar;
}

/**
 * Render a mark that spans a range of years on an axis.
 * @param {YearAxis} axis The axis of the timeline column.
 * @param {number} firstYear The year at the left edge of the mark.
 * @param {number} lastYear The year at its right edge.
 * @param {string} className The CSS class that styles the mark.
 * @returns {HTMLElement} The mark, positioned in percent of its container.
 */
function renderYearRange(axis, firstYear, lastYear, className) {
  const style = `left: ${toPercent(axis, firstYear)}%; right: ${100 - toPercent(axis, lastYear)}%`;
  return createElement("i", { className, style });
}
