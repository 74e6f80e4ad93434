// What the views share: making elements, writing figures, the search, and the tooltip.

/**
 * @typedef {object} View
 * @property {string} keys a reminder of what works in it
 * @property {() => void} draw called when it comes into sight, and when the search changes
 *
 * @typedef {{title: string, lines: string[]}} Description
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
 * @param {string} id of a view
 * @param {string} reason
 * @returns {View}
 */
function absentView(id, reason) {
  byId(id).replaceChildren(make("p", "empty", reason));
  return {keys: "", draw() {}};
}

const countFormat = new Intl.NumberFormat("en-US", {maximumFractionDigits: 0});

/** @param {number} count */
function formatCount(count) {
  return countFormat.format(count);
}

/**
 * @param {number} count
 * @param {string} noun
 */
function counted(count, noun) {
  return `${formatCount(count)} ${noun}${count === 1 ? "" : "s"}`;
}

/** @type {[number, string][]} */
const TIME_SCALES = [[1e9, "s"], [1e6, "ms"], [1e3, "µs"]];

/**
 * A time with its unit, or a plain count.
 * @param {number} value
 */
function formatBare(value, unit = report.unit) {
  if (unit !== "ns")
    return formatCount(value);

  const scale = TIME_SCALES.find(([size]) => value >= size * 0.9995);
  if (!scale)
    return `${Math.round(value)} ns`;
  const scaled = value / scale[0];
  return `${scaled < 999.5 ? scaled.toPrecision(3) : formatCount(scaled)} ${scale[1]}`;
}

/** @param {number} value */
function formatAmount(value, unit = report.unit) {
  return unit === "ns" ? formatBare(value, unit) : counted(value, unit.replace(/s$/, ""));
}

/**
 * @param {number} part
 * @param {number} whole
 */
function formatShare(part, whole) {
  return `${(whole ? 100 * part / whole : 0).toFixed(1)}%`;
}

/**
 * Its file and line, or else its module.
 * @param {Row | undefined} row
 */
function placeOf(row) {
  if (!row || !row.file)
    return row && row.module || "";
  return row.file.replace(/^.*\//, "") + (row.line ? `:${row.line}` : "");
}

/** A function keeps its hue in every view. Waits are cold, and the rest is warm. */
const hues = names.map(name => {
  if (/\[(blocked|ready)\]$/.test(name))
    return name.endsWith("[ready]") ? 290 : 215;

  let hash = 0;
  for (let i = 0; i < name.length; i++)
    hash = Math.imul(hash ^ name.charCodeAt(i), 0x01000193) >>> 0;
  return 8 + (hash >>> 8) % 42;
});

const search = {
  text: "",

  /** @type {boolean[]} by function */
  hits: [],

  /** @param {string} text */
  set(text) {
    this.text = text.toLowerCase();
    this.hits = names.map(name => this.finds(name));
  },

  /** @param {string} name */
  finds(name) {
    return this.text !== "" && name.toLowerCase().includes(this.text);
  },

  /** @param {number} id */
  lets(id) {
    return !this.text || this.hits[id];
  },
};

/**
 * Says what is under the pointer or has the focus: in the footer, and beside a pointer.
 * @param {?Description} description
 * @param {MouseEvent} [pointer]
 */
function describe(description, pointer) {
  const OFFSET = 14;
  const tooltip = byId("tooltip");
  const lines = description ? description.lines.filter(line => line) : [];

  byId("status").textContent =
    description ? printable([description.title, ...lines].join("  ·  ")) : "";
  tooltip.hidden = !description || !pointer;
  if (!description || !pointer)
    return;

  tooltip.replaceChildren(make("div", "name", description.title),
    ...lines.map(line => make("div", "faint", line)));
  tooltip.style.left = "0";
  const left = Math.min(pointer.clientX + OFFSET, innerWidth - tooltip.offsetWidth - OFFSET);
  const below = pointer.clientY + OFFSET;
  const fits = below + tooltip.offsetHeight < innerHeight;
  tooltip.style.left = `${Math.max(left, 0)}px`;
  tooltip.style.top = `${fits ? below : pointer.clientY - OFFSET - tooltip.offsetHeight}px`;
}

/**
 * Leaves the browser's own shortcuts alone.
 * @param {EventTarget} target
 * @param {Record<string, () => void>} actions by key
 */
function onKeys(target, actions) {
  target.addEventListener("keydown", event => {
    if (!(event instanceof KeyboardEvent) || event.ctrlKey || event.metaKey || event.altKey)
      return;

    const isTyping = event.target instanceof HTMLSelectElement || event.target === byId("search");
    if (actions[event.key] && (!isTyping || event.target === target)) {
      event.preventDefault();
      actions[event.key]();
    }
  });
}

/**
 * @param {number} value
 * @param {number} low
 * @param {number} high
 */
function clamp(value, low, high) {
  return Math.max(low, Math.min(value, high));
}
