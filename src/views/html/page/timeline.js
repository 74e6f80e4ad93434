// The timeline: a canvas the size of its window, on which only what is in sight is drawn.

const TIMELINE_ROW = 20;
const TIMELINE_AXIS = 24;
const TIMELINE_MARGIN = 16;
const TICK_SPACING = 130;
const SHORTEST_VIEW = 10; // in the timeline's unit
const CLICK_SLACK = 4;

/** The style sheet's colours, for the canvas. */
function readPalette() {
  const style = getComputedStyle(document.documentElement);
  const get = (/** @type {string} */ name) => style.getPropertyValue(`--${name}`).trim();
  const [saturation, lightness, tone] = ["saturation", "lightness", "tone"].map(get);

  return {
    paper: get("paper"), panel: get("panel"), line: get("line"), ink: get("ink"),
    faint: get("faint"), match: get("match"), mono: get("mono"),
    alarm: get("alarm"),

    /**
     * @param {number} kind
     * @param {number} ownHue
     */
    of(kind, ownHue) {
      const {hue} = KIND_STYLES[kind];
      if (kind === KIND.gap)
        return this.alarm;
      return hue ? `hsl(${hue} ${tone})` : `hsl(${ownHue} ${saturation} ${lightness})`;
    },
  };
}

/** @implements {View} */
class TimelineView {
  /** @param {TimelineData} timeline */
  constructor(timeline) {
    this.keys = "Ctrl+wheel, + −: zoom · drag, a d: pan · arrows: choose · " +
      "double click, Enter: fit · Esc: reset";
    this.timeline = timeline;
    this.rows = timelineRows(timeline);
    this.scroller = byId("timeline-scroll");
    this.canvas = /** @type {HTMLCanvasElement} */ (byId("timeline-canvas"));
    this.pen = /** @type {CanvasRenderingContext2D} */ (this.canvas.getContext("2d"));
    this.palette = readPalette();
    this.kinds = [...new Set(this.rows.flatMap(({spans}) => spans.map(span => span.kind)))]
      .sort((a, b) => a - b);
    this.stateRows = new Map(this.rows.flatMap(({track}, row) =>
      track === undefined ? [] : [[track, row]]));

    this.extent = this.rows.reduce((end, {spans}) =>
      Math.max(end, spans.length ? spans[spans.length - 1].end : 0), SHORTEST_VIEW);
    this.start = 0;
    this.length = this.extent;
    this.width = 1;

    /** @type {?{row: number, span: Span}} */
    this.chosen = null;

    byId("timeline-extent").style.cssText =
      `height: ${TIMELINE_AXIS + (this.rows.length + 1) * TIMELINE_ROW}px; min-height: 100%`;
    byId("timeline-note").textContent = !timeline.resolution ? "" :
      `Spans under ${formatAmount(timeline.resolution, timeline.unit)} are merged, and faint.`;
    this.listenToKeys();
    this.listenToPointer();
    this.scroller.onscroll = () => this.paint();
    new ResizeObserver(() => this.paint()).observe(this.scroller);
  }

  listenToKeys() {
    const zoomIn = () => this.zoom(0.5);
    const zoomOut = () => this.zoom(2);
    const reset = () => this.show(0, this.extent);

    byId("timeline-in").onclick = zoomIn;
    byId("timeline-out").onclick = zoomOut;
    byId("timeline-reset").onclick = reset;
    onKeys(byId("timeline"), {
      "+": zoomIn, "=": zoomIn, w: zoomIn, "-": zoomOut, s: zoomOut, Escape: reset,
      a: () => this.show(this.start - this.length / 5, this.length),
      d: () => this.show(this.start + this.length / 5, this.length),
    });
    onKeys(this.scroller, {
      ArrowLeft: () => this.stepAlong(-1),
      ArrowRight: () => this.stepAlong(1),
      ArrowUp: () => this.stepAcross(-1),
      ArrowDown: () => this.stepAcross(1),
      Enter: () => this.fitChosen(),
    });
  }

  listenToPointer() {
    const {canvas} = this;
    /** @type {?{x: number, y: number, start: number, top: number}} */
    let grip = null;

    canvas.onpointerdown = event => {
      grip = {x: event.clientX, y: event.clientY, start: this.start, top: this.scroller.scrollTop};
      canvas.setPointerCapture(event.pointerId);
      this.chosen = this.find(event);
      this.paint();
    };
    canvas.onpointerup = canvas.onpointercancel = () => {
      grip = null;
    };
    canvas.onpointermove = event => {
      const found = grip ? null : this.find(event);
      describe(found && describeSpan(this.timeline, found.span), event);
      if (grip) {
        this.scroller.scrollTop = grip.top + grip.y - event.clientY;
        this.show(grip.start + (grip.x - event.clientX) * this.length / this.width, this.length);
      }
    };
    canvas.onpointerleave = () => describe(null);
    canvas.ondblclick = () => this.fitChosen();
    canvas.addEventListener("wheel", event => {
      const sideways = event.shiftKey ? event.deltaX + event.deltaY : event.deltaX;
      if (event.ctrlKey || event.metaKey)
        this.zoom(2 ** clamp(event.deltaY / 100, -0.6, 0.6), this.timeAt(event.offsetX));
      else if (Math.abs(sideways) >= Math.abs(event.deltaY))
        this.show(this.start + sideways * this.length / this.width, this.length);
      else
        return;
      event.preventDefault();
    }, {passive: false});
  }

  /** @param {number} x */
  timeAt(x) {
    return this.start + (x - TIMELINE_MARGIN) * this.length / this.width;
  }

  /** @param {number} time */
  xOf(time) {
    return TIMELINE_MARGIN + (time - this.start) * this.width / this.length;
  }

  /** @param {MouseEvent} pointer */
  find({offsetX, offsetY}) {
    const row = Math.floor((offsetY - TIMELINE_AXIS + this.scroller.scrollTop) / TIMELINE_ROW);
    if (offsetY < TIMELINE_AXIS || !this.rows[row] || !this.rows[row].spans.length)
      return null;

    const span = nearestSpan(this.rows[row].spans, this.timeAt(offsetX));
    const distance = Math.max(this.xOf(span.start) - offsetX, offsetX - this.xOf(span.end));
    return distance < CLICK_SLACK ? {row, span} : null;
  }

  /**
   * @param {number} start
   * @param {number} length
   */
  show(start, length) {
    this.length = clamp(length, SHORTEST_VIEW, this.extent);
    this.start = clamp(start, 0, this.extent - this.length);
    this.paint();
  }

  /** @param {number} factor */
  zoom(factor, around = this.focusTime()) {
    const length = clamp(this.length * factor, SHORTEST_VIEW, this.extent);
    this.show(around - (around - this.start) * length / this.length, length);
  }

  /** The middle of the chosen span, or else of the view; but always in sight. */
  focusTime() {
    const end = this.start + this.length;
    const span = this.chosen ? this.chosen.span : {start: this.start, end};
    return (clamp(span.start, this.start, end) + clamp(span.end, this.start, end)) / 2;
  }

  fitChosen() {
    if (!this.chosen)
      return;

    const {start, end} = this.chosen.span;
    const length = Math.max(end > start ? (end - start) * 1.1 : this.length / 8, SHORTEST_VIEW);
    this.show((start + end - length) / 2, length);
  }

  /**
   * @param {number} row
   * @param {Span} span
   */
  choose(row, span) {
    const {scroller} = this;
    const isInSight = span.end >= this.start && span.start <= this.start + this.length;

    this.chosen = {row, span};
    scroller.scrollTop = clamp(scroller.scrollTop,
      TIMELINE_AXIS + (row + 1) * TIMELINE_ROW - scroller.clientHeight, (row - 1) * TIMELINE_ROW);
    describe(describeSpan(this.timeline, span));
    this.show(isInSight ? this.start : span.start - this.length / 2, this.length);
  }

  /** @param {number} step */
  stepAlong(step) {
    if (!this.chosen) {
      this.stepAcross(1);
      return;
    }

    const {row, span} = this.chosen;
    const {spans} = this.rows[row];
    this.choose(row, spans[spans.indexOf(span) + step] || span);
  }

  /** @param {number} step */
  stepAcross(step) {
    let row = this.chosen ? this.chosen.row + step : 0;

    while (this.rows[row] && !this.rows[row].spans.length)
      row += this.chosen ? step : 1;
    if (this.rows[row])
      this.choose(row, nearestSpan(this.rows[row].spans, this.focusTime()));
  }

  /**
   * @param {Span} span
   * @param {number} left
   * @param {number} room
   * @param {number} top
   */
  paintLabel(span, left, room, top) {
    const PADDING = 4;
    const FEWEST_CHARACTERS = 4;
    const characters = Math.floor((room - 2 * PADDING) / this.pen.measureText("0").width);
    const label = span.count > 1 ? `${formatCount(span.count)}: ${span.name}, …` : span.name;
    if (characters < FEWEST_CHARACTERS)
      return;

    const isOnAlarm = span.kind === KIND.gap;
    this.pen.fillStyle = isOnAlarm ? this.palette.paper : this.palette.ink;
    this.pen.fillText(label.length > characters ? `${label.slice(0, characters - 1)}…` : label,
      left + PADDING, top + TIMELINE_ROW / 2);
  }

  /**
   * @param {Span[]} spans
   * @param {number} top
   */
  paintSpans(spans, top) {
    const NARROWEST_NOTE = 3;
    const NARROWEST_LABELLED = 30;
    const {pen, palette} = this;
    const edge = this.width + 2 * TIMELINE_MARGIN;
    let painted = -1;

    for (let i = firstSpanFrom(spans, this.timeAt(0)); i < spans.length; i++) {
      const span = spans[i];
      const isNote = span.kind >= KIND.mark;
      const isMatch = isNote ? search.finds(span.name) : search.hits[span.id];
      const left = Math.max(Math.floor(this.xOf(span.start)), 0);
      const isMarked = isNote && !isState(span.kind);
      const least = isMarked ? NARROWEST_NOTE : 1;
      const right = clamp(Math.floor(this.xOf(span.end)), left + least, edge);
      if (left >= edge)
        break;
      if (right <= painted && !isMatch)
        continue;

      const from = isMatch ? left : Math.max(left, painted);
      const seam = right - from > NARROWEST_NOTE ? 1 : 0;
      pen.fillStyle = isMatch ? palette.match : palette.of(span.kind, hues[span.id]);
      pen.globalAlpha = span.count > 1 && !isMarked ? 0.55 : 1;
      pen.fillRect(from, top, right - from - seam, TIMELINE_ROW - 1);
      pen.globalAlpha = 1;
      painted = Math.max(painted, right);

      // A mark is a moment, so its text goes in the space up to the next.
      const next = spans[i + 1] ? Math.min(this.xOf(spans[i + 1].start), edge) : edge;
      const room = (span.kind === KIND.mark ? next : right) - left;
      if (room >= NARROWEST_LABELLED)
        this.paintLabel(span, span.kind === KIND.mark ? left + NARROWEST_NOTE : left, room, top);
    }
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
    for (const {start, end, count} of holes) {
      const left = Math.max(this.xOf(start), 0);
      const width = Math.min(this.xOf(end), this.width + 2 * TIMELINE_MARGIN) - left;
      if (width >= 1 && count === 1)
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

  /** @param {number} height */
  paintRows(height) {
    const {pen, palette, chosen} = this;
    const scrolled = this.scroller.scrollTop;
    const end = Math.min(Math.ceil((scrolled + height) / TIMELINE_ROW), this.rows.length);

    for (let row = Math.floor(scrolled / TIMELINE_ROW); row < end; row++) {
      const top = TIMELINE_AXIS + row * TIMELINE_ROW - scrolled;
      const {title, spans, holes} = this.rows[row];
      if (title) {
        pen.fillStyle = palette.panel;
        pen.fillRect(0, top, this.width + 2 * TIMELINE_MARGIN, TIMELINE_ROW - 1);
        pen.fillStyle = palette.ink;
        pen.font = "600 12px system-ui, sans-serif";
        pen.fillText(title, TIMELINE_MARGIN, top + TIMELINE_ROW / 2);
      }
      pen.font = `11.5px ${palette.mono}`;
      this.paintSpans(spans, top);
      this.veil(holes || [], top);

      if (chosen && chosen.row === row) {
        const [left, right] = [chosen.span.start, chosen.span.end]
          .map(time => clamp(this.xOf(time), -TIMELINE_MARGIN, this.width + 3 * TIMELINE_MARGIN));
        pen.strokeStyle = palette.ink;
        pen.lineWidth = 1.5;
        pen.strokeRect(left, top + 0.5, Math.max(right - left, 2), TIMELINE_ROW - 2);
      }
    }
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
    const middle = (/** @type {number} */ row) =>
      TIMELINE_AXIS + (row + 0.5) * TIMELINE_ROW - this.scroller.scrollTop;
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

  /** An arrow from the waker to the end of each wait that is chosen, or wide enough to follow. */
  paintWakeUps() {
    const NARROWEST_WAIT = 24;
    const end = this.start + this.length;

    this.pen.fillStyle = this.palette.ink;
    for (const row of this.stateRows.values()) {
      const {spans} = this.rows[row];
      for (let i = firstSpanFrom(spans, this.start); spans[i] && spans[i].end <= end; i++) {
        const span = spans[i];
        const from = typeof span.waker === "number" ? this.stateRows.get(span.waker) : undefined;
        const isChosen = this.chosen && this.chosen.span === span;
        const isWide = this.xOf(span.end) - this.xOf(span.start) >= NARROWEST_WAIT;

        this.pen.globalAlpha = isChosen ? 1 : 0.5;
        if (from !== undefined && span.count === 1 && (isChosen || isWide))
          this.paintArrow(Math.floor(this.xOf(span.end)) + 0.5, from, row);
      }
    }
    this.pen.globalAlpha = 1;
  }

  paint() {
    const {canvas, pen, palette, timeline} = this;
    const {clientWidth: width, clientHeight: height} = this.scroller;
    if (width <= 2 * TIMELINE_MARGIN)
      return;

    this.width = width - 2 * TIMELINE_MARGIN;
    canvas.width = width * devicePixelRatio;
    canvas.height = height * devicePixelRatio;
    canvas.style.cssText = `width: ${width}px; height: ${height}px`;
    pen.scale(devicePixelRatio, devicePixelRatio);
    pen.textBaseline = "middle";

    const {step, times} = this.ticks();
    pen.fillStyle = palette.line;
    times.forEach(time => pen.fillRect(Math.floor(this.xOf(time)), 0, 1, height));
    this.paintRows(height);
    this.paintWakeUps();

    pen.fillStyle = palette.paper;
    pen.fillRect(0, 0, width, TIMELINE_AXIS);
    pen.fillStyle = palette.faint;
    pen.font = "11px system-ui, sans-serif";
    for (const time of times) {
      const x = Math.floor(this.xOf(time));
      const unit = timeline.unit === "ns" ? "" : ` ${timeline.unit}`;
      const label = formatMoment(timeline, time, step) + unit;
      pen.fillRect(x, TIMELINE_AXIS / 4, 1, TIMELINE_AXIS * 3 / 4);
      if (x + pen.measureText(label).width < this.width + TIMELINE_MARGIN)
        pen.fillText(label, x + 5, TIMELINE_AXIS / 2);
    }

    byId("timeline-range").textContent = timeOption(timeline, this.start, this.length);
    byId("timeline-reset").toggleAttribute("disabled", this.length === this.extent);
  }

  draw() {
    const TYPICAL_HUE = 30;

    this.palette = readPalette();
    byId("timeline-legend").replaceChildren(...this.kinds.map(kind => {
      const swatch = make("i", "");
      swatch.style.background = this.palette.of(kind, TYPICAL_HUE);
      return make("span", "", swatch, KIND_STYLES[kind].legend);
    }));
    this.paint();
  }
}
