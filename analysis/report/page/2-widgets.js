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
  /** @param {number} decade */
  const limit = (decade) => duration(10 ** (decade - 2));
  const texts = decades.map((count, decade) => {
    if (decade === 0) return `under ${limit(0)}: ${grouped(count)}`;
    return `${limit(decade - 1)} ${decade === decades.length - 1 ? "or more" : `to ${limit(decade)}`}: ${grouped(count)}`;
  });
  const bars = decades.map((count, decade) => {
    const bar = element("span", "", block(colour, { height: count ? `${15 + 85 * Math.sqrt(count / tallest)}%` : "0" }));
    addTip(bar, () => texts[decade]);
    return bar;
  });
  return Object.assign(element("span", "histogram", ...bars), { role: "img", ariaLabel: texts.filter((_, decade) => decades[decade]).join("; ") });
}

/** @param {string} summary @param {string[]} stack */
function withStack(summary, stack, className = "code") {
  if (stack.length === 0) return element("span", className, summary || "(no stack)");
  const frames = element("ol", "stack code", ...stack.map((frame) => element("li", "", frame)));
  return element("details", "", element("summary", className, summary), frames);
}

/**
 * @template Row
 * @typedef {(label: string, value: (row: Row) => number | string, largestFirst: boolean) => HTMLElement} Sorter
 */

/**
 * A title that is a function makes a heading with several parts that sort.
 * @template Row
 * @typedef {{title: Child | ((sorter: Sorter<Row>) => Node), value?: (row: Row) => number | string,
 *   show?: (row: Row) => Child, number?: boolean}} Column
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
    { title: "spread", value: (row) => spread(row).p50, show: (row) => histogram(spread(row), colour), number: true },
  ];
}

/**
 * A click on a heading sorts. With `inside`, a row opens to what that gives.
 * @template Row
 * @param {Row[]} rows @param {Column<Row>[]} columns @param {{shown?: number, inside?: (row: Row) => Node}} options
 */
function table(rows, columns, { shown = 10, inside } = {}) {
  const sorted = [...rows];
  /** Each row's lines are made once, so that what is open stays open. @type {Map<Row, HTMLTableRowElement[]>} */
  const lines = new Map();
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
      lines.set(row, opened.isConnected ? [line, opened] : [line]);
    }, "plain opener");
    opener.ariaExpanded = "false";
    line.cells[0].replaceChildren(opener);
  }

  /** @param {number} count */
  function draw(count) {
    shown = count;
    more.hidden = rows.length <= shown;
    body.replaceChildren(...sorted.slice(0, shown).flatMap((row) => lines.get(row) ?? makeLines(row)));
  }

  /** @param {Row} row */
  function makeLines(row) {
    const line = element("tr", "", ...columns.map(({ value, show, number }) =>
      element("td", number ? "number" : "", show ? show(row) : String(value?.(row)))));
    if (inside) makeOpenable(row, line, inside);
    lines.set(row, [line]);
    return [line];
  }

  /** @type {HTMLElement | undefined} */
  let sortedBy;
  /** @type {Sorter<Row>} */
  function sorter(label, value, largestFirst) {
    const made = button(label, () => {
      const descending = sortedBy === made ? made.dataset.order === "ascending" : largestFirst;
      delete sortedBy?.dataset.order;
      sortedBy = made;
      made.dataset.order = descending ? "descending" : "ascending";
      for (const heading of headings) heading.ariaSort = heading.contains(made) ? made.dataset.order : null;
      sorted.sort((a, b) => (Number(value(a) > value(b)) - Number(value(a) < value(b))) * (descending ? -1 : 1));
      draw(shown);
    }, "plain");
    return made;
  }

  const headings = columns.map(({ title, value, number }) => element("th", number ? "number" : "",
    typeof title === "function" ? title(sorter) : value ? sorter(String(title), value, Boolean(number)) : title));
  draw(shown);
  return element("div", "scroll", element("table", "", element("thead", "", element("tr", "", ...headings)), body), more);
}

/** @param {[name: string, spread: Spread][]} rows @param {string} colour */
function spreadTable(rows, colour, title = "") {
  const used = rows.filter(([, spread]) => spread.count > 0);
  return used.length > 0 && table(used, [{ title, value: (row) => row[0] }, ...spreadColumns(
    (/** @type {[string, Spread]} */ row) => row[1], (row) => row[0], colour)]);
}
