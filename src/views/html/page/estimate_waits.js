// The waits of a selection, worked out from the states on the timeline.

/**
 * The timeline knows neither whole stacks nor what wakers were doing, nor which waits are idle.
 * @param {TimelineData} timeline
 * @param {WaitsData} all of the whole recording
 * @param {Stretch[]} time
 * @returns {WaitsData}
 */
function estimateWaits(timeline, all, time) {
  const amountOf = overlapWith(time);
  /** @type {Map<string, WaitGroup & {rows: Map<unknown, WaitRow>}>} */
  const groups = new Map();
  if (all.reason)
    return all;

  const threads = all.threads.map(({thread, tid, ready}) => {
    const lanes = pageTracks()[timeline.tracks.findIndex(track => track.tid === tid)];
    const sums = {running: 0, ready: 0, blocked: 0};

    for (const span of lanes ? lanes[LANE.states].flat() : []) {
      const amount = amountOf(span);
      const name = /** @type {keyof typeof sums} */ (KIND_STYLES[span.kind].legend);
      sums[name] += amount;
      if (!amount || span.kind === KIND.running || all.states_sampled)
        continue;

      const {stack = [], waker} = span;
      const wakerName = typeof waker === "number" ? timeline.tracks[waker].name : waker;
      const group = reach(groups, [tid, name, ...stack].join("\n"), () => ({
        thread, threads: 1, state: name, stack, cause: null, time: 0, count: 0, longest: 0,
        idle: false, chain: [], rows: new Map()}));
      const row = reach(group.rows, waker, () => ({tid, group: 0, time: 0, longest: 0,
        waker: wakerName ? {thread: wakerName, stack: []} : null}));

      group.count += span.count;
      for (const totals of [group, row]) {
        totals.time += amount;
        totals.longest = Math.max(totals.longest, amount);
      }
    }

    const lifetime = sums.running + sums.ready + sums.blocked;
    return {thread, tid, ...sums, ...ready === null ? {ready, blocked: null} : {}, lifetime};
  });

  const ranked = [...groups.values()].sort((a, b) => b.time - a.time);
  return {
    ...all,
    threads: threads.filter(({lifetime}) => lifetime),
    groups: ranked,
    waits: ranked.flatMap(({rows}, group) => [...rows.values()].map(row => ({...row, group}))),
    total: ranked.reduce((sum, group) => sum + group.time, 0),
    left_aside: 0,
  };
}
