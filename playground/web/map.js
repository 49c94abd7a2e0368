// The map of a fleet, one band for each zone.

/** @import { Release } from "./types.js" */
import { surface } from "./dom.js";
import { GREY, census, drawGlyph } from "./glyphs.js";

const MOST_BANDS = 26;
const LABEL_HEIGHT = 18;
const USUAL_HEIGHT = 260;
const SMALLEST_CELL = 7;
const LARGEST_CELL = 26;

/**
 * @param {Release} release
 * @returns {[string, number[]][]}
 */
function bands({ unit, places }) {
  if (unit === "pods") return [[unit, [...places.keys()]]];
  const zones = [...new Set(places.map((place) => place.zone))].sort().slice(0, MOST_BANDS);
  /** @type {Map<string, number[]>} */
  const members = new Map();
  places.forEach(({ zone }, index) => {
    const label = !zones.includes(zone) ? "other zones" : zone === null ? "no zone" : `zone ${zone}`;
    if (!members.get(label)?.push(index)) members.set(label, [index]);
  });
  return [...members].sort(([a], [b]) => a.localeCompare(b));
}

/**
 * Lays the map out. `draw` takes a frame's cells, and redraws only those that changed.
 * @param {HTMLCanvasElement} canvas
 * @param {Release} release
 */
export function layOut(canvas, release) {
  const width = Math.max(canvas.clientWidth, LARGEST_CELL);
  const zones = bands(release);
  let size = LARGEST_CELL;
  const columns = () => Math.floor(width / size);
  const bandHeight = (/** @type {number[]} */ members) => LABEL_HEIGHT + Math.ceil(members.length / columns()) * size;
  const height = () => zones.reduce((sum, [, members]) => sum + bandHeight(members), 0);
  while (size > SMALLEST_CELL && height() > USUAL_HEIGHT) size -= 1;

  const pen = surface(canvas, width, height());
  pen.fillStyle = GREY;
  /** @type {{x: number, y: number}[]} */
  const corners = new Array(release.places.length);
  let top = 0;
  for (const [label, members] of zones) {
    pen.fillText(label, 2, top + LABEL_HEIGHT - 4);
    members.forEach((place, index) => {
      corners[place] = { x: (index % columns()) * size, y: top + LABEL_HEIGHT + Math.floor(index / columns()) * size };
    });
    top += bandHeight(members);
  }

  let drawn = "";
  const draw = (/** @type {string} */ cells) => {
    if (cells === drawn) return;
    corners.forEach((corner, place) => {
      if (cells[place] !== drawn[place]) drawGlyph(pen, cells[place], corner, size);
    });
    drawn = cells;
    const words = zones.map(([label, members]) => `${label}: ${census(members.map((place) => cells[place]))}`);
    canvas.setAttribute("aria-label", words.join("; "));
  };
  return { canvas, size, corners, order: zones.flatMap(([, members]) => members), draw };
}
