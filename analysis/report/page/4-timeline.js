// One lane for each thread, under one for the pauses that stop them all.

/** @typedef {{name: string, group?: string, thread?: number, cpu?: Series, spans: Span[]}} Lane */

const LANE_HEIGHT = 20;
const WIDEST_LANE_NAME = 210;

class Timeline {
  /** @param {Process} process */
  constructor(process) {
    this.process = process;
    this.end = Math.max(process.duration_ms, 0.001);
    this.from = 0;
    this.until = this.end;
    /** @type {{moment: Interval, what: string} | undefined} */
    this.marked = undefined;

    /** @type {Lane[]} */
    this.lanes = [{ name: "GC pauses (all threads)", spans: process.timeline.spans.filter((span) => span[3] === "gc") }];
    for (const group of process.thread_groups) {
      for (const thread of [...group.busiest].sort((a, b) => a.id - b.id)) this.addLane(thread.id, thread.name || group.name, group.name, thread.cpu_series);
    }

    this.axis = element("canvas", "axis");
    this.canvas = element("canvas", "");
    this.scroller = Object.assign(element("div", "lanes", this.axis, this.canvas), { tabIndex: 0, role: "group",
      ariaLabel: "Timeline. The left and right arrows move it, and plus and minus zoom." });
    /** The timer that will put a gesture's result into the address. */
    this.pending = 0;
    this.status = element("p", "status");
    this.group = element("select", "", new Option("All threads", ""),
      ...process.thread_groups.filter((group) => group.busiest.length > 0).map((group) => new Option(group.name, group.name)));
    this.group.ariaLabel = "Thread group";
    const tools = element("div", "tools", this.group, button("Zoom in", () => this.zoom(0.5)),
      button("Zoom out", () => this.zoom(2)), button("Whole trace", () => this.show(0, this.end)), useLegend());
    tools.addEventListener("click", (event) => event.target instanceof HTMLButtonElement && this.remember());
    this.element = element("div", "", tools, this.status, this.scroller);
    this.listen();
    address.follow(["view", "group", "moment", "what", "stretch"], () => this.showAddress());
  }

  get nameWidth() {
    return Math.min(WIDEST_LANE_NAME, this.canvas.clientWidth / 3);
  }

  showAddress() {
    clearTimeout(this.pending);
    this.group.value = address.text("group");
    if (this.group.selectedIndex < 0) this.group.value = "";
    const [at_ms, ms, thread] = address.numbers("moment", 3) ?? [];
    this.marked = thread === undefined ? undefined : { moment: { at_ms, ms, thread }, what: address.text("what") };
    if (this.marked && !this.lanes.some((lane) => lane.thread === thread)) this.addLane(thread, "");
    const { from, until } = address.stretch("view", this.end) ?? chosenStretch() ?? { from: 0, until: this.end };
    this.show(from, until);
  }

  /** Puts what is shown into the address. */
  remember() {
    clearTimeout(this.pending);
    if (this.element.isConnected) address.go(address.link({ view: packed(this.from, this.until), group: this.group.value }, "timeline"));
  }

  /** A gesture has many events, and is one step for Back. */
  rememberSoon() {
    clearTimeout(this.pending);
    this.pending = setTimeout(() => this.remember(), 300);
  }

  /** @param {KeyboardEvent} event */
  onKey(event) {
    const shift = { ArrowLeft: -0.2, ArrowRight: 0.2 }[event.key];
    const factor = { "+": 0.5, "=": 0.5, "-": 2 }[event.key];
    if (event.altKey || event.ctrlKey || event.metaKey || !(shift || factor)) return;
    event.preventDefault();
    const length = this.until - this.from;
    if (shift) this.show(this.from + shift * length, this.until + shift * length);
    else this.zoom(factor ?? 1);
    this.rememberSoon();
  }

  scrollToMarked() {
    if (!this.marked) return;
    const { thread } = this.marked.moment;
    this.scroller.scrollTop = this.shownLanes().findIndex((lane) => lane.thread === thread) * LANE_HEIGHT - 200;
  }

  /** @param {number} thread @param {string} name @param {string} [group] @param {Series} [cpu] */
  addLane(thread, name, group, cpu) {
    // Longest first, so that what happened within a wait is drawn over it.
    const spans = this.process.timeline.spans.filter((span) => span[2] === thread).sort((a, b) => b[1] - a[1]);
    this.lanes.push({ name: `${thread}  ${name}`, group, thread, cpu, spans });
  }

  listen() {
    const { canvas } = this;
    this.group.addEventListener("change", () => this.remember());
    this.scroller.addEventListener("keydown", (event) => this.onKey(event));
    new ResizeObserver(() => this.draw()).observe(this.scroller);
    canvas.addEventListener("dblclick", (event) => {
      this.zoom(0.25, this.timeAt(event.offsetX));
      this.remember();
    });
    canvas.addEventListener("wheel", (event) => {
      if (!event.ctrlKey && !event.metaKey) return;
      event.preventDefault();
      this.zoom(event.deltaY > 0 ? 1.25 : 0.8, this.timeAt(event.offsetX));
      this.rememberSoon();
    }, { passive: false });
    canvas.addEventListener("pointermove", (event) => {
      const shift = this.timeAt(0) - this.timeAt(event.movementX);
      if (event.buttons !== 1) return;
      this.show(this.from + shift, this.until + shift);
      this.rememberSoon();
    });
    addTip(canvas, (event) => {
      const lane = this.shownLanes()[Math.floor(event.offsetY / LANE_HEIGHT)];
      if (event.offsetX < this.nameWidth) return lane?.name ?? "";
      const [early, late] = [this.timeAt(event.offsetX - 2), this.timeAt(event.offsetX + 2)];
      const span = lane?.spans.filter(([at, ms]) => at <= late && at + ms >= early).pop();
      if (!span) return "";
      return `${USE_LABELS[span[3]]}: ${duration(span[1])} at ${clock(span[0])}\n${this.process.timeline.labels[span[4]]}`;
    });
  }

  shownLanes() {
    return this.lanes.filter((lane, index) => index === 0 || !this.group.value || lane.group === this.group.value);
  }

  /** @param {number} x */
  timeAt(x) {
    return this.from + ((x - this.nameWidth) / (this.canvas.clientWidth - this.nameWidth)) * (this.until - this.from);
  }

  /** @param {number} from @param {number} until */
  show(from, until) {
    const length = Math.min(Math.max(until - from, 0.01), this.end);
    this.from = Math.max(0, Math.min(from, this.end - length));
    this.until = this.from + length;
    this.draw();
  }

  /** @param {number} factor */
  zoom(factor, centre = (this.from + this.until) / 2) {
    this.show(centre - (centre - this.from) * factor, centre + (this.until - centre) * factor);
  }

  /** @param {string} group */
  narrow(group) {
    address.visit("timeline", { group });
  }

  /** @param {Interval} moment @param {string} what */
  reveal(moment, what) {
    const { at_ms: at, ms, thread } = moment;
    const margin = Math.max(ms, 0.05);
    const group = this.shownLanes().some((lane) => lane.thread === thread) ? this.group.value : "";
    address.visit("timeline", { view: packed(at - margin, at + ms + margin), moment: packed(at, ms, thread), what, group });
    this.scrollToMarked();
    this.scroller.focus({ preventScroll: true });
  }

  /** @param {HTMLCanvasElement} canvas @param {number} height */
  static pen(canvas, height) {
    canvas.style.height = `${height}px`;
    canvas.width = canvas.clientWidth * devicePixelRatio;
    canvas.height = height * devicePixelRatio;
    const pen = /** @type {CanvasRenderingContext2D} */ (canvas.getContext("2d"));
    pen.scale(devicePixelRatio, devicePixelRatio);
    pen.font = "12px system-ui, sans-serif";
    return pen;
  }

  draw() {
    if (!this.element.isConnected) return;
    const lanes = this.shownLanes();
    const height = lanes.length * LANE_HEIGHT;
    const pen = Timeline.pen(this.canvas, height);
    const axis = Timeline.pen(this.axis, LANE_HEIGHT);
    const width = this.canvas.clientWidth;
    const { nameWidth } = this;
    const style = getComputedStyle(document.documentElement);
    const colours = Object.fromEntries([...USES, "text", "soft", "line", "shade", "card"].map((name) => [name, style.getPropertyValue(`--${name}`)]));
    const length = this.until - this.from;
    /** @param {number} time */
    const xOf = (time) => nameWidth + (Math.min(Math.max(time - this.from, 0), length) / length) * (width - nameWidth);
    /** @param {string} colour @param {number} at @param {number} ms @param {number} top @param {number} tall */
    const fill = (colour, at, ms, top, tall) => {
      if (at > this.until || at + ms < this.from) return;
      pen.fillStyle = colours[colour];
      pen.fillRect(xOf(at), top, Math.max(1, xOf(at + ms) - xOf(at) - (colour === "cpu" ? 0 : 0.5)), tall);
    };

    const mostTicks = Math.min(10, Math.max(2, (width - nameWidth) / 70));
    const power = 10 ** Math.floor(Math.log10(length / mostTicks));
    const step = power * ([1, 2, 5].find((times) => length / (power * times) <= mostTicks) ?? 10);
    axis.fillStyle = colours.soft;
    for (let tick = Math.ceil(this.from / step); tick * step <= this.until; tick++) {
      fill("line", tick * step, 0, 0, height);
      axis.fillText(clock(tick * step, step), xOf(tick * step) + 2, 14);
    }
    lanes.forEach(({ name, cpu, spans }, row) => {
      const top = row * LANE_HEIGHT;
      pen.fillStyle = colours.text;
      const room = Math.floor(nameWidth / 7);
      pen.fillText(name.length > room ? `${name.slice(0, room - 1)}…` : name, 0, top + 14, nameWidth - 8);
      fill("shade", this.from, length, top + LANE_HEIGHT - 1, 1);
      cpu?.values.forEach((ms, index) => {
        const tall = 14 * Math.min(1, ms / cpu.step_ms);
        if (ms > 0) fill("cpu", index * cpu.step_ms, cpu.step_ms, top + 17 - tall, tall);
      });
      for (const [at, ms, , use] of spans) fill(use, at, ms, top + 3, 14);
    });

    let status = `Showing ${clock(this.from, step / 10)} to ${clock(this.until, step / 10)}.`;
    if (this.marked) {
      const { moment: { at_ms: at, ms, thread }, what } = this.marked;
      const row = lanes.findIndex((lane) => lane.thread === thread);
      pen.strokeStyle = colours.text;
      pen.lineWidth = 2;
      if (row >= 0 && at <= this.until && at + ms >= this.from) pen.strokeRect(xOf(at), row * LANE_HEIGHT + 2, xOf(at + ms) - xOf(at), 16);
      status += ` Outlined: ${what}, ${duration(ms)} at ${clock(at)} on thread ${thread}.`;
    }
    this.status.textContent = status;
  }
}

/** The timeline of the process that is shown. @type {Timeline | undefined} */
let timeline;
