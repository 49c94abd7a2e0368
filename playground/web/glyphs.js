// How each state of a node is drawn. Every state has its own shape as well as its own colour.

import { element, make, surface } from "./dom.js";
import { catalogue } from "./module.js";

export const AMBER = "#d98a00";
export const BLUE = "#1559c9";
export const RED = "#c9251c";
export const GREY = "#566175";

export const CELL_NAMES = new Map(catalogue.cells);

/**
 * By the state's letter in a frame. Paths are on a square of 20 by 20.
 * @type {Record<string, {colour: string, path: Path2D}>}
 */
const GLYPHS = {
  o: { colour: "#a9b4c6", path: new Path2D("M3 3h14v14H3z") },
  r: { colour: AMBER, path: new Path2D("M10 2l9 16H1z") },
  n: { colour: BLUE, path: new Path2D("M2 10a8 8 0 1 0 16 0a8 8 0 1 0-16 0") },
  e: { colour: "#8a2bb8", path: new Path2D("M10 1l9 9-9 9-9-9z") },
  l: { colour: "#8a2bb8", path: new Path2D("M3 3h14v14H3zM7 7v6h6V7z") },
  f: { colour: RED, path: new Path2D("M1 5l4-4 5 5 5-5 4 4-5 5 5 5-4 4-5-5-5 5-4-4 5-5z") },
  d: { colour: "#1b2433", path: new Path2D("M1 7h18v6H1z") },
};

/**
 * @param {CanvasRenderingContext2D} pen
 * @param {string} letter
 * @param {{x: number, y: number}} corner
 * @param {number} size
 */
export function drawGlyph(pen, letter, { x, y }, size) {
  pen.clearRect(x, y, size, size);
  const glyph = GLYPHS[letter];
  if (!glyph) return;
  pen.save();
  pen.transform(size / 20, 0, 0, size / 20, x, y);
  pen.fillStyle = glyph.colour;
  pen.fill(glyph.path);
  pen.restore();
}

export function showLegend() {
  for (const [letter, name] of CELL_NAMES) {
    const canvas = document.createElement("canvas");
    drawGlyph(surface(canvas, 20, 20), letter, { x: 0, y: 0 }, 20);
    const item = make("li", name);
    item.prepend(canvas);
    element("#legend").append(item);
  }
}

/**
 * Counts the cells of one band, for a reader who cannot see them.
 * @param {string[]} letters
 */
export function census(letters) {
  return [...CELL_NAMES]
    .map(([letter, name]) => ({ name, count: letters.filter((it) => it === letter).length }))
    .filter(({ count }) => count > 0)
    .map(({ name, count }) => `${count} ${name}`)
    .join(", ");
}
