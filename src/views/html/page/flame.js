// The flame graph.

const FLAME_ROW = 20;
const FLAME_NARROWEST = 1 / 700; // of the width
const FLAME_LABELLED = 1 / 60;
const FLAME_MOST_FRAMES = 6000;

/** @implements {View} */
class FlameView {
  constructor() {
    this.keys = "click, Enter: zoom · arrows: move · Esc: reset · i: invert · c: callers · " +
      "l: longest call";
    this.area = byId("flame-frames");
    this.choice = /** @type {HTMLSelectElement} */ (byId("flame-thread"));
    this.checkbox = /** @type {HTMLInputElement} */ (byId("flame-inverted"));
    this.isInverted = false;
    this.hasNewProfile = watcher();
    this.hasNewRoot = watcher();
    this.hasNewPicture = watcher();

    /** @type {CallPath[][]} by thread */
    this.trees = [];
    /** @type {Map<Frame, HTMLElement>} */
    this.buttons = new Map();
    /** @type {Frame[][]} */
    this.rows = [];
    /** @type {Frame} */
    this.root = {id: NO_FUNCTION, name: "", value: 0, parent: null, members: []};
    this.zoomed = this.root;
    this.current = this.root;

    const invert = () => go({inverted: state.inverted ? "" : "1", frame: ""});
    this.choice.onchange = () => go({thread: this.choice.value, frame: ""});
    this.checkbox.onchange = invert;
    byId("flame-reset").onclick = () => this.zoom(this.root);
    byId("flame-inspect").onclick = () => this.inspect(this.current);
    describeNothingOutside(this.area);

    this.actions = {
      ArrowUp: () => this.focus(this.target().parent),
      ArrowDown: () => this.focus(childrenOf(this.target(), this.isInverted)
        .find(child => this.buttons.has(child))),
      ArrowLeft: () => this.focusBeside(-1),
      ArrowRight: () => this.focusBeside(1),
      Enter: () => this.zoom(this.target()),
      Escape: () => this.zoom(this.root),
      c: () => this.inspect(this.target()),
      l: () => {
        if (this.target().id >= 0)
          showCalls(shown.reference(this.target().id), "all");
      },
      i: () => {
        invert();
        this.focus(this.root);
      },
    };
  }

  /** The frame that a key acts on: the one under the pointer, or else the current one. */
  target() {
    const pointed = pointedAt(".frame");
    const [frame] = [...this.buttons].find(([, button]) => button === pointed) || [this.current];
    return frame;
  }

  /** @param {Frame} frame */
  inspect({id}) {
    if (shown.rows[id])
      inspectFunction(shown.reference(id));
  }

  readThreads() {
    const {threads} = shown.detail;

    this.trees = threads.map(readPaths);
    this.choice.hidden = threads.length < 2;
    this.choice.replaceChildren(new Option("All threads, merged", ""),
      new Option("All threads, side by side", "apart"),
      ...threads.map(({name, total}) =>
        new Option(`${printable(name)}: ${formatShare(total, shown.report.total)}`, name)));
  }

  /** The indexes of the threads that are in sight. */
  chosenThreads() {
    const one = shown.detail.threads.findIndex(({name}) => name === state.thread);
    return one >= 0 ? [one] : this.trees.map((_, index) => index);
  }

  /**
   * @param {string} name
   * @param {number[]} threads
   * @param {?Frame} parent
   * @returns {Frame}
   */
  frameOfThreads(name, threads, parent) {
    const paths = threads.flatMap(index => this.isInverted ?
      this.trees[index].filter(path => path.self) : [this.trees[index][0]]);
    const value = threads.reduce((sum, index) => sum + shown.detail.threads[index].total, 0);

    return {id: NO_FUNCTION, name, value, parent, members: paths.map(path => [path, path.self])};
  }

  makeRoot() {
    const threads = this.chosenThreads();
    const name = threads.length !== 1 ? "all" : shown.detail.threads[threads[0]].name;
    const root = this.frameOfThreads(name, threads, null);

    if (state.thread === "apart")
      root.children = threads.map(index =>
        this.frameOfThreads(shown.detail.threads[index].name, [index], root));
    return root;
  }

  /** @param {Frame} frame */
  zoom(frame) {
    go({frame: framePath(frame)});
    this.focus(frame);
  }

  /** @param {?Frame | undefined} frame */
  focus(frame) {
    const button = frame && this.buttons.get(frame);
    if (!frame || !button)
      return;

    button.focus();
    this.setCurrent(frame);
    describe(this.description(frame));
  }

  /** @param {number} step */
  focusBeside(step) {
    const from = this.target();
    const row = this.rows.find(frames => frames.includes(from)) || [];

    this.focus(row[row.indexOf(from) + step]);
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
    byId("flame-inspect").toggleAttribute("disabled", !shown.rows[frame.id]);
  }

  /**
   * @param {Frame} frame
   * @returns {Description}
   */
  description(frame) {
    const self = frame.members.reduce((sum, [path]) => sum + path.self, 0);
    const hasSelf = frame.id >= 0 && !this.isInverted;

    return {
      title: frame.name,
      lines: [
        `${formatAmount(frame.value)}, ${formatShare(frame.value, this.root.value)}`,
        hasSelf ? `self ${formatAmount(self)}, ${formatShare(self, this.root.value)}` : "",
        placeOf(shown.rows[frame.id]),
      ],
    };
  }

  /**
   * @param {Frame} frame
   * @param {number} left as a part of the whole width, like the next
   * @param {number} width
   */
  addButton(frame, left, width) {
    const button = make("button", "frame", width >= FLAME_LABELLED ? shortName(frame.name) : "");

    button.classList.toggle("neutral", frame.id < 0);
    button.classList.toggle("match", frame.id >= 0 && search.finds(frame.name));
    button.style.cssText = `left: ${100 * left}%; width: ${100 * width}%; ` +
      `top: ${(this.rows.length - 1) * FLAME_ROW}px; --hue: ${hueOf(frame.name)}`;
    button.tabIndex = -1;
    button.ariaLabel = printable(frame.name);
    button.onclick = () => this.zoom(frame);
    button.onmousemove = event => describe(this.description(frame), event);
    button.onfocus = () => {
      this.setCurrent(frame);
      describe(this.description(frame));
    };
    this.buttons.set(frame, button);
    return button;
  }

  drawFrames() {
    const width = this.zoomed.value;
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
        this.addButton(frame, start / width, frame.value / width);
        for (const child of childrenOf(frame, this.isInverted)) {
          if (child.value < width * FLAME_NARROWEST)
            break;
          next.push({frame: child, start: offset});
          offset += child.value;
        }
      }
      level = next;
    }
    return level.length === 0;
  }

  /** @param {boolean} isWhole */
  drawTools(isWhole) {
    const matched = matchedAmount(this.chosenThreads().map(index => this.trees[index][0]));

    this.checkbox.checked = this.isInverted;
    this.choice.value = state.thread;
    this.choice.selectedIndex = Math.max(this.choice.selectedIndex, 0);
    setText("flame-matches", !search.text ? "" :
      `Matches: ${formatAmount(matched)}, ${formatShare(matched, this.root.value)}`);
    byId("flame-reset").toggleAttribute("disabled", this.zoomed === this.root);
    setText("flame-note", !isWhole ? "Zoom in to see deeper frames." :
      !shown.detail.stacks ? "This profile has no stacks, so callers are not known." :
        shown.report.estimated && shown.detail.totals ||
          (this.isInverted ? "Self time first, with callers below." :
            "Callees lie below their callers."));
  }

  draw() {
    if (this.hasNewProfile(shown))
      this.readThreads();
    if (this.hasNewRoot(shown, state.thread, state.inverted)) {
      this.isInverted = state.inverted !== "";
      this.root = this.makeRoot();
    }
    if (!this.hasNewPicture(this.root, state.frame, search.text))
      return;

    const zoomed = frameAt(this.root, state.frame, this.isInverted);
    if (zoomed !== this.zoomed)
      this.zoomed = this.current = zoomed;
    this.buttons.clear();
    this.rows = [];

    const isWhole = !this.root.value || this.drawFrames();
    this.area.replaceChildren(...this.root.value ? this.buttons.values() :
      [make("p", "empty", "This profile has no time or samples to show.")]);
    this.area.style.height = `${this.rows.length * FLAME_ROW}px`;
    this.setCurrent(this.buttons.has(this.current) ? this.current : this.zoomed);
    this.drawTools(isWhole);
  }
}
