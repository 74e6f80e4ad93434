// What stands above the views: the totals, the verdict, and which part is shown.

const phaseChoice = /** @type {HTMLSelectElement} */ (byId("phase"));
const trackChoice = /** @type {HTMLSelectElement} */ (byId("track"));

function startHeader() {
  const {shown_tracks: own, available_tracks: all} = whole.report;
  const others = all.filter(track => !own.includes(track));

  document.title = `${printable(whole.detail.title)} · sonde`;
  setText("title", whole.detail.title);

  phaseChoice.append(new Option("All phases", ""),
    ...phaseNames().map(name => new Option(`Phase: ${printable(name)}`, name)));
  trackChoice.append(new Option(`Track: ${own.join(", ")}`, ""),
    ...others.map(track => new Option(`Track: ${track}`, track)));
  for (const choice of [phaseChoice, trackChoice])
    choice.hidden = choice.length < 2;

  phaseChoice.onchange = () => go({phase: phaseChoice.value});
  trackChoice.onchange = () => go({track: trackChoice.value});
  byId("scope-clear").onclick = clearScope;
  byId("verdict").onclick = () => go({tab: "trust"});
}

function clearScope() {
  go({select: "", phase: "", track: ""});
}

function drawScope() {
  const {timeline} = whole.detail;
  const stretch = parseStretch(state.select);
  const options = scope.options();
  const parts = [
    timeline && stretch && `${formatAmount(stretch.end - stretch.start, timeline.unit)} from ` +
      formatMoment(timeline, stretch.start, roundStretch(timeline, stretch).step),
    state.phase && `the phase ${state.phase}`,
    state.track && `the track of ${state.track}`,
  ].flatMap(part => part || []);

  byId("scope").hidden = !options.length && !filterText();
  byId("scope").ariaBusy = `${scope.isLoading}`;
  byId("scope-clear").hidden = !options.length;
  setText("scope-filter", filterText() && `Filtered by ${filterText()}`);
  setText("scope-part", options.length ? `Selected: ${listed(parts)}` : "");
  setText("scope-note", scope.note + (scope.isExact ? "" : " For the exact figures:"));
  setText("scope-command", scope.isExact ? "" : viewCommand(...options));
  phaseChoice.value = state.phase;
  trackChoice.value = state.track;
}

function drawHeader() {
  const {report, detail} = shown;
  const {tone, badge} = verdict();
  const isPart = shown !== whole && report.unit === whole.report.unit && !state.track &&
    scope.isExact;
  const parts = [
    report.source,
    formatAmount(report.total) + (isPart ? ` of ${formatAmount(whole.report.total)}` : ""),
    ...report.unit === "events" && report.event ? [report.event] : [],
    ...detail.threads.length > 1 ? [counted(detail.threads.length, "thread")] : [],
  ];

  setText("summary", parts.join(" · "));
  setText("verdict", badge + (detail.left_out.length ? " · detail left out" : ""));
  byId("verdict").className = `badge ${tone}`;
  drawScope();
}
