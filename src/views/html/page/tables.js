// Pieces of tables.

/**
 * @param {number} part
 * @param {number} total
 */
function shareCell(part, total) {
  const cell = make("td", "share", formatShare(part, total));
  cell.style.setProperty("--share", formatShare(part, total));
  return cell;
}

/**
 * A table with a row of headings. A cell is a <td>, or else what goes into one.
 * @param {string} className of its body
 * @param {string[]} headings
 * @param {number} wide the index of the column that takes the spare width
 * @param {(Node | string)[][]} rows
 */
function makeTable(className, headings, wide, rows) {
  const styleOf = (/** @type {number} */ index) => index === wide ? "wide" : "";
  const lines = rows.map(cells => make("tr", "", ...cells.map((cell, index) =>
    cell instanceof HTMLTableCellElement ? cell : make("td", styleOf(index), cell))));
  const head = make("tr", "", ...headings.map((text, index) => make("th", styleOf(index), text)));

  return make("table", "", make("thead", "", head), make("tbody", className, ...lines));
}

/**
 * A function's name, which leads to its row if it has one.
 * @param {string} reference
 */
function functionLink(reference) {
  const [name] = reference.split("\t");
  if (!shown.rows[shown.idOf(reference)])
    return nameLabel(name);

  const link = makeLink(shortName(name), `${name}: show its callers and callees`,
    () => inspectFunction(reference));
  link.classList.add("name");
  return link;
}

/**
 * A figure that leads to calls on the timeline, if there is one.
 * @param {string} text
 * @param {string} reference to a function
 * @param {string} among as in the address
 */
function callsLink(text, reference, among = "all") {
  if (!whole.detail.timeline)
    return make("span", "", text);
  return makeLink(text, "Show on the timeline, longest first", () => showCalls(reference, among));
}

/**
 * A name, which is whole in its tooltip if it has been shortened.
 * @param {string} name
 */
function nameLabel(name) {
  const label = make("span", "name", shortName(name));

  if (shortName(name) !== name)
    label.title = name;
  return label;
}
