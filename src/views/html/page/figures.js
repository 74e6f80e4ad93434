// Figures and times, as text.

const countFormat = new Intl.NumberFormat("en-US", {maximumFractionDigits: 0});

/** @param {number} count */
function formatCount(count) {
  return countFormat.format(count);
}

/**
 * @param {number} count
 * @param {string} noun
 */
function counted(count, noun) {
  return `${formatCount(count)} ${noun}${count === 1 ? "" : "s"}`;
}

/** @type {[number, string][]} */
const TIME_SCALES = [[1e9, "s"], [1e6, "ms"], [1e3, "µs"]];

/**
 * A time with its unit, or a plain count.
 * @param {number} value
 */
function formatBare(value, unit = shown.report.unit) {
  if (unit !== "ns")
    return formatCount(value);

  const scale = TIME_SCALES.find(([size]) => value >= size * 0.9995);
  if (!scale)
    return `${Math.round(value)} ns`;
  const scaled = value / scale[0];
  return `${scaled < 999.5 ? scaled.toPrecision(3) : formatCount(scaled)} ${scale[1]}`;
}

/** @param {number} value */
function formatAmount(value, unit = shown.report.unit) {
  return unit === "ns" ? formatBare(value, unit) : counted(value, unit.replace(/s$/, ""));
}

/**
 * @param {number} part
 * @param {number} total
 */
function formatShare(part, total) {
  return `${(total ? 100 * part / total : 0).toFixed(1)}%`;
}

/**
 * Its file and line, or else its module.
 * @param {Row | undefined} row
 */
function placeOf(row) {
  if (!row || !row.file)
    return row && row.module || "";
  return row.file.replace(/^.*\//, "") + (row.line ? `:${row.line}` : "");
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
 * The option that selects exactly this stretch.
 * @param {TimelineData} timeline
 * @param {Stretch} stretch
 */
function timeOption(timeline, {start, end}, step = 1) {
  const isRound = (/** @type {number} */ time) => (timeline.origin + time) % (10 * step) === 0;

  while (step < (end - start) / 1000 && isRound(start) && isRound(end))
    step *= 10;
  return "--time " + [start, end].map(time => formatMoment(timeline, time, step)).map(text =>
    timeline.unit === "ns" ? text.replace(" ", "").replace("µ", "u") : `${text}ticks`).join("..");
}

/**
 * Rounds a stretch outwards, to three digits of its length.
 * @param {TimelineData} timeline
 * @param {Stretch} stretch
 */
function roundStretch({origin}, {start, end}) {
  const step = 10 ** Math.max(Math.floor(Math.log10(end - start)) - 2, 0);

  return {
    start: Math.floor((origin + start) / step) * step - origin,
    end: Math.ceil((origin + end) / step) * step - origin,
    step,
  };
}

/** @param {string[]} phrases */
function listed(phrases) {
  return phrases.length < 2 ? phrases.join("") :
    `${phrases.slice(0, -1).join(", ")} and ${phrases[phrases.length - 1]}`;
}
