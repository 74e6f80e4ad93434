// The profile of a selection, worked out from the timeline when there is no server to ask.

/**
 * @typedef {{id: number, total: number, calls: number, children: Map<number, EstimatedPath>}}
 *     EstimatedPath
 */

/**
 * @param {number} id
 * @returns {EstimatedPath}
 */
function emptyPath(id) {
  return {id, total: 0, calls: 0, children: new Map()};
}

/**
 * The functions that have more spans than calls. A task switch cuts a call into pieces, and a call
 * that began before the recording is a piece too. Pieces tell nothing of counts or of lengths.
 */
const functionsInPieces = lazy(() => {
  const spare = whole.rows.map(row => row && row.calls || 0);

  for (const spans of pageTracks().flatMap(lanes => lanes[LANE.frames])) {
    for (const {id, kind, count} of spans) {
      if (count === 1 && kind < KIND.interrupt)
        spare[id]--;
    }
  }
  return new Set(spare.flatMap((calls, id) => calls < 0 ? id : []));
});

class Estimate {
  /**
   * @param {TimelineData} timeline
   * @param {Stretch[]} time
   */
  constructor(timeline, time) {
    this.timeline = timeline;
    this.time = time;
    this.mergedTime = 0;
    this.isMerged = false;
    this.isSampled = false;

    /** @type {Row[]} by id, with holes */
    this.rows = [];
    /** @type {Map<string, (?number)[]>} */
    this.links = new Map();
    /** @type {Map<number, Span[]>} by id: the single calls that lie wholly in the time */
    this.calls = new Map();
    /** @type {Span[]} */
    this.interrupts = [];

    this.threads = pageTracks().map((lanes, track) => {
      const root = this.growTree(lanes);
      /** @type {number[]} */
      const paths = [];

      root.children.forEach(child => this.addPath(child, [], paths));
      return {name: timeline.tracks[track].name, total: root.total, paths};
    }).filter(({total}) => total).sort((a, b) => b.total - a.total);
    this.total = this.threads.reduce((sum, {total}) => sum + total, 0);
  }

  /** @param {Lanes} lanes */
  growTree(lanes) {
    const amountOf = overlapWith(subtract(this.time, unite(holesOf(lanes))));
    const overlap = overlapWith(this.time);
    const root = emptyPath(-1);
    /** @type {(Stretch & {path: EstimatedPath})[]} */
    let callers = [];

    for (const spans of lanes[LANE.frames]) {
      const next = [];
      for (const span of spans.filter(each => touches(this.time, each))) {
        if (span.kind === KIND.interrupt && whole.report.track !== "interrupts") {
          this.interrupts.push(span);
          continue;
        }

        const caller = callers[firstSpanFrom(callers, span.end)];
        const parent = caller && caller.start <= span.start ? caller.path : root;
        const path = reach(parent.children, span.id, () => emptyPath(span.id));
        const amount = amountOf(span);

        path.total += amount;
        path.calls += touches(this.time, {start: span.start, end: span.start}) ? span.count : 0;
        root.total += parent === root ? amount : 0;
        next.push({start: span.start, end: span.end, path});
        this.noteSpan(span, amount, overlap(span) === span.end - span.start);
      }
      callers = next;
    }
    return root;
  }

  /**
   * @param {Span} span
   * @param {number} amount
   * @param {boolean} isInside
   */
  noteSpan(span, amount, isInside) {
    if (span.count > 1 || span.end - span.start < this.timeline.resolution) {
      this.isMerged = true;
      this.mergedTime += amount;
    }
    if (span.kind === KIND.sampled)
      this.isSampled = true;
    else if (isInside && span.count === 1 && !functionsInPieces().has(span.id))
      reach(this.calls, span.id, () => []).push({...span, latency: amount});
  }

  /**
   * @param {?number} caller
   * @param {number} callee
   */
  link(caller, callee) {
    return /** @type {number[]} */ (
      reach(this.links, `${caller} ${callee}`, () => [caller, callee, 0, 0, 0, 0]));
  }

  /**
   * Recursion counts once, as in call_edges.c.
   * @param {EstimatedPath} path
   * @param {number[]} stack the ids of its callers
   * @param {number[]} packed gets it and its callees, as page_paths.c writes them
   */
  addPath({id, total, calls, children}, stack, packed) {
    const below = [...children.values()].reduce((sum, child) => sum + child.total, 0);
    const self = Math.max(total - below, 0);
    const link = this.link(stack.length ? stack[stack.length - 1] : null, id);
    const outer = stack.lastIndexOf(id);
    const row = this.rows[id] = this.rows[id] || this.emptyRow(id);

    row.self += self;
    row.calls = (row.calls || 0) + calls;
    link[2] += calls;
    link[4] += total;
    link[5] += self;
    if (outer >= 0) {
      this.link(id, outer + 1 < stack.length ? stack[outer + 1] : id)[4] -= total;
    } else {
      row.total += total;
      link[3] += total;
    }

    packed.push(stack.length + 1, id, total, self);
    children.forEach(child => this.addPath(child, [...stack, id], packed));
  }

  /**
   * @param {number} id
   * @returns {Row}
   */
  emptyRow(id) {
    const {module = null, file = null, line = null, address: place = null} = whole.rows[id] || {};

    return {name: whole.names[id], module, file, line, address: place, calls: 0, self: 0, total: 0,
      mean: null, min: null, max: null, interval: null, inferred: null};
  }

  /**
   * Fills in what a row's single calls tell, and returns their histogram.
   * @param {number} id
   * @param {Span[]} calls
   */
  addLatencies(id, calls) {
    const row = this.rows[id];
    const lengths = calls.map(({latency}) => latency || 0).sort((a, b) => a - b);
    /** @type {Map<number, number>} */
    const octaves = new Map();

    row.max = lengths[lengths.length - 1];
    row.min = this.isMerged ? null : lengths[0];
    row.mean = this.isMerged ? null : lengths.reduce((sum, each) => sum + each) / lengths.length;
    for (const {error} of calls.filter(call => call.error)) {
      row.errors = (row.errors || 0) + 1;
      row.errnos = row.errnos || {};
      row.errnos[error] = (row.errnos[error] || 0) + 1;
    }
    for (const octave of lengths.map(length => length ? length.toString(2).length : 0))
      octaves.set(octave, (octaves.get(octave) || 0) + 1);
    return {id, unit: this.timeline.unit, interrupt: false, octaves: [...octaves].flat()};
  }

  /** @returns {HandlerRow[]} */
  handlers() {
    return (whole.report.interrupts || []).map(handler => {
      const runs = this.interrupts.filter(({name}) => name === printable(handler.name));
      const count = runs.reduce((sum, run) => sum + run.count, 0);
      return {...handler, count, timed: null, time: null, min: null, mean: null, max: null};
    }).filter(({count}) => count);
  }

  /** The ways in which the figures differ from those that reading the recording would give. */
  doubts() {
    const {report, detail} = whole;
    const holes = pageTracks().flatMap(lanes => lanes.slice(LANE.marks + 1, LANE.states).flat(2));

    return [
      this.isMerged && `${formatShare(this.mergedTime, this.total)} of the time is in merged ` +
        "spans, which count as their longest call and lack their callees",
      this.isSampled && "sampled frames count for their length on the timeline",
      report.subtracted > 0 ? "the probes' cost is left in" :
        detail.cost && "the recorder's own time is left in",
      holes.some(hole => hole.count > 1 && touches(this.time, hole)) &&
        "short gaps, pauses or preemptions are left in",
      report.adaptive && "only timed calls are counted",
      report.track === "states" && "waits are left out of the flame graph and the table",
      !this.timeline.has_all_frames && "the timeline lacks some threads or deep frames",
      whole.waits && this.timeline.merged_below > 0 && "short waits may be merged",
    ].flatMap(doubt => doubt || []);
  }

  profile() {
    const histograms = [...this.calls].map(([id, calls]) => this.addLatencies(id, calls));
    const lacksCalls = (/** @type {?number} */ id) =>
      this.isMerged || this.isSampled || functionsInPieces().has(Number(id));

    this.rows.forEach((row, id) => row.calls = lacksCalls(id) ? null : row.calls);
    this.links.forEach(link => link[2] = lacksCalls(link[1]) ? 0 : link[2]);
    return new Profile({
      report: {...whole.report, unit: this.timeline.unit, total: this.total, samples: null,
        adaptive: null, functions: this.rows, interrupts: this.handlers()},
      detail: {...whole.detail, threads: this.threads, links: [...this.links.values()].flat(),
        has_all_links: true, histograms},
      waits: whole.waits && estimateWaits(this.timeline, whole.waits, this.time),
      listings: whole.listings,
    }, whole.names);
  }
}
