// The quantities that the page knows over time, for the chart of a finding and for comparing stretches.

/**
 * @typedef {{method: string, type: string, values: number[]}} SiteHistory
 * @typedef {{step_ms: number, levels: Record<string, (number | null)[] | undefined>, cpu_sites: SiteHistory[],
 *   allocation_sites: SiteHistory[]}} ProcessHistory
 * @typedef {{key: string, label: string, colour: string, format: (value: number) => string, step_ms: number,
 *   values: (number | null)[]}} Measure Each value is a level or a rate; null is a step without a reading.
 */

/** @param {number} msPerSecond */
const inCores = (msPerSecond) => `${(msPerSecond / 1000).toFixed(2)} cores`;
/** @param {(value: number) => string} format @returns {(value: number) => string} */
const perSecond = (format) => (value) => `${format(value)}/s`;
/** @param {number} value */
const roughly = (value) => grouped(Number(value.toPrecision(3)));

/** Amounts in each step, as amounts in a second. @param {Series} series */
function asRates({ step_ms, values }) {
  // The trace ends within the last step. A sliver of a step counts as half of one, as it would give a wild rate.
  const length = (/** @type {number} */ index) => Math.max(step_ms / 2, Math.min(step_ms, traceLength - index * step_ms));
  return { step_ms, values: values.map((amount, index) => (1000 * amount) / length(index)) };
}

/** The mean of the readings in a stretch, if it has any. @param {Pick<Measure, "step_ms" | "values">} measure @param {Stretch} stretch */
function meanIn({ step_ms: step, values }, { from, until }) {
  let [sum, time] = [0, 0];
  values.forEach((value, index) => {
    const inside = Math.min(until, (index + 1) * step) - Math.max(from, index * step);
    if (value === null || inside <= 0) return;
    sum += value * inside;
    time += inside;
  });
  return time > 0 ? sum / time : undefined;
}

/** Those that the trace has. @param {Process} process @returns {Measure[]} */
function measuresOf(process) {
  const { step_ms, levels } = process.history;
  /** @param {string} name */
  const level = (name) => ({ step_ms, values: levels[name] ?? [] });
  // The counters are complete where events are sampled or throttled.
  /** @param {string} name @param {Series} events */
  const counterOr = (name, events) => (levels[name] ? level(name) : asRates(events));
  /** @type {[string, string, string, Measure["format"], Pick<Measure, "step_ms" | "values">][]} */
  const all = [
    ["cpu", "CPU use", "cpu", inCores, asRates(process.cpu.series)],
    ["working_set", "Working set", "link", size, level("working_set")],
    ["heap", "Heap after a collection", "link", size, level("heap_after_gc")],
    ["allocation", "Allocation", "link", perSecond(size), counterOr("allocation_rate", process.allocations.series)],
    ["gc", "Paused for GC", "gc", perSecond(duration), asRates(process.gc.series)],
    ["locks", "Waiting for locks", "lock", perSecond(duration), asRates(process.lock_series)],
    ["waits", "Other waiting", "wait", perSecond(duration), asRates(process.wait_series)],
    ["exceptions", "Exceptions thrown", "lock", perSecond(roughly), counterOr("throw_rate", process.exception_series)],
    ["jit", "Compiling", "jit", perSecond(duration), asRates(process.jit.series)],
    ["queue", "Work items queued", "wait", roughly, level("queued_work")],
    ["pool", "Threads forced on the pool", "lock", perSecond(roughly), asRates(process.thread_pool.added_series)],
    ["timers", "Active timers", "link", roughly, level("timers")],
    ["assemblies", "Loaded assemblies", "link", roughly, level("assemblies")],
  ];
  return all.map(([key, label, colour, format, series]) => ({ key, label, colour, format, ...series }))
    .filter(({ values }) => values.some(Boolean));
}
