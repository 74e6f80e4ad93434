// The timeline's rows: the page's own spans, and over them any finer ones from the server.

/**
 * A heading has a title and no spans. A row of frames has the holes of its thread.
 * @typedef {{title: string, track: number, lane: number, depth: number, spans: Span[],
 *   holes: Span[]}} TimelineRow
 *
 * What the server gave for a stretch of time. `tracks` has only those that were asked for.
 * @typedef {Stretch & {tracks: Map<number, Lanes>, resolution: number}} FineSpans
 */

/**
 * The coarse spans, with the fine ones in place of those in a stretch.
 * @param {Span[]} coarse
 * @param {Span[]} fine
 * @param {Stretch} stretch
 */
function overlay(coarse, fine, stretch) {
  const start = fine.length ? Math.min(stretch.start, fine[0].start) : stretch.start;
  const end = fine.length ? Math.max(stretch.end, fine[fine.length - 1].end) : stretch.end;
  const before = coarse.filter(span => span.start < start && (span.end <= start || span.count > 1))
    .map(span => span.end > start ? {...span, end: start} : span);
  const after = coarse.filter(span => span.end > end && (span.start >= end || span.count > 1))
    .map(span => span.start < end ? {...span, start: end} : span);

  return before.concat(fine, after);
}

class TimelineRows {
  /** @param {TimelineData} timeline */
  constructor(timeline) {
    this.timeline = timeline;

    /** How many rows each lane of each track has. They only grow, so rows stay where they are. */
    this.depths = pageTracks().map(lanes => lanes.map(depths => depths.length));

    /** @type {TimelineRow[]} */
    this.all = [];
    /** @type {?FineSpans} */
    this.fine = null;
    this.lay(null);
  }

  /**
   * @param {number} track
   * @returns {Lanes}
   */
  lanesOf(track) {
    const {fine} = this;
    const finer = fine && fine.tracks.get(track);

    return pageTracks()[track].map((coarse, lane) => {
      const length = Math.max(this.depths[track][lane], finer ? finer[lane].length : 0);

      this.depths[track][lane] = length;
      return Array.from({length}, (_, depth) => !fine || !finer ? coarse[depth] || [] :
        overlay(coarse[depth] || [], finer[lane][depth] || [], fine));
    });
  }

  /** @param {?FineSpans} fine */
  lay(fine) {
    /** @type {(title: string, track: number) => TimelineRow} */
    const heading = (title, track) => ({title, track, lane: -1, depth: 0, spans: [], holes: []});
    /** @type {(track: number, lane: number, depths: Span[][], holes: Span[]) => TimelineRow[]} */
    const rowsOf = (track, lane, depths, holes) =>
      depths.map((spans, depth) => ({title: "", track, lane, depth, spans, holes}));

    this.fine = fine;
    this.all = !pagePhases().length ? [] :
      [heading("phases", PHASE_TRACK), ...rowsOf(PHASE_TRACK, LANE.frames, pagePhases(), [])];

    this.timeline.tracks.forEach(({name}, track) => {
      const lanes = this.lanesOf(track);

      this.all.push(heading(printable(name), track),
        ...rowsOf(track, LANE.states, lanes[LANE.states], []));
      for (let lane = LANE.marks; lane < LANE.states; lane++)
        this.all.push(...rowsOf(track, lane, lanes[lane], []));
      this.all.push(...rowsOf(track, LANE.frames, lanes[LANE.frames], holesOf(lanes)));
    });
  }

  /**
   * @param {{track: number, lane: number, depth: number}} place
   * @returns {number} or -1
   */
  indexOf({track, lane, depth}) {
    return this.all.findIndex(row =>
      row.track === track && row.lane === lane && row.depth === depth);
  }

  /**
   * A call that was kept may be deeper than any that the timeline has.
   * @param {Span} span
   */
  makeRoomFor({track, lane, depth}) {
    if (track !== PHASE_TRACK && this.depths[track][lane] <= depth) {
      this.depths[track][lane] = depth + 1;
      this.lay(this.fine);
    }
  }

  /**
   * @param {string} key
   * @returns {Span | undefined}
   */
  find(key) {
    const [track, lane, depth, , end] = key.split(".").map(Number);
    const row = this.all[this.indexOf({track, lane, depth})];
    const spans = row ? row.spans : [];

    for (let i = firstSpanFrom(spans, end); spans[i] && spans[i].end === end; i++) {
      if (spanKey(spans[i]) === key)
        return spans[i];
    }
    return keptCalls(shown).concat(keptCalls(whole))
      .find(span => span.end === end && spanKey(span) === key);
  }
}
