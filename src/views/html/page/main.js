// The frame around the views: tabs, search and theme. A view is made when it is first shown.

const searchBox = /** @type {HTMLInputElement} */ (byId("search"));

/** @type {Record<string, () => View>} */
const viewMakers = {
  flame: () => report.total ? new FlameView(inspectFunction) :
    absentView("flame", "This profile has no time or samples to show."),
  functions: () => new FunctionsView(),
  timeline: () => detail.timeline ? new TimelineView(detail.timeline) :
    absentView("timeline", "This profile does not hold each event with its time. " +
      "For a timeline, record every event, and not only totals."),
  latency() {
    const latencies = allLatencies();
    return latencies.length ? new LatencyView(latencies) :
      absentView("latency", "Nothing in this profile was timed from start to end. " +
        "Calls, system calls and interrupts with timestamps have latencies; samples do not.");
  },
  trust: trustView,
};
const viewNames = Object.keys(viewMakers);

/** @type {Record<string, View>} */
const views = {};
let currentView = viewNames[0];

/** @param {string} name */
function showView(name) {
  for (const other of viewNames) {
    byId(other).hidden = other !== name;
    byId(`tab-${other}`).ariaSelected = `${other === name}`;
    byId(`tab-${other}`).tabIndex = other === name ? 0 : -1;
  }
  currentView = name;
  views[name] = views[name] || viewMakers[name]();
  views[name].draw();
  byId("keys").textContent = views[name].keys;
  describe(null);
  history.replaceState(null, "", `#${name}`);
}

/** Moves the focus into the current view, so that its keys work. */
function enterView() {
  const stop = byId(currentView).querySelector("[tabindex='0']");
  (stop instanceof HTMLElement ? stop : byId(`tab-${currentView}`)).focus({preventScroll: true});
}

/** @param {number} id */
function inspectFunction(id) {
  if (!search.lets(id))
    search.set(searchBox.value = "");
  showView("functions");
  /** @type {FunctionsView} */ (views.functions).reveal(id);
}

/** @param {number} step */
function stepTab(step) {
  const index = viewNames.indexOf(currentView) + step + viewNames.length;

  showView(viewNames[index % viewNames.length]);
  byId(`tab-${currentView}`).focus();
}

/** @param {string} text */
function setSearch(text) {
  search.set(text);
  views[currentView].draw();
}

/** @param {boolean} [isDark] by default, what it is not now */
function setTheme(isDark) {
  document.documentElement.classList.toggle("dark", isDark);
  if (views.timeline)
    views.timeline.draw();
}

function drawHeader() {
  const {tone, badge} = verdict();
  const parts = [report.source, formatAmount(report.total)];

  if (detail.threads.length > 1)
    parts.push(counted(detail.threads.length, "thread"));
  document.title = `${printable(detail.title)} · sonde`;
  byId("title").textContent = printable(detail.title);
  byId("summary").textContent = printable(parts.join(" · "));
  byId("verdict").textContent = badge + (detail.left_out.length ? " · detail left out" : "");
  byId("verdict").classList.add(tone);
}

function start() {
  const prefersDark = matchMedia("(prefers-color-scheme: dark)");
  const showLinked = () =>
    showView(viewNames.find(name => location.hash === `#${name}`) || viewNames[0]);

  /** @type {Record<string, () => void>} */
  const shortcuts = {"/": () => searchBox.select(), t: () => setTheme()};
  viewNames.forEach((name, index) => {
    byId(`tab-${name}`).onclick = () => showView(name);
    shortcuts[index + 1] = () => {
      showView(name);
      enterView();
    };
  });
  onKeys(document, shortcuts);
  onKeys(byId("tabs"), {ArrowLeft: () => stepTab(-1), ArrowRight: () => stepTab(1)});
  onKeys(searchBox, {
    Enter: enterView,
    Escape() {
      setSearch(searchBox.value = "");
      enterView();
    },
  });

  searchBox.oninput = () => setSearch(searchBox.value);
  byId("verdict").onclick = () => showView("trust");
  byId("theme").onclick = () => setTheme();
  prefersDark.onchange = () => setTheme(prefersDark.matches);
  window.onhashchange = showLinked;

  setTheme(prefersDark.matches);
  drawHeader();
  showLinked();
}

start();
