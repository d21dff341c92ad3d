/** Recovery of the keyboard focus after an update has removed or hidden the focused control. */

/** The event on the window that asks the page table to take the focus. */
export const FOCUS_LOST_EVENT = "focuslost";

/**
 * Check whether an element is in the document and displayed.
 * @param {Element} element Any element.
 * @returns {boolean} True if it occupies space.
 */
export function isRendered(element) {
  return element.getClientRects().length > 0;
}

/**
 * Find the control that has replaced another: a link to the same route, or a button with the same text.
 * @param {HTMLElement} element A control that is no longer rendered.
 * @returns {HTMLElement | undefined} The replacement, if there is one.
 */
function findReplacement(element) {
  if (!element.matches("a, button")) return undefined;
  const getIdentity = (control) => control.getAttribute("href") ?? control.textContent;
  const controls = [...document.querySelectorAll(element.tagName)];
  return controls.find((control) => getIdentity(control) === getIdentity(element) && isRendered(control));
}

/** Keep the focus on the replacement of a control, or else move it to the main element of the screen. */
export function startFocusRecovery() {
  let focusedElement = null;
  addEventListener("focusin", ({ target }) => {
    // The grid removes the rows that are scrolled out of view, and manages its focus itself.
    focusedElement = target.closest(".grid") ? null : target;
  });

  const observer = new MutationObserver(() => {
    if (!focusedElement || isRendered(focusedElement) || document.querySelector(".dialog-body")) return;
    const lostElement = focusedElement;
    focusedElement = null;
    const { activeElement } = document;
    if (activeElement !== document.body && isRendered(activeElement)) return;
    activeElement.blur();
    const mainElement = document.querySelector(".scan, .volumes-screen [aria-current=true]");
    (findReplacement(lostElement) ?? mainElement)?.focus({ preventScroll: true });
    dispatchEvent(new Event(FOCUS_LOST_EVENT));
  });
  observer.observe(document.body, { childList: true, subtree: true, attributeFilter: ["class"] });
}
