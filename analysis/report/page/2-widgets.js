// Small parts. Text enters the page only as text nodes and attribute values, never as markup.

/**
 * @template {keyof HTMLElementTagNameMap} Tag
 * @param {Tag} tag @param {string} className @param {...Child} children
 */
function element(tag, className, ...children) {
  const made = document.createElement(tag);
  if (className) made.className = className;
  for (const child of children) if (child) made.append(child);
  return made;
}

/** @param {string} id */
const byId = (id) => /** @type {HTMLElement} */ (document.getElementById(id));
/** @param {string} text */
const note = (text) => element("p", "soft", text);

/** Shows what is between backticks as code. @param {string} text */
const withCode = (text) => text.split("`").map((part, index) => (index % 2 ? element("code", "", part) : part));

/** @param {string} label @param {() => void} action */
function button(label, action, className = "") {
  const made = element("button", className, label);
  made.type = "button";
  made.addEventListener("click", action);
  return made;
}

/** @param {string} colour a CSS variable's name @param {Partial<CSSStyleDeclaration>} style */
function block(colour, style = {}, className = "") {
  const made = element("i", className);
  Object.assign(made.style, { background: `var(--${colour})` }, style);
  return made;
}

/** @param {[colour: string, label: string][]} entries */
function legend(entries) {
  return element("div", "legend", ...entries.map(([colour, label]) => element("span", "", block(colour, {}, "swatch"), label)));
}
const useLegend = () => legend(USES.map((use) => [use, USE_LABELS[use]]));

/** @param {Element} target @param {(event: MouseEvent) => string} describe */
function addTip(target, describe) {
  const tip = byId("tip");
  target.addEventListener("mouseleave", () => (tip.hidden = true));
  target.addEventListener("mousemove", (event) => {
    const mouse = /** @type {MouseEvent} */ (event);
    tip.textContent = describe(mouse);
    tip.hidden = !tip.textContent;
    tip.style.left = "0";
    tip.style.left = `${Math.max(0, Math.min(mouse.clientX + 12, innerWidth - tip.offsetWidth - 20))}px`;
    tip.style.top = `${Math.min(mouse.clientY + 16, innerHeight - tip.offsetHeight)}px`;
  });
}

/** @param {string} label @param {Interval} moment @param {string} what */
function jump(label, moment, what) {
  const made = button(label, () => timeline?.reveal(moment, what), "plain jump");
  made.title = "Show this moment in the timeline";
  return made;
}

/** @param {Spread} spread @param {string} what */
const maximum = (spread, what) => (spread.longest ? jump(duration(spread.max), spread.longest, what) : "");

/** @param {Spread} spread @param {string} colour */
function histogram({ decades = [] }, colour) {
  const tallest = Math.max(1, ...decades);
  const bars = decades.map((count) => block(colour, { height: count ? `${15 + 85 * Math.sqrt(count / tallest)}%` : "0" }));
  const made = element("span", "histogram", ...bars);
  /** @param {number} decade */
  const range = (decade) => (decade === decades.length - 1 ? "10 s or more" : `under ${duration(10 ** (decade - 2))}`);
  addTip(made, () => decades.flatMap((count, decade) => (count ? [`${range(decade)}: ${grouped(count)}`] : [])).join("\n"));
  return made;
}

/** @param {string} summary @param {string[]} stack */
function withStack(summary, stack, className = "code") {
  if (stack.length === 0) return element("span", className, summary || "(no stack)");
  const frames = element("ol", "stack code", ...stack.map((frame) => element("li", "", frame)));
  return element("details", "", element("summary", className, summary), frames);
}

/**
 * @template Row
 * @typedef {{title: Child, value?: (row: Row) => number | string, show?: (row: Row) => Child, number?: boolean}} Column
 */

/**
 * @template Row
 * @param {string} title @param {(row: Row) => number} value @param {(value: number) => string} format
 * @returns {Column<Row>}
 */
const figures = (title, value, format) => ({ title, value, show: (row) => format(value(row)), number: true });

/**
 * @template Row
 * @param {(row: Row) => Spread} spread @param {(row: Row) => string} what @param {string} colour
 * @returns {Column<Row>[]}
 */
function spreadColumns(spread, what, colour) {
  const times = /** @type {const} */ (["total", "min", "avg", "p50", "p99"]);
  return [
    figures("count", (row) => spread(row).count, grouped),
    ...times.map((key) => figures(key, (/** @type {Row} */ row) => spread(row)[key], duration)),
    { title: "max", value: (row) => spread(row).max, show: (row) => maximum(spread(row), what(row)), number: true },
    { title: "", show: (row) => histogram(spread(row), colour), number: true },
  ];
}

/**
 * A click on a heading sorts. With `inside`, a row opens to what that gives.
 * @template Row
 * @param {Row[]} rows @param {Column<Row>[]} columns @param {{shown?: number, inside?: (row: Row) => Node}} options
 */
function table(rows, columns, { shown = 10, inside } = {}) {
  const sorted = [...rows];
  const body = element("tbody", "");
  const more = button(`Show all ${rows.length}`, () => draw(Infinity), "more");

  /** @param {Row} row @param {HTMLTableRowElement} line @param {(row: Row) => Node} content */
  function makeOpenable(row, line, content) {
    const cell = element("td", "");
    cell.colSpan = columns.length;
    const opened = element("tr", "inside", cell);
    const opener = button(line.cells[0].textContent ?? "", () => {
      if (!cell.firstChild) cell.append(content(row));
      opener.ariaExpanded = String(!opened.isConnected);
      if (opened.isConnected) opened.remove();
      else line.after(opened);
    }, "plain opener");
    opener.ariaExpanded = "false";
    line.cells[0].replaceChildren(opener);
  }

  /** @param {number} count */
  function draw(count) {
    shown = count;
    more.hidden = rows.length <= shown;
    body.replaceChildren(...sorted.slice(0, shown).map((row) => {
      const line = element("tr", "", ...columns.map(({ value, show, number }) =>
        element("td", number ? "number" : "", show ? show(row) : String(value?.(row)))));
      if (inside) makeOpenable(row, line, inside);
      return line;
    }));
  }

  const headings = columns.map(({ title, value, number }) => {
    const heading = element("th", number ? "number" : "");
    if (!value) return element("th", heading.className, title);
    heading.append(button(String(title), () => {
      const descending = heading.ariaSort ? heading.ariaSort === "ascending" : Boolean(number);
      for (const other of headings) other.ariaSort = null;
      heading.ariaSort = descending ? "descending" : "ascending";
      sorted.sort((a, b) => (Number(value(a) > value(b)) - Number(value(a) < value(b))) * (descending ? -1 : 1));
      draw(shown);
    }, "plain"));
    return heading;
  });
  draw(shown);
  return element("div", "scroll", element("table", "", element("thead", "", element("tr", "", ...headings)), body), more);
}

/** @param {[name: string, spread: Spread][]} rows @param {string} colour */
function spreadTable(rows, colour, title = "") {
  const used = rows.filter(([, spread]) => spread.count > 0);
  return used.length > 0 && table(used, [{ title, value: (row) => row[0] }, ...spreadColumns(
    (/** @type {[string, Spread]} */ row) => row[1], (row) => row[0], colour)]);
}

/**
 * A `level` holds between readings; anything else is an amount in each step.
 * @param {string} title @param {Series} series @param {string} colour @param {(value: number) => string} format
 */
function chart(title, series, colour, format, level = false) {
  if (series.values.length === 0) return undefined;
  let last = 0;
  const values = series.values.map((value) => (last = level && value === 0 ? last : value));
  const peak = Math.max(...values) || 1;
  const namespace = "http://www.w3.org/2000/svg";
  const path = document.createElementNS(namespace, "path");
  const heights = values.map((value) => (value > 0 ? 98 - (90 * value) / peak : 100));
  path.setAttribute("d", `M0 100${heights.map((y, index) => `V${y.toFixed(1)}H${index + 1}`).join("")}V100Z`);
  path.style.fill = `var(--${colour})`;
  const picture = document.createElementNS(namespace, "svg");
  picture.setAttribute("viewBox", `0 0 ${values.length} 100`);
  picture.setAttribute("preserveAspectRatio", "none");
  picture.append(path);
  addTip(picture, (event) => {
    const box = picture.getBoundingClientRect();
    const index = Math.floor(((event.clientX - box.left) / box.width) * values.length);
    return `${format(values[index] ?? 0)} at ${clock(index * series.step_ms, series.step_ms)}`;
  });
  const caption = level ? title : `${title} in each ${duration(series.step_ms)}`;
  return element("figure", "",
    element("figcaption", "", element("span", "", caption), `peak ${format(Math.max(...values))}`), picture,
    element("div", "ends", element("span", "", "0"), duration(values.length * series.step_ms)));
}

/** @param {...Child} all */
const charts = (...all) => element("div", "charts", ...all);
