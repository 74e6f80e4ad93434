// The timeline's spans, as page_timeline.c and page_latencies.c write them.

/** As enum span_kind in analysis/timeline/spans.h, and then the page's own. */
const KIND = {
  call: 0, result: 1, failure: 2, interrupt: 3, sampled: 4,
  mark: 5, gap: 6, pause: 7, wait: 8, preempted: 9,
  running: 10, ready: 11, blocked: 12, phase: 13,
};

/** @type {{legend: string, hue?: number}[]} By kind. Frames have their own hues. */
const KIND_STYLES = [
  {legend: "calls"},
  {legend: "system calls", hue: 205},
  {legend: "failed", hue: 325},
  {legend: "interrupts", hue: 170},
  {legend: "samples"},
  {legend: "marks", hue: 130},
  {legend: "gaps"},
  {legend: "pauses", hue: 230},
  {legend: "waits for the recorder", hue: 75},
  {legend: "preempted", hue: 290},
  {legend: "running", hue: 110},
  {legend: "ready", hue: 290},
  {legend: "blocked", hue: 215},
  {legend: "phases", hue: 250},
];

/** A track's lanes: its frames, five kinds of notes, and its states. */
const LANE = {frames: 0, marks: 1, states: 6};

/** Phases are the frames of a track that comes before the threads'. */
const PHASE_TRACK = -1;

const NOTABLE_DIFFERENCE = 0.05;

/**
 * @typedef {object} Span
 * @property {number} kind
 * @property {number} track
 * @property {number} lane
 * @property {number} depth
 * @property {number} start
 * @property {number} end
 * @property {number} count more than 1 if short ones were merged
 * @property {number} id of its function in the whole profile, or -1
 * @property {string} name
 * @property {string} error
 * @property {string} text its arguments and result, or its length in cycles
 * @property {number} [latency] its length as its histogram or its table has it
 * @property {number} [wholeLength] of a phase, if --time has cut it
 * @property {string[]} [stack] of a wait: the program's function, and the system call
 * @property {number | string | null} [waker] its track, or its name if it has none
 *
 * By lane and then by depth. The spans of one depth are in order, and do not overlap.
 * @typedef {Span[][][]} Lanes
 */

/** @param {number} kind */
function isState(kind) {
  return kind >= KIND.running && kind <= KIND.blocked;
}

/** @param {Span} span */
function spanKey({track, lane, depth, start, end}) {
  return [track, lane, depth, start, end].join(".");
}

/**
 * @param {Span} span a state, which gets what put_wait() writes
 * @param {Packed} values
 * @param {string[]} names
 */
function readWait(span, [syscall, own, waker], names) {
  const stack = [...new Set([own, syscall].flatMap(id => typeof id === "number" ? names[id] : []))];

  span.name += stack.length ? ` in ${stack[stack.length - 1]}` : "";
  span.stack = stack;
  span.waker = waker;
}

/**
 * @param {TimelineData["tracks"][number]} data
 * @param {number} track
 * @param {string[]} names by the numbers that the data has
 * @returns {Lanes}
 */
function readLanes(data, track, names) {
  const knownIds = names === whole.names ? names.length : whole.rows.length;
  const texts = new Map();

  for (let i = 0; i < data.texts.length; i += 2)
    texts.set(data.texts[i], printable(`${data.texts[i + 1]}`));

  return data.lanes.map((packed, lane) => {
    /** @type {Span[][]} */
    const depths = [];

    for (let i = 0, index = 0, end = 0; i < packed.length; index++) {
      const [kind, depth, advance, length, count] = packed.slice(i, i + 5).map(Number);
      const subject = packed[i + 5];
      const isFrame = typeof subject === "number";

      i += 6;
      end += advance;

      /** @type {Span} */
      const span = {
        kind, track, lane, depth, start: end - length, end, count,
        id: isFrame && subject < knownIds ? subject : -1,
        name: isFrame ? names[subject] : printable(`${subject}`),
        error: kind === KIND.failure ? `${packed[i++]}` : "",
        text: isFrame && texts.get(index) || "",
      };
      if (kind === KIND.ready || kind === KIND.blocked)
        readWait(span, packed.slice(i, i += 3), names);
      if (kind === KIND.interrupt && span.text)
        span.latency = Number(span.text.replace(/\D/g, ""));

      while (depths.length <= depth)
        depths.push([]);
      depths[depth].push(span);
    }
    return depths;
  });
}

/** The lanes of each track, as the page holds them. */
const pageTracks = lazy(() => (whole.detail.timeline ? whole.detail.timeline.tracks : [])
  .map((data, track) => readLanes(data, track, whole.names)));

/** The runs of phases, by depth. Each goes in the first that has room for it. */
const pagePhases = lazy(() => {
  const phases = whole.detail.timeline ? whole.detail.timeline.phases.slice() : [];
  /** @type {Span[][]} */
  const depths = [];

  for (const phase of phases.sort((a, b) => a.start - b.start)) {
    const {name, start, end, cycles, whole_length: wholeLength} = phase;
    const free = depths.findIndex(spans => spans[spans.length - 1].end <= start);
    const depth = free >= 0 ? free : depths.push([]) - 1;

    depths[depth].push({
      kind: KIND.phase, track: PHASE_TRACK, lane: LANE.frames, depth, start, end, count: 1, id: -1,
      name: printable(name), error: "", text: cycles ? counted(cycles, "cycle") : "",
      latency: cycles || wholeLength || end - start, wholeLength,
    });
  }
  return depths;
});

/** @type {WeakMap<Profile, Span[]>} */
const keptCallsByProfile = new WeakMap();

/**
 * The longest calls in each bar of a profile's histograms, which the timeline may have merged.
 * @param {Profile} profile
 */
function keptCalls(profile) {
  const packed = profile.detail.longest;
  const calls = keptCallsByProfile.get(profile) || [];

  for (let i = 9 * calls.length; i < packed.length; i += 9) {
    const [id, track, kind, depth, start, length, latency] = packed.slice(i, i + 7).map(Number);
    const [error, text] = packed.slice(i + 7, i + 9).map(each => printable(`${each || ""}`));

    calls.push({
      kind, track, lane: LANE.frames, depth, start, end: start + length, count: 1,
      id: profile === whole ? id : whole.idOf(profile.reference(id)),
      name: profile.names[id], error, text, latency,
    });
  }
  keptCallsByProfile.set(profile, calls);
  return calls;
}

/**
 * A thread's gaps, pauses, waits for the recorder and preemptions, whose time is not its frames'.
 * @param {Lanes} lanes
 */
function holesOf(lanes) {
  return lanes.slice(LANE.marks + 1, LANE.states).flat(2).filter(({count}) => count === 1)
    .sort((a, b) => a.start - b.start);
}

/**
 * The index of the first span that ends at this time or later.
 * @param {Stretch[]} spans
 * @param {number} time
 */
function firstSpanFrom(spans, time) {
  let low = 0;

  for (let high = spans.length; low < high;) {
    const middle = low + high >> 1;
    if (spans[middle].end < time)
      low = middle + 1;
    else
      high = middle;
  }
  return low;
}

/**
 * @param {Span[]} spans not none
 * @param {number} time
 */
function nearestSpan(spans, time) {
  const index = firstSpanFrom(spans, time);
  const [before, after] = [spans[index - 1], spans[index]];

  return !after || before && time - before.end < after.start - time ? before : after;
}

/**
 * The table and the histograms count less of a call than the timeline draws. Says so if the call
 * was kept, and the difference is large enough to puzzle.
 * @param {TimelineData} timeline
 * @param {Span} span
 */
function describeCountedPart({unit}, span) {
  const {kind, start, end} = span;
  const {latency = Infinity} = kind < KIND.interrupt && keptCalls(shown).find(call =>
    call.end === end && spanKey(call) === spanKey(span)) || {};
  const {max = null} = span.id >= 0 && shown.rows[shown.idOf(whole.reference(span.id))] || {};
  const hasProbes = kind === KIND.call && shown.report.subtracted > 0 && max !== null &&
    isFinite(latency) && max < latency * (1 - NOTABLE_DIFFERENCE);

  return [
    latency < (end - start) * (1 - NOTABLE_DIFFERENCE) &&
      `${formatAmount(latency, unit)} without preemptions, gaps and ` +
        (kind === KIND.call ? "the recorder's time" : "overhead"),
    hasProbes && `at most ${formatAmount(max || 0, unit)} without the probes`,
  ].filter(text => text).join(", and ");
}

/**
 * @param {TimelineData} timeline
 * @param {Span} span
 * @returns {Description}
 */
function describeSpan(timeline, span) {
  const {kind, start, end, count, id, name, error, text, stack, waker} = span;
  const wakerName = typeof waker === "number" ? timeline.tracks[waker].name : waker;
  const isInCycles = text !== "" && (kind === KIND.interrupt || kind === KIND.phase);
  const length = formatAmount(end - start, timeline.unit);
  const merged = `${formatCount(count)} merged, and named after the ` +
    (kind === KIND.mark ? "first" : "longest");

  return {
    title: name,
    lines: [
      isInCycles && count === 1 ? `${text} by the processor's own counter` : "",
      `${end > start ? `${length}, from` : "at"} ${formatMoment(timeline, start, 1)}`,
      count > 1 ? merged : describeCountedPart(timeline, span),
      span.wholeLength ? `cut by --time from ${formatAmount(span.wholeLength, timeline.unit)}` : "",
      isInCycles || text === "()" ? "" : text,
      error && `failed with ${error}`,
      stack && stack.length > 1 ? `under ${stack[0]}` : "",
      wakerName ? `woken by ${printable(wakerName)}` : "",
      kind === KIND.sampled ? "inferred from samples" : "",
      placeOf(whole.rows[id]),
    ],
  };
}
