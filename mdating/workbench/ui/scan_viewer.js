/**
 * A zoomable scan in Leaflet, with its boxes, its overlays, and a tool that draws a new box.
 *
 * The Python side is `ScanViewer` in page_screen.py. It sets the props, and receives three events: `box`, with two
 * opposite corners; `reorient`, with "left", "right", "mirror" or "auto"; and `overlays`, with whether they are needed.
 */

import { leaflet as L } from "nicegui-leaflet";

/** @typedef {[number, number]} Point The x and y in pixels of the upright scan. */

/**
 * The tiled image of a page.
 * @typedef {object} Scan
 * @property {string} tileUrl Leaflet's URL template, with the placeholders {level}, {x} and {y}.
 * @property {number} tileSize The width and height of a tile, in pixels.
 * @property {Point} size The width and height of the upright scan, in pixels.
 */

/**
 * A region that the user drew on the page.
 * @typedef {object} Box
 * @property {number} id The ID of its entry.
 * @property {string} label Its number among the boxes of the page.
 * @property {Point[]} outline Its four corners.
 * @property {boolean} isSelected Whether it is the entry that the side panel shows.
 */

/**
 * A part of the page that the model dates earlier or later than the rest.
 * @typedef {object} Part
 * @property {Point[]} outline Its four corners.
 * @property {number} yearOffset Its difference from the rest in years, negative if it is earlier.
 */

/**
 * The explanation of a date, which is drawn over the scan.
 * @typedef {object} Overlays
 * @property {string} [inkUrl] The ink mask as a PNG data URL. Absent if the page has no date.
 * @property {Point[]} [inkBounds] The top left and bottom right corner of that PNG.
 * @property {Part[]} parts The parts that differ in date from the rest.
 */

// At zoom level z, a pixel of the scan covers 2 ** z CSS pixels.
const ABSOLUTE_MIN_ZOOM = -12;
const MAP_OPTIONS = {
  crs: L.CRS.Simple,
  minZoom: -8,
  maxZoom: 3,
  zoomSnap: 0,
  zoomDelta: 0.75,
  wheelPxPerZoomLevel: 50,
  zoomControl: false,
  attributionControl: false,
  fadeAnimation: false,
  boxZoom: false,
};
const FIT_PADDING_PIXELS = 12;
const INK_OPACITY = 0.7;
const BOX_LABEL_ICON_OPTIONS = { className: "box-label", iconSize: [22, 20], iconAnchor: [1, 20] };
// The edges of a new box, as fractions of the viewport.
const INITIAL_BOX = { left: 0.35, top: 0.35, right: 0.65, bottom: 0.6 };
const MIN_DRAG_PIXELS = 6;
const ARROW_STEP_PIXELS = 12;
const ARROW_DIRECTIONS = { ArrowLeft: [-1, 0], ArrowRight: [1, 0], ArrowUp: [0, -1], ArrowDown: [0, 1] };
const DRAWING_HINT =
  "Drag across some lines of writing. Or: arrows move the box, Shift and arrows size it, Enter dates it.";
const PARTS_HINT = "Years by which a part looks earlier (blue) or later (orange) than the rest. Draw a box to date it.";

// Prepended, so that the workbench's style sheets override it.
const leafletStyleSheetLoaded = new Promise((resolve) => {
  const link = document.createElement("link");
  link.rel = "stylesheet";
  link.href = import.meta.resolve("nicegui-leaflet/leaflet/leaflet.css");
  link.onload = resolve;
  document.head.prepend(link);
});

/**
 * Convert a point of the scan to map coordinates, whose latitude increases upwards.
 * @param {Point} point A point in pixels of the upright scan.
 * @returns {L.LatLng} The same point in map coordinates.
 */
function toLatLng([x, y]) {
  return L.latLng(-y, x);
}

/**
 * Convert map coordinates to a point of the scan.
 * @param {L.LatLng} latLng A point in map coordinates.
 * @returns {Point} The same point in pixels of the upright scan.
 */
function toScanPoint({ lat, lng }) {
  return [lng, -lat];
}

/**
 * Create the layer of a part that looks earlier or later than the rest of the page.
 * @param {Part} part The part to draw.
 * @returns {L.Polygon} Its outline, labelled with the year offset.
 */
function createPartLayer({ outline, yearOffset }) {
  const isLater = yearOffset > 0;
  const className = isLater ? "later" : "earlier";
  const label = isLater ? `+${yearOffset}` : `−${-yearOffset}`;
  const polygon = L.polygon(outline.map(toLatLng), { className, interactive: false });
  return polygon.bindTooltip(label, { permanent: true, direction: "center" });
}

/**
 * Create the layers of a box: its outline, which opens it when clicked, and its label.
 * @param {Box} box The box to draw.
 * @returns {L.LayerGroup} The group of both layers.
 */
function createBoxLayer({ id, label, outline, isSelected }) {
  const polygon = L.polygon(outline.map(toLatLng), { className: isSelected ? "box selected" : "box" });
  polygon.on("click", () => {
    location.hash = `page/${id}`;
  });
  // Leaflet inserts `html` unescaped, so only a number may reach it.
  const icon = L.divIcon({ ...BOX_LABEL_ICON_OPTIONS, html: String(Number(label)) });
  const marker = L.marker(polygon.getBounds().getNorthWest(), { icon, interactive: false, keyboard: false });
  return L.layerGroup([polygon, marker]);
}

export default {
  template: `
    <div class="viewer">
      <div class="viewer-toolbar" role="toolbar" aria-label="Viewer">
        <span>
          <button v-bind="getButtonAttributes('b', 'Date a part of the page')" :aria-pressed="isDrawing"
            @click="toggleDrawing">Draw a box</button>
        </span>
        <span>
          <button v-bind="getButtonAttributes('i', 'The ink that the model read')" :disabled="false"
            :aria-pressed="showInk" @click="showInk = !showInk">Ink</button>
          <button v-bind="getButtonAttributes('p', 'Parts that look earlier or later')" :disabled="false"
            :aria-pressed="showParts" @click="showParts = !showParts">Parts</button>
        </span>
        <span>
          <button v-bind="getIconAttributes('l', 'Turn left')" @click="$emit('reorient', 'left')">rotate_left</button>
          <button v-bind="getIconAttributes('r', 'Turn right')"
            @click="$emit('reorient', 'right')">rotate_right</button>
          <button v-bind="getIconAttributes('m', 'Mirror')" @click="$emit('reorient', 'mirror')">flip</button>
          <button v-if="hasManualOrientation" title="Let mdating find the orientation"
            @click="$emit('reorient', 'auto')">Automatic</button>
        </span>
        <span>
          <button v-bind="getIconAttributes('-', 'Zoom out')" @click="map.zoomOut()">remove</button>
          <button v-bind="getIconAttributes('+', 'Zoom in')" @click="map.zoomIn()">add</button>
          <button v-bind="getIconAttributes('0', 'Fit the page')" @click="fitScan">fit_screen</button>
        </span>
      </div>
      <div class="viewport" :class="{ drawing: isDrawing }" @keydown.capture="handleKeyDown"
        @pointerdown.capture="handleBoxDrag" @pointermove="handleBoxDrag" @pointerup="handleBoxDrag">
        <div ref="map" class="scan" role="application" aria-label="The scan. Arrow keys pan, plus and minus zoom"></div>
        <p v-if="hint" class="viewer-hint" :class="{ error: errorMessage }" role="status">{{ hint }}</p>
      </div>
    </div>`,

  props: {
    /** @type {Scan | null} null while the scan is being decoded, and if it cannot be read. */
    scan: Object,
    /** @type {Box[]} The boxes of the page. */
    boxes: Array,
    /** @type {Overlays | null} null until the server has computed them. */
    overlays: Object,
    /** Why the scan cannot be shown, or "". */
    errorMessage: String,
    /** How the scan differs from upright, such as "mirrored", or "". */
    orientationText: String,
    /** Whether the user has overridden the detected orientation. */
    hasManualOrientation: Boolean,
  },

  emits: ["box", "reorient", "overlays"],

  data: () => ({
    isDrawing: false,
    showInk: sessionStorage.showInk === "true",
    showParts: sessionStorage.showParts === "true",
  }),

  computed: {
    needsOverlays: ({ showInk, showParts }) => showInk || showParts,

    /** @returns {string} A key of all that `renderAnnotations` draws, since each update replaces the props' objects. */
    annotationsKey({ boxes, overlays, showInk, showParts }) {
      return JSON.stringify([boxes, overlays?.inkBounds, overlays?.parts, showInk, showParts]);
    },

    /** @returns {string} The message at the bottom of the viewport, or "". */
    hint({ scan, errorMessage, isDrawing, needsOverlays, overlays, showParts, orientationText }) {
      if (errorMessage) return errorMessage;
      if (!scan) return "Opening the scan…";
      if (isDrawing) return DRAWING_HINT;
      if (needsOverlays && !overlays) return "Finding the ink…";
      if (needsOverlays && !overlays.inkUrl) return "No writing was found.";
      if (showParts && overlays.parts.length === 0) return "No part stands out from the rest in hand and date.";
      if (showParts) return PARTS_HINT;
      if (orientationText) return `Set upright: the scan is ${orientationText}.`;
      return "";
    },
  },

  watch: {
    "scan.tileUrl": "loadScan",
    annotationsKey: "renderAnnotations",
    needsOverlays: {
      immediate: true,
      handler(needsOverlays) {
        this.$emit("overlays", needsOverlays);
      },
    },
  },

  async mounted() {
    await leafletStyleSheetLoaded;
    if (!this.$refs.map) return; // The component was unmounted in the meantime.
    // Leaflet's objects are not in `data`, so that Vue does not wrap them in reactive proxies.
    this.map = L.map(this.$refs.map, MAP_OPTIONS);
    this.annotationLayer = L.layerGroup().addTo(this.map);
    this.resizeObserver = new ResizeObserver(this.handleResize);
    this.resizeObserver.observe(this.$refs.map);
    this.loadScan();
    this.$refs.map.focus({ preventScroll: true });
  },

  unmounted() {
    this.resizeObserver?.disconnect();
    this.map?.remove();
  },

  methods: {
    /**
     * Get the attributes of a toolbar button, which is disabled while there is no scan.
     * @param {string} key Its keyboard shortcut, which app_shell.js dispatches.
     * @param {string} description Its tooltip.
     * @returns {object} The HTML attributes, for `v-bind`.
     */
    getButtonAttributes(key, description) {
      return { "aria-keyshortcuts": key, title: `${description} (${key.toUpperCase()})`, disabled: !this.scan };
    },

    /**
     * Get the attributes of a toolbar button whose text is the name of a Material icon.
     * @param {string} key Its keyboard shortcut.
     * @param {string} description Its tooltip and accessible name.
     * @returns {object} The HTML attributes, for `v-bind`.
     */
    getIconAttributes(key, description) {
      const iconAttributes = { "aria-label": description, class: "material-icons", "data-repeatable": "" };
      return { ...this.getButtonAttributes(key, description), ...iconAttributes };
    },

    /** Replace the tile layer with that of the current scan. */
    loadScan() {
      if (!this.map) return;
      this.stopDrawing();
      this.tileLayer?.remove();
      if (!this.scan) {
        this.annotationLayer.clearLayers();
        return;
      }
      this.scanBounds = L.latLngBounds(toLatLng([0, 0]), toLatLng(this.scan.size));
      this.fitScan();
      // Tiles are drawn at half their size, to be sharp on high-density screens. Level 0 is therefore zoom level -1.
      this.tileLayer = L.tileLayer(this.scan.tileUrl, {
        tileSize: this.scan.tileSize / 2,
        minZoom: ABSOLUTE_MIN_ZOOM,
        maxNativeZoom: -1,
        bounds: this.scanBounds,
        level: ({ z }) => -1 - z,
      });
      this.tileLayer.addTo(this.map);
      this.renderAnnotations();
    },

    /** Zoom so that the whole scan is visible, and allow zooming out to half that size. */
    fitScan() {
      if (!this.scanBounds) return;
      this.map.setMinZoom(ABSOLUTE_MIN_ZOOM);
      this.map.fitBounds(this.scanBounds, { padding: [FIT_PADDING_PIXELS, FIT_PADDING_PIXELS], animate: false });
      this.fittedZoom = this.map.getZoom();
      this.map.setMinZoom(this.fittedZoom - 1);
    },

    /** Adapt the map to the size of the viewport, and fit the scan again unless the user has zoomed. */
    handleResize() {
      this.map.invalidateSize();
      if (this.map.getZoom() === this.fittedZoom) this.fitScan();
    },

    /** Draw the boxes and the enabled overlays, and store which are enabled so that this survives a reload. */
    renderAnnotations() {
      sessionStorage.showInk = this.showInk;
      sessionStorage.showParts = this.showParts;
      this.annotationLayer?.clearLayers();
      if (!this.tileLayer || !this.scan) return;
      const { inkUrl, inkBounds, parts = [] } = this.overlays ?? {};
      if (this.showInk && inkUrl) {
        const inkOptions = { opacity: INK_OPACITY, className: "ink", alt: "The ink" };
        L.imageOverlay(inkUrl, inkBounds.map(toLatLng), inkOptions).addTo(this.annotationLayer);
      }
      if (this.showParts) {
        for (const part of parts) createPartLayer(part).addTo(this.annotationLayer);
      }
      for (const box of this.boxes ?? []) createBoxLayer(box).addTo(this.annotationLayer);
    },

    /** Start a draft box near the centre of the viewport, or discard the current one. */
    toggleDrawing() {
      if (this.isDrawing) {
        this.stopDrawing();
        return;
      }
      const { x: width, y: height } = this.map.getSize();
      const topLeft = L.point(INITIAL_BOX.left * width, INITIAL_BOX.top * height);
      const bottomRight = L.point(INITIAL_BOX.right * width, INITIAL_BOX.bottom * height);
      this.isDrawing = true;
      this.map.dragging.disable();
      this.setDraftBox(topLeft, bottomRight);
      this.$refs.map.focus();
    },

    /**
     * Create or move the draft box.
     * @param {L.Point} firstCorner In pixels of the viewport.
     * @param {L.Point} oppositeCorner In pixels of the viewport.
     */
    setDraftBox(firstCorner, oppositeCorner) {
      const corners = [firstCorner, oppositeCorner].map((corner) => this.map.containerPointToLatLng(corner));
      const bounds = L.latLngBounds(corners);
      this.draftBox ??= L.rectangle(bounds, { className: "draft-box", interactive: false }).addTo(this.map);
      this.draftBox.setBounds(bounds);
    },

    /** @returns {L.LatLng[]} The top left and bottom right corner of the draft box. */
    getDraftCorners() {
      const bounds = this.draftBox.getBounds();
      return [bounds.getNorthWest(), bounds.getSouthEast()];
    },

    /** Send the draft box to the server, and stop drawing. */
    submitDraftBox() {
      this.$emit("box", this.getDraftCorners().map(toScanPoint));
      this.stopDrawing();
    },

    /** Discard the draft box, and let the pointer pan the map again. */
    stopDrawing() {
      this.draftBox?.remove();
      this.map.dragging.enable();
      this.isDrawing = false;
      this.draftBox = null;
      this.dragStart = null;
    },

    /**
     * Draw the box with the pointer. A drag that is too short in either direction is ignored.
     * @param {PointerEvent} event A pointerdown, pointermove or pointerup on the viewport.
     */
    handleBoxDrag(event) {
      if (!this.isDrawing) return;
      const point = this.map.mouseEventToContainerPoint(event);
      if (event.type === "pointerdown") {
        this.dragStart = point;
        event.currentTarget.setPointerCapture(event.pointerId);
      }
      if (!this.dragStart) return;
      const offset = point.subtract(this.dragStart);
      const isLargeEnough = Math.min(Math.abs(offset.x), Math.abs(offset.y)) > MIN_DRAG_PIXELS;
      if (isLargeEnough) this.setDraftBox(this.dragStart, point);
      if (event.type !== "pointerup") return;
      if (isLargeEnough) {
        this.submitDraftBox();
      } else {
        this.dragStart = null;
      }
    },

    /**
     * Handle the keys of the drawing tool before Leaflet does.
     * @param {KeyboardEvent} event A keydown in the viewport, in the capture phase.
     */
    handleKeyDown(event) {
      if (!this.isDrawing) {
        // Leaflet stops the propagation of Escape, so it would not reach the shortcuts of app_shell.js.
        if (event.key === "Escape") location.hash = "pages";
        return;
      }
      if (event.key === "Enter") {
        this.submitDraftBox();
      } else if (event.key === "Escape") {
        this.stopDrawing();
      } else if (event.key in ARROW_DIRECTIONS) {
        this.adjustDraftBox(ARROW_DIRECTIONS[event.key], { resize: event.shiftKey });
      } else {
        return;
      }
      event.preventDefault();
      event.stopPropagation();
    },

    /**
     * Move or resize the draft box by one step.
     * @param {[number, number]} direction A unit vector.
     * @param {{resize: boolean}} options With `resize`, only the bottom right corner moves.
     */
    adjustDraftBox(direction, { resize }) {
      const offset = L.point(direction).multiplyBy(ARROW_STEP_PIXELS);
      const [topLeft, bottomRight] = this.getDraftCorners().map((corner) => this.map.latLngToContainerPoint(corner));
      const newTopLeft = resize ? topLeft : topLeft.add(offset);
      this.setDraftBox(newTopLeft, bottomRight.add(offset));
    },
  },
};
