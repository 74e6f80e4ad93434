// Which part of the recording the tabs show: a stretch of time, a phase, or another track.

const MOST_CACHED_PARTS = 8;

const scope = {
  hasChanged: watcher(),

  /** @type {RequestQueue<ProfileData>} */
  requests: new RequestQueue(() => drawPage()),

  /** @type {Map<string, Profile>} by request */
  cache: new Map(),

  /** Where the figures are from, and whether they fall short of what was asked for. */
  note: "",
  isExact: true,
  isLoading: false,

  /** The options that select it. */
  options() {
    const {timeline} = whole.detail;
    const stretch = parseStretch(state.select);

    return [
      timeline && stretch && timeOption(timeline, stretch),
      state.phase && phaseOption(state.phase),
      state.track && `--track ${quoteForShell(state.track)}`,
    ].flatMap(option => option || []);
  },

  request() {
    const stretch = parseStretch(state.select);
    const parameters = {from: stretch && stretch.start, to: stretch && stretch.end,
      phase: state.phase || null, track: state.track || null};

    return "data?" + Object.entries(parameters).flatMap(([name, value]) =>
      value === null ? [] : `${name}=${encodeURIComponent(value)}`).join("&");
  },

  /**
   * @param {Profile} profile
   * @param {string} note
   */
  show(profile, note = "", isExact = true) {
    shown = profile;
    this.note = note;
    this.isExact = isExact;
  },

  /**
   * Makes do with what the page holds.
   * @param {string} preface
   */
  showFromPage(preface = "") {
    const {timeline} = whole.detail;
    const hasStretch = Boolean(timeline && parseStretch(state.select));
    const part = extras.parts.find(({phase, track}) =>
      state.track ? track === state.track : phase === state.phase && !hasStretch);

    if (part && state.track && (hasStretch || state.phase)) {
      this.show(new Profile(part), `${preface}The page has this track only as a whole.`, false);
    } else if (part) {
      this.show(new Profile(part));
    } else if (state.track || !timeline) {
      this.show(whole, `${preface}The page does not hold this part, and shows the whole.`, false);
    } else {
      const estimate = new Estimate(timeline, selectedTime());
      const doubts = estimate.doubts();
      const note = doubts.length ? `The figures are approximate: ${doubts.join("; ")}.` :
        "The figures are worked out from the timeline, which has every call here.";
      this.show(estimate.profile(), preface + note, !doubts.length);
    }
  },

  /** @param {string} request */
  ask(request) {
    this.requests.want(request, reply => {
      this.cache.set(request, new Profile(reply));
      if (this.cache.size > MOST_CACHED_PARTS)
        this.cache.delete(this.cache.keys().next().value);
    });
  },

  /** Brings `shown` up to date with the state. While the server reads, it stays as it is. */
  update() {
    const request = this.options().length ? this.request() : "";
    const known = request ? this.cache.get(request) : whole;

    if (known || !whole.detail.served)
      this.requests.wantNothing();
    else
      this.ask(request);

    this.isLoading = !known && this.requests.isBusy;
    if (!this.hasChanged(request, this.isLoading))
      return;

    if (known)
      this.show(known);
    else if (this.isLoading)
      this.show(shown, "Reading this part of the recording. The figures are still the old ones.");
    else
      this.showFromPage(whole.detail.served ? `${this.requests.failure} ` : "");
  },
};
