// What the views share: making elements, colours, and the tooltip.

/**
 * @typedef {object} View
 * @property {string} keys a reminder of what works in it
 * @property {Record<string, () => void>} actions by key
 * @property {() => void} draw called when it comes into sight, and when the address changes
 * @property {() => void} [enter] called after that, if it has just come into sight
 *
 * @typedef {{title: string, lines: string[]}} Description
 * @typedef {{start: number, end: number}} Stretch
 */

/** @param {string} id */
function byId(id) {
  const element = document.getElementById(id);
  if (!element)
    throw new Error(`the page has no #${id}`);
  return element;
}

/**
 * Texts become text nodes, never markup: names come from other people's binaries.
 * @template {keyof HTMLElementTagNameMap} Tag
 * @param {Tag} tag
 * @param {string} className
 * @param {(Node | string)[]} children
 */
function make(tag, className, ...children) {
  const element = document.createElement(tag);
  element.className = className;
  element.append(...children.map(child => typeof child === "string" ? printable(child) : child));
  return element;
}

/**
 * @param {string} text
 * @param {string} hint says where it leads
 * @param {() => void} follow
 */
function makeLink(text, hint, follow) {
  const link = make("button", "link", text);

  link.title = hint;
  link.onclick = event => {
    event.stopPropagation();
    follow();
  };
  return link;
}

/**
 * Leaves the text alone if it is right already, so that a selection in it survives.
 * @param {string} id
 * @param {string} text
 */
function setText(id, text) {
  if (byId(id).textContent !== printable(text))
    byId(id).textContent = printable(text);
}

/** Returns a function that tells whether its arguments differ from those of its last call. */
function watcher() {
  /** @type {?unknown[]} */
  let last = null;

  return (/** @type {unknown[]} */ ...values) => {
    const before = last;
    last = values;
    return !before || values.some((value, index) => value !== before[index]);
  };
}

/**
 * Returns a function that computes a value once, when it is first needed.
 * @template Value
 * @param {() => Value} compute
 */
function lazy(compute) {
  /** @type {Value[]} */
  const known = [];

  return () => known.length ? known[0] : known[0] = compute();
}

/**
 * The value for a key, which is added if there is none.
 * @template Key, Value
 * @param {Map<Key, Value>} map
 * @param {Key} key
 * @param {() => Value} create
 */
function reach(map, key, create) {
  if (!map.has(key))
    map.set(key, create());
  return /** @type {Value} */ (map.get(key));
}

/** @type {Map<string, number>} */
const hues = new Map();

/**
 * A function keeps its hue in every view. Waits are cold, and the rest is warm.
 * @param {string} name
 */
function hueOf(name) {
  return reach(hues, name, () => {
    if (/\[(blocked|ready)\]$/.test(name))
      return name.endsWith("[ready]") ? 290 : 215;

    let hash = 0;
    for (let i = 0; i < name.length; i++)
      hash = Math.imul(hash ^ name.charCodeAt(i), 0x01000193) >>> 0;
    return 8 + (hash >>> 8) % 42;
  });
}

/**
 * Says what is under the pointer or has the focus: in the footer, and beside a pointer.
 * @param {?Description} description
 * @param {MouseEvent} [mouse]
 */
function describe(description, mouse) {
  const OFFSET = 14;
  const tooltip = byId("tooltip");
  const lines = description ? description.lines.filter(line => line) : [];

  byId("status").textContent = !description ? "" :
    [shortName(printable(description.title)), ...lines.map(printable)].join("  ·  ");
  tooltip.hidden = !description || !mouse;
  if (!description || !mouse)
    return;

  tooltip.replaceChildren(make("div", "name", description.title),
    ...lines.map(line => make("div", "faint", line)));
  tooltip.style.left = "0";
  const left = Math.min(mouse.clientX + OFFSET, innerWidth - tooltip.offsetWidth - OFFSET);
  const below = mouse.clientY + OFFSET;
  const fits = below + tooltip.offsetHeight < innerHeight;
  tooltip.style.left = `${Math.max(left, 0)}px`;
  tooltip.style.top = `${fits ? below : mouse.clientY - OFFSET - tooltip.offsetHeight}px`;
}

/**
 * Clears the description when the pointer leaves an element, but not when a click has hidden it.
 * @param {HTMLElement} element
 */
function describeNothingOutside(element) {
  element.onmouseleave = () => {
    if (element.offsetParent)
      describe(null);
  };
}

/**
 * @param {number} value
 * @param {number} low
 * @param {number} high
 */
function clamp(value, low, high) {
  return Math.max(low, Math.min(value, high));
}
