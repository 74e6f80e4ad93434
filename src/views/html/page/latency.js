// Histograms of how long calls, system calls and interrupt handlers took, by powers of two.

/** @typedef {{id: number, unit: string, bins: Bin[], isInterrupt: boolean}} Latency */

const CARDS_AT_A_TIME = 24;
const MOST_BIN_LABELS = 5;
const FEWEST_BINS = 10;

/**
 * @param {number} octave
 * @param {number} count
 * @returns {Bin}
 */
function binOf(octave, count) {
  return {from: octave ? 2 ** (octave - 1) : 0, to: 2 ** octave, count};
}

/**
 * @param {{from: number, to: number}} bin
 * @param {string} unit
 */
function describeBin({from, to}, unit) {
  return `${formatBare(from, unit)} to ${formatAmount(to, unit)}`;
}

/**
 * @param {number} id
 * @returns {?Latency}
 */
function latencyOf(id) {
  const row = shown.rows[id];
  if (row && row.histogram && row.histogram.length)
    return {id, unit: shown.timedUnit, bins: row.histogram, isInterrupt: false};

  const histogram = shown.histograms.get(id);
  if (!histogram)
    return null;

  const bins = [];
  for (let i = 0; i < histogram.octaves.length; i += 2)
    bins.push(binOf(histogram.octaves[i], histogram.octaves[i + 1]));
  bins.sort((a, b) => a.from - b.from);
  return {id, unit: histogram.unit, bins, isInterrupt: histogram.interrupt};
}

/**
 * @param {Latency} latency
 * @param {number} count
 */
function summariseLatency({id, isInterrupt}, count) {
  const row = shown.rows[id];
  if (isInterrupt)
    return `${counted(count, "run")} of the handler, entry to exit`;
  if (row && row.counted_only)
    return `only the ${counted(count, "call")} before it was counted, with callees and probes`;
  if (shown.isEstimate)
    return `${counted(count, "call")} on the timeline, wholly in the selection`;
  if (!row || !row.histogram)
    return `${counted(count, "call")}, with callees${shown.detail.cost ? " and probes" : ""}`;

  const figures = Object.entries({p50: row.p50, p99: row.p99})
    .map(([name, value]) => `${name} ${formatAmount(value || 0, shown.timedUnit)}`);
  const untimed = Object.entries({"refused": row.refused, "never returned": row.never_returned,
    "still blocked": row.blocked}).flatMap(([how, n]) => n ? `${formatCount(n)} ${how}` : []);
  return [counted(count, "call"), ...figures, ...untimed].join(" · ");
}

/**
 * The longest call and the errors by name, each of which leads to the timeline.
 * @param {number} id
 */
function latencyLinks(id) {
  const {max = null, errnos = null, histogram = null} = shown.rows[id] || {};
  const reference = shown.reference(id);
  const hasOwnMax = max !== null && (histogram || !whole.detail.timeline);
  const errors = Object.entries(errnos || {}).sort((a, b) => b[1] - a[1]);

  return make("p", "links",
    hasOwnMax ? callsLink(`max ${formatAmount(max || 0, shown.timedUnit)}`, reference) :
      whole.detail.timeline ? callsLink("longest calls", reference) : "",
    ...errors.map(([name, count]) => callsLink(`${name} ${formatCount(count)}×`, reference, name)));
}

/** @param {Latency} latency */
function drawLatency(latency) {
  const {bins, unit} = latency;
  const count = bins.reduce((sum, bin) => sum + bin.count, 0);
  const tallest = Math.max(...bins.map(bin => bin.count));
  const [low, high] = [bins[0], bins[bins.length - 1]].map(bin => Math.round(Math.log2(bin.to)));
  const first = clamp(Math.ceil((low + high + 1 - FEWEST_BINS) / 2), 0, low);
  const last = Math.max(high, first + FEWEST_BINS - 1);
  const stride = Math.ceil((last - first + 1) / MOST_BIN_LABELS);
  const chart = make("div", "histogram");
  /** @type {string[]} */
  const spoken = [];

  for (let octave = first; octave <= last; octave++) {
    const empty = binOf(octave, 0);
    const bin = bins.find(({from}) => from === empty.from) || empty;
    const isLabelled = (octave - first) % stride === 0 && last - octave >= stride >> 1;
    const label = isLabelled ? [make("span", "faint", formatBare(bin.from, unit))] : [];
    const leadsOn = bin.count > 0 && whole.detail.timeline !== null;
    /** @type {HTMLElement} */
    const bar = make(leadsOn ? "button" : "div", "bin", ...label);
    const title = describeBin(bin, unit);
    const amount = `${formatCount(bin.count)}, ${formatShare(bin.count, count)}`;

    // A rare slow call is what one looks for, so no bar is too low to see.
    bar.style.setProperty("--height", `max(${bin.count ? 2 : 0}px, ${100 * bin.count / tallest}%)`);
    bar.onmousemove = event =>
      describe({title, lines: [amount, leadsOn ? "click to see them on the timeline" : ""]}, event);
    if (leadsOn) {
      bar.ariaLabel = `${title}: ${amount}`;
      bar.onfocus = () => describe({title, lines: [amount]});
      bar.onclick = () => showCalls(shown.reference(latency.id), `${bin.from}..${bin.to}`);
    }
    chart.append(bar);
    spoken.push(`${title}: ${formatCount(bin.count)}`);
  }
  chart.setAttribute("role", "group");
  chart.ariaLabel = spoken.join("; ");
  describeNothingOutside(chart);

  const inUnit = unit === "ns" ? "" : `, in ${unit}`;
  const summary = make("p", "faint", summariseLatency(latency, count) + inUnit);
  return [summary, latencyLinks(latency.id), chart];
}

/** Handlers and system calls first, and then by total. */
function allLatencies() {
  const rank = (/** @type {Latency} */ latency) =>
    Number(!latency.isInterrupt && shown.histograms.has(latency.id));

  return shown.names.flatMap((_, id) => latencyOf(id) || []).sort((a, b) => rank(a) - rank(b));
}

/** @implements {View} */
class LatencyView {
  constructor() {
    this.keys = "each bar spans twice the time of the one before · click a bar: its calls";
    this.actions = {Enter: () => clickPointed()};
    this.limit = CARDS_AT_A_TIME;
    this.hasChanged = watcher();
    byId("latency-more").onclick = () => {
      this.limit *= 4;
      this.draw();
    };
  }

  draw() {
    if (!this.hasChanged(shown, search.text, this.limit))
      return;

    const all = allLatencies();
    const found = all.filter(({id}) => search.lets(shown.names[id]));
    const cards = found.slice(0, this.limit).map(latency => make("div", "card",
      make("h2", "name", functionLink(shown.reference(latency.id))), ...drawLatency(latency)));
    const reason = all.length ? "No function matches." :
      "Nothing in this profile was timed from start to end. " +
      "Calls, system calls and interrupts with timestamps have latencies; samples do not.";
    const more = byId("latency-more");

    byId("latency-cards").replaceChildren(...cards.length ? cards : [make("p", "empty", reason)]);
    more.hidden = found.length <= this.limit;
    more.textContent = `Show more of the other ${formatCount(found.length - this.limit)}`;
  }
}
