// A flame graph, callers above callees. A click zooms to a frame; the search marks frames and adds them up.

/** @typedef {{name: string, total: number, baseline: number, parent?: Frame, children: Frame[]}} Frame */

/** @param {Flame} flame */
function frameTree({ names, nodes }) {
  /** @type {Frame[]} */
  const frames = [];
  for (const [parentIndex, name, total, baseline] of nodes) {
    const frame = { name: names[name], total, baseline, parent: frames[parentIndex], children: [] };
    frame.parent?.children.push(frame);
    frames.push(frame);
  }
  return frames[0];
}

/** The app's own methods are coloured, by type; the framework and native code are grey. @param {Frame} frame */
function frameColour({ name, parent }) {
  if (!parent || /^(System\.|Microsoft\.|Interop|0x)|!|^[^.]*$/.test(name)) return "var(--frame-plain)";
  let hash = 0;
  for (const letter of name.slice(0, name.lastIndexOf("."))) hash = (hash * 31 + letter.charCodeAt(0)) % 997;
  return `hsl(${135 + (hash % 80)} 50% var(--frame-light))`;
}

/** @param {Frame} frame */
function changeColour({ total, baseline }) {
  const change = (total - baseline) / (Math.max(total, baseline) || 1);
  return `color-mix(in srgb, var(--${change > 0 ? "lock" : "link"}) ${Math.abs(change) * 50}%, var(--frame-plain))`;
}

/** @param {Flame} flame */
function flameGraph(flame, differential = false) {
  if (flame.nodes.length < 2) return undefined;
  const ROW = 20;
  const NARROWEST = 0.002;
  const root = frameTree(flame);
  let focus = root;
  /** A differential graph is as wide as both runs, so that what has gone shows too. @param {Frame} frame */
  const weight = (frame) => frame.total + frame.baseline;
  /** @type {WeakMap<EventTarget, Frame>} */
  const framesOfBoxes = new WeakMap();
  const area = element("div", "flame");
  const found = element("span", "soft matches");
  const search = Object.assign(element("input", ""), { type: "search", placeholder: "Search methods", ariaLabel: "Search methods" });
  const reset = button("Reset zoom", () => draw(root));

  /** @param {Frame} frame */
  const matches = (frame) => search.value !== "" && frame !== root && frame.name.toLowerCase().includes(search.value.toLowerCase());
  /** @param {Frame} frame @returns {number} */
  const matchedTotal = (frame) => (matches(frame) ? frame.total : frame.children.reduce((sum, child) => sum + matchedTotal(child), 0));

  /** @param {Frame} frame @param {number} depth @param {number} left @param {number} width */
  function addBox(frame, depth, left, width, className = "") {
    // A narrow box has room only for the type and the method.
    const label = width < 0.4 && !frame.name.includes("!") ? frame.name.replace(/\[.*\]/, "").split(/\.(?!\.)/).slice(-2).join(".") : frame.name;
    const box = element("div", `frame ${className} ${matches(frame) ? "found" : ""}`, width > 0.02 && label);
    const background = differential ? changeColour(frame) : frameColour(frame);
    Object.assign(box.style, { top: `${depth * ROW}px`, left: `${left * 100}%`, width: `${width * 100}%`, background });
    framesOfBoxes.set(box, frame);
    area.append(box);
  }

  /** @param {Frame} frame @param {number} depth @param {number} left @returns {number} the deepest row */
  function addTree(frame, depth, left) {
    addBox(frame, depth, left, weight(frame) / weight(focus));
    let deepest = depth;
    for (const child of frame.children) {
      const width = weight(child) / weight(focus);
      if (width >= NARROWEST) deepest = Math.max(deepest, addTree(child, depth + 1, left));
      left += width;
    }
    return deepest;
  }

  /** @param {Frame} zoomed */
  function draw(zoomed) {
    focus = zoomed;
    reset.hidden = focus === root;
    area.replaceChildren();
    const callers = [];
    for (let caller = focus.parent; caller; caller = caller.parent) callers.unshift(caller);
    callers.forEach((caller, depth) => addBox(caller, depth, 0, 1, "above"));
    area.style.height = `${(addTree(focus, callers.length, 0) + 1) * ROW}px`;
    found.textContent = search.value && `${percent(matchedTotal(root), root.total)} of the time matches`;
  }

  search.addEventListener("input", () => draw(focus));
  area.addEventListener("click", (event) => draw(framesOfBoxes.get(event.target ?? area) ?? focus));
  addTip(area, (event) => {
    const frame = framesOfBoxes.get(event.target ?? area);
    if (!frame) return "";
    return differential
      ? `${frame.name}\nCPU in each second: ${duration(frame.baseline)} before, ${duration(frame.total)} after`
      : `${frame.name}\n${duration(frame.total)}, ${percent(frame.total, root.total)}`;
  });
  draw(root);
  const key = differential ? legend([["lock", "more CPU"], ["link", "less CPU"]]) : element("span", "legend", "Click a frame to zoom. Grey is framework and native code.");
  return element("div", "graph", element("div", "tools", search, reset, found, key), area);
}
