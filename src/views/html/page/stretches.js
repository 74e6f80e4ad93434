// Sets of moments: lists of stretches that are in order, and do not overlap.

/**
 * @param {Stretch[]} stretches in any order
 * @returns {Stretch[]}
 */
function unite(stretches) {
  /** @type {Stretch[]} */
  const united = [];

  for (const {start, end} of stretches.slice().sort((a, b) => a.start - b.start)) {
    const last = united[united.length - 1];
    if (last && start <= last.end)
      last.end = Math.max(last.end, end);
    else
      united.push({start, end});
  }
  return united;
}

/**
 * Returns a function that gives how much of a stretch lies in the set.
 * @param {Stretch[]} set
 */
function overlapWith(set) {
  const sums = [0];
  set.forEach(({start, end}, index) => sums.push(sums[index] + end - start));

  const upTo = (/** @type {number} */ time) => {
    const index = firstSpanFrom(set, time);
    return sums[index] + (set[index] ? Math.max(time - set[index].start, 0) : 0);
  };
  return (/** @type {Stretch} */ {start, end}) => upTo(end) - upTo(start);
}

/**
 * Whether a span shares any time with the set; or lies in it, if it is only a moment.
 * @param {Stretch[]} set
 * @param {Stretch} span
 */
function touches(set, {start, end}) {
  const next = set[firstSpanFrom(set, start + 1)];
  return Boolean(next) && next.start < Math.max(end, start + 1);
}

/**
 * @param {Stretch[]} set
 * @param {Stretch[]} holes
 * @returns {Stretch[]} the set, less the holes
 */
function subtract(set, holes) {
  return set.flatMap(({start, end}) => {
    const pieces = [];

    for (let i = firstSpanFrom(holes, start); holes[i] && holes[i].start < end; i++) {
      pieces.push({start, end: holes[i].start});
      start = holes[i].end;
    }
    return [...pieces, {start, end}].filter(piece => piece.start < piece.end);
  });
}

/** The time that the selected stretch and the selected phase have in common. */
function selectedTime() {
  const {start, end} = parseStretch(state.select) || {start: 0, end: Number.MAX_SAFE_INTEGER};
  if (!state.phase)
    return [{start, end}];

  return unite(pagePhases().flat().filter(({name}) => name === printable(state.phase)))
    .map(run => ({start: Math.max(run.start, start), end: Math.min(run.end, end)}))
    .filter(run => run.start < run.end);
}
