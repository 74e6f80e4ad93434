// The table of functions.

/**
 * @typedef {object} Column
 * @property {string} title
 * @property {(row: Row) => number | null | undefined} value
 * @property {(value: number) => string} format
 * @property {boolean} [hasShare]
 * @property {boolean} [leadsToCalls]
 */

/** @param {number} value */
function formatTimed(value) {
  return formatBare(value, shown.timedUnit);
}

/**
 * With no samples, a counted function's time is in its caller's.
 * @param {Row} row
 */
function hasTime(row) {
  return !(row.counted_only && shown.report.adaptive && shown.report.samples === null);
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
    value: row => shown.detail.stacks && hasTime(row) ? row.total : null,
    format: formatBare,
    hasShare: true,
  },
  {title: "Calls", value: row => row.calls, format: formatCount},
  {title: "Errors", value: row => row.errors, format: formatCount},
  {title: "Elapsed", value: row => row.elapsed, format: formatTimed},
  {title: "Mean", value: row => row.mean, format: formatTimed},
  {title: "p99", value: row => row.p99, format: formatTimed},
  {title: "Max", value: row => row.max, format: formatTimed, leadsToCalls: true},
];

const ROWS_AT_A_TIME = 200;

const NAME_TITLE = "Function";

/**
 * Shows a function's row, and its callers and callees.
 * @param {string} reference
 */
function inspectFunction(reference) {
  const isHidden = !search.lets(reference.split("\t")[0]);

  go({tab: "functions", function: reference, search: isHidden ? "" : state.search});
  enterView();
}

/** @implements {View} */
class FunctionsView {
  constructor() {
    this.keys = "click a heading: sort · click a row, ↑ ↓: its callers and code · l: longest call";
    this.limit = ROWS_AT_A_TIME;
    this.chosen = -1;
    this.hasNewProfile = watcher();
    this.hasNewRows = watcher();
    this.hasNewChoice = watcher();

    /** @type {Column[]} */
    this.columns = [];
    /** @type {number[]} those that the search lets through, in the table's order */
    this.ids = [];
    /** @type {Map<number, HTMLElement>} by function, in the table's order */
    this.lines = new Map();

    byId("functions-more").onclick = () => {
      this.limit *= 4;
      this.draw();
    };
    this.actions = {
      ArrowUp: () => this.step(-1),
      ArrowDown: () => this.step(1),
      Enter: () => clickPointed(),
      l: () => {
        if (this.target() >= 0)
          showCalls(shown.reference(this.target()), "all");
      },
    };
  }

  /** The function that a key acts on: that of the row under the pointer, or the chosen one. */
  target() {
    const pointed = pointedAt("tr");
    const [id] = [...this.lines].find(([, line]) => line === pointed) || [this.chosen];
    return id;
  }

  order() {
    const title = state.sort.replace(/^\+/, "");
    const column = this.columns.find(each => each.title === title);

    if (column || title === NAME_TITLE)
      return {title, column, isAscending: title !== state.sort};
    return {title: COLUMNS[0].title, column: COLUMNS[0], isAscending: false};
  }

  /** @param {?Column} column */
  makeHeading(column) {
    const title = column ? column.title : NAME_TITLE;
    const button = make("button", "", title);
    const heading = make("th", column ? "" : "wide", button);

    heading.colSpan = column && column.hasShare ? 2 : 1;
    button.onclick = () => {
      const now = this.order();
      const isAscending = now.title === title ? !now.isAscending : !column;
      go({sort: (isAscending ? "+" : "") + title});
    };
    return heading;
  }

  sortedIds() {
    const {column, isAscending} = this.order();
    const keys = shown.rows.map((row, id) =>
      column && row ? column.value(row) || 0 : shown.names[id]);
    const sign = isAscending ? 1 : -1;

    return shown.rowIds().filter(id => search.lets(shown.names[id]))
      .sort((a, b) => sign * (Number(keys[a] > keys[b]) - Number(keys[a] < keys[b])));
  }

  /** @param {number} id */
  makeLine(id) {
    const row = /** @type {Row} */ (shown.rows[id]);
    const line = make("tr", "");

    for (const column of this.columns) {
      const value = column.value(row);
      const text = typeof value === "number" ? column.format(value) : "–";
      const link = column.leadsToCalls && value !== null && callsLink(text, shown.reference(id));

      line.append(make("td", "", link || text));
      if (link)
        link.tabIndex = -1;
      if (column.hasShare)
        line.append(hasTime(row) ? shareCell(value || 0, shown.report.total) : make("td", "", "–"));
    }

    const note = row.counted_only ? " · counted only" :
      row.partial_calls ? " · some calls seen only in part" : "";
    line.append(make("td", "wide", nameLabel(shown.names[id]),
      make("span", "faint", placeOf(row) + note)));
    line.tabIndex = -1;
    line.onclick = () => this.choose(id);
    return line;
  }

  /** @param {number} step */
  step(step) {
    const index = clamp(this.ids.indexOf(this.target()) + step, 0, this.ids.length - 1);

    if (this.ids.length)
      this.choose(this.ids[index], "row");
  }

  /** @param {number} id */
  choose(id, gesture = "") {
    go({function: shown.reference(id)}, gesture);
    enterView();
  }

  drawRows() {
    const {title, isAscending} = this.order();
    const more = byId("functions-more");

    for (const heading of byId("functions-head").children) {
      const direction = isAscending ? "ascending" : "descending";
      heading.ariaSort = heading.textContent === title ? direction : null;
    }
    this.lines = new Map(this.ids.slice(0, this.limit).map(id => [id, this.makeLine(id)]));
    byId("functions-rows").replaceChildren(...this.lines.values());
    more.hidden = this.ids.length <= this.limit;
    more.textContent = `Show more of the other ${formatCount(this.ids.length - this.limit)}`;
  }

  draw() {
    if (this.hasNewProfile(shown)) {
      this.columns = COLUMNS.filter(column =>
        shown.rows.some(row => row && typeof column.value(row) === "number"));
      byId("functions-head").replaceChildren(
        ...[...this.columns, null].map(column => this.makeHeading(column)));
    }

    const wanted = shown.idOf(state.function);
    this.ids = this.sortedIds();
    [this.chosen = -1] = this.ids.includes(wanted) ? [wanted] : this.ids;
    while (this.ids.indexOf(this.chosen) >= this.limit)
      this.limit += ROWS_AT_A_TIME;
    if (this.hasNewRows(shown, state.sort, search.text, this.limit))
      this.drawRows();

    this.lines.forEach((line, id) => {
      line.ariaCurrent = id === this.chosen ? "true" : null;
      line.tabIndex = id === this.chosen ? 0 : -1;
    });
    if (!this.hasNewChoice(shown, this.chosen))
      return;

    const line = this.lines.get(this.chosen);
    if (line)
      line.scrollIntoView({block: "nearest"});
    byId("functions-detail").replaceChildren(...functionPanel(this.chosen));
    byId("functions-detail").scrollTop = 0;
  }
}
