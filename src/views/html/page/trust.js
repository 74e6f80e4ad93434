// How far the profile can be trusted, in plain words.

/** An estimate has the gaps, the warnings and the method of the recording that it is from. */
function trusted() {
  return shown.isEstimate ? whole : shown;
}

/** @returns {{tone: string, badge: string, lead: string}} */
function verdict() {
  const {report} = trusted();
  const filters = filterText(...scope.options());
  const part = filters ? ` It shows only what passes ${filters}.` : "";
  const mark =
    scope.isLoading ? "Still reading" : !scope.isExact ? "Approximate" : filters && "Filtered";
  const besides = mark ? `${mark} · ` : "";

  if (!report.complete) {
    return {
      tone: "alarm",
      badge: besides + (report.gaps ? `Incomplete: ${counted(report.gaps, "gap")}` : "Incomplete"),
      lead: `Data is missing from this profile.${part}`,
    };
  }
  if (report.warnings.length) {
    return {tone: "caution", badge: besides + counted(report.warnings.length, "warning"),
      lead: `No data is missing, but read the warnings.${part}`};
  }
  if (filters) {
    return {tone: "caution", badge: `${mark}: ${filters}`,
      lead: `The recording has no gaps, but this page shows only what passes ${filters}.`};
  }
  return {tone: "good", badge: "Complete", lead: "No data is missing from this profile."};
}

function describeGaps() {
  return trusted().report.gap_list.map(({cause, count, lost, lost_kind: kind, remedy}) => {
    const loss = lost ? `, ${counted(lost, kind || "event")} lost` : "";
    return make("li", "", `${counted(count, "gap")}${loss}: ${cause || "cause unknown"}`,
      make("div", "faint", remedy ? `Remedy: ${remedy}` : ""));
  });
}

function describeMethod() {
  const {report, detail} = trusted();
  const widest = report.functions.reduce((most, {interval}) =>
    Math.max(most, interval ? interval[1] - interval[0] : 0), 0);
  const cheap = report.functions.filter(row => row.cheaper_than_probe).length;
  const isSampled = report.samples !== null;

  return [
    scope.note,
    detail.tracks,
    report.adaptive && isSampled &&
      "Elapsed, mean and max are of timed calls, and include any waiting.",
    detail.placing,
    isSampled && `The figures rest on ${counted(report.samples || 0, "sample")}. With 95% ` +
      `confidence, a self share is within ${(50 * widest).toFixed(1)} points, or fewer. ` +
      "That allows for chance, but not for work that keeps step with the sampling.",
    report.weighted_by &&
      `Their periods differ, so each counts for its own, in ${report.weighted_by}.`,
    isSampled && whole.detail.timeline && !report.adaptive &&
      "On the timeline, a sampled frame lasts until the next sample.",
    report.adaptive && whole.detail.timeline &&
      "The timeline has timed calls alone, so of a counted function only the first.",
    detail.preemption,
    detail.cost,
    !isSampled && !detail.cost && !detail.totals && report.functions.some(row => row.calls) &&
      "The probes' cost is not known, so nothing was subtracted.",
    detail.cost && whole.detail.timeline && "The timeline keeps times as they were measured.",
    explainLength(),
    cheap && `${counted(cheap, "function")} cost${cheap === 1 ? "s" : ""} less than the probes ` +
      "around a call. Such times are rough: see sonde cc --exclude-function.",
    detail.totals,
    !detail.stacks && "There are no stacks, so callers are not known.",
  ].flatMap(text => text || []);
}

function composeTrust() {
  const {report, detail} = trusted();
  const {tone, lead} = verdict();
  const items = (/** @type {string[]} */ texts) => texts.map(text => make("li", "", text));
  const section = (/** @type {string} */ title, /** @type {HTMLElement[]} */ list) =>
    list.length ? [make("h2", "", title), make("ul", "", ...list)] : [];
  const leftOut = [...new Set([...detail.left_out, ...whole.detail.left_out])];
  const facts = [
    ["source", report.source],
    ["total", formatAmount(report.total, report.unit)],
    ["tracks shown", report.shown_tracks.join(", ")],
    ["tracks recorded", report.available_tracks.join(", ")],
    ...detail.facts,
    ["this page", viewCommand(...scope.options())],
  ];

  if (shown.listings && shown.listings.left_out)
    leftOut.push(`Source and instructions are left out for ${
      counted(shown.listings.left_out, "function")}. sonde annotate shows any function's.`);
  return [
    make("p", `lead ${tone}`, lead),
    ...section("Gaps", describeGaps()),
    ...section("Warnings", items(report.warnings)),
    ...section("How the figures were made", items(describeMethod())),
    ...section("What this page leaves out",
      items(leftOut.length ? leftOut : ["Nothing was merged or dropped to fit."])),
    make("h2", "", "The recording"),
    make("dl", "",
      ...facts.flatMap(([name, value]) => [make("dt", "", name), make("dd", "", value)])),
  ];
}
