// Paints the timeline: a canvas the size of its window, with only what is in sight.

const TIMELINE_ROW = 20;
const TIMELINE_AXIS = 24;
const TIMELINE_MARGIN = 16;
const TICK_SPACING = 130;

/** The style sheet's colours, for the canvas. */
function readPalette() {
  const style = getComputedStyle(document.documentElement);
  const get = (/** @type {string} */ name) => style.getPropertyValue(`--${name}`).trim();
  const [saturation, tone] = ["saturation", "tone"].map(get);
  const [lightness, dimming] = ["lightness", "dimming"].map(get).map(parseFloat);
  const colourOf = (/** @type {number} */ hue) =>
    `hsl(${hue} ${saturation} ${lightness - Math.min(hue, 50) * dimming}%)`;

  return {
    paper: get("paper"), panel: get("panel"), line: get("line"), ink: get("ink"),
    faint: get("faint"), match: get("match"), mono: get("mono"),
    alarm: get("alarm"), accent: get("accent"), chosen: get("chosen"),

    /**
     * @param {number} kind
     * @param {string} name
     */
    of(kind, name) {
      const {hue} = KIND_STYLES[kind];
      if (kind === KIND.gap)
        return this.alarm;
      return hue ? `hsl(${hue} ${tone})` : colourOf(hueOf(name));
    },
  };
}

/** @typedef {{span: Span, left: number, room: number}} Label */

class TimelinePainter {
  /**
   * @param {TimelineData} timeline
   * @param {TimelineRows} rows
   */
  constructor(timeline, rows) {
    this.timeline = timeline;
    this.rows = rows;
    this.scroller = byId("timeline-scroll");
    this.canvas = /** @type {HTMLCanvasElement} */ (byId("timeline-canvas"));
    this.pen = /** @type {CanvasRenderingContext2D} */ (this.canvas.getContext("2d"));
    this.palette = readPalette();

    // What is in view: a stretch of time, across this many pixels.
    this.start = 0;
    this.length = timelineLength();
    this.width = 1;
  }

  /** @param {number} x */
  timeAt(x) {
    return this.start + (x - TIMELINE_MARGIN) * this.length / this.width;
  }

  /** @param {number} time */
  xOf(time) {
    return TIMELINE_MARGIN + (time - this.start) * this.width / this.length;
  }

  /** @param {number} y */
  rowAt(y) {
    return Math.floor((y - TIMELINE_AXIS + this.scroller.scrollTop) / TIMELINE_ROW);
  }

  /** @param {number} row */
  topOf(row) {
    return TIMELINE_AXIS + row * TIMELINE_ROW - this.scroller.scrollTop;
  }

  /**
   * @param {Stretch} stretch
   * @returns {number[]} its left edge and its width, cut off a little outside the canvas
   */
  placeOf({start, end}) {
    const [left, right] = [start, end]
      .map(time => clamp(this.xOf(time), -TIMELINE_MARGIN, this.width + 3 * TIMELINE_MARGIN));
    return [left, right - left];
  }

  /**
   * @param {Label} label
   * @param {number} top
   */
  paintLabel({span, left, room}, top) {
    const PADDING = 4;
    const FEWEST_CHARACTERS = 4;
    const characters = Math.floor((room - 2 * PADDING) / this.pen.measureText("0").width);
    const details = [span.text, span.error && `= ${span.error}`].filter(text => text).join(" ");
    const name = span.kind < KIND.mark ? shortName(span.name) : span.name;
    const label = span.count > 1 ? `${formatCount(span.count)}: ${name}, …` :
      name + (details.startsWith("(") || !details ? "" : " ") + details;
    if (characters < FEWEST_CHARACTERS)
      return;

    const isOnAlarm = span.kind === KIND.gap && !search.findsSpan(span);
    this.pen.fillStyle = isOnAlarm ? this.palette.paper : this.palette.ink;
    this.pen.fillText(label.length > characters ? `${label.slice(0, characters - 1)}…` : label,
      left + PADDING, top + TIMELINE_ROW / 2);
  }

  /**
   * @param {Span[]} spans
   * @param {number} top
   * @returns {Label[]} for those that are wide enough
   */
  paintSpans(spans, top) {
    const NARROWEST_NOTE = 3;
    const NARROWEST_LABELLED = 30;
    const {pen, palette} = this;
    const edge = this.width + 2 * TIMELINE_MARGIN;
    const labels = [];
    let painted = -1;

    for (let i = firstSpanFrom(spans, this.timeAt(0)); i < spans.length; i++) {
      const span = spans[i];
      const isMatch = search.findsSpan(span);
      const left = Math.max(Math.floor(this.xOf(span.start)), 0);
      const isMarked = span.kind >= KIND.mark && !isState(span.kind);
      const least = isMarked ? NARROWEST_NOTE : 1;
      const right = clamp(Math.floor(this.xOf(span.end)), left + least, edge);
      if (left >= edge)
        break;
      if (right <= painted && !isMatch)
        continue;

      const from = isMatch ? left : Math.max(left, painted);
      const seam = right - from > NARROWEST_NOTE ? 1 : 0;
      pen.fillStyle = isMatch ? palette.match : palette.of(span.kind, span.name);
      pen.globalAlpha = span.count > 1 && !isMarked ? 0.55 : 1;
      pen.fillRect(from, top, right - from - seam, TIMELINE_ROW - 1);
      pen.globalAlpha = 1;
      painted = Math.max(painted, right);

      // A mark is a moment, so its text goes in the space up to the next.
      const next = spans[i + 1] ? Math.min(this.xOf(spans[i + 1].start), edge) : edge;
      const room = (span.kind === KIND.mark ? next : right) - left;
      if (room >= NARROWEST_LABELLED)
        labels.push({span, left: span.kind === KIND.mark ? left + NARROWEST_NOTE : left, room});
    }
    return labels;
  }

  /**
   * A frame that spans a hole would otherwise pass for a slow call.
   * @param {Span[]} holes
   * @param {number} top
   */
  veil(holes, top) {
    const {pen} = this;

    pen.fillStyle = this.palette.paper;
    pen.globalAlpha = 0.7;
    for (const hole of holes) {
      const [left, width] = this.placeOf(hole);
      if (width >= 1)
        pen.fillRect(left, top, width, TIMELINE_ROW);
    }
    pen.globalAlpha = 1;
  }

  /** Round moments on the recording's own clock, with the step between them. */
  ticks() {
    const least = Math.max(this.length * TICK_SPACING / this.width, 1);
    const power = 10 ** Math.floor(Math.log10(least));
    const step = power * ([1, 2, 5].find(factor => power * factor >= least) || 10);
    const first = this.start + (step - (this.timeline.origin % step + this.start) % step) % step;
    const count = Math.floor((this.start + this.length - first) / step) + 1;

    return {step, times: Array.from({length: count}, (_, index) => first + index * step)};
  }

  /**
   * It may be one of several that are merged in its row, so it is painted over them.
   * @param {Span} span
   * @param {number} top
   */
  paintChosen(span, top) {
    const {pen} = this;
    const [left, width] = this.placeOf(span);
    const {spans, holes} = this.rows.all[this.rows.indexOf(span)];

    if (span.kind < KIND.mark && !spans.includes(span)) {
      pen.clearRect(left, top, width, TIMELINE_ROW - 1);
      this.paintRow([span], holes, top);
    }
    pen.strokeStyle = this.palette.ink;
    pen.lineWidth = 1.5;
    pen.strokeRect(left, top + 0.5, Math.max(width, 2), TIMELINE_ROW - 2);
  }

  /**
   * @param {Span[]} spans
   * @param {Span[]} holes
   * @param {number} top
   */
  paintRow(spans, holes, top) {
    const labels = this.paintSpans(spans, top);

    this.veil(holes, top);
    this.pen.font = `11.5px ${this.palette.mono}`;
    labels.forEach(label => this.paintLabel(label, top));
  }

  /** The first row in sight, and the one after the last. */
  rowsInSight() {
    return [this.rowAt(TIMELINE_AXIS),
      Math.min(this.rowAt(this.scroller.clientHeight) + 1, this.rows.all.length)];
  }

  /** @param {?Span} chosen */
  paintRows(chosen) {
    const {pen, palette} = this;
    const [first, end] = this.rowsInSight();

    for (let row = first; row < end; row++) {
      const top = this.topOf(row);
      const {title, spans, holes} = this.rows.all[row];
      if (title) {
        pen.fillStyle = palette.panel;
        pen.fillRect(0, top, this.width + 2 * TIMELINE_MARGIN, TIMELINE_ROW - 1);
        pen.fillStyle = palette.ink;
        pen.font = "600 12px system-ui, sans-serif";
        pen.fillText(title, TIMELINE_MARGIN, top + TIMELINE_ROW / 2);
      }
      this.paintRow(spans, holes, top);
    }
    if (chosen)
      this.paintChosen(chosen, this.topOf(this.rows.indexOf(chosen)));
  }

  /**
   * From the middle of one row to the near edge of another.
   * @param {number} x
   * @param {number} from
   * @param {number} to
   */
  paintArrow(x, from, to) {
    const HEAD = 4;
    const {pen} = this;
    const middle = (/** @type {number} */ row) => this.topOf(row + 0.5);
    const direction = Math.sign(to - from);
    const tip = middle(to) - direction * HEAD;

    pen.fillRect(x - 0.5, middle(from), 1, tip - middle(from));
    pen.beginPath();
    pen.arc(x, middle(from), HEAD / 2, 0, 2 * Math.PI);
    pen.moveTo(x, tip + direction * HEAD / 2);
    pen.lineTo(x - HEAD, tip - direction * HEAD);
    pen.lineTo(x + HEAD, tip - direction * HEAD);
    pen.fill();
  }

  /**
   * An arrow from the waker to the end of each wait that is chosen, or wide enough to follow.
   * @param {?Span} chosen
   */
  paintWakeUps(chosen) {
    const NARROWEST_WAIT = 24;
    const end = this.start + this.length;
    const stateRows = new Map(this.rows.all.flatMap(({track, lane}, row) =>
      lane === LANE.states ? [[track, row]] : []));

    this.pen.fillStyle = this.palette.ink;
    for (const row of stateRows.values()) {
      const {spans} = this.rows.all[row];
      for (let i = firstSpanFrom(spans, this.start); spans[i] && spans[i].end <= end; i++) {
        const span = spans[i];
        const from = typeof span.waker === "number" ? stateRows.get(span.waker) : undefined;
        const isChosen = chosen === span;
        const isWide = this.xOf(span.end) - this.xOf(span.start) >= NARROWEST_WAIT;

        this.pen.globalAlpha = isChosen ? 1 : 0.5;
        if (from !== undefined && span.count === 1 && (isChosen || isWide))
          this.paintArrow(Math.floor(this.xOf(span.end)) + 0.5, from, row);
      }
    }
    this.pen.globalAlpha = 1;
  }

  /**
   * @param {Stretch[]} selected
   * @param {number} height
   */
  shade(selected, height) {
    this.pen.fillStyle = this.palette.chosen;
    for (const [left, width] of selected.map(stretch => this.placeOf(stretch)))
      this.pen.fillRect(left, 0, width, height);
  }

  /** @param {Stretch[]} selected */
  paintAxis(selected) {
    const {pen, palette, timeline} = this;
    const {step, times} = this.ticks();

    pen.fillStyle = palette.paper;
    pen.fillRect(0, 0, this.width + 2 * TIMELINE_MARGIN, TIMELINE_AXIS);
    this.shade(selected, TIMELINE_AXIS);
    pen.fillStyle = palette.faint;
    pen.font = "11px system-ui, sans-serif";
    for (const time of times) {
      const x = Math.floor(this.xOf(time));
      const label = timeline.unit === "ns" ? formatMoment(timeline, time, step) :
        formatCount(timeline.origin + time) + (time === times[0] ? ` ${timeline.unit}` : "");
      pen.fillRect(x, TIMELINE_AXIS / 4, 1, TIMELINE_AXIS * 3 / 4);
      if (x + pen.measureText(label).width < this.width + TIMELINE_MARGIN)
        pen.fillText(label, x + 5, TIMELINE_AXIS / 2);
    }
  }

  /**
   * @param {?Span} chosen
   * @param {Stretch[]} selected
   * @returns {boolean} false if the timeline is out of sight
   */
  paint(chosen, selected) {
    const {canvas, pen, palette} = this;
    const {clientWidth: width, clientHeight: height} = this.scroller;
    if (width <= 2 * TIMELINE_MARGIN)
      return false;

    this.width = width - 2 * TIMELINE_MARGIN;
    canvas.width = width * devicePixelRatio;
    canvas.height = height * devicePixelRatio;
    canvas.style.cssText = `width: ${width}px; height: ${height}px`;
    pen.scale(devicePixelRatio, devicePixelRatio);
    pen.textBaseline = "middle";

    this.shade(selected, height);
    pen.fillStyle = palette.line;
    this.ticks().times.forEach(time => pen.fillRect(Math.floor(this.xOf(time)), 0, 1, height));
    this.paintRows(chosen);
    this.paintWakeUps(chosen);
    this.paintAxis(selected);

    pen.fillStyle = palette.accent;
    for (const [left, wide] of selected.map(stretch => this.placeOf(stretch))) {
      pen.fillRect(left, TIMELINE_AXIS - 3, wide, 3);
      if (selected.length === 1)
        [left - 1, left + wide].forEach(x => pen.fillRect(x, 0, 1, height));
    }
    return true;
  }
}
