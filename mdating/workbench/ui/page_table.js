/**
 * The table of pages and boxes, with its filters and its histogram of years.
 *
 * All rows are in the browser, so sorting and filtering never wait for the server. The Python side is `PageTable` in
 * main_window.py. It calls `updateRows`, `getExportSelection`, `clearSelection` and `openAdjacentPage`, and receives the
 * events `add`, and `move` and `remove` with the IDs of the selected rows.
 */

import { FOCUS_LOST_EVENT, isRendered } from "focus_recovery";
import * as AgGrid from "nicegui-aggrid";
import { compareNames, createColumnDefinitions } from "page_table_columns";
import * as rowFilters from "page_table_filters";
import * as yearAxis from "year_axis";

/** @typedef {import("page_table_filters").TableRow} TableRow */

const ENTRY_FRAGMENT_PATTERN = /^#page\/(\d+)/;
const GRID_THEME_PARAMETERS = {
  accentColor: "var(--primary)",
  backgroundColor: "var(--background)",
  foregroundColor: "var(--text)",
  borderColor: "var(--border)",
  headerBackgroundColor: "var(--surface)",
  fontFamily: "inherit",
  headerFontSize: 13,
  cellHorizontalPadding: 10,
  wrapperBorder: false,
  wrapperBorderRadius: 0,
};

/**
 * Get the ID of a row's whole page.
 * @param {TableRow} row A page or a box.
 * @returns {number} The ID of the parent for a box, and else the row's ID.
 */
function getPageId(row) {
  return row.parent_id ?? row.id;
}

/**
 * Compare two rows in the default order: by ID, with each box below its page.
 * @param {TableRow} first The left operand.
 * @param {TableRow} second The right operand.
 * @returns {number} Negative if `first` precedes `second`, and positive if it follows.
 */
function compareByPage(first, second) {
  return getPageId(first) - getPageId(second) || first.id - second.id;
}

/**
 * Navigate to the screen of a row.
 * @param {TableRow} row The page or box to open.
 */
function openRow(row) {
  location.hash = `page/${row.id}`;
}

/**
 * Show only the columns for which the grid is wide enough.
 * @param {{api: object, clientWidth: number}} event AG Grid's GridSizeChangedEvent. A hidden grid has width 0.
 */
function updateColumnVisibility({ api, clientWidth }) {
  if (!clientWidth) return;
  for (const column of api.getColumns()) {
    const minGridWidth = column.getColDef().context?.minGridWidth ?? 0;
    api.setColumnsVisible([column], clientWidth >= minGridWidth);
  }
}

export default {
  template: `
    <section class="page-table" v-show="isVisible" aria-label="Pages">
      <div v-if="isLoaded && !rowCount" class="welcome">
        <h1>Date a manuscript from its handwriting</h1>
        <p>Drop page images, PDFs or folders anywhere in this window.</p>
        <div class="button-row">
          <button class="primary" data-file-picker>Choose files…</button>
          <button @click="$emit('add')">Name a folder or a IIIF address</button>
        </div>
        <p class="muted">Your pages stay on this computer, and your work is kept from one start to the next.</p>
      </div>
      <div class="filters" v-show="rowCount" role="search">
        <input type="search" v-model="filters.searchText" aria-label="Search" placeholder="Name or note"
          aria-keyshortcuts="/" @keydown.down.prevent="focusRow(0)" @keydown.enter="focusRow(0)" />
        <select v-model="filters.status" aria-label="Status">
          <option value="">Any status</option>
          <option v-for="(label, status) in statusLabels" :value="status">{{ label }}</option>
        </select>
        <select v-model="filters.volume" aria-label="Volume">
          <option :value="null">All volumes</option>
          <option v-for="name in volumeNames" :value="name">{{ name || "Loose leaves" }}</option>
        </select>
        <span class="year-filter">
          <span class="muted wide-only">Years</span>
          <input type="number" v-model="filters.fromYear" aria-label="From year" placeholder="From" />
          <input type="number" v-model="filters.toYear" aria-label="To year" placeholder="To" />
        </span>
        <button v-if="isFiltered" class="borderless" @click="clearFilters">Show all</button>
        <span class="row-count" role="status">{{ rowCountText }}</span>
        <template v-if="selectedIds.length">
          <button @click="$emit('move', selectedIds)">Put in a volume…</button>
          <button @click="$emit('remove', selectedIds)">Remove</button>
        </template>
      </div>
      <div class="histogram" v-show="rowCount" role="img" aria-label="How many pages the model gives to each period"
        title="Drag across the years to filter"
        @pointerdown="handleHistogramDrag" @pointermove="handleHistogramDrag" @pointerup="handleHistogramDrag">
        <i v-for="bar in histogramBars" :class="{ 'filtered-out': bar.isFilteredOut }" :style="bar.style"
          :title="bar.title"></i>
        <span v-for="tick in ticks" :style="{ left: tick.left }">{{ tick.label }}</span>
      </div>
      <div ref="grid" class="grid" v-show="rowCount" @keydown.tab.capture.stop.prevent="moveFocusOutOfGrid"></div>
    </section>`,

  props: {
    /** Whether the table is the current screen. It stays mounted while it is hidden. */
    isVisible: Boolean,
  },

  emits: ["add", "move", "remove"],

  data: () => ({
    filters: { ...rowFilters.EMPTY_FILTERS, ...JSON.parse(sessionStorage.tableFilters ?? "{}") },
    statusLabels: rowFilters.STATUS_FILTER_LABELS,
    isLoaded: false,
    rowCount: 0,
    displayedRowCount: 0,
    selectedIds: [],
    volumeNames: [],
    histogramBars: [],
    axis: yearAxis.DEFAULT_AXIS,
  }),

  computed: {
    isFiltered: ({ filters }) => rowFilters.hasActiveFilter(filters),
    yearRange: ({ filters }) => rowFilters.getYearRange(filters),
    matchesAttributes: ({ filters }) => rowFilters.createAttributePredicate(filters),

    /** @returns {{left: string, label: string}[]} The labels below the histogram. */
    ticks({ axis }) {
      const years = yearAxis.computeTicks(axis);
      return years.map((year) => ({ left: `${yearAxis.toPercent(axis, year)}%`, label: yearAxis.formatYear(year) }));
    },

    /** @returns {string} The number of selected rows, or else of displayed rows. */
    rowCountText({ rowCount, displayedRowCount, selectedIds }) {
      if (selectedIds.length > 0) return `${selectedIds.length} ticked`;
      const totalText = `${rowCount.toLocaleString("en")} ${rowCount === 1 ? "row" : "rows"}`;
      if (displayedRowCount >= rowCount) return totalText;
      return `${displayedRowCount.toLocaleString("en")} of ${totalText}`;
    },
  },

  watch: {
    filters: { deep: true, handler: "applyFilters" },
    isVisible(isVisible) {
      if (isVisible) this.$nextTick(this.restoreFocus);
    },
  },

  mounted() {
    // These are not in `data`, so that Vue does not make thousands of rows reactive.
    this.rowsById = new Map();
    this.maxAddedId = 0;
    this.openedId = ""; // The entry that was opened last, as AG Grid's row ID.
    this.openedRowIndex = 0; // Its index among the displayed rows, when it was last one of them.
    this.focusedId = ""; // The row that was focused or opened last.
    this.focusedRowIndex = 0; // Its index, at which the focus stays if the row disappears.
    this.dragStartYear = null;
    this.gridApi = this.createGrid();
    addEventListener("hashchange", this.trackOpenedRow);
    addEventListener(FOCUS_LOST_EVENT, this.restoreFocus);
    this.trackOpenedRow();
  },

  methods: {
    /** @returns {object} The API of a new, empty grid. */
    createGrid() {
      AgGrid.ModuleRegistry.registerModules([AgGrid.AllCommunityModule]);
      return AgGrid.createGrid(this.$refs.grid, {
        theme: AgGrid.themeQuartz.withParams(GRID_THEME_PARAMETERS),
        columnDefs: createColumnDefinitions(() => this.axis),
        defaultColDef: { suppressMovable: true, cellDataType: false },
        rowData: [],
        initialState: { sort: JSON.parse(sessionStorage.tableSort ?? "null"), partialColumnState: true },
        rowHeight: 56,
        rowBuffer: 3,
        headerHeight: 34,
        animateRows: false,
        getRowId: ({ data }) => String(data.id),
        rowSelection: { mode: "multiRow", selectAll: "filtered" },
        selectionColumnDef: { width: 38 },
        localeText: { noMatchingRows: "No row passes these filters" },
        isExternalFilterPresent: () => this.isFiltered,
        doesExternalFilterPass: ({ data }) => this.matchesFilters(data),
        onCellClicked: ({ column, data }) => {
          const isCheckboxColumn = column.getColId().startsWith("ag-");
          if (!isCheckboxColumn) openRow(data);
        },
        onCellKeyDown: ({ event, data }) => {
          if (event.key === "Enter") openRow(data);
        },
        onCellFocused: ({ rowIndex }) => this.trackFocusedRow(rowIndex),
        onStateUpdated: ({ state }) => {
          sessionStorage.tableSort = JSON.stringify(state.sort ?? null);
        },
        onSelectionChanged: () => this.updateSummary(),
        onGridSizeChanged: updateColumnVisibility,
      });
    },

    /**
     * Add, update and remove rows.
     * @param {TableRow[]} changedRows The rows that changed on the server, by ascending ID.
     */
    updateRows(changedRows) {
      const hadFocus = document.activeElement.closest(".ag-cell") !== null;
      const transaction = this.mergeRows(changedRows);
      const rows = [...this.rowsById.values()];
      const axis = yearAxis.computeAxis(rows) ?? this.axis;
      const hasAxisChanged = axis.start !== this.axis.start || axis.end !== this.axis.end;
      this.updateVolumeNames(rows);
      // An empty grid is hidden, and can take the focus only after Vue and AG Grid have rendered it.
      if (this.rowCount === 0) this.$nextTick(() => setTimeout(this.restoreFocus));
      this.axis = axis;
      this.isLoaded = true;
      this.rowCount = rows.length;

      // A transaction appends rows at the end, which is the wrong position for a box or a restored page.
      const needsSorting = transaction.add.some((row) => row.parent_id || row.id < this.maxAddedId);
      this.maxAddedId = Math.max(this.maxAddedId, transaction.add.at(-1)?.id ?? 0);
      if (needsSorting) {
        this.gridApi.setGridOption("rowData", rows.sort(compareByPage));
      } else {
        this.gridApi.applyTransaction(transaction);
      }

      // The cell renderers read other fields than their column's, so AG Grid cannot detect what has changed.
      if (hasAxisChanged) {
        this.gridApi.refreshCells({ force: true });
        this.gridApi.refreshHeader();
      } else if (transaction.update.length > 0) {
        const rowNodes = transaction.update.map((row) => this.gridApi.getRowNode(String(row.id)));
        this.gridApi.refreshCells({ rowNodes, force: true });
      }
      this.updateSummary();
      // AG Grid keeps the focus at an index, where another row may be by now.
      const hasFocusMoved = this.gridApi.getRowNode(this.focusedId)?.rowIndex !== this.focusedRowIndex;
      if (hadFocus && (hasFocusMoved || document.activeElement === document.body)) this.focusLastRow();
    },

    /**
     * Apply changes to `rowsById`.
     * @param {TableRow[]} changedRows The rows that changed on the server, including removed ones.
     * @returns {{add: TableRow[], update: TableRow[], remove: TableRow[]}} The same changes, as a grid transaction.
     */
    mergeRows(changedRows) {
      const transaction = { add: [], update: [], remove: [] };
      for (const row of changedRows) {
        if (row.is_removed) {
          if (this.rowsById.delete(row.id)) transaction.remove.push(row);
          continue;
        }
        const operation = this.rowsById.has(row.id) ? "update" : "add";
        transaction[operation].push(row);
        row.searchText = rowFilters.buildSearchText(row);
        this.rowsById.set(row.id, row);
      }
      return transaction;
    },

    /**
     * Update the options of the volume filter, and reset the filter if its volume no longer exists.
     * @param {TableRow[]} rows All rows.
     */
    updateVolumeNames(rows) {
      const volumeNames = [...new Set(rows.map((row) => row.volume))].sort(compareNames);
      if (JSON.stringify(volumeNames) !== JSON.stringify(this.volumeNames)) this.volumeNames = volumeNames;
      if (!volumeNames.includes(this.filters.volume)) this.filters.volume = null;
    },

    /** Update the histogram, which ignores the year filter, and the row counts. Hidden rows are deselected. */
    updateSummary() {
      const datedRows = [...this.rowsById.values()].filter((row) => row.year && this.matchesAttributes(row));
      const years = datedRows.map((row) => row.year);
      this.histogramBars = yearAxis.computeHistogramBars(this.axis, years, this.yearRange);
      this.displayedRowCount = this.gridApi.getDisplayedRowCount();
      const hiddenNodes = this.gridApi.getSelectedNodes().filter((node) => !this.matchesFilters(node.data));
      if (hiddenNodes.length > 0) this.gridApi.setNodesSelected({ nodes: hiddenNodes, newValue: false });
      this.selectedIds = this.gridApi.getSelectedNodes().map((node) => node.data.id);
    },

    /**
     * Check whether a row passes all filters.
     * @param {TableRow} row A page or a box.
     * @returns {boolean} True if it is displayed.
     */
    matchesFilters(row) {
      return this.matchesAttributes(row) && rowFilters.matchesYearRange(row, this.yearRange);
    },

    /** Deselect all rows, so that the next action does not apply to them too. */
    clearSelection() {
      this.gridApi.deselectAll();
    },

    /** Filter the grid, and store the filters so that they survive a reload. */
    applyFilters() {
      sessionStorage.tableFilters = JSON.stringify(this.filters);
      this.gridApi.onFilterChanged();
      this.updateSummary();
    },

    /** Reset all filters. */
    clearFilters() {
      this.filters = { ...rowFilters.EMPTY_FILTERS };
    },

    /**
     * Set the year filter to the bins that the pointer is dragged across.
     * @param {PointerEvent} event A pointerdown, pointermove or pointerup on the histogram.
     */
    handleHistogramDrag(event) {
      const histogram = event.currentTarget;
      const { left, width } = histogram.getBoundingClientRect();
      const binStart = yearAxis.findBinStart(this.axis, (event.clientX - left) / width);
      if (event.type === "pointerdown") {
        this.dragStartYear = binStart;
        histogram.setPointerCapture(event.pointerId);
      }
      if (!histogram.hasPointerCapture(event.pointerId)) return;
      this.filters.fromYear = Math.min(binStart, this.dragStartYear);
      this.filters.toYear = Math.max(binStart, this.dragStartYear) + yearAxis.computeBinWidth(this.axis) - 1;
    },

    /** Record which row the URL fragment has opened. */
    trackOpenedRow() {
      const openedId = location.hash.match(ENTRY_FRAGMENT_PATTERN)?.[1];
      this.openedId = openedId ?? this.openedId;
      this.openedRowIndex = this.gridApi.getRowNode(this.openedId)?.rowIndex ?? this.openedRowIndex;
      if (!openedId) return;
      this.focusedId = openedId;
      this.focusedRowIndex = this.openedRowIndex;
    },

    /**
     * Record which row has the focus.
     * @param {number | null} rowIndex Its index among the displayed rows, or null if no row has the focus.
     */
    trackFocusedRow(rowIndex) {
      if (rowIndex === null) return;
      this.focusedId = this.gridApi.getDisplayedRowAtIndex(rowIndex)?.id ?? "";
      this.focusedRowIndex = rowIndex;
    },

    /** Focus the grid, unless another element has the focus. */
    restoreFocus() {
      if (this.isVisible && document.activeElement === document.body) this.focusLastRow();
    },

    /** Focus the row that was focused or opened last, or else the one that has taken its place. */
    focusLastRow() {
      const rowIndex = this.gridApi.getRowNode(this.focusedId)?.rowIndex ?? this.focusedRowIndex;
      this.focusRow(Math.min(rowIndex, this.displayedRowCount - 1));
    },

    /**
     * Scroll to a row and focus it, if any row is displayed.
     * @param {number} rowIndex An index among the displayed rows.
     */
    focusRow(rowIndex) {
      if (this.displayedRowCount === 0) return;
      this.gridApi.ensureIndexVisible(rowIndex);
      this.gridApi.setFocusedCell(rowIndex, "name");
    },

    /**
     * Move the focus to the previous or next control, so that the whole grid is a single tab stop.
     * @param {KeyboardEvent} event A Tab or Shift+Tab inside the grid.
     */
    moveFocusOutOfGrid(event) {
      if (event.shiftKey) {
        const filterControls = [...document.querySelectorAll(".filters :is(input, select, button)")];
        filterControls.at(-1).focus();
      } else {
        const snackbarButton = [...document.querySelectorAll(".snackbar button")].find(isRendered);
        (snackbarButton ?? document.querySelector(".app-bar a")).focus();
      }
    },

    /** @returns {TableRow[]} The rows that pass the filters, in the order of the grid. */
    getDisplayedRows() {
      const rows = [];
      this.gridApi.forEachNodeAfterFilterAndSort(({ data }) => rows.push(data));
      return rows;
    },

    /** @returns {{entry_ids: number[], has_selected_rows: boolean}} The selected, or else displayed, rows in order. */
    getExportSelection() {
      const selectedIds = new Set(this.selectedIds);
      const hasSelectedRows = selectedIds.size > 0;
      const rows = this.getDisplayedRows().filter((row) => !hasSelectedRows || selectedIds.has(row.id));
      return { entry_ids: rows.map((row) => row.id), has_selected_rows: hasSelectedRows };
    },

    /**
     * Open the next or previous whole page in the order of the grid.
     * @param {1 | -1} offset 1 for the next page, -1 for the previous one.
     */
    openAdjacentPage(offset) {
      const rows = this.getDisplayedRows();
      const openedRow = this.rowsById.get(Number(this.openedId));
      const currentIndex = openedRow ? rows.findIndex((row) => row.id === getPageId(openedRow)) : -1;
      let nextIndex = currentIndex + offset;
      if (currentIndex < 0) {
        // The opened page no longer passes the filters, so the row that followed it now has its former index.
        nextIndex = this.openedRowIndex + Math.min(offset, 0);
      }
      while (rows[nextIndex]?.parent_id) nextIndex += offset;
      if (rows[nextIndex]) openRow(rows[nextIndex]);
    },
  },
};
