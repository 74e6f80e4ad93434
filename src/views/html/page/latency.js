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

const histogramsById = new Map(detail.histograms.map(histogram => [histogram.id, histogram]));

/**
 * @param {number} id
 * @returns {?Latency}
 */
function latencyOf(id) {
  const row = rowOf(id);
  if (row && row.histogram && row.histogram.length)
    return {id, unit: timedUnit, bins: row.histogram, isInterrupt: false};

  const histogram = histogramsById.get(id);
  if (!histogram)
    return null;

  const bins = [];
  for (let i = 0; i < histogram.octaves.length; i += 2)
    bins.push(binOf(histogram.octaves[i], histogram.octaves[i + 1]));
  return {id, unit: histogram.unit, bins, isInterrupt: histogram.interrupt};
}

/**
 * @param {Latency} latency
 * @param {number} count
 */
function summariseLatency({id, isInterrupt}, count) {
  const row = rowOf(id);
  if (isInterrupt)
    return `${counted(count, "run")} of the handler, entry to exit`;
  if (row && row.counted_only)
    return `only the ${counted(count, "call")} before it was counted, with callees and probes`;
  if (!row || !row.histogram)
    return `${counted(count, "call")}, with callees and probes`;

  const figures = Object.entries({p50: row.p50, p99: row.p99})
    .map(([name, value]) => `${name} ${formatAmount(value || 0, timedUnit)}`);
  return [counted(count, "call"), ...figures, ...row.errors ? [counted(row.errors, "error")] : []]
    .join(" · ");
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
    const bar = make("div", "bin", ...label);
    const title = `${formatBare(bin.from, unit)} to ${formatAmount(bin.to, unit)}`;
    const amount = `${formatCount(bin.count)}, ${formatShare(bin.count, count)}`;

    // A rare slow call is what one looks for, so no bar is too low to see.
    bar.style.setProperty("--height", `max(${bin.count ? 2 : 0}px, ${100 * bin.count / tallest}%)`);
    bar.onmousemove = event => describe({title, lines: [amount]}, event);
    chart.append(bar);
    spoken.push(`${title}: ${formatCount(bin.count)}`);
  }
  chart.setAttribute("role", "img");
  chart.ariaLabel = spoken.join("; ");
  chart.tabIndex = 0;
  chart.onfocus = () => describe({title: names[latency.id], lines: [spoken.join("; ")]});
  chart.onmouseleave = () => describe(null);

  const inUnit = unit === "ns" ? "" : `, in ${unit}`;
  return [make("p", "faint", summariseLatency(latency, count) + inUnit), chart];
}

/** Handlers and system calls first, and then by total. */
function allLatencies() {
  const rank = (/** @type {Latency} */ latency) =>
    Number(!latency.isInterrupt && histogramsById.has(latency.id));

  return names.flatMap((_, id) => latencyOf(id) || []).sort((a, b) => rank(a) - rank(b));
}

/** @implements {View} */
class LatencyView {
  /** @param {Latency[]} latencies */
  constructor(latencies) {
    this.keys = "each bar spans twice the time of the one before";
    this.latencies = latencies;
    this.limit = CARDS_AT_A_TIME;
    byId("latency-more").onclick = () => {
      this.limit *= 4;
      this.draw();
    };
  }

  draw() {
    const found = this.latencies.filter(({id}) => search.lets(id));
    const cards = found.slice(0, this.limit).map(latency =>
      make("div", "card", make("h2", "name", names[latency.id]), ...drawLatency(latency)));
    const more = byId("latency-more");

    byId("latency-cards").replaceChildren(
      ...cards.length ? cards : [make("p", "empty", "No function matches.")]);
    more.hidden = found.length <= this.limit;
    more.textContent = `Show more of the other ${formatCount(found.length - this.limit)}`;
  }
}
