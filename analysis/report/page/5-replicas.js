// The processes that have the same name as the one that is shown, as one service.

/**
 * @typedef {{name: string, processes: number, cpu_ms: number, flame: Flame,
 *   findings: {kind: string, processes: number, text: string, pid: number, instance: string}[],
 *   measures: {label: string, unit: string, processes: number, min: number, median: number, max: number}[],
 *   requests: {route: string, duration_ms: Spread, errors: number}[],
 *   own_methods: {display: string, self_ms: number, self_samples: number}[],
 *   allocations: {type_display: string, display: string, bytes: number}[],
 *   exceptions: {type_display: string, display: string, count: number, processes: number}[]}} Service
 */

/** @param {Service["findings"][number]} finding */
function sharedFinding({ kind, processes, text, pid, instance }) {
  const index = report.processes.findIndex((one) => one.pid === pid && one.instance === instance);
  const example = index < 0 ? `pid ${pid}` : button(`pid ${pid}`, () => goToProcess(index), "plain jump");
  return element("p", "", element("b", "", `${kind} in ${grouped(processes)}`), ", such as ", example, `: ${text}`);
}

/** @param {Process} process @returns {Child[] | undefined} */
function replicasSection(process) {
  const service = report.services.find(({ name }) => name === process.name);
  if (!service) return undefined;
  const { findings, measures, requests, own_methods: methods, allocations, exceptions } = service;
  /** @type {Column<{type_display: string, display: string}>[]} */
  const site = [{ title: "type", value: (row) => row.type_display }, { title: "call site", value: (row) => row.display || "(no stack)" }];
  return [note(`The ${grouped(service.processes)} processes of ${service.name} together, over their whole recordings.`),
    ...findings.map(sharedFinding),
    measures.length > 0 && table(measures, [{ title: "measure", value: (row) => `${row.label} (${row.unit})` },
      figures("processes", (row) => row.processes, grouped), figures("min", (row) => row.min, threeDigits),
      figures("median", (row) => row.median, threeDigits), figures("max", (row) => row.max, threeDigits)]),
    requests.length > 0 && table(requests, [{ title: "route", value: (row) => row.route },
      figures("count", (row) => row.duration_ms.count, grouped), figures("failed", (row) => row.errors, grouped),
      figures("p50", (row) => row.duration_ms.p50, duration), figures("p99", (row) => row.duration_ms.p99, duration),
      figures("max", (row) => row.duration_ms.max, duration)]),
    service.cpu_ms > 0 && flameGraph(service.flame, "replicas"),
    methods.length > 0 && table(methods, [{ title: "own code, with the libraries that it calls", value: (row) => row.display },
      figures("CPU", (row) => row.self_ms, (ms) => percent(ms, service.cpu_ms)), figures("samples", (row) => row.self_samples, grouped)]),
    allocations.length > 0 && table(allocations, [...site, figures("allocated", (row) => row.bytes, size)]),
    exceptions.length > 0 && table(exceptions, [...site, figures("thrown", (row) => row.count, grouped),
      figures("processes", (row) => row.processes, grouped)])];
}
