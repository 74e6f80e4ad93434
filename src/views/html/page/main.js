// The frame around the views: tabs, search and theme. A view is made when it is first shown.

const searchBox = /** @type {HTMLInputElement} */ (byId("search"));

const NO_TIMELINE = "This profile does not hold each event with its time. " +
  "For a timeline, record every event, and not only totals.";
const GENERAL_KEYS = "digits: tabs · /: search · n N: next and previous match · " +
  "x: clear the selection · t: theme";

/** In the order of the tabs. Those that are null do not apply to this recording. */
const viewMakers = (() => {
  const {timeline} = whole.detail;
  const {comparison} = extras;
  const hasPhases = whole.report.phases.length || (whole.report.interrupts || []).length;

  /** @type {Record<string, ?(() => View)>} */
  const makers = {
    flame: () => new FlameView(),
    functions: () => new FunctionsView(),
    timeline: () => timeline ? new TimelineView(timeline) :
      new SheetView("timeline", GENERAL_KEYS, () => [make("p", "empty", NO_TIMELINE)]),
    latency: () => new LatencyView(),
    trust: () => new SheetView("trust-text", GENERAL_KEYS, composeTrust),
    waits: whole.waits && (() => new SheetView("waits-text", GENERAL_KEYS, composeWaits)),
    phases: hasPhases ? () => new SheetView("phases-text", GENERAL_KEYS, composePhases) : null,
    compare: comparison &&
      (() => new SheetView("compare-text", GENERAL_KEYS, () => composeComparison(comparison))),
  };
  return makers;
})();
const tabs = Object.keys(viewMakers).filter(name => viewMakers[name]);

/** @type {Map<string, View>} */
const views = new Map();
const hasNewTab = watcher();

function currentTab() {
  return tabs.includes(state.tab) ? state.tab : tabs[0];
}

function currentView() {
  return reach(views, currentTab(), /** @type {() => View} */ (viewMakers[currentTab()]));
}

/** Makes the page show what the state says. */
function drawPage() {
  scope.update();
  search.set(state.search);
  matches.update();
  if (searchBox.value !== state.search)
    searchBox.value = state.search;
  drawHeader();
  matches.draw();

  const isNewTab = hasNewTab(currentTab());
  if (isNewTab) {
    for (const name of tabs) {
      byId(name).hidden = name !== currentTab();
      byId(`tab-${name}`).ariaSelected = `${name === currentTab()}`;
      byId(`tab-${name}`).tabIndex = name === currentTab() ? 0 : -1;
    }
    describe(null);
    setText("keys", currentView().keys);
  }

  const view = currentView();
  view.draw();
  if (isNewTab && view.enter)
    view.enter();
}

/** Moves the focus into the current view, so that Tab goes on from there. */
function enterView() {
  const stop = byId(currentTab()).querySelector("[tabindex='0']");
  (stop instanceof HTMLElement ? stop : byId(`tab-${currentTab()}`)).focus({preventScroll: true});
}

/** @param {string} tab */
function enterTab(tab) {
  go({tab});
  enterView();
}

/** @param {number} step */
function stepTab(step) {
  go({tab: tabs[(tabs.indexOf(currentTab()) + step + tabs.length) % tabs.length]}, "tab");
  byId(`tab-${currentTab()}`).focus();
}

/** @param {boolean} [isDark] by default, what it is not now */
function setTheme(isDark) {
  document.documentElement.classList.toggle("dark", isDark);
  drawPage();
}

function startTabs() {
  const {phases, interrupts = []} = whole.report;

  for (const name of Object.keys(viewMakers)) {
    const tab = byId(`tab-${name}`);
    const isByMouse = (/** @type {MouseEvent} */ event) => event.detail > 0;

    tab.hidden = !tabs.includes(name);
    tab.title = `Key: ${tabs.indexOf(name) + 1}`;
    tab.onclick = event => isByMouse(event) ? enterTab(name) : go({tab: name});
  }
  setText("tab-waits", hasTasks() ? "Tasks" : "Waits");
  setText("tab-phases",
    !phases.length ? "Handlers" : interrupts.length ? "Phases and handlers" : "Phases");
  onKeys(byId("tabs"), {ArrowLeft: () => stepTab(-1), ArrowRight: () => stepTab(1)});
}

function startSearch() {
  const setSearch = (/** @type {string} */ text) => go({search: text, of: "", among: ""}, "search");

  searchBox.oninput = () => setSearch(searchBox.value);
  byId("matches-previous").onclick = () => matches.step(-1);
  byId("matches-next").onclick = () => matches.step(1);
  byId("matches-clear").onclick = () => setSearch(state.among ? state.search : "");
  onKeys(searchBox, {
    Enter(event) {
      if (currentTab() === "timeline")
        matches.step(event.shiftKey ? -1 : 1);
      else
        enterView();
    },
    Escape() {
      setSearch("");
      enterView();
    },
  });
}

function start() {
  const prefersDark = matchMedia("(prefers-color-scheme: dark)");

  /** @type {Record<string, () => void>} */
  const shortcuts = {
    "/": () => searchBox.select(),
    n: () => matches.step(1),
    N: () => matches.step(-1),
    t: () => setTheme(),
    x: clearScope,
  };
  tabs.forEach((name, index) => shortcuts[index + 1] = () => enterTab(name));
  listenToKeys(() => ({...shortcuts, ...currentView().actions}));

  startHeader();
  startTabs();
  startSearch();
  byId("theme").onclick = () => setTheme();
  prefersDark.onchange = () => setTheme(prefersDark.matches);
  window.onpopstate = () => {
    address.read();
    drawPage();
  };

  address.read();
  setTheme(prefersDark.matches);
}

start();
