// Model time.

/** @import { Frame } from "./types.js" */

/**
 * As a Rollout's messages write it.
 * @param {number} seconds
 */
export function duration(seconds) {
  const parts = { h: seconds / 3600, m: (seconds / 60) % 60, s: seconds % 60 };
  const shown = Object.entries(parts).filter(([, count]) => count >= 1);
  return shown.map(([unit, count]) => Math.floor(count) + unit).join("") || "0s";
}

/**
 * @param {Frame[]} frames
 * @param {number} time
 */
export function frameAt(frames, time) {
  return frames.findLast((frame) => frame.at <= time) ?? frames[0];
}
