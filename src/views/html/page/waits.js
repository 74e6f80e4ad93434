// Where threads waited and for whom, and what an RTOS's tasks did. As `sonde waits` has it.

/**
 * @typedef {object} Activity
 * @property {string} thread
 * @property {string} state
 * @property {string[]} stack
 * @property {number} time
 * @property {?{kind: ?string, file: ?string, futex: ?string, preempted: boolean}} cause
 *
 * @typedef {Activity & {threads: number, count: number, longest: number, idle: boolean,
 *   chain: (Activity & {depth: number})[]}} WaitGroup
 *
 * @typedef {{tid: number, group: number, time: number, longest: number,
 *   waker: ?{thread: string, stack: string[]}}} WaitRow
 *
 * @typedef {object} WaitsData
 * @property {string} [reason] why there are none; then it has nothing else
 * @property {string} unit
 * @property {boolean} wakers_known
 * @property {boolean} states_sampled
 * @property {number} total
 * @property {number} left_aside
 * @property {WaitRow[]} waits
 * @property {WaitGroup[]} groups
 * @property {{thread: string, tid: number, running: number, ready: ?number, blocked: ?number,
 *   lifetime: number, share?: number}[]} threads
 */

const MOST_THREAD_ROWS = 200;
const MOST_WAKERS = 3;
const INNERMOST_FRAMES = 6;

/** @type {Record<string, string>} */
const WAIT_CAUSES = {
  lock: "blocked on a lock", file: "blocked on a file", processor: "waiting for a processor",
  sleep: "asleep", input: "waiting for input", condition: "waiting on a condition",
  semaphore: "blocked on a semaphore", events: "waiting for events",
  join: "waiting for another thread or process to end",
};

function hasTasks() {
  const {waits} = whole;
  return Boolean(waits && !waits.reason && waits.threads.some(thread => "share" in thread));
}

/** @param {Activity} activity */
function describeActivity({state: doing, cause}) {
  if (!cause)
    return doing;

  const what = cause.file || cause.futex;
  return [cause.preempted ? "preempted" : WAIT_CAUSES[cause.kind || ""] || doing,
    what && `(${what})`].filter(text => text).join(" ");
}

/** @param {string[]} stack outermost first */
function stackLinks(stack) {
  const links = stack.slice(-INNERMOST_FRAMES).map(name => functionLink(printable(name)));
  const line = make("span", "stack", stack.length > links.length ? "… › " : "",
    ...links.flatMap((link, index) => index ? [" › ", link] : [link]));

  line.title = printable(stack.join(" › "));
  return line;
}

/**
 * The length of a group's longest wait, which leads to it if the timeline has it unmerged.
 * @param {WaitGroup} group
 * @param {WaitRow[]} rows
 * @param {string} unit
 */
function longestWaitLink(group, rows, unit) {
  const text = `longest ${formatAmount(group.longest, unit)}`;
  const {timeline} = whole.detail;
  const row = rows.find(({longest}) => longest === group.longest);
  const lanes = timeline && row &&
    pageTracks()[timeline.tracks.findIndex(({tid}) => tid === row.tid)];
  const amountOf = overlapWith(selectedTime());
  const span = lanes && lanes[LANE.states].flat().find(each => each.count === 1 &&
    KIND_STYLES[each.kind].legend === group.state && amountOf(each) === group.longest);

  return !span ? text : makeLink(text, "Show it on the timeline", () => {
    go(stateShowing(span));
    enterView();
  });
}

/**
 * @param {WaitRow[]} rows
 * @param {string} unit
 */
function wakerLines(rows, unit) {
  /** @type {Map<string, {threads: Set<string>, stack: string[], time: number}>} by stack */
  const wakers = new Map();

  for (const {waker, time} of rows) {
    if (!waker)
      continue;

    const sum = reach(wakers, waker.stack.join("\n") || waker.thread,
      () => ({threads: new Set(), stack: waker.stack, time: 0}));
    sum.threads.add(waker.thread === "[interrupt]" ? "an interrupt" : waker.thread);
    sum.time += time;
  }

  return [...wakers.values()].sort((a, b) => b.time - a.time).slice(0, MOST_WAKERS).map(waker => {
    const names = [...waker.threads];
    const who = names.length <= MOST_WAKERS ? listed(names) :
      `${names[0]} and ${formatCount(names.length - 1)} other threads`;
    return make("p", "", `Woken by ${who}, which ended ${formatAmount(waker.time, unit)} of this`,
      stackLinks(waker.stack));
  });
}

/**
 * @param {WaitsData} waits
 * @param {WaitGroup} group
 * @param {number} index
 */
function waitCard({waits, unit}, group, index) {
  const rows = waits.filter(row => row.group === index);
  const who = group.thread + (group.threads > 1 ? ` (${group.threads} threads)` : "");
  const chain = group.chain.map(step => {
    const line = make("p", "step", `Meanwhile ${step.thread} was ${describeActivity(step)} for ` +
      formatAmount(step.time, unit), stackLinks(step.stack));
    line.style.marginLeft = `${step.depth - 1}em`;
    return line;
  });

  return make("div", "card wait",
    make("h3", "", `${formatAmount(group.time, unit)}: ${who} ${describeActivity(group)}`),
    stackLinks(group.stack),
    make("p", "faint", `${counted(group.count, "wait")} · `, longestWaitLink(group, rows, unit)),
    ...wakerLines(rows, unit), ...chain);
}

/** @param {WaitsData} waits */
function threadTable({threads, unit}) {
  const running = threads.reduce((sum, thread) => sum + thread.running, 0);
  const amount = (/** @type {?number} */ time) => time === null ? "–" : formatBare(time, unit);
  const rows = threads.slice().sort((a, b) => b.running - a.running).slice(0, MOST_THREAD_ROWS);
  const more = threads.length - rows.length;

  return [
    makeTable("threads", ["Running", "Of all running", "Ready", "Blocked", "Lifetime", "Name"], 5,
      rows.map(thread => [amount(thread.running), shareCell(thread.running, running),
        amount(thread.ready), amount(thread.blocked), amount(thread.lifetime),
        make("td", "wide", thread.thread,
          make("span", "faint", hasTasks() ? "" : `${thread.tid}`))])),
    make("p", "faint", [
      unit === "ns" ? "" : `Figures are in ${unit}.`,
      "A thread that is ready could run, but has no processor.",
      more ? `Another ${counted(more, "thread")} ran less.` : "",
    ].join(" ")),
  ];
}

function composeWaits() {
  const {waits} = shown;
  if (!waits || waits.reason)
    return [make("p", "empty", `There are no waits to show: ${waits ? waits.reason : "none"}.`)];

  const cards = (/** @type {boolean} */ isIdle) => waits.groups.flatMap((group, index) =>
    group.idle === isIdle && [group.thread, ...group.stack].some(name => search.lets(name)) ?
      waitCard(waits, group, index) : []);
  const [busy, idle] = [cards(false), cards(true)];
  const unlisted = waits.groups.reduce((rest, {time}) => rest - time, waits.total);
  const notes = [
    waits.states_sampled && "The states were sampled, so single waits are not known.",
    !waits.wakers_known && "The recording has no wake-ups, so it is not known who ended a wait.",
    unlisted > 0 && !waits.states_sampled && "Smaller waits, of " +
      `${formatAmount(unlisted, waits.unit)} in all, are left out; sonde waits lists them.`,
  ].flatMap(note => note ? make("p", "faint", note) : []);
  const threads = [make("h2", "", hasTasks() ? "Tasks" : "Threads"), ...threadTable(waits)];

  return [
    ...hasTasks() ? threads : [],
    make("h2", "", "Waits"), ...notes,
    ...busy.length ? busy : [make("p", "faint", "There is no wait to list here.")],
    ...hasTasks() ? [] : threads,
    ...idle.length ? [make("h2", "", "Idle waits"),
      make("p", "faint", "These threads seem to have had nothing to do."), ...idle] : [],
  ];
}
