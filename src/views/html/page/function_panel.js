// All that is known of one function, for the panel beside the table.

const FIRST_NEIGHBOURS = 8;
const LINK_FIELDS = 6;

/**
 * A caller with no id is the bottom of a stack. `self` is that of the function that is called.
 * @param {number} id
 * @param {boolean} wantsCallers
 */
function neighboursOf(id, wantsCallers) {
  const {links} = shown.detail;
  const [here, there, share] = wantsCallers ? [1, 0, 3] : [0, 1, 4];
  const found = [];

  for (let i = 0; i < links.length; i += LINK_FIELDS) {
    if (links[i + here] === id) {
      const [calls, total, self] = [2, share, 5].map(field => links[i + field] || 0);
      found.push({id: links[i + there], calls, total, self});
    }
  }
  return found.sort((a, b) => b.total - a.total || b.self - a.self);
}

/**
 * @param {ReturnType<typeof neighboursOf>[number]} neighbour
 * @param {Row} row
 */
function neighbourCells({id, calls, total, self}, row) {
  const isRecursive = !total && self > 0;

  return [
    isRecursive ? make("span", "faint", "recursive") : formatBare(total),
    isRecursive ? "" : shareCell(total, row.total),
    formatBare(self),
    make("td", "faint", calls ? `${formatCount(calls)}×` : ""),
    id === null ? make("span", "faint", "[not recorded]") : functionLink(shown.reference(id)),
  ];
}

/**
 * @param {number} id
 * @param {Row} row
 * @param {boolean} wantsCallers
 */
function neighbourSection(id, row, wantsCallers) {
  const title = wantsCallers ? "Callers" : "Callees";
  const neighbours = neighboursOf(id, wantsCallers);
  const tableOf = (/** @type {typeof neighbours} */ some) => makeTable(title.toLowerCase(),
    ["Total", "", "Self", some.some(({calls}) => calls) ? "Calls" : "", ""], 4,
    some.map(each => neighbourCells(each, row)));

  // A recursive caller has no total, and may still be the one that matters.
  const first = neighbours.filter(({self}, index) =>
    index < FIRST_NEIGHBOURS || wantsCallers && self > row.self / FIRST_NEIGHBOURS);
  const table = tableOf(first);
  const more = makeLink(`Show all ${formatCount(neighbours.length)}`, "", () => {
    table.replaceWith(tableOf(neighbours));
    more.remove();
  });

  const {has_all_links: hasAll} = shown.detail;
  const notes = [
    !hasAll && "The page has only the heaviest pairs of caller and callee, so some may be missing.",
    !neighbours.length && hasAll && (shown.report.callers_known && !wantsCallers ?
      "No call from it to another function was recorded." : "They are not known."),
    neighbours.some(each => each.id === null) && "Where its caller is not recorded, it was the " +
      "outermost frame: the thread started in it, or the recording has no frames beyond it.",
    wantsCallers && neighbours.some(({total, self}) => !total && self) && "A recursive call is " +
      "inside the total of the outermost call. Self splits the function's own time by caller.",
  ];

  return [
    make("h2", "", title),
    ...first.length ? [table] : [],
    ...first.length < neighbours.length ? [make("p", "", more)] : [],
    ...notes.flatMap(note => note ? make("p", "faint", note) : []),
  ];
}

/** @param {Row} row */
function doubtsAbout(row) {
  const bounds = row.interval ? row.interval.map(bound => formatShare(bound, 1)) : [];
  const owners = (row.skid_callers || []).slice(0, 5)
    .map(({name, samples}) => `${name} (${formatCount(samples)})`);

  return [
    row.cheaper_than_probe && "It is cheaper than its probe, so its times are rough.",
    row.partial_calls &&
      "Some calls were seen only in part. Its maximum lacks them, and its mean may be off.",
    row.counted_only && "It is frequent and short, so its calls were counted and not timed.",
    !hasTime(row) && "There are no samples, so its time is in its nearest timed caller's.",
    shown.report.estimated && shown.detail.totals,
    row.inferred && "Its extent was guessed from the next label.",
    row.skid && `${counted(row.skid_samples || 0, "sample")} of it (${row.skid} skid) belong to ` +
      `code that ran before, with interrupts off${owners.length ? `, in ${listed(owners)}` : ""}.`,
  ].flatMap(doubt => doubt ? make("p", "caution", doubt) : []).concat(!row.interval ? [] :
    make("p", "faint", `Its self share is from ${bounds.join(" to ")}, with 95% confidence.`));
}

/** @param {number} id */
function functionPanel(id) {
  const row = shown.rows[id];
  if (!row)
    return [make("p", "empty", search.text ? "No function matches." : "There are no functions.")];

  const place = [row.file && `${row.file}${row.line ? `:${row.line}` : ""}`, row.module];
  const latency = latencyOf(id);
  return [
    make("h2", "name", shown.names[id]),
    make("p", "faint", place.filter(text => text).join(" in ")),
    make("p", "",
      hasTime(row) ? `Self ${formatAmount(row.self)}, total ${formatAmount(row.total)}.` : ""),
    ...doubtsAbout(row),
    ...shown.detail.stacks ?
      [...neighbourSection(id, row, true), ...neighbourSection(id, row, false)] :
      [make("p", "faint", "This profile has no stacks, so callers are not known.")],
    ...latency ? [make("h2", "", "Latency"), ...drawLatency(latency)] : [],
    ...listingSection(row),
  ];
}
