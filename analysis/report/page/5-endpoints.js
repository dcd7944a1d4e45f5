/** @param {Process} process @returns {Child[] | false} */
function endpointsSection({ cpu: { activities, total_ms: total } }) {
  if (activities.length === 0) return false;
  const rest = activities.reduce((left, { ms }) => left - ms, total);
  return [
    note("CPU time by root Activity. In a web app that is the request's route."),
    sampledTable(activities, "endpoint or activity", total),
    rest > total / 2000 && element("p", "rest", element("b", "", `The other ${duration(rest)} (${percent(rest, total)}) `),
      "ran under none of these: background threads and timers, the GC's and the JIT's own threads, the server's work " +
      "before and after a request, and activities that were not recorded or are too small to list."),
  ];
}
