// The timeline's spans, laid out in rows.

/** As enum span_kind in analysis/spans.h, and then the page's own. */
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

/**
 * @typedef {object} Span
 * @property {number} kind
 * @property {number} start
 * @property {number} end
 * @property {number} count more than 1 if short ones were merged
 * @property {number} id of its function, or -1
 * @property {string} name
 * @property {string} error
 * @property {string} [under] the program's function, of a wait
 * @property {number | string | null} [waker] its track, or its name if it has none
 *
 * A track's heading has a title and no spans. Spans are in order, and do not overlap. A row of
 * frames has the holes of its thread: gaps, pauses, waits and preemptions, which are not theirs.
 * A row of states has the index of its track.
 * @typedef {{title: string, spans: Span[], holes?: Span[], track?: number}} TimelineRow
 */

/** @param {number} kind */
function isState(kind) {
  return kind >= KIND.running && kind <= KIND.blocked;
}

/**
 * @param {string} state
 * @param {(number | string | null)[]} values as put_wait() writes them
 */
function readWait(state, [syscall, own, waker]) {
  const under = typeof own === "number" ? names[own] : "";
  const place = typeof syscall === "number" ? names[syscall] : under;

  return {name: place ? `${state} in ${place}` : state, under: place === under ? "" : under, waker};
}

/**
 * @param {(number | string | null)[]} lane as put_lane() writes it
 * @returns {TimelineRow[]} by depth
 */
function readLane(lane) {
  /** @type {TimelineRow[]} */
  const rows = [];
  let end = 0;

  for (let i = 0; i < lane.length;) {
    const [kind, depth, advance, length, count] = lane.slice(i, i + 5).map(Number);
    const subject = lane[i + 5];
    const id = typeof subject === "number" ? subject : -1;
    const name = typeof subject === "number" ? names[subject] : printable(`${subject}`);
    const error = kind === KIND.failure ? `${lane[i + 6]}` : "";
    const isWait = kind === KIND.ready || kind === KIND.blocked;
    const wait = isWait ? readWait(name, lane.slice(i + 6, i + 9)) : {};

    i += isWait ? 9 : kind === KIND.failure ? 7 : 6;
    end += advance;
    while (rows.length <= depth)
      rows.push({title: "", spans: []});
    rows[depth].spans.push({kind, start: end - length, end, count, id, name, error, ...wait});
  }
  return rows;
}

/**
 * Each phase goes in the first row that has room for it.
 * @param {TimelineData["phases"]} phases
 */
function phaseRows(phases) {
  /** @type {TimelineRow[]} */
  const rows = [];

  for (const {name, start, end} of phases.slice().sort((a, b) => a.start - b.start)) {
    const span = {kind: KIND.phase, start, end, count: 1, id: -1, name: printable(name), error: ""};
    const row = rows.find(({spans}) => spans[spans.length - 1].end <= start);
    if (row)
      row.spans.push(span);
    else
      rows.push({title: "", spans: [span]});
  }
  return rows.length ? [{title: "phases", spans: []}, ...rows] : [];
}

/**
 * @param {TimelineData} timeline
 * @returns {TimelineRow[]}
 */
function timelineRows({phases, tracks}) {
  return phaseRows(phases).concat(tracks.flatMap(({name, lanes: [frames, ...others]}, track) => {
    const states = others.slice(-1).flatMap(readLane).map(row => ({...row, track}));
    const notes = others.slice(0, -1).flatMap(readLane);
    const holes = notes.flatMap(({spans}) => spans.filter(({kind}) => kind !== KIND.mark));
    const heading = {title: printable(name), spans: []};

    return [heading, ...states, ...notes, ...readLane(frames).map(row => ({...row, holes}))];
  }));
}

/**
 * The index of the first span that ends at this time or later.
 * @param {Span[]} spans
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
 * On the clock that `sonde replay` shows and --time takes, with the digits that a step needs.
 * @param {TimelineData} timeline
 * @param {number} time
 * @param {number} step
 */
function formatMoment({origin, unit}, time, step) {
  const moment = origin + time;
  if (unit !== "ns")
    return `${Math.round(moment)}`;
  if (!moment)
    return "0";

  const [size, name] = TIME_SCALES.find(([least]) => Math.max(moment, step) >= least) || [1, "ns"];
  const digits = clamp(Math.ceil(Math.log10(size / step) - 1e-9), 0, Math.log10(size));
  return `${(moment / size).toFixed(digits)} ${name}`;
}

/**
 * The option that selects a stretch, rounded outwards.
 * @param {TimelineData} timeline
 * @param {number} start
 * @param {number} length
 */
function timeOption(timeline, start, length) {
  const {origin, unit} = timeline;
  const step = 10 ** Math.max(Math.floor(Math.log10(length)) - 2, 0);
  const ends = [Math.floor((origin + start) / step), Math.ceil((origin + start + length) / step)]
    .map(steps => formatMoment(timeline, steps * step - origin, step))
    .map(text => unit === "ns" ? text.replace(" ", "").replace("µ", "u") : `${text}ticks`);

  return `--time ${ends.join("..")}`;
}

/**
 * @param {TimelineData} timeline
 * @param {Span} span
 * @returns {Description}
 */
function describeSpan(timeline, {kind, start, end, count, id, name, error, under, waker}) {
  const wakerName = typeof waker === "number" ? timeline.tracks[waker].name : waker;
  const length = formatAmount(end - start, timeline.unit);
  const merged = `${formatCount(count)} merged, and named after the ` +
    (kind === KIND.mark ? "first" : "longest");

  return {
    title: name,
    lines: [
      `${end > start ? `${length}, from` : "at"} ${formatMoment(timeline, start, 1)}`,
      count > 1 ? merged : "",
      error && `failed with ${error}`,
      under ? `under ${under}` : "",
      wakerName ? `woken by ${printable(wakerName)}` : "",
      kind === KIND.sampled ? "inferred from samples" : "",
      placeOf(rowOf(id)),
    ],
  };
}
