// The timeline's tab: what is in view, what is chosen, and the keys that change those.

/** @implements {View} */
class TimelineView {
  /** @param {TimelineData} timeline */
  constructor(timeline) {
    this.keys = "w s, Ctrl+wheel: zoom · a d, drag: pan · Enter: fit · Shift+drag, f: select · " +
      "c: callers · Esc: reset";
    this.timeline = timeline;
    this.rows = new TimelineRows(timeline);
    this.painter = new TimelinePainter(timeline, this.rows);
    this.zooms = new TimelineZooms(timeline, fine => this.lay(fine), () => this.paint());
    this.hasNewChoice = watcher();
    this.hasNewTheme = watcher();

    /** @type {?Span} */
    this.chosen = null;
    /** @type {?Stretch} a selection that is still being dragged out */
    this.draft = null;
    this.actions = this.makeActions();

    byId("timeline-in").onclick = this.actions["+"];
    byId("timeline-out").onclick = this.actions["-"];
    byId("timeline-reset").onclick = this.actions.Escape;
    byId("timeline-select").onclick = () => this.select(roundStretch(timeline, this.inView()));
    listenToPointer(this);
    this.painter.scroller.onscroll = () => this.paint();
    new ResizeObserver(() => this.paint()).observe(this.painter.scroller);
  }

  /** @returns {Record<string, () => void>} */
  makeActions() {
    const {painter} = this;
    const zoomIn = () => this.zoom(0.5);
    const zoomOut = () => this.zoom(2);
    const withFunction = (/** @type {(reference: string) => void} */ act) => () => {
      const span = this.target();
      if (span && span.kind < KIND.mark)
        act(span.id >= 0 ? whole.reference(span.id) : span.name);
    };

    return {
      "+": zoomIn, "=": zoomIn, w: zoomIn, "-": zoomOut, s: zoomOut,
      a: () => this.show(painter.start - painter.length / 5, painter.length),
      d: () => this.show(painter.start + painter.length / 5, painter.length),
      f: () => this.select(this.target() || roundStretch(this.timeline, this.inView())),
      c: withFunction(inspectFunction),
      l: withFunction(reference => showCalls(reference, "all")),
      ArrowLeft: () => this.stepAlong(-1),
      ArrowRight: () => this.stepAlong(1),
      ArrowUp: () => this.stepAcross(-1),
      ArrowDown: () => this.stepAcross(1),
      Enter: () => this.fit(this.target()),
      Escape: () => go({zoom: ""}),
    };
  }

  inView() {
    return {start: this.painter.start, end: this.painter.start + this.painter.length};
  }

  /** Where on the canvas the pointer is; or null. */
  pointerPlace() {
    const box = this.painter.canvas.getBoundingClientRect();
    return pointer && pointedAt("canvas") && {x: pointer.x - box.left, y: pointer.y - box.top};
  }

  /**
   * @param {number} x
   * @param {number} y
   * @returns {?Span}
   */
  spanAt(x, y) {
    const {painter, chosen} = this;
    const row = y < TIMELINE_AXIS ? -1 : painter.rowAt(y);
    const spans = this.rows.all[row] ? this.rows.all[row].spans : [];
    const distanceOf = (/** @type {Span} */ {start, end}) =>
      Math.max(painter.xOf(start) - x, x - painter.xOf(end));

    if (chosen && this.rows.indexOf(chosen) === row && distanceOf(chosen) < 0)
      return chosen;

    const span = spans.length ? nearestSpan(spans, painter.timeAt(x)) : null;
    return span && distanceOf(span) < CLICK_SLACK ? span : null;
  }

  /** The span that a key acts on: the one under the pointer, or else the chosen one. */
  target() {
    const place = this.pointerPlace();
    return place && this.spanAt(place.x, place.y) || this.chosen;
  }

  /** The moment under the pointer, or the middle of the chosen span or of the view. */
  focusTime() {
    const place = this.pointerPlace();
    const {start, end} = this.inView();
    const span = this.chosen || {start, end};

    if (place)
      return this.painter.timeAt(place.x);
    return (clamp(span.start, start, end) + clamp(span.end, start, end)) / 2;
  }

  /**
   * With none under the pointer, the footer goes back to the chosen span.
   * @param {?Span} span
   * @param {MouseEvent} [event]
   */
  describe(span, event) {
    const subject = span || this.chosen;
    describe(subject && describeSpan(this.timeline, subject), span ? event : undefined);
  }

  /**
   * @param {number} start
   * @param {number} length
   * @returns {string} the nearest view that is possible, as the address has it
   */
  zoomText(start, length) {
    const span = Math.round(clamp(length, SHORTEST_VIEW, timelineLength()));
    const first = Math.round(clamp(start, 0, timelineLength() - span));

    return span === timelineLength() ? "" : stretchText({start: first, end: first + span});
  }

  /**
   * @param {number} start
   * @param {number} length
   */
  show(start, length) {
    go({zoom: this.zoomText(start, length)}, "zoom");
  }

  /** @param {number} factor */
  zoom(factor, around = this.focusTime()) {
    const {start, length: before} = this.painter;
    const round = factor > 1 ? Math.ceil : Math.floor;
    const length = clamp(round(before * factor), SHORTEST_VIEW, timelineLength());

    this.show(around - (around - start) * length / before, length);
  }

  /** @param {?Span} span */
  fit(span) {
    if (!span)
      return;

    const {start, end} = span;
    const length =
      Math.max(end > start ? (end - start) * 1.1 : this.painter.length / 8, SHORTEST_VIEW);
    this.chosen = span;
    go({span: spanKey(span), zoom: this.zoomText((start + end - length) / 2, length)});
  }

  /** @param {Stretch} stretch */
  select(stretch) {
    go({select: stretchText(stretch)});
  }

  /** @param {?Span} span */
  choose(span) {
    const {start, end} = this.inView();
    const isInSight = !span || span.end >= start && span.start <= end;

    this.chosen = span;
    go({
      span: span ? spanKey(span) : "",
      zoom: isInSight ? state.zoom : this.zoomText(span.start - (end - start) / 2, end - start),
    }, "choose");
    describe(span && describeSpan(this.timeline, span));
  }

  /** @param {number} step */
  stepAlong(step) {
    const from = this.target();
    if (!from) {
      this.stepAcross(1);
      return;
    }

    const {spans} = this.rows.all[this.rows.indexOf(from)];
    const index = spans.includes(from) ? spans.indexOf(from) : firstSpanFrom(spans, from.end);
    this.choose(spans[index + step] || from);
  }

  /** @param {number} step */
  stepAcross(step) {
    const {all} = this.rows;
    const from = this.target();
    let row = from ? this.rows.indexOf(from) + step : 0;

    while (all[row] && !all[row].spans.length)
      row += from ? step : 1;
    if (all[row])
      this.choose(nearestSpan(all[row].spans, this.focusTime()));
  }

  /**
   * Tracks may get deeper, so the row that the user is looking at is held in its place.
   * @param {?FineSpans} fine
   */
  lay(fine) {
    const {painter, rows} = this;
    const place = this.pointerPlace();
    const looked = !place && this.chosen ? rows.indexOf(this.chosen) :
      painter.rowAt(Math.max(place ? place.y : 0, TIMELINE_AXIS));
    const anchor = rows.all[looked];

    rows.lay(fine);
    this.resize();
    if (anchor)
      painter.scroller.scrollTop += (rows.indexOf(anchor) - looked) * TIMELINE_ROW;
    this.findChosen();
  }

  resize() {
    const height = TIMELINE_AXIS + (this.rows.all.length + 1) * TIMELINE_ROW;
    byId("timeline-extent").style.height = `${height}px`;
  }

  /** The address may name a span that the server has yet to send. */
  findChosen() {
    const {chosen, rows} = this;
    const isSame = chosen && spanKey(chosen) === state.span;
    const isLaid = chosen && isSame && rows.indexOf(chosen) >= 0 &&
      rows.all[rows.indexOf(chosen)].spans.includes(chosen);

    if (!isLaid)
      this.chosen = state.span && rows.find(state.span) || (isSame ? chosen : null);
    if (this.chosen)
      rows.makeRoomFor(this.chosen);
    this.resize();
    if (this.hasNewChoice(this.chosen && state.span))
      this.enter();
  }

  /** Brings the chosen span's row into sight with its callees below, and describes it. */
  enter() {
    const {scroller} = this.painter;
    if (!this.chosen)
      return;

    const row = this.rows.indexOf(this.chosen);
    const top = row * TIMELINE_ROW;
    const height = scroller.clientHeight - TIMELINE_AXIS;
    const place = this.pointerPlace();

    // A row that was clicked stays under the pointer, for a second click.
    if (top < scroller.scrollTop || top >= scroller.scrollTop + height)
      scroller.scrollTop = top - height / 4;
    else if (!place || this.painter.rowAt(place.y) !== row)
      scroller.scrollTop = clamp(scroller.scrollTop, top - height * 2 / 3, top - TIMELINE_ROW);
    this.describe(null);
  }

  followSight() {
    const [first, end] = this.painter.rowsInSight().map(row => Math.max(row, 0));
    const tracks = this.rows.all.slice(first, end).map(({track}) => track);

    this.zooms.follow({...this.inView(), pixels: this.painter.width,
      first: Math.max(Math.min(...tracks), 0), last: Math.max(...tracks)});
  }

  drawNote() {
    const {timeline, zooms: {requests}, rows: {fine}} = this;
    const rounded = roundStretch(timeline, this.inView());
    const range = timeOption(timeline, rounded, rounded.step);
    const resolution = fine ? fine.resolution : timeline.resolution;
    const failure = requests.wanted ? requests.failure : "";
    const merging = resolution <= 1 ? "" :
      `Spans under ${formatAmount(resolution, timeline.unit)} are merged, and faint.`;
    const offersMore = merging && !whole.detail.served;
    const [note, options] = state.track ?
      [`This is still the timeline of ${listed(whole.report.shown_tracks)}. For that of ` +
        `${printable(state.track)}:`, [`--track ${quoteForShell(state.track)}`]] :
      [merging + (offersMore ? " For every call:" : ""), offersMore ? ["--serve"] : []];

    setText("timeline-range", range);
    setText("timeline-note", failure ? `${failure} Short spans stay merged.` : note);
    setText("timeline-command", options.length ? viewCommand(...options) : "");
    byId("timeline-note").className = failure ? "alarm" : "faint";
    byId("timeline").ariaBusy = `${requests.isBusy}`;
    byId("timeline-reset").toggleAttribute("disabled", this.painter.length === timelineLength());
  }

  paint() {
    const hasSelection = parseStretch(state.select) || state.phase;
    const selected = this.draft ? [this.draft] : hasSelection ? selectedTime() : [];

    if (!this.painter.paint(this.chosen, selected))
      return;
    if (whole.detail.served) {
      const {fine} = this.rows;
      this.followSight();
      if (fine !== this.rows.fine)
        this.painter.paint(this.chosen, selected);
    }
    this.drawNote();
  }

  drawLegend() {
    const kinds = new Set(this.rows.all.flatMap(({spans}) => spans.map(span => span.kind)));

    byId("timeline-legend").replaceChildren(...[...kinds].sort((a, b) => a - b).map(kind => {
      const swatch = make("i", "");
      swatch.style.background = this.painter.palette.of(kind, "");
      return make("span", "", swatch, KIND_STYLES[kind].legend);
    }));
  }

  draw() {
    const {painter} = this;
    const {start, end} = parseStretch(state.zoom) || {start: 0, end: Infinity};

    if (this.hasNewTheme(document.documentElement.className)) {
      painter.palette = readPalette();
      this.drawLegend();
    }
    setText("timeline-length", state.track ? "" : explainLength());
    painter.length = clamp(end - start, SHORTEST_VIEW, timelineLength());
    painter.start = clamp(start, 0, timelineLength() - painter.length);
    this.findChosen();
    this.paint();
  }
}
