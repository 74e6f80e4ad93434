// A function's source lines and instructions, each with its share. See page_listings.c.

/**
 * @typedef {object} Listing
 * @property {string} name
 * @property {?string} module
 * @property {?string} address
 * @property {string} [reason] why there is none; then it has only a remedy besides
 * @property {string} remedy
 * @property {number} count
 * @property {number} unplaced
 * @property {[number, ?string, number, ?string, number][]} lines
 * @property {[number, string, string, ?number, number][]} instructions
 *
 * @typedef {object} ListingsData
 * @property {string} [reason] why there are none; then it has nothing else
 * @property {string} unit
 * @property {Listing[]} functions
 * @property {number} left_out
 * @property {string[]} warnings
 */

/**
 * @param {number} count
 * @param {number} total
 * @param {string} place
 * @param {string} text
 */
function codeRow(count, total, place, text) {
  const code = make("td", "wide code", text);

  code.title = printable(text);
  return make("tr", "", count ? shareCell(count, total) : make("td", ""),
    make("td", "", count ? formatCount(count) : ""), make("td", "faint code", place), code);
}

/** @param {string} text stands between rows that are not next to each other */
function breakRow(text) {
  const cell = make("td", "wide faint code", text);

  cell.colSpan = 2;
  return make("tr", "", make("td", ""), make("td", ""), cell);
}

/**
 * Clicking a line marks its instructions, and scrolls to the busiest of them.
 * @param {Listing} listing
 */
function listingTables({lines, instructions, count: total}) {
  const codeRows = instructions.map(([, place, text, , count]) =>
    codeRow(count, total, place, text));
  const code = make("tbody", "instructions", ...instructions.flatMap(([index], at) =>
    [...at && instructions[at - 1][0] + 1 < index ? [breakRow("⋯")] : [], codeRows[at]]));

  const source = make("tbody", "source");
  source.append(...lines.flatMap(([index, file, line, text, count], at) => {
    const row = codeRow(count, total, `${line}`, text || "");
    const own = instructions.flatMap((each, place) => each[3] === index ? [place] : [])
      .sort((a, b) => instructions[b][4] - instructions[a][4]);

    row.onclick = () => {
      for (const each of [...source.rows, ...code.rows])
        each.ariaCurrent = null;
      for (const each of [row, ...own.map(place => codeRows[place])])
        each.ariaCurrent = "true";
      if (own.length)
        codeRows[own[0]].scrollIntoView({block: "center"});
    };
    if (file && at)
      return [breakRow(file), row];
    return at && lines[at - 1][0] + 1 < index ? [breakRow("⋯"), row] : [row];
  }));

  return [
    ...lines.length ? [make("h2", "", "Source"), make("p", "faint", lines[0][1] || ""),
      make("table", "listing", source)] : [],
    make("h2", "", "Instructions"), make("table", "listing", code),
  ];
}

/** @param {Row} row */
function listingSection(row) {
  const {listings} = shown;
  const explain = (/** @type {string} */ text) =>
    [make("h2", "", "Source and instructions"), make("p", "faint", text)];
  if (!listings || row.histogram)
    return [];
  if (listings.reason)
    return explain(`They could not be read: ${listings.reason}.`);

  const listing = listings.functions.find(({name, module, address: place}) =>
    printable(name) === printable(row.name) && module === row.module && place === row.address);
  if (listing && listing.reason)
    return explain([listing.reason, listing.remedy].filter(text => text).join("; ") + ".");
  if (!listing) {
    return !listings.left_out || !row.self ? [] : explain("The page has them only for the " +
      `busiest functions. For this one, run: sonde annotate ${quoteForShell(row.name)}`);
  }

  const notes = [
    `Shares are of its own ${formatAmount(listing.count, listings.unit)}` +
      `${shown.isEstimate ? " in the whole recording, and not in the selection" : ""}.`,
    listing.unplaced && `${formatCount(listing.unplaced)} of them are at no known instruction.`,
    ...listings.warnings.filter(warning => !row.file || warning.includes(row.file) ||
      warning.includes(row.module || "")),
  ];
  const [heading, ...tables] = listingTables(listing);
  return [heading, ...notes.flatMap(note => note ? make("p", "faint", note) : []), ...tables];
}
