// What the page was given: the JSON report (docs/json.md), and the detail from page_data.c.
"use strict";

/**
 * @typedef {{from: number, to: number, count: number}} Bin
 *
 * @typedef {object} Row
 * @property {string} name
 * @property {?string} module
 * @property {?string} file
 * @property {?number} line
 * @property {?number} calls
 * @property {number} self
 * @property {number} total
 * @property {?number} [elapsed]
 * @property {?number} mean
 * @property {?number} min
 * @property {?number} max
 * @property {?[number, number]} interval
 * @property {?boolean} inferred
 * @property {boolean} [cheaper_than_probe]
 * @property {boolean} [counted_only]
 * @property {?number} [errors]
 * @property {?number} [p50]
 * @property {?number} [p99]
 * @property {?Bin[]} [histogram]
 *
 * @typedef {object} ProfileReport
 * @property {string} source
 * @property {string} unit
 * @property {number} total
 * @property {?number} samples
 * @property {?string} weighted_by
 * @property {?{timed_unit: string}} adaptive
 * @property {boolean} complete
 * @property {boolean} estimated
 * @property {boolean} callers_known
 * @property {number} gaps
 * @property {number} subtracted
 * @property {{cause: ?string, count: number, lost: number, lost_kind?: string,
 *   remedy: ?string}[]} gap_list
 * @property {string[]} warnings
 * @property {Row[]} functions
 *
 * @typedef {object} TimelineData
 * @property {string} unit
 * @property {number} origin where its times count from, on the recording's clock
 * @property {number} resolution 0 if nothing was merged
 * @property {{name: string, start: number, end: number}[]} phases
 * @property {{name: string, lanes: (number | string | null)[][]}[]} tracks
 *
 * @typedef {object} Detail
 * @property {string} title
 * @property {?string} cost
 * @property {?string} preemption
 * @property {?string} tracks
 * @property {?string} placing
 * @property {boolean} stacks
 * @property {[string, string][]} facts
 * @property {{name: string, total: number, paths: number[]}[]} threads
 * @property {?TimelineData} timeline
 * @property {number[]} links
 * @property {{id: number, unit: string, interrupt: boolean, octaves: number[]}[]} histograms
 * @property {string[]} names of functions that have no row
 * @property {string[]} left_out
 */

/**
 * Spells out what cannot be shown, or would reorder the text around it, as the terminal views do.
 * @param {string} text
 */
function printable(text) {
  // eslint-disable-next-line no-control-regex
  return text.replace(/[\x00-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069\ufffe\uffff]/g,
    character => encodeURIComponent(character).toLowerCase().replace(/%/g, "\\x"));
}

/** @param {string} id */
function readJson(id) {
  return JSON.parse(byId(id).textContent || "");
}

/** @type {ProfileReport} */
const report = readJson("report");

/** @type {Detail} */
const detail = readJson("detail");

/** Of the lengths of calls. */
const timedUnit = report.adaptive ? report.adaptive.timed_unit : report.unit;

/** A function's id is its index here, and in the report's rows if it has one. */
const names = report.functions.map(row => row.name).concat(detail.names).map(printable);

/**
 * @param {number} id
 * @returns {Row | undefined}
 */
function rowOf(id) {
  return report.functions[id];
}
