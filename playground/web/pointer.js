// Names the node or pod that is pointed at, by mouse, finger or arrow keys.

/** @import { Frame, Release } from "./types.js" */
import { element, say } from "./dom.js";
import { CELL_NAMES } from "./glyphs.js";

/**
 * Returns a function that keeps the words in step with a frame.
 * @param {"tranche" | "native"} id
 * @param {ReturnType<typeof import("./map.js").layOut>} map
 * @param {Release} release
 */
export function watchPointer(id, { canvas, size, corners, order }, release) {
  const ring = element(`#${id} .ring`);
  const hint = `Point at a ${release.unit === "nodes" ? "node" : "pod"} for its name.`;
  let [place, cells, time] = [-1, "", 0];

  function describe() {
    const state = CELL_NAMES.get(cells[place]);
    if (!state) return hint;
    const { name, zone } = release.places[place];
    const pod = release[id].placements.findLast((it) => it.place === place && it.at <= time)?.pod;
    return `${pod ?? name}${zone === null ? "" : `, zone ${zone}`}: ${state}`;
  }

  function show() {
    say(`#${id} .pointed`, describe());
    ring.hidden = place < 0;
    if (place < 0) return;
    const { x, y } = corners[place];
    Object.assign(ring.style, { left: `${x}px`, top: `${y}px`, width: `${size}px`, height: `${size}px` });
  }

  canvas.onpointermove = canvas.onpointerdown = ({ offsetX, offsetY }) => {
    place = corners.findIndex(({ x, y }) => x <= offsetX && offsetX < x + size && y <= offsetY && offsetY < y + size);
    show();
  };
  canvas.onkeydown = (event) => {
    const row = Math.floor(canvas.clientWidth / size);
    const stride = { ArrowLeft: -1, ArrowRight: 1, ArrowUp: -row, ArrowDown: row }[event.key];
    if (stride === undefined) return;
    event.preventDefault();
    place = place < 0 ? order[0] : (order[order.indexOf(place) + stride] ?? place);
    show();
  };

  return (/** @type {Frame} */ frame, /** @type {number} */ now) => {
    [cells, time] = [frame.cells, now];
    show();
  };
}
