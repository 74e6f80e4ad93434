// The page's state, which lives in its address: #timeline?zoom=10..20&search=parse*

/** Each is empty by default. Times count from the timeline's origin. */
const BLANK_STATE = {
  tab: "",
  search: "",

  // The part of the recording that the tabs show.
  select: "", // start..end
  phase: "",
  track: "",

  // The flame graph.
  thread: "", // "apart", or a thread's name
  inverted: "",
  frame: "", // the path to the frame that is zoomed into

  // The tables.
  function: "", // a reference, as Profile makes them
  sort: "", // a column's title, after a "+" if the order is ascending
  measure: "",

  // The timeline.
  zoom: "", // start..end
  span: "", // the chosen one's key

  // The calls that are stepped through, in place of the search's matches.
  of: "", // a reference to a function, or the name of a phase
  among: "", // "all", "runs", a bar's from..to, or the name of an error
};

/** @typedef {typeof BLANK_STATE} State */

const state = {...BLANK_STATE};
const STATE_KEYS = /** @type {(keyof State)[]} */ (Object.keys(BLANK_STATE));

/** Browsers refuse more than 20 changes of the address a second. */
const ADDRESS_INTERVAL = 100;

const address = {
  gesture: "",
  timer: 0,
  isBehind: false,

  read() {
    const [, tab, query] = /^#?([^?]*)\??(.*)$/.exec(location.hash) || ["", "", ""];
    const parameters = new URLSearchParams(query);

    for (const key of STATE_KEYS)
      state[key] = parameters.get(key) || "";
    state.tab = tab;
    this.gesture = "";
    this.isBehind = false;
  },

  text() {
    const query = STATE_KEYS.filter(key => key !== "tab" && state[key])
      .map(key => `${key}=${encodeURIComponent(state[key])}`).join("&");

    return `#${state.tab}${query ? "?" : ""}${query}`;
  },

  catchUp() {
    if (this.isBehind)
      history.replaceState(null, "", this.text());
    this.isBehind = false;
  },

  /** Rewrites the current entry of the history: now, or at the end of the interval. */
  replace() {
    this.isBehind = true;
    if (this.timer)
      return;

    this.catchUp();
    this.timer = setTimeout(() => {
      this.timer = 0;
      if (this.isBehind)
        this.replace();
    }, ADDRESS_INTERVAL);
  },
};

/**
 * Changes the state, and draws the page. Back undoes a run of changes of one gesture as a whole.
 * @param {Partial<State>} changes
 * @param {string} gesture such as typing or zooming; none for a single act
 */
function go(changes, gesture = "") {
  if (STATE_KEYS.some(key => key in changes && changes[key] !== state[key])) {
    const goesOn = gesture !== "" && gesture === address.gesture;

    if (!goesOn)
      address.catchUp();
    Object.assign(state, changes);
    if (goesOn)
      address.replace();
    else
      history.pushState(null, "", address.text());
    address.gesture = gesture;
  }
  drawPage();
}

/**
 * @param {string} text
 * @returns {?Stretch} null if the text is empty, or makes no sense
 */
function parseStretch(text) {
  const [start, end] = (/^(\d+)\.\.(\d+)$/.exec(text) || []).slice(1).map(Number);
  return start < end ? {start, end} : null;
}

/** @param {Stretch} stretch */
function stretchText({start, end}) {
  const first = Math.max(Math.round(start), 0);
  return `${first}..${Math.max(Math.round(end), first + 1)}`;
}
