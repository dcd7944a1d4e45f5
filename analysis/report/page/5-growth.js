// What grew: from a baseline to the new traces, or from the time before a stretch to the stretch.

/** @typedef {{method: string, type?: string, before: number, after: number}} Growth */

/** @param {number} change @param {(value: number) => string} format */
const withSign = (change, format) => (format(Math.abs(change)) === format(0) ? "" : `${change < 0 ? "−" : "+"}${format(Math.abs(change))}`);

/**
 * The largest growth comes first.
 * @param {string} title @param {Growth[]} rows @param {(value: number) => string} format
 * @param {[before: string | false, after: string]} sides without a time before, there is only the second
 */
function growthTable(title, rows, format, [before, after] = ["before", "after"]) {
  if (rows.length === 0) return undefined;
  /** @param {Growth} row */
  const change = (row) => row.after - row.before;
  /** @type {(Column<Growth> | false)[]} */
  const columns = [
    { title: "method", value: (row) => row.method, show: (row) => element("span", "code", row.method || "(no stack)") },
    rows.some((row) => row.type) && { title: "type", value: (row) => row.type ?? "", show: (row) => element("span", "code", row.type) },
    before !== false && figures(before, (row) => row.before, format),
    figures(after, (row) => row.after, format),
    before !== false && figures("change", change, (value) => withSign(value, format)),
  ];
  return element("div", "growth", element("h3", "", title),
    table([...rows].sort((a, b) => change(b) - change(a)), columns.filter((column) => column !== false)));
}

/**
 * Each of the app's methods is charged with the framework and native code that it calls.
 * @param {Flame} flame a differential one @param {number} threshold
 */
function grownMethods(flame, threshold) {
  const MOST_ROWS = 100;
  /** @type {Map<string, Growth>} */
  const methods = new Map();
  for (const frame of framesOf(flame).slice(1)) {
    const { name } = [frame, ...callersOf(frame).slice(1).reverse()].find((one) => one.owner === "app") ?? frame;
    const row = methods.get(name) ?? { method: name, before: 0, after: 0 };
    row.before += frame.children.reduce((rest, child) => rest - child.baseline, frame.baseline);
    row.after += frame.children.reduce((rest, child) => rest - child.total, frame.total);
    methods.set(name, row);
  }
  // The times are rounded to microseconds, so a smaller change may be none.
  const LEAST_MS = 0.05;
  return [...methods.values()].map((row) => ({ ...row, before: Math.max(0, row.before) }))
    .filter(({ before, after }) => after - before > Math.max(LEAST_MS, before * threshold))
    .sort((a, b) => b.after - b.before - (a.after - a.before)).slice(0, MOST_ROWS);
}

/** @param {Comparison} pair @param {number} threshold @returns {Child[]} */
function grownSinceBaseline(pair, threshold) {
  return [growthTable("Methods whose CPU time grew", grownMethods(pair.flame, threshold), perSecond(duration)),
    growthTable("Allocation sites that grew", pair.allocation_sites, perSecond(size))];
}
