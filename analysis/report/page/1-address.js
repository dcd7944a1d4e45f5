// What the page shows is kept after the "#" of its address, as in "#cpu&process=2&cpu.zoom=17", so that a view can be
// shared and Back returns to it. A part of the page changes the address, and then draws what the address says.

/** @typedef {Record<string, string | number | undefined>} Changes An empty value removes its key. */
/** @typedef {{from: number, until: number}} Stretch */

class Address {
  constructor() {
    /** The section that the address leads to. */
    this.section = "";
    this.keys = new URLSearchParams();
    /** @type {(() => void)[]} */
    this.followers = [];
    /** What had the focus when each entry of the history was left. @type {(Element | null)[]} */
    this.focused = [];
    /** Runs before the followers, and may replace them. */
    this.onChange = () => {};
  }

  /** @param {string} key */
  text(key) {
    return this.keys.get(key) ?? "";
  }

  /** Gives nothing unless the key has exactly `count` numbers. @param {string} key @param {number} count */
  numbers(key, count) {
    const numbers = this.text(key).split("_").map(parseFloat);
    return numbers.length === count && numbers.every(Number.isFinite) ? numbers : undefined;
  }

  /** The part of a stretch that lies in a trace of length `end`. @param {string} key @param {number} end @returns {Stretch | undefined} */
  stretch(key, end) {
    const [from, until] = (this.numbers(key, 2) ?? [0, 0]).map((ms) => Math.min(Math.max(ms, 0), end));
    return from < until ? { from, until } : undefined;
  }

  /** @param {Changes} changes @param {string} section */
  link(changes, section = this.section) {
    const keys = new URLSearchParams(this.keys);
    for (const [key, value] of Object.entries(changes)) {
      if (value) keys.set(key, String(value));
      else keys.delete(key);
    }
    return `#${[section, String(keys)].filter(Boolean).join("&")}`;
  }

  /** Calls `draw` now, and again whenever one of the keys changes. @param {string[]} keys @param {() => void} draw */
  follow(keys, draw) {
    const values = () => JSON.stringify(keys.map((key) => this.text(key)));
    let drawn = values();
    this.followers.push(() => {
      if (drawn === values()) return;
      drawn = values();
      draw();
    });
    draw();
  }

  /** Makes a step that Back undoes. @param {string} link */
  go(link) {
    if (link === (location.hash || "#")) return;
    history.replaceState({ focused: this.focused.push(document.activeElement) - 1 }, "");
    history.pushState({}, "", location.href.split("#")[0] + link);
    this.read();
  }

  /** Changes the address without a step for Back. @param {string} link */
  replace(link) {
    history.replaceState(history.state, "", location.href.split("#")[0] + link);
    this.read();
  }

  /** Goes to a section, and takes the focus along. @param {string} section @param {Changes} changes */
  visit(section, changes = {}) {
    this.go(this.link(changes, section));
    this.showSection();
  }

  showSection() {
    const section = document.getElementById(this.section);
    section?.focus({ preventScroll: true });
    section?.scrollIntoView();
  }

  read() {
    const parts = location.hash.slice(1).split("&");
    this.section = parts[0].includes("=") ? "" : parts.shift() ?? "";
    this.keys = new URLSearchParams(parts.join("&"));
    byId("tip").hidden = true;
    this.onChange();
    for (const follower of this.followers) follower();
  }

  start() {
    // An entry without a state was typed or pasted. For the others the browser restores the scrolling.
    const arrive = () => {
      this.read();
      if (!history.state) return this.showSection();
      const focused = this.focused[history.state.focused];
      if (focused instanceof HTMLElement) focused.focus({ preventScroll: true });
    };
    addEventListener("popstate", arrive);
    arrive();
  }
}

const address = new Address();

/** Numbers as the value of one key. @param {...number} numbers */
const packed = (...numbers) => numbers.map((number) => Number(number.toFixed(3))).join("_");
