// What changed since the recording of --before, as `sonde diff` has it.

/**
 * @typedef {{before: ?number, after: ?number, change: ?number, interval: ?[number, number],
 *   verdict: ?string}} Change
 *
 * @typedef {object} Comparison
 * @property {number} rows how many there are, of which `diff` may have only the first
 * @property {object} diff
 * @property {string} diff.unit
 * @property {{path: string}} diff.before
 * @property {{path: string}} diff.after
 * @property {?number} diff.repetitions
 * @property {?string} diff.intervals_from
 * @property {Change} diff.total
 * @property {string[]} diff.warnings
 * @property {{name: string, self: Change, total: Change, calls: ?Change}[]} diff.functions
 */

const MEASURES = /** @type {const} */ (["self", "total", "calls"]);
const MOST_CHANGES = 500;

/**
 * @param {number} value
 * @param {(size: number) => string} format
 */
function signed(value, format) {
  return (value > 0 ? "+" : value < 0 ? "−" : "") + format(Math.abs(value));
}

/** @param {Change} change */
function relativeChange({before, after, change}) {
  if (!before)
    return after ? "new" : "";
  return after ? signed(change || 0, size => formatShare(size, before)) : "gone";
}

/**
 * @param {Change} change
 * @param {number} largest
 * @param {(size: number) => string} format
 */
function changeCells(change, largest, format) {
  const added = change.change || 0;
  const bar = make("td", `change ${added > 0 ? "grew" : "shrank"}`, signed(added, format));

  bar.style.setProperty("--share", formatShare(Math.abs(added), largest));
  return [format(change.before || 0), format(change.after || 0), bar, relativeChange(change),
    make("td", change.verdict === "within noise" ? "faint" : "", change.verdict || "")];
}

/** @param {Comparison} comparison */
function comparisonNotes({diff, rows}) {
  const evidence = diff.intervals_from ?
    "Verdicts are at 95% confidence, corrected for the number of functions. They allow for " +
    "sampling, but not for how runs differ." :
    diff.unit === "instructions" ?
      "These are exact counts, so they differ only if the code or its inputs did." :
      "One run a side cannot tell a change from noise. For that, give sonde diff several runs.";

  return [
    evidence,
    diff.repetitions && `Both sides are scaled to ${diff.repetitions} repetitions of the phases.`,
    rows > diff.functions.length && `The page has the ${formatCount(diff.functions.length)} ` +
      `largest changes of self, of ${formatCount(rows)}.`,
    shown !== whole && "The comparison is of the whole recordings, and not of the selection.",
  ].flatMap(note => note ? make("p", "faint", note) : [])
    .concat(diff.warnings.map(warning => make("p", "caution", warning)));
}

/** @param {Comparison} comparison */
function composeComparison(comparison) {
  const {total, functions, unit, before, after} = comparison.diff;
  const measure = MEASURES.find(name => name === state.measure) || "self";
  const format = (/** @type {number} */ size) =>
    measure === "calls" ? formatCount(size) : formatBare(size, unit);
  const sizeOf = (/** @type {{change: Change}} */ {change}) => Math.abs(change.change || 0);
  const rows = functions.flatMap(row => {
    const change = row[measure];
    const isShown = change && change.change !== null && search.lets(row.name);
    return isShown ? {name: row.name, change} : [];
  }).sort((a, b) => sizeOf(b) - sizeOf(a));

  const choices = MEASURES.map(name => {
    const button = make("button", "", name[0].toUpperCase() + name.slice(1));
    button.ariaPressed = `${name === measure}`;
    button.onclick = () => go({measure: name});
    return button;
  });
  const [from, to] = [total.before, total.after].map(each => formatAmount(each || 0, unit));

  return [
    make("p", "lead", `${from} → ${to}, ${relativeChange(total)}` +
      (total.verdict ? `: ${total.verdict}` : "")),
    make("p", "", `From ${before.path} to ${after.path}.`),
    ...comparisonNotes(comparison),
    make("div", "tools choices", ...choices),
    makeTable("changes", ["Before", "After", "Change", "", "", "Function"], 5,
      rows.slice(0, MOST_CHANGES).map(({name, change}) =>
        [...changeCells(change, sizeOf(rows[0]), format), functionLink(printable(name))])),
    make("p", "faint", rows.length > MOST_CHANGES ? "Search to see the smaller changes." :
      rows.length ? "" : "No function has this figure on both sides, or matches the search."),
  ];
}
