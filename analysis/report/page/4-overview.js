// The whole recording, with the start of each finding marked, and the controls that choose a stretch of it.

/** The measures that show each kind of finding. Any other kind gets the first that the trace has. @type {Record<string, string[]>} */
const MEASURES_OF_FINDINGS = {
  cpu_spike: ["cpu"], spinning_thread: ["cpu"], runaway_regex: ["cpu"],
  memory_growth: ["heap", "working_set"], thread_leak: ["working_set"], timer_leak: ["timers"], assembly_leak: ["assemblies"],
  allocation_storm: ["allocation"], top_allocator: ["allocation"], large_object_churn: ["allocation", "gc"],
  forced_gc: ["gc"], long_gc_pause: ["gc"], slow_suspension: ["gc"],
  deadlock: ["locks"], hot_lock: ["locks"], thread_pool_starvation: ["queue", "pool"],
  exception_storm: ["exceptions"], jit_outlier: ["jit"],
};

/** @param {Finding} finding */
const startOf = (finding) => Math.min(Math.max(finding.since_ms, 0), traceLength);

/** @param {Finding} finding @param {number} index */
function startMark(finding, index) {
  const share = startOf(finding) / (traceLength || 1);
  const label = index === 0 ? `began at ${duration(startOf(finding))}` : String(index + 1);
  const mark = element("span", `onset ${index > 0 ? "lesser" : ""} ${share > 0.6 ? "late" : ""}`, element("b", "", label));
  mark.style.left = `${100 * share}%`;
  return mark;
}

/** @param {Measure} measure @param {Finding[]} findings */
function overviewChart({ label, step_ms, values, colour, format }, findings) {
  const band = element("i", "band");
  address.follow(["stretch"], () => {
    const stretch = chosenStretch();
    band.hidden = !stretch;
    if (stretch) placeOver(band, stretch, { from: 0, until: traceLength });
  });
  return stepChart(label, smoothed({ step_ms, values: held(values) }), colour, format, [band, ...findings.map(startMark)]);
}

/** Joins steps of under a second, in which a few samples more or less would hide the trend. @param {Series} series */
function smoothed(series) {
  const MOST_STEPS = 60;
  const step = series.step_ms * Math.max(1, Math.floor(Math.min(1000, traceLength / MOST_STEPS) / series.step_ms));
  const values = Array.from({ length: Math.ceil(traceLength / step) },
    (_, index) => meanIn(series, { from: index * step, until: Math.min(traceLength, (index + 1) * step) }) ?? 0);
  return { step_ms: step, values };
}

/** @param {Finding | undefined} finding */
function stretchControls(finding) {
  const [from, until] = ["From", "Until"].map((name) =>
    Object.assign(element("input", ""), { type: "number", min: "0", step: "any", ariaLabel: `${name}, in seconds` }));
  const problem = Object.assign(element("span", "worse"), { role: "alert" });
  const form = element("form", "tools", element("span", "soft", "Drag over the chart, or narrow to"), from, "–", until, "s",
    element("button", "", "Narrow"),
    finding && startOf(finding) > 0 && startOf(finding) < traceLength &&
      button("Since it began", () => chooseStretch({ from: startOf(finding), until: traceLength })), problem);
  form.addEventListener("submit", (event) => {
    event.preventDefault();
    const stretch = { from: 1000 * from.valueAsNumber, until: Math.min(1000 * until.valueAsNumber, traceLength) };
    if (stretch.from < stretch.until) chooseStretch(stretch);
    else problem.textContent = `Give a start before the end, within the ${clock(traceLength)} recorded.`;
  });
  address.follow(["stretch"], () => {
    const stretch = chosenStretch() ?? { from: 0, until: traceLength };
    [from.value, until.value] = [stretch.from, stretch.until].map((ms) => String(Math.ceil(ms) / 1000));
    problem.textContent = "";
  });
  return form;
}

/** @param {Process} process */
function overview(process) {
  const measures = measuresOf(process);
  if (measures.length === 0 || traceLength === 0) return undefined;
  const [first] = process.findings;
  const telling = measures.filter(({ key }) => MEASURES_OF_FINDINGS[first?.kind]?.includes(key));
  const shown = telling.length > 0 ? telling : measures.slice(0, 1);
  return element("div", "overview", charts(...shown.map((measure) => overviewChart(measure, process.findings))), stretchControls(first));
}
