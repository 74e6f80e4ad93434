// What the page was given: the JSON of docs/json.md, and the detail that page_data.c adds.
"use strict";

/**
 * @typedef {{from: number, to: number, count: number}} Bin
 *
 * @typedef {object} Row
 * @property {string} name
 * @property {?string} module
 * @property {?string} file
 * @property {?number} line
 * @property {?string} address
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
 * @property {boolean} [partial_calls]
 * @property {boolean} [counted_only]
 * @property {?number} [errors]
 * @property {?number} [p50]
 * @property {?number} [p99]
 * @property {?Bin[]} [histogram]
 * @property {?Record<string, number>} [errnos]
 * @property {?number} [refused]
 * @property {?number} [never_returned]
 * @property {?number} [blocked]
 * @property {?string} [skid]
 * @property {?number} [skid_samples]
 * @property {?{name: string, samples: number}[]} [skid_callers]
 *
 * @typedef {{name: string, unit: string, count: number, total: number, min: number,
 *   median: number, max: number, stack?: ?number, stack_is?: ?string}} PhaseRow
 *
 * @typedef {{name: string, exception: ?string, count: number, timed: ?number, unit: ?string,
 *   time: ?number, min: ?number, mean: ?number, max: ?number}} HandlerRow
 *
 * @typedef {object} ProfileReport
 * @property {string} source
 * @property {string} track
 * @property {string[]} shown_tracks
 * @property {string[]} available_tracks
 * @property {string} [show]
 * @property {string} unit
 * @property {number} total
 * @property {?number} samples
 * @property {?string} weighted_by
 * @property {?string} [event] what a unit of `events` counts
 * @property {?{timed_unit: string}} adaptive
 * @property {boolean} complete
 * @property {boolean} estimated
 * @property {boolean} callers_known
 * @property {number} gaps
 * @property {number} subtracted
 * @property {{cause: ?string, count: number, lost: number, lost_kind?: string,
 *   remedy: ?string}[]} gap_list
 * @property {string[]} warnings
 * @property {PhaseRow[]} phases
 * @property {HandlerRow[]} [interrupts]
 * @property {Row[]} functions
 *
 * @typedef {object} TimelineData
 * @property {string} unit
 * @property {number} origin where its times count from, on the recording's clock
 * @property {number} least_length it goes on this long for the calls of other tracks
 * @property {number} resolution frames shorter than this were merged
 * @property {number} merged_below the same, for spans of any kind
 * @property {number} texts_from frames shorter than this have lost their arguments and results
 * @property {boolean} has_all_frames
 * @property {{name: string, start: number, end: number, cycles: ?number,
 *   whole_length?: number}[]} phases the last is that of a run which --time has cut
 * @property {{name: string, tid: number, lanes: Packed[], texts: Packed}[]} tracks
 *
 * @typedef {(number | string | null)[]} Packed records, one after another, as the C file says
 *
 * @typedef {object} Detail
 * @property {string} title
 * @property {string[]} arguments of the command that made the page
 * @property {string[]} filters options and their values, in turn
 * @property {boolean} served
 * @property {?string} cost
 * @property {?string} preemption
 * @property {?string} tracks
 * @property {?string} placing
 * @property {?string} totals what the totals are, if they need explaining
 * @property {boolean} stacks
 * @property {[string, string][]} facts
 * @property {{name: string, total: number, paths: number[]}[]} threads
 * @property {?TimelineData} timeline
 * @property {(?number)[]} links
 * @property {boolean} has_all_links
 * @property {Packed} longest
 * @property {{id: number, unit: string, interrupt: boolean, octaves: number[]}[]} histograms
 * @property {string[]} names of functions that have no row
 * @property {string[]} left_out
 *
 * @typedef {object} ProfileData the whole recording, or a part of it
 * @property {ProfileReport} report
 * @property {Detail} detail
 * @property {?WaitsData} waits
 * @property {?ListingsData} listings
 *
 * @typedef {object} Extras
 * @property {?WaitsData} waits
 * @property {?ListingsData} listings
 * @property {?Comparison} comparison
 * @property {(ProfileData & {phase: ?string, track: ?string})[]} parts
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

/** @type {Extras} */
const extras = readJson("extras");
