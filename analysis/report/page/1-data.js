// The shape of the data, which json_view.cpp writes. The page's scripts are joined in the order of their names.
/**
 * @typedef {"cpu" | "lock" | "wait" | "gc" | "jit"} TimeCategory
 * @typedef {{at_ms: number, ms: number, thread: number}} Interval
 * @typedef {{count: number, total: number, min: number, avg: number, p50: number, p99: number, max: number,
 *   longest?: Interval, decades?: number[]}} Spread
 * @typedef {{step_ms: number, values: number[]}} Series
 * @typedef {{names: string[], nodes: [parent: number, name: number, total: number, baseline: number,
 *   samples: number, owner: number][]}} Flame
 * @typedef {{source?: string}} AtLine such as " (Orders.cs:12)"
 * @typedef {AtLine & {method: string, self_ms: number, total_ms: number, self_samples: number, total_samples: number}} MethodTime
 * @typedef {{total_ms: number, flame: Flame, methods: MethodTime[], own_methods: MethodTime[]}} Profile
 * @typedef {{name: string, ms: number}} NamedTime
 * @typedef {NamedTime & {samples: number}} SampledTime
 * @typedef {{time_ms: Record<TimeCategory, number>, cpu_in_other_uses_ms: number,
 *   events_ms: Partial<Record<TimeCategory, Spread>>}} TimeUse
 * @typedef {TimeUse & {id: number, name: string, cpu_series: Series}} Thread
 * @typedef {TimeUse & {name: string, threads: number, idle: number, busiest: Thread[]}} Group
 * @typedef {AtLine & {method: string, wait_ms: Spread, holders: NamedTime[], stack: string[]}} WaitSite
 * @typedef {AtLine & {kind: string, text: string, meaning: string, advice: string, stack: string[], worst?: Interval,
 *   culprit: string, confidence: string, since: string, since_ms: number, next: string,
 *   consequences: {kind: string, text: string}[]}} Finding
 * @typedef {{topic: string, verdict: "well" | "found" | "unjudged", reason: string}} Check
 * @typedef {Interval & {type: "assembly" | "library" | "milestone", name: string, depth: number}} Step
 * @typedef {{ms: number, served_request: boolean, assembly_load_ms: Spread, jit_ms: Spread, ready_to_run_ms: Spread,
 *   ready_to_run_methods: number, libraries: number, library_uncertainty_ms: number, steps: Step[],
 *   jit_series: Series, ready_to_run_series: Series}} Startup
 * @typedef {{at_ms: number, level: string, category: string, message: string}} LogLine
 * @typedef {{at_ms: number, ms: number, status: number, trace_id: string, call_count: number,
 *   calls: {target: string, at_ms: number, ms: number}[], logs: LogLine[]}} SlowRequest
 * @typedef {{route: string, duration_ms: Spread, errors: number, remainder_share: number, slowest: SlowRequest[],
 *   cpu_share: number, lock_share: number, gc_share: number, pool_share: number,
 *   calls: {target: string, per_request: number, share: number, errors: number, duration_ms: Spread}[]}} Route
 * @typedef {[at: number, ms: number, thread: number, use: TimeCategory, label: number]} Span
 * @typedef {{
 *   pid: number, instance: string, name: string, runtime: string, start: string, duration_ms: number, observed_ms: number,
 *   files: number, open_files: number, cut_files: number, events: number, lost: number,
 *   history: ProcessHistory,
 *   findings: Finding[], checks: Check[], missing: {section: string, text: string}[], thread_groups: Group[],
 *   cpu: Profile & {samples: number, estimated: boolean, cores: number, activities: SampledTime[],
 *     runtime: SampledTime[], series: Series},
 *   requests: Route[],
 *   blocked: Profile & {sampled: boolean}, caveats: {section: string, text: string}[],
 *   gc: {collections: number, generations: number[], reasons: {name: string, count: number}[], pause_ms: Spread,
 *     suspend_ms: Spread, collect_ms: Spread, other_pause_ms: Spread, series: Series, heap_series: Series},
 *   allocations: {bytes: number, samples: number, series: Series,
 *     sites: {type: string, method: string, bytes: number, samples: number, stack: string[]}[]},
 *   lock_wait_ms: Spread, contention: WaitSite[], lock_series: Series, waits: WaitSite[], wait_series: Series,
 *   thread_pool: {peak_workers: number, starvations: number, blockings: number, blocking_method: string,
 *     blocked_ms: number, series: Series, added_series: Series},
 *   exception_count: number, exception_series: Series,
 *   exceptions: {type: string, count: number, rethrows: number, method: string, message: string, stack: string[]}[],
 *   jit: {compile_ms: Spread, tiers: {tier: string, compile_ms: Spread}[], series: Series,
 *     background_batches: number, background_methods: number,
 *     slowest: (Interval & {method: string, tier: string, il_bytes: number})[]},
 *   threads?: {snapshots: number, at_ms: number, count: number,
 *     places: {method: string, waits_for: string, threads: number, still_ms: number, stack: string[]}[]},
 *   heap?: Heap, startup?: Startup, timeline: {all_spans: number, labels: string[], spans: Span[]}
 * }} Process
 * @typedef {{label: string, unit: string, before: number, after: number, floor: number, verdict: string}} Change
 * @typedef {{name: string, runs: number, baseline_runs: number, notes: string[], changes: Change[], flame: Flame,
 *   allocation_sites: Growth[]}} Comparison
 * @typedef {{regressions: number, threshold: number, comparisons: Comparison[], unpaired: string[]}} Baseline
 * @typedef {{processes: Process[], all_processes: number, services: Service[], baseline?: Baseline}} ReportData
 * @typedef {Node | string | false | undefined} Child
 */

/** @type {Record<TimeCategory, string>} */
const USE_LABELS = { cpu: "CPU", lock: "Lock wait", wait: "Other wait", gc: "GC pause", jit: "JIT" };
const USES = /** @type {TimeCategory[]} */ (Object.keys(USE_LABELS));

/** @param {AtLine & {method: string}} row */
const withLine = (row) => row.method + (row.source ?? "");

/** @param {number} value */
const threeDigits = (value) => String(Number(value.toPrecision(3)));

/** @param {number} ms */
function duration(ms) {
  if (ms === 0) return "0";
  if (ms < 1) return `${threeDigits(ms * 1000)} µs`;
  if (ms < 1000) return `${threeDigits(ms)} ms`;
  if (ms < 120e3) return `${threeDigits(ms / 1000)} s`;
  return ms < 7200e3 ? `${threeDigits(ms / 60e3)} min` : `${threeDigits(ms / 3600e3)} h`;
}

/** A point in the trace, exact enough to tell apart points `step` apart. @param {number} ms @param {number} step */
function clock(ms, step = 1) {
  return `${(ms / 1000).toFixed(Math.min(6, Math.max(0, Math.ceil(3 - Math.log10(step)))))} s`;
}

/** @param {number} bytes */
function size(bytes) {
  const power = Math.min(4, Math.floor(Math.log2(Math.max(bytes, 1)) / 10));
  return `${threeDigits(bytes / 1024 ** power)} ${["B", "KiB", "MiB", "GiB", "TiB"][power]}`;
}

/** @param {number} number */
const grouped = (number) => number.toLocaleString("en-US");
/** @param {number} number @param {string} noun */
const counted = (number, noun) => `${grouped(number)} ${noun}${number === 1 ? "" : "s"}`;
/** @param {number} part @param {number} whole */
const percent = (part, whole) => `${(whole > 0 ? (100 * part) / whole : 0).toFixed(1)}%`;
