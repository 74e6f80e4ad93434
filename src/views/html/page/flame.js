// The flame graph. Frames are worked out as they come into sight, so size costs little.

const SMALL_PATHS = -1; // in place of a function: the callees that the page had no room for
const NO_FUNCTION = -2;

/**
 * A node of a thread's call tree, whose root stands for the thread.
 * @typedef {{id: number, total: number, self: number, parent: ?CallPath, children: CallPath[]}}
 *     CallPath
 */

/**
 * A frame stands for some call paths, each with the amount that it brings.
 * @typedef {object} Frame
 * @property {number} id
 * @property {string} name
 * @property {number} value
 * @property {?Frame} parent
 * @property {[CallPath, number][]} members
 * @property {Frame[]} [children]
 */

/**
 * @param {Detail["threads"][number]} thread
 * @returns {CallPath[]} all its nodes, depth first
 */
function readPaths({paths, total}) {
  /** @type {CallPath[]} */
  const nodes = [{id: NO_FUNCTION, total, self: 0, parent: null, children: []}];
  const stack = [nodes[0]];

  for (let i = 0; i < paths.length; i += 4) {
    const parent = stack[paths[i] - 1];
    const node = {id: paths[i + 1], total: paths[i + 2], self: paths[i + 3], parent, children: []};
    parent.children.push(node);
    nodes.push(node);
    stack[paths[i]] = node;
  }
  for (const parent of nodes.slice()) {
    const rest = parent.children.reduce((left, node) => left - node.total,
      parent.total - parent.self);
    if (rest > 0) {
      const node = {id: SMALL_PATHS, total: rest, self: rest, parent, children: []};
      parent.children.push(node);
      nodes.push(node);
    }
  }
  return nodes;
}

/**
 * Upright, a frame's children are its callees. Inverted, the first are the functions in which time
 * was spent, and theirs are their callers.
 * @param {Frame} frame
 * @param {boolean} isInverted
 */
function childrenOf(frame, isInverted) {
  if (frame.children)
    return frame.children;

  /** @type {Map<number, Frame>} */
  const byFunction = new Map();
  const add = (/** @type {CallPath} */ path, /** @type {number} */ value) => {
    const name = path.id === SMALL_PATHS ? "[small paths]" : names[path.id];
    const child = byFunction.get(path.id) ||
      {id: path.id, name, value: 0, parent: frame, members: []};
    child.value += value;
    child.members.push([path, value]);
    byFunction.set(path.id, child);
  };

  for (const [path, value] of frame.members) {
    if (!isInverted)
      path.children.forEach(child => add(child, child.total));
    else if (frame.id === NO_FUNCTION)
      add(path, value);
    else if (path.parent && path.parent.parent)
      add(path.parent, value);
  }
  frame.children = [...byFunction.values()].sort((a, b) => b.value - a.value);
  return frame.children;
}

/**
 * The amount in or under the functions that the search finds, counting each path once.
 * @param {CallPath[]} roots
 */
function matchedAmount(roots) {
  const pending = roots.slice();
  let amount = 0;

  for (let path = pending.pop(); path; path = pending.pop()) {
    if (search.hits[path.id])
      amount += path.total;
    else
      path.children.forEach(child => pending.push(child));
  }
  return amount;
}

const FLAME_ROW = 20;
const FLAME_NARROWEST = 1 / 700; // of the width
const FLAME_LABELLED = 1 / 60;
const FLAME_MOST_FRAMES = 6000;

/** @implements {View} */
class FlameView {
  /** @param {(id: number) => void} inspect shows a function's callers and callees */
  constructor(inspect) {
    this.keys = "click or Enter: zoom · arrows: move · Esc: reset · i: invert · c: callers";
    this.area = byId("flame-frames");
    this.choice = /** @type {HTMLSelectElement} */ (byId("flame-thread"));
    this.inverted = /** @type {HTMLInputElement} */ (byId("flame-inverted"));
    this.trees = detail.threads.map(readPaths);

    /** @type {Map<Frame, HTMLElement>} */
    this.buttons = new Map();
    /** @type {Frame[][]} */
    this.rows = [];

    this.choice.append(new Option("All threads, merged", "merged"));
    if (detail.threads.length > 1) {
      this.choice.append(new Option("All threads, side by side", "apart"));
      detail.threads.forEach(({name, total}, index) => this.choice.append(
        new Option(`${printable(name)}: ${formatShare(total, report.total)}`, `${index}`)));
    }
    this.choice.hidden = detail.threads.length < 2;
    this.root = this.zoomed = this.current = this.makeRoot();

    const inspectCurrent = () => rowOf(this.current.id) && inspect(this.current.id);
    this.choice.onchange = this.inverted.onchange = () => this.zoom(this.root = this.makeRoot());
    byId("flame-reset").onclick = () => this.zoom(this.root, true);
    byId("flame-inspect").onclick = inspectCurrent;
    this.area.onmouseleave = () => describe(null);
    onKeys(this.area, {
      ArrowUp: () => this.focus(this.current.parent),
      ArrowDown: () => this.focus(childrenOf(this.current, this.inverted.checked)
        .find(child => this.buttons.has(child))),
      ArrowLeft: () => this.focusBeside(-1),
      ArrowRight: () => this.focusBeside(1),
    });
    onKeys(byId("flame"), {
      Escape: () => this.zoom(this.root, true),
      c: inspectCurrent,
      i: () => {
        this.inverted.click();
        this.focus(this.root);
      },
    });
  }

  /** The indexes of the threads that are in sight. */
  chosenThreads() {
    const one = Number(this.choice.value);
    return Number.isInteger(one) ? [one] : this.trees.map((_, index) => index);
  }

  /**
   * @param {string} name
   * @param {number[]} threads
   * @param {?Frame} parent
   * @returns {Frame}
   */
  frameOfThreads(name, threads, parent) {
    const paths = threads.flatMap(index => this.inverted.checked ?
      this.trees[index].filter(path => path.self) : [this.trees[index][0]]);
    const value = threads.reduce((sum, index) => sum + detail.threads[index].total, 0);

    return {id: NO_FUNCTION, name, value, parent, members: paths.map(path => [path, path.self])};
  }

  makeRoot() {
    const threads = this.chosenThreads();
    const name = threads.length > 1 ? "all" : detail.threads[threads[0]].name;
    const root = this.frameOfThreads(name, threads, null);

    if (this.choice.value === "apart")
      root.children =
        threads.map(index => this.frameOfThreads(detail.threads[index].name, [index], root));
    return root;
  }

  /** @param {Frame} frame */
  zoom(frame, takesFocus = false) {
    this.zoomed = this.current = frame;
    this.draw();
    if (takesFocus)
      this.focus(frame);
  }

  /** @param {?Frame | undefined} frame */
  focus(frame) {
    const button = frame && this.buttons.get(frame);
    if (button)
      button.focus();
  }

  /** @param {number} step */
  focusBeside(step) {
    const row = this.rows.find(frames => frames.includes(this.current)) || [];
    this.focus(row[row.indexOf(this.current) + step]);
  }

  /**
   * Only the current frame is a stop for the Tab key.
   * @param {Frame} frame
   */
  setCurrent(frame) {
    const [before, after] = [this.buttons.get(this.current), this.buttons.get(frame)];
    if (before)
      before.tabIndex = -1;
    if (after)
      after.tabIndex = 0;
    this.current = frame;
    byId("flame-inspect").toggleAttribute("disabled", !rowOf(frame.id));
  }

  /**
   * @param {Frame} frame
   * @returns {Description}
   */
  description(frame) {
    const self = frame.members.reduce((sum, [path]) => sum + path.self, 0);
    const hasSelf = frame.id >= 0 && !this.inverted.checked;

    return {
      title: frame.name,
      lines: [
        `${formatAmount(frame.value)}, ${formatShare(frame.value, this.root.value)}`,
        hasSelf ? `self ${formatAmount(self)}, ${formatShare(self, this.root.value)}` : "",
        placeOf(rowOf(frame.id)),
      ],
    };
  }

  /**
   * @param {Frame} frame
   * @param {number} left as a part of the whole width, like the next
   * @param {number} width
   */
  addButton(frame, left, width) {
    const button = make("button", "frame", width >= FLAME_LABELLED ? frame.name : "");

    button.classList.toggle("neutral", frame.id < 0);
    button.classList.toggle("match", Boolean(search.hits[frame.id]));
    button.style.cssText = `left: ${100 * left}%; width: ${100 * width}%; ` +
      `top: ${(this.rows.length - 1) * FLAME_ROW}px; --hue: ${hues[frame.id] || 0}`;
    button.tabIndex = -1;
    button.ariaLabel = printable(frame.name);
    button.onclick = () => this.zoom(frame, true);
    button.onmousemove = event => describe(this.description(frame), event);
    button.onfocus = () => {
      this.setCurrent(frame);
      describe(this.description(frame));
    };
    this.buttons.set(frame, button);
    return button;
  }

  drawFrames() {
    const whole = this.zoomed.value;
    const ancestors = [];

    for (let frame = this.zoomed.parent; frame; frame = frame.parent)
      ancestors.unshift(frame);
    for (const frame of ancestors) {
      this.rows.push([frame]);
      this.addButton(frame, 0, 1).classList.add("ancestor");
    }

    let level = [{frame: this.zoomed, start: 0}];
    while (level.length && this.buttons.size < FLAME_MOST_FRAMES) {
      const next = [];
      this.rows.push(level.map(({frame}) => frame));
      for (const {frame, start} of level) {
        let offset = start;
        this.addButton(frame, start / whole, frame.value / whole);
        for (const child of childrenOf(frame, this.inverted.checked)) {
          if (child.value < whole * FLAME_NARROWEST)
            break;
          next.push({frame: child, start: offset});
          offset += child.value;
        }
      }
      level = next;
    }
    return level.length === 0;
  }

  draw() {
    this.buttons.clear();
    this.rows = [];
    const isWhole = this.drawFrames();
    this.area.replaceChildren(...this.buttons.values());
    this.area.style.height = `${this.rows.length * FLAME_ROW}px`;
    this.setCurrent(this.buttons.has(this.current) ? this.current : this.zoomed);

    const matched = matchedAmount(this.chosenThreads().map(index => this.trees[index][0]));
    byId("flame-matches").textContent = !search.text ? "" :
      `Matches: ${formatAmount(matched)}, ${formatShare(matched, this.root.value)}`;
    byId("flame-reset").toggleAttribute("disabled", this.zoomed === this.root);
    byId("flame-note").textContent =
      !isWhole ? "Zoom in to see deeper frames." :
        !detail.stacks ? "This profile has no stacks, so callers are not known." :
          this.inverted.checked ? "Self time first, with callers below." :
            "Callees lie below their callers.";
  }
}
