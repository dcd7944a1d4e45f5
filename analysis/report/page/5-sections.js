// Each section gives its content, or nothing when the trace has none for it.

/** @param {Process} process @returns {Child[]} */
function findingsSection(process) {
  const { findings, checks } = process;
  if (findings.length === 0) {
    const judged = checks.some(({ verdict }) => verdict === "well");
    return [judged ? element("p", "better", "Nothing stands out in what could be judged.") : note("This trace has too little to judge."),
      overview(process)];
  }
  return findings.map((finding, index) => element("div", "finding", element("span", "rank", String(index + 1)),
    element("div", "",
      element("p", "claim", finding.text),
      note([`Since ${finding.since.slice(0, 19).replace("T", " ")} UTC (${finding.since_ms < 0 ? "-" : "+"}${duration(Math.abs(finding.since_ms))})`, finding.confidence,
        finding.culprit && `culprit: ${finding.culprit}${finding.source ?? ""}`].filter(Boolean).join(" · ")),
      index === 0 && overview(process),
      ...finding.consequences.map(({ text }) => element("p", "", element("b", "", "Led to: "), text)),
      note(finding.meaning),
      element("p", "", element("b", "", "Try: "), ...withCode(finding.advice)),
      element("p", "", element("b", "", "Next: "), element("code", "", finding.next)),
      element("div", "evidence", finding.worst && jump("Show the worst moment", finding.worst, `finding ${index + 1}`),
        finding.stack.length > 0 && withStack("Call stack", finding.stack, "soft")))));
}

/** @param {Process} process @returns {Child[]} */
function checksSection({ checks }) {
  const well = checks.filter(({ verdict }) => verdict === "well").map(({ topic }) => topic);
  const unjudged = checks.filter(({ verdict }) => verdict === "unjudged");
  return [well.length > 0 && element("p", "", element("b", "", "Found well: "), `${well.join(", ")}.`),
    element("p", "", element("b", "", "Not judged:")),
    element("ul", "", ...unjudged.map(({ topic, reason }) => element("li", "", `${topic}: ${reason}.`)))];
}

/** @param {Process} process @returns {Child[] | false} */
function caveatsSection({ caveats }) {
  return caveats.length > 0 && [element("ul", "", ...caveats.map(({ text }) => element("li", "", ...withCode(text))))];
}

// CPU time that went into compiling, collecting or a lock is drawn in those parts of a bar.
/** @param {TimeUse} row @param {TimeCategory} use */
const barTime = (row, use) => row.time_ms[use] - (use === "cpu" ? row.cpu_in_other_uses_ms : 0);

/** @param {TimeUse} row */
const totalTime = (row) => USES.reduce((sum, use) => sum + barTime(row, use), 0);

/** @param {TimeUse} row */
function timeBar(row) {
  const total = totalTime(row) || 1;
  const bar = element("div", "bar", ...USES.map((use) => block(use, { width: `${(100 * barTime(row, use)) / total}%` })));
  addTip(bar, () => USES.filter((use) => row.time_ms[use] > 0).map((use) =>
    `${USE_LABELS[use]}: ${duration(row.time_ms[use])} (${percent(row.time_ms[use], total)})`).join("\n"));
  return bar;
}

/** @param {Child[]} cells */
const eventGrid = (cells) => element("div", "events", ...cells.map((cell) => element("span", "", cell)));

/** @param {TimeUse} row */
function eventSpreads(row) {
  return eventGrid(USES.flatMap((use) => {
    const spread = row.events_ms[use];
    if (!spread) return [];
    return [element("span", "", block(use, {}, "swatch"), USE_LABELS[use]), grouped(spread.count),
      ...[spread.min, spread.avg, spread.p50, spread.p99].map(duration), maximum(spread, USE_LABELS[use]), histogram(spread, use)];
  }));
}

/** A row has a distribution for each kind of event. It sorts by their total count, or by their extreme. @param {Sorter<TimeUse>} sorter */
function eventHeadings(sorter) {
  /** @param {TimeUse} row @param {"count" | "min" | "avg" | "p50" | "p99" | "max"} key */
  const all = (row, key) => Object.values(row.events_ms).map((spread) => spread[key]);
  /** @param {string} label @param {"avg" | "p50" | "p99" | "max"} key */
  const byHighest = (label, key) => sorter(label, (row) => Math.max(0, ...all(row, key)), true);
  return eventGrid(["each event", sorter("count", (row) => all(row, "count").reduce((sum, count) => sum + count, 0), true),
    sorter("min", (row) => (all(row, "min").length > 0 ? Math.min(...all(row, "min")) : 0), true),
    .../** @type {const} */ (["avg", "p50", "p99", "max"]).map((key) => byHighest(key, key)), byHighest("spread", "p50")]);
}

/** @returns {Column<TimeUse>[]} */
const timeColumns = () => [
  figures("time", totalTime, duration),
  { title: "where it went", show: timeBar },
  { title: eventHeadings, show: eventSpreads, number: true },
];

/** @param {Group} group */
function threadsOf(group) {
  const unlisted = group.threads - group.idle - group.busiest.length;
  const rest = [unlisted > 0 && `${unlisted} less busy`, group.idle > 0 && `${group.idle} that did nothing`].filter(Boolean);
  const listed = group.busiest.length > 0;
  return element("div", "",
    listed && table(group.busiest, [{ title: "thread", value: (thread) => `${thread.id} ${thread.name}` }, ...timeColumns()]),
    element("div", "tools", listed && button("Show this group in the timeline", () => timeline?.narrow(group.name)),
      rest.length > 0 && note(`Not listed: ${rest.join(", ")}.`)));
}

/** @param {Process} process @returns {Child[] | false} */
function threadsSection({ thread_groups: groups }) {
  /** @type {Column<Group>[]} */
  const columns = [{ title: "group", value: (group) => group.name }, figures("threads", (group) => group.threads, grouped), ...timeColumns()];
  return groups.length > 0 && [
    element("div", "tools", element("span", "soft", "Open a row for its threads. Click a maximum to see that moment."), useLegend()),
    table(groups, columns, { shown: 40, inside: threadsOf }),
  ];
}

/** @param {Process} process @returns {Child[] | undefined} */
function snapshotSection({ threads }) {
  return threads && [
    note(`Where the ${counted(threads.count, "thread")} of the latest snapshot stood.`),
    table(threads.places, [
      { title: "method", value: (place) => place.method, show: (place) => withStack(withLine(place), place.stack) },
      { title: "waits for", value: (place) => place.waits_for.replace("_", " ") },
      figures("threads", (place) => place.threads, grouped),
      figures("still for", (place) => place.still_ms, duration),
    ]),
  ];
}

/** @param {Process} process @returns {Child[]} */
function timelineSection(process) {
  const { spans, all_spans: all } = process.timeline;
  timeline = new Timeline(process);
  const kept = spans.length < all ? ` It holds the ${grouped(spans.length)} longest of ${grouped(all)} events.` : "";
  return [timeline.element, note(`Drag or use the arrow keys to move. Double-click, Ctrl and the wheel, or + and − zoom.${kept}`)];
}

/** @param {SampledTime[]} rows @param {string} title @param {number} total */
function sampledTable(rows, title, total) {
  return table(rows, [
    { title, value: (row) => row.name },
    figures("CPU", (row) => row.ms, duration),
    figures("share", (row) => row.ms, (ms) => percent(ms, total)),
    figures("samples", (row) => row.samples, grouped),
  ]);
}

/** @param {MethodTime[]} methods @param {number} total */
function methodTable(methods, total, title = "method") {
  return methods.length > 0 && table(methods, [
    { title, value: (row) => row.method, show: (row) => element("span", "code", withLine(row)) },
    figures("self", (row) => row.self_ms, duration),
    figures("share", (row) => row.self_ms, (ms) => percent(ms, total)),
    figures("samples", (row) => row.self_samples, grouped),
    figures("with callees", (row) => row.total_ms, duration),
    figures("share", (row) => row.total_ms, (ms) => percent(ms, total)),
    figures("samples", (row) => row.total_samples, grouped),
  ]);
}

/** @param {Process} process @returns {Child[] | false} */
function cpuSection({ cpu }) {
  const estimate = cpu.estimated ? " This is an estimate: the time that threads spent outside known waits." : "";
  return cpu.total_ms > 0 && [
    note(`${duration(cpu.total_ms)} of CPU in ${counted(cpu.samples, "sample")}.${estimate}`),
    charts(chart("CPU time", cpu.series, "cpu", duration)),
    flameGraph(cpu.flame, "cpu"),
    methodTable(cpu.own_methods, cpu.total_ms, "own code, with the libraries that it calls"),
    methodTable(cpu.methods, cpu.total_ms),
    cpu.runtime.length > 0 && sampledTable(cpu.runtime, "in the runtime itself", cpu.total_ms),
  ];
}

/** @param {WaitSite[]} sites @param {TimeCategory} use */
function waitTable(sites, use) {
  /** @type {Column<WaitSite>[]} */
  const columns = [{ title: "call site", value: (site) => site.method, show: (site) => withStack(withLine(site), site.stack) }];
  if (sites.some((site) => site.holders.length > 0)) columns.push({ title: "held longest by", value: (site) => site.holders[0]?.name ?? "" });
  return table(sites, [...columns, ...spreadColumns((/** @type {WaitSite} */ site) => site.wait_ms, () => USE_LABELS[use], use)]);
}

/** @param {Process} process @returns {Child[] | false} */
function blockedSection({ blocked, waits, wait_series: series }) {
  return (blocked.total_ms > 0 || waits.length > 0) && [
    note("Where threads wait, for locks or anything else. A thread that waits for work is not a problem."),
    charts(chart("Waiting, apart from locks,", series, "wait", duration)),
    flameGraph(blocked.flame, "blocked"),
    (blocked.sampled || waits.length === 0) && methodTable(blocked.methods, blocked.total_ms),
    waits.length > 0 && waitTable(waits, "wait"),
  ];
}

/** @param {Process} process @returns {Child[] | false} */
function gcSection({ gc }) {
  const generations = gc.generations.map((count, generation) => `${grouped(count)} of gen ${generation}`).join(", ");
  const reasons = gc.reasons.map(({ name, count }) => `${name} ${grouped(count)}`).join(", ");
  return gc.collections + gc.other_pause_ms.count > 0 && [
    gc.collections > 0 && note(`${counted(gc.collections, "collection")}: ${generations}. Causes: ${reasons}.`),
    charts(chart("Paused", gc.series, "gc", duration), chart("Heap after a collection", gc.heap_series, "link", size, true)),
    spreadTable([["Whole pause", gc.pause_ms], ["Suspending threads", gc.suspend_ms], ["Collecting", gc.collect_ms],
      ["Pauses not for GC (a sampler or debugger)", gc.other_pause_ms]], "gc", "part"),
  ];
}

/** @param {Process} process @returns {Child[] | false} */
function allocationsSection({ allocations: { bytes, samples, series, sites } }) {
  return bytes > 0 && [
    note(`About ${size(bytes)}, from ${counted(samples, "sample")}: one in every 100 KB or so.`),
    charts(chart("Allocated", series, "link", size)),
    table(sites, [
      { title: "type", value: (site) => site.type, show: (site) => element("span", "code", site.type) },
      { title: "call site", value: (site) => site.method, show: (site) => withStack(withLine(site), site.stack) },
      figures("size", (site) => site.bytes, size),
      figures("share", (site) => site.bytes, (part) => percent(part, bytes)),
      figures("samples", (site) => site.samples, grouped),
    ]),
  ];
}

/** @param {Process} process @returns {Child[] | false} */
function locksSection({ contention, lock_series: series }) {
  return contention.length > 0 && [charts(chart("Waiting for locks", series, "lock", duration)), waitTable(contention, "lock")];
}

/** @param {Process} process @returns {Child[] | false} */
function poolSection({ thread_pool: pool }) {
  return pool.peak_workers > 0 && [
    note(`Up to ${counted(pool.peak_workers, "worker")}. It grew ${counted(pool.starvations, "time")} for starvation and ${counted(pool.blockings, "time")} for blocked workers.`),
    pool.blocking_method && element("p", "", `Work items were blocked longest, ${duration(pool.blocked_ms)}, in `, element("code", "", pool.blocking_method)),
    charts(chart("Workers", pool.series, "link", grouped, true), chart("Forced growth", pool.added_series, "lock", grouped)),
  ];
}

/** @param {Process} process @returns {Child[] | false} */
function exceptionsSection({ exceptions, exception_series: series }) {
  return exceptions.length > 0 && [
    charts(chart("Thrown", series, "lock", grouped)),
    table(exceptions, [
      { title: "type", value: (kind) => kind.type, show: (kind) => element("span", "code", kind.type) },
      { title: "mostly thrown in", value: (kind) => kind.method, show: (kind) => withStack(withLine(kind), kind.stack) },
      { title: "first message", value: (kind) => kind.message },
      figures("count", (kind) => kind.count, grouped),
      figures("rethrows", (kind) => kind.rethrows, grouped),
    ]),
  ];
}

/** @param {SlowRequest} request */
function waterfall(request) {
  /** @param {number} ms */
  const part = (ms) => `${Math.min(Math.max((100 * ms) / (request.ms || 1), 0), 100)}%`;
  /** @param {{at_ms: number, ms: number}} call */
  const bar = (call) => block("wait", { display: "block", height: "8px", minWidth: "2px",
    marginLeft: part(call.at_ms - request.at_ms), width: part(call.ms) });
  return element("div", "",
    element("h3", "", [duration(request.ms), `status ${request.status}`, counted(request.call_count, "call"),
      request.trace_id && `trace ${request.trace_id}`].filter(Boolean).join(" · ")),
    ...request.calls.map((call) => element("div", "", element("span", "code", `${duration(call.ms)} ${call.target}`), bar(call))),
    ...request.logs.map((line) => note(`${line.level} ${line.category}: ${line.message}`)));
}

/** @param {Route} route */
function routeDetail(route) {
  /** @param {number} share */
  const inPercent = (share) => `${Math.round(100 * share)}%`;
  return element("div", "",
    route.calls.length > 0 && table(route.calls, [
      { title: "call", value: (call) => call.target, show: (call) => element("span", "code", call.target) },
      figures("of the time", (call) => call.share, inPercent),
      figures("per request", (call) => call.per_request, String),
      figures("failed", (call) => call.errors, grouped),
      ...spreadColumns((call) => call.duration_ms, (call) => call.target, "wait"),
    ]),
    note(`Outside calls: about ${inPercent(route.cpu_share)} CPU, ${inPercent(route.lock_share)} locks, ` +
      `${inPercent(route.gc_share)} GC pauses and ${inPercent(route.pool_share)} waiting for the thread pool, as far as ` +
      `those were recorded; ${inPercent(route.remainder_share)} is unexplained. The slowest requests:`),
    ...route.slowest.map(waterfall));
}

/** @param {Process} process @returns {Child[] | false} */
function requestsSection({ requests }) {
  return requests.length > 0 && [table(requests, [
    { title: "route", value: (route) => route.route, show: (route) => element("span", "code", route.route) },
    figures("failed", (route) => route.errors, grouped),
    ...spreadColumns((route) => route.duration_ms, (route) => route.route, "wait"),
  ], { inside: routeDetail })];
}

/** @param {Process} process @returns {Child[] | false} */
function jitSection({ jit }) {
  const background = jit.background_batches > 0
    ? ` In the background, ${counted(jit.background_methods, "method")} tiered up in ${counted(jit.background_batches, "round")}.`
    : "";
  return jit.compile_ms.count > 0 && [
    note(`${counted(jit.compile_ms.count, "method")} compiled in ${duration(jit.compile_ms.total)}. A hot method is compiled again at each tier.${background}`),
    charts(chart("Compiling", jit.series, "jit", duration)),
    spreadTable(jit.tiers.map(({ tier, compile_ms: spread }) => [tier, spread]), "jit", "tier"),
    element("h3", "", "Slowest methods"),
    table(jit.slowest, [
      { title: "method", value: (row) => row.method, show: (row) => element("span", "code", row.method) },
      { title: "tier", value: (row) => row.tier, number: true },
      figures("IL", (row) => row.il_bytes, (bytes) => (bytes > 0 ? size(bytes) : "")),
      { title: "time", value: (row) => row.ms, show: (row) => jump(duration(row.ms), row, row.method), number: true },
    ], { shown: 5 }),
  ];
}

/** @param {Step} step @param {number} length */
function waterfallRow({ type, name, depth, at_ms: at, ms }, length) {
  const label = element("span", "", name);
  label.title = name;
  label.style.paddingLeft = `${Math.min(depth, 8) * 10}px`;
  const colour = { assembly: "link", library: "gc", milestone: "text" }[type];
  const bar = block(colour, { left: `${Math.min(99.6, (100 * at) / length)}%`, width: `${(100 * ms) / length}%` });
  const text = type === "assembly" ? `${duration(ms)} at ${duration(at)}` : `${ms > 0 ? "by" : "at"} ${duration(at + ms)}`;
  return element("div", `step ${type}`, label, element("span", "track", bar), element("span", "", text));
}

/** @param {Startup} startup */
function slowestLoad({ steps, assembly_load_ms: { longest } }) {
  const step = steps.find(({ type, at_ms, ms }) => type === "assembly" && at_ms === longest?.at_ms && ms === longest.ms);
  return step && element("p", "slowest", "The slowest assembly to load was ", element("code", "", step.name), ": ",
    jump(duration(step.ms), step, step.name), ", with any loads that it caused.");
}

/** @param {Process} process @returns {Child[] | undefined} */
function startupSection({ startup }) {
  if (!startup) return undefined;
  const exactness = startup.library_uncertainty_ms > 0
    ? `Native libraries were found in the process's maps: each was mapped within its bar, at most ${duration(startup.library_uncertainty_ms)} wide.`
    : "Native libraries have the kernel's own time of mapping.";
  return [
    note(`${duration(startup.ms)} from the first event to ${startup.served_request ? "the first finished request" : "the end of the trace"}. ` +
      `${counted(startup.jit_ms.count, "method")} had to be compiled; ${grouped(startup.ready_to_run_methods)} came precompiled (ReadyToRun).`),
    slowestLoad(startup),
    charts(chart("Methods compiled", startup.jit_series, "jit", grouped), chart("ReadyToRun methods", startup.ready_to_run_series, "cpu", grouped)),
    spreadTable([["Assembly loads", startup.assembly_load_ms], ["JIT", startup.jit_ms], ["ReadyToRun lookups", startup.ready_to_run_ms]], "link", "work"),
    element("div", "tools", startup.libraries > 0 && element("span", "soft", exactness),
      legend([["link", "Assembly load"], ["gc", "Native library"], ["text", "Milestone"]])),
    element("div", "waterfall", ...startup.steps.map((step) => waterfallRow(step, startup.ms || 1))),
  ];
}

/** @param {Process} process @returns {Child[] | false} */
function missingSection({ missing }) {
  return missing.length > 0 && [note("These did not happen, or were not recorded."),
    element("ul", "", ...missing.map(({ text }) => element("li", "", ...withCode(text))))];
}

/** @param {Baseline} baseline @returns {Child[]} */
function baselineSection({ regressions, threshold, comparisons, unpaired }) {
  return [
    element("p", "", element("span", regressions > 0 ? "worse" : "better", `${counted(regressions, "regression")}. `),
      element("span", "soft", `A change counts when it exceeds both ${threshold * 100}% and its floor.`)),
    ...comparisons.flatMap((pair, index) => [
      element("h3", "", `${pair.name}: ${counted(pair.runs, "run")} against ${pair.baseline_runs}`),
      table(pair.changes, [
        { title: "measure", value: (change) => `${change.label} (${change.unit})` },
        figures("before", (change) => change.before, threeDigits),
        figures("after", (change) => change.after, threeDigits),
        figures("floor", (change) => change.floor, threeDigits),
        { title: "verdict", value: (change) => change.verdict, show: ({ verdict }) => element("span", verdict, verdict), number: true },
      ], { shown: Infinity }),
      ...pair.notes.map(note),
      ...grownSinceBaseline(pair, threshold),
      flameGraph(pair.flame, `baseline${index + 1}`, true),
    ]),
    unpaired.length > 0 && note(`Not compared, because only the baseline or only the new traces have them: ${unpaired.join(", ")}`),
  ];
}
