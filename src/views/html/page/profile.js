// A profile: the whole recording's, or that of the part of it that is selected.

/** A function's id is its index in `names`, and in `rows` if it has one. Ids differ by profile. */
class Profile {
  /**
   * @param {ProfileData} data
   * @param {string[]} [names] if they are not those of its rows and its detail
   */
  constructor({report, detail, waits, listings}, names) {
    this.report = report;
    this.detail = detail;
    this.waits = waits;
    this.listings = listings;
    this.isEstimate = Boolean(names);

    /** @type {(Row | undefined)[]} */
    this.rows = report.functions;
    this.names = names || report.functions.map(row => row.name).concat(detail.names).map(printable);
    this.histograms = new Map(detail.histograms.map(histogram => [histogram.id, histogram]));

    /** Of the lengths of calls. */
    this.timedUnit = report.adaptive ? report.adaptive.timed_unit : report.unit;

    /** @type {Map<string, number[]>} */
    this.idsByName = new Map();
    this.names.forEach((name, id) => {
      if (!this.idsByName.has(name))
        this.idsByName.set(name, []);
      this.namesakes(name).push(id);
    });
  }

  /** @param {string} name */
  namesakes(name) {
    return this.idsByName.get(name) || [];
  }

  /** The ids of the functions that have rows. */
  rowIds() {
    return this.rows.flatMap((row, id) => row ? [id] : []);
  }

  /**
   * Names a function in a way that holds in every profile. Static functions may share a name.
   * @param {number} id
   */
  reference(id) {
    const [name, row] = [this.names[id], this.rows[id]];
    const isAmbiguous = Math.max(...[this, whole].map(each => each.namesakes(name).length)) > 1;

    return isAmbiguous && row ? `${name}\t${identityOf(row)}` : name;
  }

  /**
   * @param {string} reference
   * @returns {number} or -1
   */
  idOf(reference) {
    const [name, identity] = reference.split("\t");
    const id = this.namesakes(name).find(each => {
      const row = this.rows[each];
      return !identity || row && identityOf(row) === identity;
    });

    return id === undefined ? -1 : id;
  }
}

/** @param {{module: ?string, address: ?string, file: ?string, line: ?number}} row */
function identityOf({module, address, file, line}) {
  return printable(`${module || ""}@${address || `${file}:${line}`}`);
}

/** What the timeline shows. */
const whole = new Profile({report: readJson("report"), detail: readJson("detail"),
  waits: extras.waits, listings: extras.listings});

/** What the other tabs show. scope.js changes it. */
let shown = whole; // eslint-disable-line prefer-const
