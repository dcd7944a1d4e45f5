/** @type {ReportData} */
const report = JSON.parse(byId("data").textContent ?? "");

/** @type {[id: string, title: string, build: (process: Process) => Child[] | false | undefined][]} */
const SECTIONS = [
  ["findings", "Findings", findingsSection],
  ["stretch", "Chosen stretch", stretchSection],
  ["replicas", "Replicas", replicasSection],
  ["baseline", "Baseline", () => report.baseline && baselineSection(report.baseline)],
  ["endpoints", "CPU by endpoint", endpointsSection],
  ["checks", "What was looked for", checksSection],
  ["caveats", "Limits of these figures", caveatsSection],
  ["requests", "Requests", requestsSection],
  ["threads", "Thread groups", threadsSection],
  ["snapshot", "Threads", snapshotSection],
  ["timeline", "Timeline", timelineSection],
  ["cpu", "CPU", cpuSection],
  ["blocked", "Blocked time", blockedSection],
  ["gc", "GC", gcSection],
  ["heap", "Heap", heapSection],
  ["allocations", "Allocations", allocationsSection],
  ["locks", "Locks", locksSection],
  ["pool", "Thread pool", poolSection],
  ["exceptions", "Exceptions", exceptionsSection],
  ["jit", "JIT", jitSection],
  ["startup", "Startup", startupSection],
  ["missing", "Not in this trace", missingSection],
];

/** @param {Process} process */
function summary(process) {
  const { cpu, gc, allocations, lock_wait_ms: locks, jit } = process;
  const facts = [
    `pid ${process.pid}`,
    process.runtime && `.NET ${process.runtime}`,
    `${duration(process.duration_ms)} from ${process.start.slice(0, 19).replace("T", " ")} UTC`,
    `${counted(process.events, "event")} in ${counted(process.files, "file")}`,
    process.open_files > 0 && `${process.open_files} still being written`,
    process.cut_files > 0 && `${process.cut_files} cut short`,
    report.all_processes > report.processes.length &&
      `this page has room for ${report.processes.length} of ${report.all_processes} processes; the text and JSON reports have all`,
  ];
  /** @param {string} label @param {string} value */
  const tile = (label, value) => element("div", "tile", element("span", "soft", label), element("b", "", value));
  return [element("h1", "", process.name), note(facts.filter(Boolean).join(" · ")), element("div", "tiles",
    cpu.samples > 0 && tile("CPU", `${cpu.cores.toFixed(2)} cores`),
    gc.pause_ms.count > 0 && tile("Longest GC pause", duration(gc.pause_ms.max)),
    allocations.bytes > 0 && tile("Allocated", size(allocations.bytes)),
    locks.count > 0 && tile("Waiting for locks", duration(locks.total)),
    process.exception_count > 0 && tile("Exceptions", grouped(process.exception_count)),
    jit.compile_ms.count > 0 && tile("Compiling", duration(jit.compile_ms.total)),
    process.startup?.served_request && tile("Start to first request", duration(process.startup.ms)))];
}

/** @param {Process} process */
function showProcess(process) {
  document.title = `${process.name}: eventpiped report`;
  traceLength = process.duration_ms;
  address.followers = [];
  followStretchInHeader();
  const [name, facts, tiles] = summary(process);
  byId("report").replaceChildren(name, facts);
  byId("contents").replaceChildren();
  for (const [id, title, build] of SECTIONS) {
    const content = build(process);
    if (!content) continue;
    byId("report").append(Object.assign(element("section", "", element("h2", "", title), ...content), { id, tabIndex: -1 }));
    byId("contents").append(sectionLink(id, title));
  }
  byId("stretch").after(tiles);
  measureHeader();
  timeline?.draw();
  timeline?.scrollToMarked();
}

/** The header stays on the screen, and its height depends on the width. */
function measureHeader() {
  document.documentElement.style.setProperty("--header", `${byId("header").offsetHeight}px`);
}

/** @param {string} id @param {string} title */
function sectionLink(id, title) {
  const link = element("a", "", title);
  link.dataset.section = id;
  address.followers.push(() => (link.href = address.link({}, id)));
  link.addEventListener("click", (event) => {
    if (event.ctrlKey || event.metaKey || event.shiftKey) return;
    event.preventDefault();
    address.visit(id);
  });
  return link;
}

/** @param {boolean} dark */
function setTheme(dark) {
  document.documentElement.dataset.theme = dark ? "dark" : "light";
  timeline?.draw();
}

/** Stores `theme` if one is given, and gives the stored one. @param {string} [theme] */
function storedTheme(theme) {
  const KEY = "eventpiped.theme";
  try {
    if (theme) localStorage.setItem(KEY, theme);
    return localStorage.getItem(KEY);
  } catch {
    return null; // The browser denies this page any storage.
  }
}

function startTheme() {
  const prefersDark = matchMedia("(prefers-color-scheme: dark)");
  const apply = () => setTheme(storedTheme() ? storedTheme() === "dark" : prefersDark.matches);
  apply();
  prefersDark.addEventListener("change", apply);
  byId("theme").addEventListener("click", () => {
    setTheme(document.documentElement.dataset.theme !== "dark");
    storedTheme(document.documentElement.dataset.theme);
  });
}

/** The other keys of the address belong to the process that is left. @param {number} index */
function goToProcess(index) {
  address.go(`#process=${index + 1}`);
  scrollTo(0, 0);
}

function start() {
  startTheme();
  new ResizeObserver(measureHeader).observe(byId("header"));
  const hideTip = () => (byId("tip").hidden = true);
  for (const type of ["scroll", "keydown"]) addEventListener(type, hideTip, { capture: true, passive: true });
  byId("widen").addEventListener("click", () => chooseStretch());

  const choice = /** @type {HTMLSelectElement} */ (byId("process"));
  choice.append(...report.processes.map(({ name, pid, findings }) => new Option(`${name} (pid ${pid}): ${counted(findings.length, "finding")}`)));
  choice.hidden = report.processes.length < 2;
  choice.addEventListener("change", () => goToProcess(choice.selectedIndex));
  /** @type {Process | undefined} */
  let shown;
  address.onChange = () => {
    const process = report.processes[Number(address.text("process")) - 1] ?? report.processes[0];
    choice.selectedIndex = report.processes.indexOf(process);
    if (process !== shown) showProcess((shown = process));
  };
  address.start();
}

start();
