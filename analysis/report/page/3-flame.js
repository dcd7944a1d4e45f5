// A flame graph, callers above callees. One frame is the current one: the arrow keys and the search move it.

/**
 * @typedef {{id: number, name: string, total: number, baseline: number, samples: number, owner: string,
 *   parent?: Frame, children: Frame[]}} Frame
 */

const OWNERS = ["app", "package", "framework", "native"];

const FRAME_HEIGHT = 20;
const NARROWEST_FRAME = 0.002;
const NARROWEST_LABEL = 0.02;

/** The root comes first, and a frame's id is its index. @param {Flame} flame */
function framesOf({ names, nodes }) {
  /** @type {Frame[]} */
  const frames = [];
  for (const [parentIndex, name, total, baseline, samples, owner] of nodes) {
    const frame = { id: frames.length, name: names[name], total, baseline, samples, owner: OWNERS[owner],
      parent: frames[parentIndex], children: [] };
    frame.parent?.children.push(frame);
    frames.push(frame);
  }
  return frames;
}

/** @param {Frame} frame @param {Frame[]} list */
function depthFirst(frame, list = []) {
  list.push(frame);
  for (const child of frame.children) depthFirst(child, list);
  return list;
}

/** The root comes first. @param {Frame} frame */
function callersOf(frame) {
  const callers = [];
  for (let caller = frame.parent; caller; caller = caller.parent) callers.unshift(caller);
  return callers;
}

/** The app's own methods are coloured by type. @param {Frame} frame */
function frameColour({ name, owner }) {
  if (owner !== "app") return owner === "native" ? "var(--frame-native)" : "var(--frame-plain)";
  let hash = 0;
  for (const letter of name.slice(0, name.lastIndexOf("."))) hash = (hash * 31 + letter.charCodeAt(0)) % 997;
  return `hsl(${135 + (hash % 50)} 50% var(--frame-light))`;
}

/** @param {Frame} frame */
function changeColour({ total, baseline }) {
  const change = (total - baseline) / (Math.max(total, baseline) || 1);
  return `color-mix(in srgb, var(--${change > 0 ? "lock" : "link"}) ${Math.abs(change) * 50}%, var(--frame-plain))`;
}

/** A differential graph is as wide as both runs, so that what has gone shows too. @param {Frame} frame */
const frameWeight = (frame) => frame.total + frame.baseline;

class FlameGraph {
  /** @param {Flame} flame @param {string} key its name in the address @param {boolean} differential */
  constructor(flame, key, differential) {
    this.differential = differential;
    this.zoomKey = `${key}.zoom`;
    this.searchKey = `${key}.search`;
    this.frames = framesOf(flame);
    this.root = this.frames[0];
    this.zoomed = this.root;
    this.current = this.root;
    this.sought = "";
    /** The frames that are drawn, each row from left to right. @type {Frame[][]} */
    this.rows = [];
    /** @type {Map<Frame, HTMLElement>} */
    this.boxes = new Map();

    this.area = Object.assign(element("div", "flame"), { tabIndex: 0, role: "application",
      ariaLabel: "Flame graph. The arrow keys move, Enter zooms, and Escape resets the zoom." });
    this.readout = Object.assign(element("p", "readout"), { role: "status" });
    this.found = Object.assign(element("span", "soft matches"), { role: "status" });
    this.search = Object.assign(element("input", ""), { type: "search", placeholder: "Search methods", ariaLabel: "Search methods" });
    this.steps = element("span", "steps", button("Previous", () => this.stepToMatch(-1)), button("Next", () => this.stepToMatch(1)));
    this.reset = button("Reset zoom", () => {
      this.zoom(this.root);
      this.area.focus({ preventScroll: true });
    });
    const colours = legend(differential ? [["lock", "more CPU"], ["link", "less CPU"]]
      : [["frame-own", "the app"], ["frame-plain", "framework and packages"], ["frame-native", "native"]]);
    this.element = element("div", "graph", element("div", "tools", this.search, this.steps, this.reset, this.found, colours), this.area, this.readout);
    this.listen();
    address.follow([this.zoomKey, this.searchKey], () => this.draw());
  }

  listen() {
    this.search.addEventListener("input", () => address.replace(this.link({ [this.searchKey]: this.search.value.trim() })));
    this.search.addEventListener("keydown", (event) => {
      if (event.key === "Enter") this.stepToMatch(event.shiftKey ? -1 : 1);
    });
    this.area.addEventListener("click", (event) => this.zoom(this.frameUnder(event) ?? this.zoomed));
    this.area.addEventListener("keydown", (event) => this.onKey(event));
    addTip(this.area, (event) => {
      const frame = this.frameUnder(event);
      return frame ? `${frame.name}\n${this.figuresOf(frame)}` : "";
    });
  }

  /** @param {Changes} changes */
  link(changes) {
    return address.link(changes, this.element.closest("section")?.id);
  }

  /** @param {Event} event @returns {Frame | undefined} */
  frameUnder({ target }) {
    return this.frames[Number(/** @type {HTMLElement} */ (target).dataset.frame)];
  }

  /** @param {Frame} frame */
  figuresOf({ total, baseline, samples }) {
    return this.differential ? `CPU in each second: ${duration(baseline)} before, ${duration(total)} after`
      : `${duration(total)}, ${percent(total, this.root.total)} (${counted(samples, "sample")})`;
  }

  /** @param {Frame} frame */
  zoom(frame) {
    address.go(this.link({ [this.zoomKey]: frame.id }));
  }

  /** @param {KeyboardEvent} event */
  onKey(event) {
    if (event.altKey || event.ctrlKey || event.metaKey) return;
    const { current } = this;
    const depth = callersOf(current).length;
    const place = this.rows[depth].indexOf(current);
    /** @type {Record<string, Frame | undefined>} */
    const moves = { ArrowUp: current.parent, ArrowDown: current.children.find((child) => this.boxes.has(child)),
      ArrowLeft: this.rows[depth][place - 1], ArrowRight: this.rows[depth][place + 1], Home: this.root };
    if (event.key === "Enter" || event.key === " ") this.zoom(current);
    else if (event.key === "Escape") this.zoom(this.root);
    else if (!(event.key in moves)) return;
    event.preventDefault();
    this.moveTo(moves[event.key] ?? this.current);
  }

  /** @param {Frame} frame */
  moveTo(frame) {
    this.mark(frame);
    this.boxes.get(frame)?.scrollIntoView({ block: "nearest" });
  }

  /** @param {Frame} frame */
  mark(frame) {
    this.boxes.get(this.current)?.classList.remove("current");
    this.boxes.get(frame)?.classList.add("current");
    this.current = frame;
    this.readout.replaceChildren(...(frame === this.root
      ? [element("span", "soft", `${this.figuresOf(frame)} · Click a frame to zoom, or use the arrow keys, Enter and Escape.`)]
      : [element("span", "code", frame.name), ` ${this.figuresOf(frame)}`]));
    this.found.textContent = this.sought && this.describeMatches();
  }

  /** @param {Frame} frame */
  matches(frame) {
    return this.sought !== "" && frame !== this.root && frame.name.toLowerCase().includes(this.sought);
  }

  /** @param {Frame} frame @param {"total" | "samples"} amount @returns {number} */
  matchedTotal(frame, amount = "total") {
    return this.matches(frame) ? frame[amount] : frame.children.reduce((sum, child) => sum + this.matchedTotal(child, amount), 0);
  }

  describeMatches() {
    const { root, zoomed } = this;
    const all = depthFirst(root).filter((frame) => this.matches(frame));
    if (all.length === 0) return "Nothing matches";
    const ofAll = percent(this.matchedTotal(root), root.total);
    const share = zoomed === root ? `${ofAll} of the time matches`
      : `${percent(this.matchedTotal(zoomed), zoomed.total)} of the zoomed time matches, ${ofAll} of all`;
    return `${share} (${counted(this.matchedTotal(root, "samples"), "sample")}) · ${all.includes(this.current) ? `${all.indexOf(this.current) + 1} of ` : ""}${counted(all.length, "frame")}`;
  }

  /** A match that is outside the zoom or too narrow to read is zoomed to. @param {1 | -1} direction */
  stepToMatch(direction) {
    const order = depthFirst(this.root);
    if (direction < 0) order.reverse();
    const next = order.indexOf(this.current) + 1;
    const match = [...order.slice(next), ...order.slice(0, next)].find((frame) => this.matches(frame));
    if (!match) return;
    /** @param {Frame} zoomed */
    const isReadableIn = (zoomed) => frameWeight(match) > NARROWEST_LABEL * frameWeight(zoomed);
    if (!this.boxes.has(match) || !isReadableIn(this.zoomed)) this.zoom(callersOf(match).find(isReadableIn) ?? match);
    this.moveTo(match);
  }

  /** @param {Frame} frame @param {number} depth @param {number} left @param {number} width */
  addBox(frame, depth, left, width, className = "") {
    // A narrow box has room only for the type and the method.
    const label = width < 0.4 && frame.owner !== "native" ? frame.name.replace(/\[.*\]/, "").split(/\.(?!\.)/).slice(-2).join(".") : frame.name;
    const box = element("div", `frame ${className} ${this.matches(frame) ? "found" : ""}`, width > NARROWEST_LABEL && label);
    const background = this.differential ? changeColour(frame) : frameColour(frame);
    Object.assign(box.style, { top: `${depth * FRAME_HEIGHT}px`, left: `${left * 100}%`, width: `${width * 100}%`, background });
    box.dataset.frame = String(frame.id);
    this.boxes.set(frame, box);
    (this.rows[depth] ??= []).push(frame);
    this.area.append(box);
  }

  /** @param {Frame} frame @param {number} depth @param {number} left @param {number} width */
  addTree(frame, depth, left, width) {
    this.addBox(frame, depth, left, width);
    for (const child of frame.children) {
      const childWidth = frameWeight(child) / frameWeight(this.zoomed);
      if (childWidth >= NARROWEST_FRAME) this.addTree(child, depth + 1, left, childWidth);
      left += childWidth;
    }
  }

  draw() {
    const zoomed = this.frames[address.numbers(this.zoomKey, 1)?.[0] ?? 0] ?? this.root;
    if (zoomed !== this.zoomed && zoomed !== this.root) this.current = zoomed;
    this.zoomed = zoomed;
    const sought = address.text(this.searchKey).trim();
    if (this.search.value.trim() !== sought) this.search.value = sought;
    this.sought = sought.toLowerCase();
    this.steps.hidden = sought === "";
    this.reset.hidden = zoomed === this.root;

    this.rows = [];
    this.boxes.clear();
    this.area.replaceChildren();
    const callers = callersOf(zoomed);
    callers.forEach((caller, depth) => this.addBox(caller, depth, 0, 1, "above"));
    this.addTree(zoomed, callers.length, 0, 1);
    this.area.style.height = `${this.rows.length * FRAME_HEIGHT}px`;
    this.mark(this.boxes.has(this.current) ? this.current : zoomed);
  }
}

/** @param {Flame} flame @param {string} key its name in the address */
const flameGraph = (flame, key, differential = false) => flame.nodes.length > 1 && new FlameGraph(flame, key, differential).element;
