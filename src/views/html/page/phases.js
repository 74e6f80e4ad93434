// The tables of phases and of interrupt handlers, as `sonde report` has them.

/** The phases that can be selected: those that the page's own filter lets through. */
function phaseNames() {
  const {filters, timeline} = whole.detail;
  const globs = filters.filter((_, index) => index % 2 && filters[index - 1] === "--phase");
  const isKept = (/** @type {string} */ name) =>
    !globs.length || globs.some(glob => glob === name || globMatches(parseGlob(glob), name));

  return timeline ? whole.report.phases.map(({name}) => name).filter(isKept) : [];
}

/** @param {PhaseRow[]} phases */
function phaseSection(phases) {
  const hasStacks = phases.some(({stack}) => typeof stack === "number");
  const selectable = new Set(phaseNames());
  const drawn = new Set(pagePhases().flat().map(({name}) => name));
  const rows = phases.filter(({name}) => search.lets(name)).map(phase => {
    const {name, unit, stack} = phase;
    const bound = phase.stack_is === "at least" ? "≥ " : "";
    const max = formatBare(phase.max, unit);
    const select = () => go({phase: name, select: "", tab: "flame", frame: ""});

    return [
      formatCount(phase.count), formatAmount(phase.total, unit), formatBare(phase.min, unit),
      formatBare(phase.median, unit),
      drawn.has(printable(name)) ? callsLink(max, printable(name), "runs") : max,
      ...hasStacks ? [typeof stack === "number" ? bound + formatCount(stack) : "–"] : [],
      selectable.has(name) ? makeLink(name, "Show only this phase", select) : name,
    ];
  });
  const headings = ["Runs", "Elapsed", "Min", "Median", "Max", ...hasStacks ? ["Stack bytes"] : []];
  const notes = [
    "Click a phase's name to see only what ran in it.",
    phases[0].unit === "cycles" && "The cycles are from the processor's own counter.",
    whole.report.subtracted && "These times include the probes' cost; the functions' times do not.",
    (shown !== whole || filterText()) && "This table is of the whole recording.",
  ];

  return [make("h2", "", "Phases"),
    makeTable("phases", [...headings, "Phase"], headings.length, rows),
    make("p", "faint", notes.filter(note => note).join(" "))];
}

/** @param {HandlerRow[]} handlers */
function handlerSection(handlers) {
  const rows = handlers.filter(({name}) => search.lets(name)).map(handler => {
    const name = printable(handler.name);
    const unit = handler.unit || "";
    const figure = (/** @type {?number} */ value) => value === null ? "–" : formatBare(value, unit);

    return [
      callsLink(formatCount(handler.count), name),
      handler.timed === null ? "–" : formatCount(handler.timed),
      handler.time === null ? "–" : formatAmount(handler.time, unit),
      figure(handler.min), figure(handler.mean),
      handler.max === null ? "–" : callsLink(figure(handler.max), name),
      make("td", "wide", functionLink(name), make("span", "faint", handler.exception || "")),
    ];
  });
  const note = handlers.some(({timed}) => timed) ?
    "Min, mean and max are from entry to exit. Time leaves out nested handlers." :
    shown.isEstimate ? "The page has handlers' times only for the whole recording." :
      "No run has a timestamp at both ends, so times are not known.";

  return [make("h2", "", "Interrupt handlers"),
    makeTable("handlers", ["Runs", "Timed", "Time", "Min", "Mean", "Max", "Handler"], 6, rows),
    make("p", "faint", note)];
}

function composePhases() {
  const {phases} = whole.report;
  const handlers = shown.report.interrupts || [];
  const sections = [...phases.length ? phaseSection(phases) : [],
    ...handlers.length ? handlerSection(handlers) : []];

  return sections.length ? sections : [make("p", "empty", "No handler ran in this part.")];
}
