// The chosen stretch of time, against all the time before it.

/** @param {Process} process @param {Stretch} stretch @param {Stretch | undefined} earlier */
function measureTable(process, stretch, earlier) {
  const rows = measuresOf(process).map((measure) =>
    ({ ...measure, before: earlier && meanIn(measure, earlier), during: meanIn(measure, stretch) }));
  /** @typedef {(typeof rows)[number]} Row */
  /** @param {string} title @param {(row: Row) => number | undefined} mean @returns {Column<Row>} */
  const column = (title, mean) => ({ title, number: true, show: (row) => {
    const value = mean(row);
    return value === undefined ? "no reading" : row.format(value);
  } });
  /** @param {Row} row */
  const change = ({ before, during, format }) => before !== undefined && during !== undefined && withSign(during - before, format);
  /** @type {Column<Row>[]} */
  const means = earlier
    ? [column("before", (row) => row.before), column("in the stretch", (row) => row.during), { title: "change", show: change, number: true }]
    : [column("in the stretch", (row) => row.during)];
  return table(rows, [{ title: "on average", value: (row) => row.label }, ...means], { shown: Infinity });
}

/** @param {Process} process @param {Stretch} stretch */
function longestInStretch({ timeline: { spans, labels } }, { from, until }) {
  const MOST_ROWS = 100;
  const inside = spans.filter(([at, ms]) => at < until && at + ms > from).sort((a, b) => b[1] - a[1]).slice(0, MOST_ROWS);
  return inside.length > 0 && element("div", "", element("h3", "", "Longest waits, pauses and compilations"), table(inside, [
    { title: "where", value: (span) => labels[span[4]], show: (span) => element("span", "code", labels[span[4]]) },
    { title: "what", value: (span) => USE_LABELS[span[3]], number: true },
    { title: "time", value: (span) => span[1], number: true,
      show: ([at_ms, ms, thread, use]) => jump(duration(ms), { at_ms, ms, thread }, USE_LABELS[use]) },
  ], { shown: 5 }));
}

/** @param {Process} process @param {Stretch} stretch @returns {Child[]} */
function stretchContent(process, stretch) {
  const { step_ms, cpu_sites: cpu, allocation_sites: allocations } = process.history;
  const earlier = stretch.from > 0 ? { from: 0, until: stretch.from } : undefined;
  /** @param {string} title @param {SiteHistory[]} sites @param {(value: number) => string} format */
  const siteTable = (title, sites, format) => growthTable(title, sites.map(({ method, type, values }) => {
    const rates = asRates({ step_ms, values });
    return { method, type, before: (earlier && meanIn(rates, earlier)) ?? 0, after: meanIn(rates, stretch) ?? 0 };
  }).filter(({ before, after }) => before + after > 0), perSecond(format), [Boolean(earlier) && "before", "in the stretch"]);
  /** @param {number} ms */
  const utc = (ms) => new Date(Date.parse(process.start) + ms).toISOString();
  return [
    note(`${clock(stretch.from, 10)} to ${clock(stretch.until, 10)}, ` +
      (earlier ? `against the ${duration(stretch.from)} before it. ` : "with no time before it to compare with. ") +
      `Methods and counters are known in steps of ${duration(step_ms)}. Time in which a recording was off can count as zero.`),
    measureTable(process, stretch, earlier),
    siteTable("CPU time of the app's busiest methods", cpu, duration),
    siteTable("Allocation by the app's busiest sites", allocations, size),
    longestInStretch(process, stretch),
    element("p", "soft", "Below, the charts and the timeline show this stretch. To narrow the tables and flame graphs too, report again with ",
      element("code", "", `--since ${utc(stretch.from)} --until ${utc(stretch.until)}`)),
  ];
}

/** The style sheet hides this section while it is empty. @param {Process} process @returns {Child[]} */
function stretchSection(process) {
  const content = element("div", "compared");
  address.follow(["stretch"], () => {
    const stretch = chosenStretch();
    content.replaceChildren(...(stretch ? [element("div", "", ...stretchContent(process, stretch))] : []));
  });
  return [content];
}

/** Says, wherever the page is scrolled to, that it is narrowed. */
function followStretchInHeader() {
  address.follow(["stretch"], () => {
    const stretch = chosenStretch();
    byId("widen").hidden = !stretch;
    if (stretch) byId("widen").textContent = `${clock(stretch.from, 100)} to ${clock(stretch.until, 100)} ✕`;
    document.body.classList.toggle("narrowed", Boolean(stretch));
  });
}
