/**
 * @typedef {{parent: number, name: string, count: number, retained_bytes: number, reached_bytes: number,
 *   growth_bytes: number}} HeapPath
 * @typedef {{display: string, count: number, bytes: number, retained_bytes: number, root: string, path: string[],
 *   growth_retained_bytes?: number}} HeapType
 * @typedef {{complete: boolean, problem?: string, objects: number, bytes: number, pause_ms: number,
 *   growth_bytes?: number, later_unusable: number, types: HeapType[], tree: HeapPath[]}} Heap
 */

/** @param {number} bytes */
const sizeChange = (bytes) => (bytes === 0 ? "" : `${bytes < 0 ? "-" : "+"}${size(Math.abs(bytes))}`);

/** The paths below one, each of which opens to its own. @param {Heap} heap @param {number} parent @returns {Node} */
function heapPaths(heap, parent) {
  const rows = heap.tree.map((path, index) => ({ ...path, index })).filter((path) => path.parent === parent);
  if (rows.length === 0) return note("It holds nothing else of any size.");
  rows.sort((a, b) => b.retained_bytes - a.retained_bytes);
  /** @type {Column<HeapPath & {index: number}>[]} */
  const columns = [
    { title: parent < 0 ? "root" : "holds", value: (path) => path.name },
    figures("retained", (path) => path.retained_bytes, size),
    figures("reached", (path) => path.reached_bytes, size),
  ];
  if (parent >= 0) columns.push(figures("count", (path) => path.count, grouped));
  if (heap.growth_bytes !== undefined) columns.push(figures("growth", (path) => path.growth_bytes, sizeChange));
  return table(rows, columns, { inside: (path) => heapPaths(heap, path.index) });
}

/** @param {Process} process */
function heapSection({ heap }) {
  if (!heap) return false;
  if (!heap.complete) return [note(`Not shown, because ${heap.problem}.`)];
  /** @param {HeapType} type */
  const pathOf = ({ root, path }) => path.map((name, index) => (index === 0 && root === "static" ? `static ${name}` : name));
  /** @type {Column<HeapType>[]} */
  const columns = [
    { title: "type, and what keeps it alive", value: (type) => type.display, show: (type) => withStack(type.display, pathOf(type)) },
    figures("retained", (type) => type.retained_bytes, size),
    figures("own", (type) => type.bytes, size),
    figures("count", (type) => type.count, grouped),
  ];
  if (heap.growth_bytes !== undefined) columns.push(figures("growth", (type) => type.growth_retained_bytes ?? 0, sizeChange));
  const facts = [
    `${size(heap.bytes)} in ${counted(heap.objects, "object")}`,
    heap.growth_bytes && `${sizeChange(heap.growth_bytes)} since the earlier snapshot`,
    `the snapshot paused the app for ${duration(heap.pause_ms)}`,
    heap.later_unusable > 0 && `${counted(heap.later_unusable, "later snapshot")} left out as incomplete or too large`,
  ];
  return [
    note(facts.filter(Boolean).join(" · ")),
    table(heap.types, columns),
    element("h3", "", "From the roots down"),
    note("Retained bytes would be freed with these objects. Reached bytes also include what they share with others."),
    heapPaths(heap, -1),
  ];
}
