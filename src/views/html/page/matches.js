// The calls that the search finds or that a figure stands for, and stepping through them.

/**
 * Single spans in the selected time, from the timeline and from the calls that were kept.
 * @param {(span: Span) => boolean} isWanted
 */
function findSpans(isWanted) {
  const time = selectedTime();
  /** @type {Map<string, Span>} */
  const found = new Map();
  const add = (/** @type {Span} */ span) => {
    if (span.count === 1 && isWanted(span) && touches(time, span))
      found.set(spanKey(span), span);
  };

  if (!state.track) {
    pagePhases().forEach(spans => spans.forEach(add));
    pageTracks().flat(2).forEach(spans => spans.forEach(add));
  }
  keptCalls(shown).forEach(add);
  return [...found.values()];
}

/**
 * Returns a function that lowers a guess at the latency of a call that was not kept, to what the
 * histogram allows: the call is in a bar that has more than its kept calls, and below those.
 * @param {Bin[]} bins in order
 * @param {number[]} kept the latencies that are known
 */
function limitByHistogram(bins, kept) {
  const open = bins.flatMap(({from, to, count}) => {
    const own = kept.filter(latency => latency >= from && latency < to);
    return own.length < count ? {from, most: own.reduce((a, b) => Math.min(a, b), to) - 0.5} : [];
  }).reverse();

  return (/** @type {number} */ guess) => {
    const bar = open.find(({from}) => from <= guess);
    return bar ? Math.min(guess, bar.most) : open.length || !bins.length ? guess : -1;
  };
}

/**
 * A function's calls, each with its latency. The timeline does not know that of a call that was not
 * kept, so it is guessed from the call's length less the holes in it.
 * @param {string} reference
 * @param {Bin[]} bins
 */
function callsOf(reference, bins) {
  const [name, identity] = reference.split("\t");
  const id = whole.idOf(reference);
  const histogram = whole.histograms.get(id);
  const isCounted = (/** @type {Span} */ {kind}) =>
    kind < KIND.mark && (!histogram || histogram.interrupt === (kind === KIND.interrupt));
  const calls = findSpans(span =>
    span.name === name && isCounted(span) && (!identity || span.id === id));
  const kept = calls.flatMap(({latency}) => latency === undefined ? [] : latency);
  const limit = limitByHistogram(shown.isEstimate ? [] : bins, kept);
  const lostIn = pageTracks().map(lanes => lazy(() => overlapWith(unite(holesOf(lanes)))));

  // The bars of a system call have the tracer's cost subtracted, as its kept calls show.
  const cost = calls.reduce((least, {kind, start, end, latency = 0}) =>
    latency && (kind === KIND.result || kind === KIND.failure) ?
      Math.min(least, end - start - latency) : least, Infinity);
  const guess = (/** @type {Span} */ call) =>
    Math.max(call.end - call.start - lostIn[call.track]()(call) - (isFinite(cost) ? cost : 0), 0);

  return calls.map(call => ({...call, isGuess: call.latency === undefined,
    latency: call.latency !== undefined ? call.latency : limit(guess(call))}));
}

/**
 * @param {string} reference
 * @param {string} among
 * @returns {{spans: Span[], label: string, total: number}} the total is 0 if it is not known
 */
function findCalls(reference, among) {
  const [name] = reference.split("\t");
  if (among === "runs") {
    const runs = pagePhases().flat().filter(span => span.name === name);
    const phase = whole.report.phases.find(each => printable(each.name) === name);
    return {spans: runs, label: name, total: phase ? phase.count : 0};
  }

  const id = shown.idOf(reference);
  const [bar, latency] = [parseStretch(among), latencyOf(id)];
  const bins = latency ? latency.bins : [];
  const calls = callsOf(reference, bins);
  if (among === "all") {
    // The timeline also has calls that were not timed from start to end, which no bar has.
    const timed = bins.reduce((sum, {count}) => sum + count, 0);
    return timed && timed < calls.length ?
      {spans: calls, label: `${name}: calls, and parts of calls`, total: 0} :
      {spans: calls, label: name, total: timed};
  }
  if (!bar) {
    const {errnos} = shown.rows[id] || {};
    const spans = calls.filter(({error}) => error === among);
    return {spans, label: `${name}, ${among}`, total: errnos && errnos[among] || 0};
  }

  // System calls are put in bars to within 1% of their whole length, so one may be just outside.
  const inBar = (/** @type {number} */ slack) => calls.filter(call => {
    const margin = slack * (call.end - call.start);
    return call.latency >= bar.start - margin && call.latency < bar.end + margin;
  });
  const bin = bins.find(({from}) => from === bar.start);
  const spans = inBar(0).length ? inBar(0) : inBar(0.02);

  // More calls than the bar has prove some guesses wrong, and there is no telling which.
  const isOverfull = bin && !shown.isEstimate && spans.length > bin.count;
  return {
    spans: isOverfull ? spans.filter(({isGuess}) => !isGuess) : spans,
    label: `${name}, ${describeBin({from: bar.start, to: bar.end}, latency ? latency.unit : "ns")}`,
    total: bin ? bin.count : 0,
  };
}

/** Failed calls whose error the search finds, unless it finds their name as well. */
function countSearchedErrors() {
  return shown.rowIds().filter(id => !search.finds(shown.names[id]))
    .flatMap(id => Object.entries((shown.rows[id] || {}).errnos || {}))
    .reduce((sum, [name, count]) => sum + (search.finds(name) ? count : 0), 0);
}

function findSearched() {
  const rows = shown.rowIds().filter(id => search.finds(shown.names[id]));
  const errors = countSearchedErrors();
  const calls = rows.reduce((sum, id) => sum + ((shown.rows[id] || {}).calls || 0), errors);
  const spans = findSpans(span => search.findsSpan(span));
  const others = spans.filter(({kind, name, error}) =>
    kind >= KIND.sampled || !search.finds(name) && !(errors && search.finds(error))).length;
  const label = [
    rows.length && counted(rows.length, "function"),
    calls && counted(calls, "call"),
    others && counted(others, calls ? "other span" : "span"),
  ].filter(text => text).join(", ");

  // The table counts every call and error, but only the timeline has arguments and marks.
  const {timeline} = whole.detail;
  const isPartial = !rows.length && !errors && timeline &&
    (timeline.merged_below || timeline.texts_from || state.track);
  const found = label || (spans.length ? counted(spans.length, "span") : "No matches");

  return {spans, label: found + (isPartial ? " (the shortest spans are not searched)" : ""),
    total: calls + others};
}

const matches = {
  hasChanged: watcher(),
  label: "",
  total: 0,

  /** @type {Span[]} longest first */
  spans: [],
  /** @type {Map<string, number>} by key */
  indexes: new Map(),

  update() {
    if (!this.hasChanged(shown, state.of, state.among, search.text, state.select, state.phase))
      return;

    const lengthOf = (/** @type {Span} */ span) =>
      state.among ? span.latency || 0 : span.end - span.start;
    Object.assign(this, state.among ? findCalls(state.of, state.among) :
      search.text ? findSearched() : {spans: [], label: "", total: 0});
    this.spans.sort((a, b) => lengthOf(b) - lengthOf(a) || a.start - b.start);
    this.indexes = new Map(this.spans.map((span, index) => [spanKey(span), index]));
  },

  /** Of the chosen span; or -1 if that is no match. */
  index() {
    const index = this.indexes.get(state.span);
    return index === undefined ? -1 : index;
  },

  /** @param {number} step */
  step(step) {
    const {length} = this.spans;
    const from = this.index() < 0 && step < 0 ? 0 : this.index();

    if (length)
      go(stateShowing(this.spans[(from + step + length) % length]), "step");
  },

  draw() {
    const {length} = this.spans;
    const isPartial = length < this.total;
    const place = this.index() < 0 ? "" :
      `${formatCount(this.index() + 1)} of ${formatCount(length)}${isPartial ? " kept" : ""}`;
    const total = counted(this.total, state.among === "runs" ? "run" : "call");
    const subject = state.among ? shortName(this.label) : this.label;
    const label = state.among && this.total ? `${subject}: ${total}` : subject;
    const lack = state.among && !length ? "none is kept in the page" : "";

    byId("matches").hidden = !this.label;
    setText("matches-label", label);
    byId("matches-label").title = label;
    setText("matches-place", place || lack);
    byId("matches").title = !isPartial ? "" : "The page keeps the longest calls in each bar of a " +
      "histogram, and those that the timeline has not merged.";
    for (const id of ["matches-previous", "matches-next"])
      byId(id).toggleAttribute("disabled", !length);
  },
};

/**
 * The state in which a span is chosen, and fills half of the timeline.
 * @param {Span} span
 */
function stateShowing(span) {
  const margin = Math.max((span.end - span.start) / 2, SHORTEST_VIEW / 2);
  const around = stretchText({start: span.start - margin, end: span.end + margin});

  return {tab: "timeline", span: spanKey(span), zoom: span.end > span.start ? around : state.zoom};
}

/**
 * Goes to the longest of some calls, from which the others can be stepped through.
 * @param {string} reference
 * @param {string} among
 */
function showCalls(reference, among) {
  const longest = findCalls(reference, among).spans.reduce((/** @type {?Span} */ best, span) =>
    best && ((best.latency || 0) - (span.latency || 0) || span.start - best.start) >= 0 ?
      best : span, null);

  go({of: reference, among, ...longest ? stateShowing(longest) : {}});
  if (longest)
    enterView();
}
