// Charts over time. Dragging over one chooses a stretch, to which the others narrow.

/** The length of the trace that is shown. */
let traceLength = 0;
const chosenStretch = () => address.stretch("stretch", traceLength);

/** @param {Stretch} [stretch] */
function chooseStretch(stretch) {
  address.go(address.link({ stretch: stretch && packed(stretch.from, stretch.until), view: "", moment: "", what: "" }));
}

/** @param {HTMLElement} part @param {Stretch} stretch @param {Stretch} shown */
function placeOver(part, { from, until }, shown) {
  const length = shown.until - shown.from;
  Object.assign(part.style, { left: `${(100 * (from - shown.from)) / length}%`, width: `${(100 * (until - from)) / length}%` });
}

/** @param {HTMLElement} plot @param {Stretch} shown @param {number} clientX */
function timeUnder(plot, { from, until }, clientX) {
  const box = plot.getBoundingClientRect();
  return from + Math.min(Math.max((clientX - box.left) / box.width, 0), 1) * (until - from);
}

/** @param {HTMLElement} plot @param {() => Stretch} shown */
function chooseByDragging(plot, shown) {
  const SHORTEST_DRAG = 5;
  const band = Object.assign(element("i", "band"), { hidden: true });
  plot.append(band);
  /** @type {number | undefined} */
  let startX;
  /** @param {PointerEvent} event */
  function dragged({ clientX }) {
    if (startX === undefined || Math.abs(clientX - startX) < SHORTEST_DRAG) return undefined;
    const [from, until] = [startX, clientX].map((x) => timeUnder(plot, shown(), x)).sort((a, b) => a - b);
    return { from, until };
  }
  function stop() {
    startX = undefined;
    band.hidden = true;
  }
  plot.addEventListener("pointerdown", (event) => {
    if (event.button !== 0) return;
    startX = event.clientX;
    plot.setPointerCapture(event.pointerId);
  });
  plot.addEventListener("pointermove", (event) => {
    const stretch = dragged(event);
    band.hidden = !stretch;
    if (stretch) placeOver(band, stretch, shown());
  });
  plot.addEventListener("pointerup", (event) => {
    const stretch = dragged(event);
    stop();
    if (stretch) chooseStretch(stretch);
  });
  plot.addEventListener("pointercancel", stop);
}

/**
 * The chart of a value for each step. With `marks` it always shows the whole trace, under them.
 * @param {string} caption @param {Series} series @param {string} colour @param {(value: number) => string} format
 * @param {HTMLElement[]} [marks]
 */
function stepChart(caption, { step_ms: step, values }, colour, format, marks) {
  const namespace = "http://www.w3.org/2000/svg";
  const path = document.createElementNS(namespace, "path");
  path.style.fill = `var(--${colour})`;
  const picture = document.createElementNS(namespace, "svg");
  picture.setAttribute("preserveAspectRatio", "none");
  picture.append(path);
  const plot = element("div", "plot", picture, ...(marks ?? []));
  const [peakLabel, fromLabel, untilLabel] = [element("span", "peak"), element("span", ""), element("span", "")];
  const shown = () => (!marks && chosenStretch()) || { from: 0, until: traceLength || step };

  address.follow(["stretch"], () => {
    const { from, until } = shown();
    const first = Math.floor(from / step);
    const visible = values.slice(first, Math.ceil(until / step));
    const peak = Math.max(0, ...visible);
    const heights = visible.map((value) => (value > 0 ? 98 - (90 * value) / peak : 100));
    path.setAttribute("d", `M${first} 100${heights.map((y, index) => `V${y.toFixed(1)}H${first + index + 1}`).join("")}V100Z`);
    picture.setAttribute("viewBox", `${from / step} 0 ${(until - from) / step} 100`);
    peakLabel.textContent = `peak ${format(peak)}`;
    [fromLabel.textContent, untilLabel.textContent] = [from, until].map((ms) => (until - from < until / 50 ? clock(ms) : duration(ms)));
  });
  addTip(plot, (event) => {
    const index = Math.floor(timeUnder(plot, shown(), event.clientX) / step);
    return `${format(values[index] ?? 0)} at ${clock(index * step, step)}`;
  });
  chooseByDragging(plot, shown);
  return element("figure", "", element("figcaption", "", element("span", "", caption), peakLabel), plot,
    element("div", "ends", fromLabel, untilLabel));
}

/** Gives a step without a reading the one before it. @param {(number | null)[]} values */
function held(values) {
  let last = 0;
  return values.map((value) => (last = value ?? last));
}

/**
 * A `level` holds between readings; anything else is an amount in each step.
 * @param {string} title @param {Series} series @param {string} colour @param {(value: number) => string} format
 */
function chart(title, { step_ms, values }, colour, format, level = false) {
  if (values.length === 0) return undefined;
  if (level) return stepChart(title, { step_ms, values: held(values.map((value) => value || null)) }, colour, format);
  return stepChart(`${title} in each ${duration(step_ms)}`, { step_ms, values }, colour, format);
}

/** @param {...Child} all */
const charts = (...all) => element("div", "charts", ...all);
