// Keys go to the current view wherever the focus is, and act on what the pointer is on.

/** @type {?{x: number, y: number}} Null from when keys take over, until the pointer moves again. */
let pointer = null;

/** The keys that move a choice away from the pointer. */
const MOVING_KEYS = /^(Arrow.*|Tab|n|N)$/;

/**
 * @param {string} selector
 * @returns {?HTMLElement} the nearest such element under the pointer
 */
function pointedAt(selector) {
  const element = pointer && document.elementFromPoint(pointer.x, pointer.y);
  return element && element.closest(selector);
}

/**
 * Whether the element that has the focus needs this key itself.
 * @param {KeyboardEvent} event
 */
function isForFocused({target, key}) {
  if (target === byId("search"))
    return true;
  if (pointer && !(key === "Enter" && !pointedAt("main")))
    return false;
  return target instanceof HTMLSelectElement || key === "Enter" &&
    target instanceof HTMLButtonElement && !target.classList.contains("frame");
}

/** @param {() => Record<string, () => void>} actions gives those that apply now, by key */
function listenToKeys(actions) {
  for (const type of /** @type {const} */ (["pointermove", "pointerdown"])) {
    document.addEventListener(type, event => {
      pointer = {x: event.clientX, y: event.clientY};
    }, true);
  }
  document.documentElement.onpointerleave = () => {
    pointer = null;
  };

  document.addEventListener("keydown", event => {
    const action = actions()[event.key];
    const isBrowsers = event.ctrlKey || event.metaKey || event.altKey;

    if (action && !isBrowsers && !event.defaultPrevented && !isForFocused(event)) {
      event.preventDefault();
      action();
    }
    if (MOVING_KEYS.test(event.key))
      pointer = null;
  });
}

/**
 * Keys of one element, which come before the view's.
 * @param {HTMLElement} element
 * @param {Record<string, (event: KeyboardEvent) => void>} actions
 */
function onKeys(element, actions) {
  element.addEventListener("keydown", event => {
    if (actions[event.key] && !event.ctrlKey && !event.metaKey && !event.altKey) {
      event.preventDefault();
      actions[event.key](event);
    }
  });
}

/** What Enter does in a view that is made of links and rows. */
function clickPointed() {
  const element = pointedAt("main button, main tr");
  if (element)
    element.click();
}
