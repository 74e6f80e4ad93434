// How long the timeline is, and why that is not the total in the header.

const SHORTEST_VIEW = 10; // in the timeline's unit

const timelineLength = lazy(() => [...pageTracks().flat(2), ...pagePhases()].reduce(
  (end, spans) => Math.max(end, spans.length && spans[spans.length - 1].end),
  Math.max(whole.detail.timeline ? whole.detail.timeline.least_length : 0, SHORTEST_VIEW)));

/**
 * What the timeline has and the total has not.
 * @param {TimelineData} timeline
 */
function uncountedTimes({unit}) {
  const {report} = whole;
  const holes = pageTracks().flatMap(lanes => lanes.slice(LANE.marks + 1, LANE.states).flat(2));
  const kinds = Object.entries({"gaps": KIND.gap, "pauses": KIND.pause,
    "waits for the recorder": KIND.wait, "preemptions": KIND.preempted});
  const parts = report.subtracted && report.samples === null ?
    [`the probes' cost (${formatAmount(report.subtracted, unit)})`] : [];
  let explained = parts.length ? report.subtracted : 0;

  for (const [name, kind] of kinds) {
    const own = holes.filter(hole => hole.kind === kind);
    const time = own.reduce((sum, {start, end}) => sum + end - start, 0);
    const bound = own.some(({count}) => count > 1) ? "at most " : "";
    if (time)
      parts.push(`${name} (${bound}${formatAmount(time, unit)})`);
    explained += time;
  }

  // The holes of several threads add up to more than they explain, and merged ones are too long.
  const isUnexplained = timelineLength() - report.total - explained > timelineLength() / 100;
  if (isUnexplained || !parts.length || report.samples !== null) {
    parts.push(report.samples !== null ? "the time in which no thread was sampled running" :
      report.track === "syscalls" ? "the time between system calls" :
        report.show ? "the time that --show leaves out" :
          `time outside the ${filterText() ? "filtered" : "recorded"} calls`);
  }
  return parts;
}

/** Empty if the two agree to 1%, or there is no timeline. */
const explainLength = lazy(() => {
  const {report, detail: {timeline, threads}} = whole;
  if (!timeline)
    return "";

  const length = `The timeline lasts ${formatAmount(timelineLength(), timeline.unit)}`;
  const total = formatAmount(report.total, report.unit);
  if (timeline.unit !== report.unit) {
    return `${length}, including any time in which the program waited or was halted. ` +
      `The total of ${total} counts only what ran.`;
  }
  if (Math.abs(timelineLength() - report.total) <= timelineLength() / 100)
    return "";
  if (timelineLength() > report.total) {
    return `${length}, which is more than the total of ${total}, because it includes ` +
      `${listed(uncountedTimes(timeline))}.`;
  }
  return `${length}, which is less than the total of ${total}, because the total adds up ` +
    `${threads.length > 1 ? counted(threads.length, "thread") : "work that overlaps in time"}.`;
});
