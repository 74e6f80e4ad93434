// The table of functions, and beside it the callers and callees of one.

/**
 * @typedef {object} Column
 * @property {string} title
 * @property {(row: Row) => number | null | undefined} value
 * @property {(value: number) => string} format
 * @property {boolean} [hasShare]
 */

/** @param {number} value */
function formatTimed(value) {
  return formatBare(value, timedUnit);
}

/**
 * With no samples, a counted function's time is in its caller's.
 * @param {Row} row
 */
function hasTime(row) {
  return !(row.counted_only && report.adaptive && report.samples === null);
}

/** @type {Column[]} Those for which no row has a figure are left out. */
const COLUMNS = [
  {title: "Self", value: row => hasTime(row) ? row.self : null, format: formatBare, hasShare: true},
  {
    title: "95% bounds",
    value: row => row.interval && (row.interval[1] - row.interval[0]) / 2,
    format: value => `±${formatShare(value, 1)}`,
  },
  {
    title: "Total",
    value: row => detail.stacks && hasTime(row) ? row.total : null,
    format: formatBare,
    hasShare: true,
  },
  {title: "Calls", value: row => row.calls, format: formatCount},
  {title: "Errors", value: row => row.errors, format: formatCount},
  {title: "Elapsed", value: row => row.elapsed, format: formatTimed},
  {title: "Mean", value: row => row.mean, format: formatTimed},
  {title: "p99", value: row => row.p99, format: formatTimed},
  {title: "Max", value: row => row.max, format: formatTimed},
];

const ROWS_AT_A_TIME = 200;

/**
 * @param {number} part
 * @param {number} whole
 */
function shareCell(part, whole) {
  const cell = make("td", "share", formatShare(part, whole));
  cell.style.setProperty("--share", formatShare(part, whole));
  return cell;
}

/**
 * @param {number} id
 * @param {boolean} wantsCallers
 */
function neighboursOf(id, wantsCallers) {
  const {links} = detail;
  const [here, there, share] = wantsCallers ? [1, 0, 3] : [0, 1, 4];
  const found = [];

  for (let i = 0; i < links.length; i += 5) {
    if (links[i + here] === id)
      found.push({id: links[i + there], calls: links[i + 2], total: links[i + share]});
  }
  return found.sort((a, b) => b.total - a.total);
}

/** @implements {View} */
class FunctionsView {
  constructor() {
    this.keys = "click a heading: sort · click a row, or ↑ ↓: its callers and callees";
    this.columns = COLUMNS.filter(column =>
      report.functions.some(row => typeof column.value(row) === "number"));
    /** @type {?Column} null for the name */
    this.order = COLUMNS[0];
    this.isAscending = false;
    this.limit = ROWS_AT_A_TIME;
    this.chosen = -1;

    /** @type {Map<number, HTMLElement>} by function, in the table's order */
    this.lines = new Map();
    /** @type {Map<?Column, HTMLElement>} */
    this.headings = new Map();

    [...this.columns, null].forEach(column => this.addHeading(column));
    byId("functions-more").onclick = () => {
      this.limit *= 4;
      this.draw();
    };
    onKeys(byId("functions-rows"), {ArrowUp: () => this.step(-1), ArrowDown: () => this.step(1)});
  }

  /** @param {?Column} column */
  addHeading(column) {
    const button = make("button", "", column ? column.title : "Function");
    const heading = make("th", column ? "" : "wide", button);

    heading.colSpan = column && column.hasShare ? 2 : 1;
    button.onclick = () => {
      this.isAscending = this.order === column ? !this.isAscending : !column;
      this.order = column;
      this.draw();
    };
    this.headings.set(column, heading);
    byId("functions-head").append(heading);
  }

  sortedIds() {
    const {order} = this;
    const ids = report.functions.map((_, id) => id).filter(id => search.lets(id));
    const keys = report.functions.map((row, id) => order ? order.value(row) || 0 : names[id]);
    const sign = this.isAscending ? 1 : -1;

    return ids.sort((a, b) => sign * (Number(keys[a] > keys[b]) - Number(keys[a] < keys[b])));
  }

  /** @param {number} id */
  makeLine(id) {
    const row = report.functions[id];
    const line = make("tr", "");

    for (const column of this.columns) {
      const value = column.value(row);
      line.append(make("td", "", typeof value === "number" ? column.format(value) : "–"));
      if (column.hasShare)
        line.append(hasTime(row) ? shareCell(value || 0, report.total) : make("td", "", "–"));
    }
    line.append(make("td", "wide", make("span", "name", names[id]),
      make("span", "faint", placeOf(row) + (row.counted_only ? " · counted only" : ""))));
    line.tabIndex = -1;
    line.onclick = () => this.choose(id, true);
    return line;
  }

  /** @param {number} step */
  step(step) {
    const ids = [...this.lines.keys()];
    this.choose(ids[clamp(ids.indexOf(this.chosen) + step, 0, ids.length - 1)], true);
  }

  /** @param {number} id */
  choose(id, takesFocus = false) {
    const stop = this.lines.get(id) || this.lines.values().next().value;

    this.chosen = id;
    this.lines.forEach((line, other) => {
      line.ariaCurrent = other === id ? "true" : null;
      line.tabIndex = line === stop ? 0 : -1;
    });
    this.drawDetail();
    if (takesFocus && stop)
      stop.focus();
  }

  /**
   * @param {string} title
   * @param {ReturnType<typeof neighboursOf>} neighbours
   * @param {number} whole
   */
  neighbourTable(title, neighbours, whole) {
    const lines = neighbours.slice(0, this.limit).map(({id, calls, total}) => {
      const link = make("button", "link name", names[id]);
      link.disabled = !rowOf(id);
      link.onclick = () => this.choose(id, true);
      return make("tr", "", make("td", "", formatBare(total)), shareCell(total, whole),
        make("td", "faint", calls ? `${formatCount(calls)}×` : ""), make("td", "wide", link));
    });
    const table = make("table", title.toLowerCase(), ...lines);
    const more = neighbours.length - lines.length;

    return [make("h2", "", title), lines.length ? table : make("p", "faint", "None."),
      make("p", "faint", more ? `And ${formatCount(more)} more.` : "")];
  }

  drawDetail() {
    const panel = byId("functions-detail");
    const row = rowOf(this.chosen);
    if (!row) {
      panel.replaceChildren(make("p", "empty", "No function matches."));
      return;
    }

    const place = [row.file && `${row.file}${row.line ? `:${row.line}` : ""}`, row.module];
    const bounds = row.interval ? row.interval.map(bound => formatShare(bound, 1)) : [];
    const doubts = [
      row.interval && `Its self share is from ${bounds.join(" to ")}, with 95% confidence.`,
      row.cheaper_than_probe && "It is cheaper than its probe, so its times are rough.",
      row.counted_only && "It is frequent and short, so its calls were counted and not timed.",
      !hasTime(row) && "There are no samples, so its time is in its nearest timed caller's.",
      row.inferred && "Its extent was guessed from the next label.",
    ];
    panel.replaceChildren(
      make("h2", "name", names[this.chosen]),
      make("p", "faint", place.filter(text => text).join(" in ")),
      hasTime(row) ?
        make("p", "", `Self ${formatAmount(row.self)}, total ${formatAmount(row.total)}.`) : "",
      ...doubts.map(doubt => doubt ? make("p", "caution", doubt) : ""));

    if (detail.stacks)
      panel.append(...this.neighbourTable("Callers", neighboursOf(this.chosen, true), row.total),
        ...this.neighbourTable("Callees", neighboursOf(this.chosen, false), row.total));
    else
      panel.append(make("p", "faint", "This profile has no stacks, so callers are not known."));

    const latency = latencyOf(this.chosen);
    if (latency)
      panel.append(make("h2", "", "Latency"), ...drawLatency(latency));
  }

  /** @param {number} id */
  reveal(id) {
    this.limit = Math.max(this.limit, this.sortedIds().indexOf(id) + 1);
    this.draw();
    this.choose(id, true);
  }

  draw() {
    const ids = this.sortedIds();
    const direction = this.isAscending ? "ascending" : "descending";
    const more = byId("functions-more");

    this.headings.forEach((heading, column) => {
      heading.ariaSort = column === this.order ? direction : null;
    });
    this.lines = new Map(ids.slice(0, this.limit).map(id => [id, this.makeLine(id)]));
    byId("functions-rows").replaceChildren(...this.lines.values());
    more.hidden = ids.length <= this.limit;
    more.textContent = `Show more of the other ${formatCount(ids.length - this.limit)}`;
    this.choose(ids.includes(this.chosen) ? this.chosen : ids[0]);
  }
}
