/** The filters of the page table. */

/**
 * A row with the keys of `TableRow` in repositories/table_rows.py, and `searchText` from `buildSearchText`.
 * @typedef {Record<string, any>} TableRow
 */

/**
 * The state of the filter controls.
 * @typedef {object} Filters
 * @property {string} searchText Words that must all occur in a row.
 * @property {string} status A key of STATUS_FILTER_LABELS, or "" for any.
 * @property {string | null} volume A volume name, "" for loose leaves, or null for any.
 * @property {number | ""} fromYear The inclusive lower bound of the year filter, or "" for none.
 * @property {number | ""} toYear The inclusive upper bound of the year filter, or "" for none.
 */

/**
 * The bounds of the year filter.
 * @typedef {object} YearRange
 * @property {number} from The first year, inclusive, or -Infinity for no lower bound.
 * @property {number} to The last year, inclusive, or Infinity for no upper bound.
 */

/** @type {Filters} The state in which every row passes. */
export const EMPTY_FILTERS = { searchText: "", status: "", volume: null, fromYear: "", toYear: "" };

/** The display text of each value of a row's `status`. "waiting" means that it has no prediction yet. */
export const STATUS_LABELS = {
  ok: "Dated",
  unfamiliar: "Unfamiliar",
  two_hands: "Two hands",
  no_text: "No writing",
  unreadable: "Unreadable",
  waiting: "Waiting",
};

/** The options of the status filter: each status, all but the first, and whether the user has entered a date. */
export const STATUS_FILTER_LABELS = {
  ok: STATUS_LABELS.ok,
  undated: "Undated, for any reason",
  ...STATUS_LABELS,
  with_user_date: "With your date",
  without_user_date: "Without your date",
};

/**
 * Check whether any filter is set.
 * @param {Filters} filters The current filter state.
 * @returns {boolean} True if any value differs from EMPTY_FILTERS.
 */
export function hasActiveFilter(filters) {
  return Object.keys(EMPTY_FILTERS).some((name) => filters[name] !== EMPTY_FILTERS[name]);
}

/**
 * Build the text that the search filter matches against.
 * @param {TableRow} row A page or a box.
 * @returns {string} Its name, volume, user date and notes, normalized by `normalizeText`.
 */
export function buildSearchText(row) {
  return normalizeText([row.name, row.volume, row.user_date, row.user_note, row.note].join(" "));
}

/**
 * Get the range of the year filter.
 * @param {Filters} filters The current filter state.
 * @returns {YearRange} The range, which is unbounded at each end whose field is empty.
 */
export function getYearRange(filters) {
  return {
    from: filters.fromYear === "" ? -Infinity : filters.fromYear,
    to: filters.toYear === "" ? Infinity : filters.toYear,
  };
}

/**
 * Create a predicate for the status, volume and search filters.
 * @param {Filters} filters The current filter state. Its year range is ignored.
 * @returns {(row: TableRow) => boolean} A function that returns true for a row that passes all three.
 */
export function createAttributePredicate({ status, volume, searchText }) {
  const searchWords = normalizeText(searchText).split(/\s+/);
  return (row) => {
    const userDateStatus = row.user_date ? "with_user_date" : "without_user_date";
    const isUndated = row.status !== "ok";
    const matchesStatus = [row.status, userDateStatus, ""].includes(status) || (status === "undated" && isUndated);
    const matchesVolume = volume === null || volume === row.volume;
    return matchesStatus && matchesVolume && searchWords.every((word) => row.searchText.includes(word));
  };
}

/**
 * Check whether the model's year, or any year of the user's date, is in a range.
 * @param {TableRow} row A page or a box.
 * @param {YearRange} yearRange The bounds of the year filter.
 * @returns {boolean} Always true if the range is unbounded at both ends.
 */
export function matchesYearRange(row, { from, to }) {
  if (from === -Infinity && to === Infinity) return true;
  const matchesPrediction = row.year !== null && from <= row.year && row.year <= to;
  const matchesUserDate = row.user_not_before !== null && from <= row.user_not_after && row.user_not_before <= to;
  return matchesPrediction || matchesUserDate;
}

/**
 * Remove diacritics and convert to lower case.
 * @param {string} text A search query, or the text of a row.
 * @returns {string} The text in a form for case- and accent-insensitive comparison.
 */
function normalizeText(text) {
  return text.normalize("NFKD").replace(/\p{M}/gu, "").toLowerCase();
}
