/**
 * The upload of dropped and picked files, with its progress. Each drop is uploaded one file at a time to routes.py.
 *
 * The Python side is `UploadQueue` in main_window.py. It receives `failure` and `notice`, with a message for the user.
 */

import { isRegionsFile, readDroppedItem, sortForUpload } from "dropped_files";

/** @typedef {import("dropped_files").NamedFile} NamedFile */

/**
 * The files of one drop, or of one use of the file picker.
 * @typedef {object} Drop
 * @property {string} id A random ID, by which the server groups the files.
 * @property {NamedFile[]} files The files, in upload order.
 * @property {number} sentCount How many of them have been uploaded or rejected.
 * @property {boolean} isCancelled Whether the remaining files are to be skipped.
 */

const EMPTY_DROP_MESSAGE = "Nothing was added: what you dropped holds no images or PDFs.";
// The key in localStorage of the message about a drop that was in progress when its tab was closed or reloaded.
const INTERRUPTED_DROP_KEY = "interruptedDrop";

/**
 * Describe drops that have ended before their last file.
 * @param {Drop[]} drops The incomplete drops.
 * @returns {string} The message for the user.
 */
function formatInterruption(drops) {
  const sentCount = drops.reduce((sum, drop) => sum + drop.sentCount, 0);
  const fileCount = drops.reduce((sum, drop) => sum + drop.files.length, 0);
  return `The drop was cut off after ${sentCount} of ${fileCount} files. Drop the same files again to add the rest.`;
}

/**
 * Choose the screen to show after the upload of a single file.
 * @param {number[] | null} entryIds The pages of the file, or null for a model.
 * @returns {string} The route.
 */
function getRouteAfterUpload(entryIds) {
  if (entryIds === null) return "model";
  if (entryIds.length === 1) return `page/${entryIds[0]}`;
  return "pages";
}

/** The server's refusal of one request. Any other error of a request means that the connection or the file is lost. */
class RejectionError extends Error {}

/**
 * Send a request, and parse its response.
 * @param {string} url A URL relative to the workbench.
 * @param {RequestInit} options The options of `fetch`.
 * @returns {Promise<any>} The JSON body.
 * @throws {RejectionError} If the server responds with an error status.
 */
async function fetchJson(url, options) {
  const response = await fetch(url, options);
  const body = await response.json().catch(() => ({ detail: response.statusText }));
  if (!response.ok) throw new RejectionError(body.detail);
  return body;
}

export default {
  template: `
    <div>
      <input ref="filePicker" type="file" multiple hidden @change="handlePickedFiles" />
      <div v-if="isDraggingFiles" class="drop-overlay">Drop pages, folders or a model here</div>
      <div v-if="drops.length" class="snackbar upload-bar" role="status">
        <span>{{ uploadStatus }}</span>
        <button v-if="queuedCount" @click="cancelDrops">Cancel</button>
      </div>
    </div>`,

  props: {
    /** The size limit of one uploaded file. */
    maxUploadBytes: Number,
    /** The error message for a file above that limit. */
    tooLargeMessage: String,
  },

  emits: ["failure", "notice"],

  data: () => ({
    isDraggingFiles: false,
    /** @type {Drop[]} The first one is being uploaded. */
    drops: [],
  }),

  computed: {
    /** @returns {number} The number of files after the current one. */
    queuedCount({ drops }) {
      const remainingCount = drops.reduce((sum, drop) => sum + drop.files.length - drop.sentCount, 0);
      return Math.max(0, remainingCount - 1);
    },

    /** @returns {string} The name of the current upload, and the number of queued ones. */
    uploadStatus({ drops: [drop], queuedCount }) {
      const { name } = drop.files[drop.sentCount] ?? drop.files.at(-1);
      return queuedCount ? `Copying ${name}, and ${queuedCount} more` : `Copying ${name}`;
    },
  },

  mounted() {
    addEventListener("click", this.handleClick);
    addEventListener("dragstart", this.handleDragStart);
    addEventListener("dragover", this.handleDragOver);
    addEventListener("dragleave", this.handleDragLeave);
    addEventListener("drop", this.handleDrop);
    addEventListener("beforeunload", this.handleBeforeUnload);
    addEventListener("pagehide", this.handlePageHide);
    const interruptionMessage = localStorage.getItem(INTERRUPTED_DROP_KEY);
    localStorage.removeItem(INTERRUPTED_DROP_KEY);
    if (interruptionMessage) this.$emit("failure", interruptionMessage);
  },

  methods: {
    /**
     * Open the file picker, which browsers allow only during a user's gesture.
     * @param {MouseEvent} event A click anywhere in the window.
     */
    handleClick({ target }) {
      if (target.closest("[data-file-picker]")) this.$refs.filePicker.click();
    },

    /**
     * Prevent dragging the page's images and links, which would be dropped as uploads.
     * @param {DragEvent} event The start of a drag inside the page.
     */
    handleDragStart(event) {
      if (event.target.closest?.("img, a")) event.preventDefault();
    },

    /**
     * Accept files anywhere in the window.
     * @param {DragEvent} event A dragover on the window.
     */
    handleDragOver(event) {
      this.isDraggingFiles = event.dataTransfer.types.includes("Files");
      if (this.isDraggingFiles) event.preventDefault();
    },

    /**
     * Hide the drop overlay when the pointer leaves the window.
     * @param {DragEvent} event A dragleave, whose `relatedTarget` is null outside the window.
     */
    handleDragLeave(event) {
      if (!event.relatedTarget) this.isDraggingFiles = false;
    },

    /**
     * Upload the dropped files and directories.
     * @param {DragEvent} event A drop on the window.
     */
    async handleDrop(event) {
      this.isDraggingFiles = false;
      const items = [...event.dataTransfer.items].filter((item) => item.kind === "file");
      if (items.length === 0) return;
      event.preventDefault();
      try {
        const filesByItem = await Promise.all(items.map(readDroppedItem));
        this.enqueueDrop(filesByItem.flat());
      } catch (error) {
        this.$emit("failure", `Nothing was added, since the dropped files cannot be read: ${error.message}`);
      }
    },

    /**
     * Upload the files from the file picker.
     * @param {Event} event The change event of the file input.
     */
    handlePickedFiles({ target }) {
      const files = [...target.files].map((file) => ({ name: file.name, file }));
      if (files.length > 0) this.enqueueDrop(files);
      target.value = ""; // Otherwise, picking the same files again fires no event.
    },

    /**
     * Ask for confirmation before the tab is closed during an upload.
     * @param {BeforeUnloadEvent} event The event whose cancellation opens the confirmation dialog.
     */
    handleBeforeUnload(event) {
      if (this.drops.length > 0) event.preventDefault();
    },

    /** End the current drop on the server, and leave a message for the next tab that is opened. */
    handlePageHide() {
      if (this.drops.length === 0) return;
      localStorage.setItem(INTERRUPTED_DROP_KEY, formatInterruption(this.drops));
      navigator.sendBeacon(`drops/${this.drops[0].id}/finish`);
    },

    /** Skip the uploads that have not started. */
    cancelDrops() {
      for (const drop of this.drops) drop.isCancelled = true;
    },

    /**
     * Append a drop to the queue, and start uploading if the queue was empty.
     * @param {NamedFile[]} files The files of one drop or one use of the file picker.
     */
    async enqueueDrop(files) {
      if (files.length === 0) {
        this.$emit("notice", EMPTY_DROP_MESSAGE);
        return;
      }
      const sortedFiles = Vue.markRaw(sortForUpload(files));
      this.drops.push({ id: crypto.randomUUID(), files: sortedFiles, sentCount: 0, isCancelled: false });
      if (this.drops.length > 1) return;
      while (this.drops.length > 0) {
        await this.uploadDrop(this.drops[0]);
        this.drops.shift();
      }
    },

    /**
     * Upload the files of a drop, and then report its outcome.
     * @param {Drop} drop The first item of the queue.
     */
    async uploadDrop(drop) {
      const imageCount = drop.files.filter((namedFile) => !isRegionsFile(namedFile)).length;
      if (imageCount > 1) location.hash = "pages";
      const errorMessages = [];
      for (const namedFile of drop.files) {
        if (drop.isCancelled) break;
        try {
          await this.uploadFile(namedFile, { dropId: drop.id, isSingleFile: imageCount === 1 });
        } catch (error) {
          errorMessages.push(`${namedFile.name} was not added: ${error.message}`);
          if (!(error instanceof RejectionError)) break;
        }
        drop.sentCount += 1;
      }

      const notices = await fetchJson(`drops/${drop.id}/finish`, { method: "POST" }).catch((error) => {
        errorMessages.push(error.message);
        return [];
      });
      if (drop.sentCount < drop.files.length) {
        this.$emit("failure", [formatInterruption([drop]), ...errorMessages.slice(0, 1)].join(" "));
      } else if (errorMessages.length > 0) {
        const suffix = errorMessages.length > 1 ? ` ${errorMessages.length - 1} more failed.` : "";
        this.$emit("failure", errorMessages[0] + suffix);
      }
      if (notices.length > 0) this.$emit("notice", notices.join(" "));
    },

    /**
     * Upload one file, and show it if it is the only image, document or model of its drop.
     * @param {NamedFile} namedFile The file.
     * @param {{dropId: string, isSingleFile: boolean}} options The ID of its drop, and whether it has one such file.
     * @throws {RejectionError} If the file is too large, or the server rejects it.
     */
    async uploadFile(namedFile, { dropId, isSingleFile }) {
      const { name, file } = namedFile;
      if (file.size > this.maxUploadBytes) throw new RejectionError(this.tooLargeMessage);
      const query = new URLSearchParams({ name, is_single_file: isSingleFile });
      const entryIds = await fetchJson(`drops/${dropId}?${query}`, { method: "PUT", body: file });
      if (isSingleFile && !isRegionsFile(namedFile)) location.hash = getRouteAfterUpload(entryIds);
    },
  },
};
