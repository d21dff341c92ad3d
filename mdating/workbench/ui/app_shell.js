/**
 * The window-level event handlers of the workbench: the URL fragment, keyboard shortcuts, focus and double clicks.
 *
 * The Python side is `AppShell` in main_window.py. It calls `navigateToRoute`, and receives two events: `route`, with
 * the URL fragment without "#", and `undo`.
 */

import { isRendered, startFocusRecovery } from "focus_recovery";

const FORM_FIELD_SELECTOR = "input:not([type=checkbox]), textarea, select";
// A double click on such an element is one action, and so is holding its key. Other buttons act on each click.
const SINGLE_ACTION_SELECTOR = "button:not([data-repeatable]), a, .ag-cell:not(:has(input))";
const DISCONNECTED_MESSAGE = "Your work is kept. If mdating serve has ended, start it again: it opens a new tab.";

/**
 * Find the rendered element that a key is the shortcut of.
 * @param {string} key A value of `KeyboardEvent.key`.
 * @returns {HTMLElement | undefined} The first such element, if there is one.
 */
function findShortcutTarget(key) {
  const elements = document.querySelectorAll(`[aria-keyshortcuts="${CSS.escape(key.toLowerCase())}"]`);
  return [...elements].find(isRendered);
}

/**
 * Check whether a key is the shortcut of undo, which works without a visible button.
 * @param {KeyboardEvent} event A keydown.
 * @returns {boolean} True for U, Ctrl+Z and Cmd+Z.
 */
function isUndoKey({ key, ctrlKey, metaKey, altKey, shiftKey }) {
  if (altKey) return false;
  return ctrlKey || metaKey ? key === "z" && !shiftKey : key.toLowerCase() === "u";
}

export default {
  template: "<div></div>",

  emits: ["route", "undo"],

  mounted() {
    this.wasSingleActionClicked = false;
    addEventListener("hashchange", this.emitRoute);
    addEventListener("keydown", this.handleKeyDown);
    addEventListener("click", this.copyToClipboard);
    for (const eventType of ["mousedown", "click", "dblclick"]) {
      addEventListener(eventType, this.suppressRepeatedClick, { capture: true });
    }
    startFocusRecovery();
    this.emitRoute();
    // #popup is NiceGUI's notice that the connection is lost.
    document.querySelector("#popup span:last-child").textContent = DISCONNECTED_MESSAGE;
  },

  methods: {
    /**
     * Set the URL fragment.
     * @param {string} route The fragment without "#".
     */
    navigateToRoute(route) {
      location.hash = route;
    },

    /** Send the current route to the server. */
    emitRoute() {
      this.$emit("route", location.hash.slice(1));
    },

    /**
     * Dispatch a keyboard shortcut. In a form field only Escape is handled, and in a dialog no key is.
     * @param {KeyboardEvent} event A keydown anywhere in the window.
     */
    handleKeyDown(event) {
      const isHeldOnButton = event.repeat && event.key === "Enter" && event.target.matches(SINGLE_ACTION_SELECTOR);
      if (isHeldOnButton) event.preventDefault();
      if (event.defaultPrevented || document.querySelector(".dialog-body")) return;
      if (event.target.matches(FORM_FIELD_SELECTOR)) {
        if (event.key === "Escape") {
          const nextFocus = document.querySelector(".scan") ?? document.body;
          nextFocus.focus();
          event.target.blur();
        }
        return;
      }
      if (isUndoKey(event)) {
        event.preventDefault();
        if (!event.repeat) this.$emit("undo");
        return;
      }
      const element = findShortcutTarget(event.key);
      if (!element || event.ctrlKey || event.metaKey || event.altKey) return;
      event.preventDefault();
      if (event.repeat && element.matches(SINGLE_ACTION_SELECTOR)) return;
      if (element.matches("input, textarea")) {
        element.focus();
      } else {
        element.click();
      }
    },

    /**
     * Discard the second click of a double click, even if another element has taken the place of the first target.
     * @param {MouseEvent} event A mousedown, click or dblclick in the capture phase. Its `detail` is the click count.
     */
    suppressRepeatedClick(event) {
      if (event.detail <= 1) {
        this.wasSingleActionClicked = event.target.closest(SINGLE_ACTION_SELECTOR) !== null;
      } else if (this.wasSingleActionClicked) {
        event.preventDefault();
        event.stopImmediatePropagation();
      }
    },

    /**
     * Write to the clipboard, which browsers allow only during a user's gesture.
     * @param {MouseEvent} event A click anywhere in the window.
     */
    copyToClipboard({ target }) {
      const clipboardText = target.dataset?.clipboardText;
      if (clipboardText) navigator.clipboard.writeText(clipboardText);
    },
  },
};
