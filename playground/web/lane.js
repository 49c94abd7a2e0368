// One of the two clusters: its map, and its state in words.

/** @import { Frame, Recording, Release } from "./types.js" */
import { find, say } from "./dom.js";
import { layOut } from "./map.js";
import { watchPointer } from "./pointer.js";
import { duration, frameAt } from "./time.js";

const NATIVE =
  "Kubernetes has no steps, and never goes back. It replaces pods as fast as they become available, and changes a ConfigMap for all of them at once.";

/**
 * @param {Recording} recording
 * @param {string} unit
 */
function totals({ totals: { duration: seconds, mostWithoutPod, approvalsAssumed, cutShort } }, unit) {
  const time = `${cutShort ? "Still going after" : "Settles after"} ${duration(seconds)}`;
  const assumption = approvalsAssumed > 0 ? ", if you approve at once" : "";
  const lacking = unit === "nodes" ? "nodes" : "replicas";
  return `${time}${assumption}. At the worst moment, ${lacking} without a ready pod: ${mostWithoutPod}.`;
}

/**
 * Returns a function that shows the cluster at a time.
 * @param {"tranche" | "native"} id
 * @param {Release} release
 */
export function showLane(id, release) {
  const recording = release[id];
  const map = layOut(find(`#${id} canvas`, HTMLCanvasElement), release);
  const showPointed = watchPointer(id, map, release);
  say(`#${id} .totals`, totals(recording, release.unit));

  /** @type {Frame | undefined} */
  let shown;
  return (/** @type {number} */ time) => {
    const frame = frameAt(recording.frames, time);
    showPointed(frame, time);
    if (frame === shown) return;
    shown = frame;
    map.draw(frame.cells);
    say(`#${id} .headline`, frame.headline);
    say(`#${id} .census`, frame.census);
    say(`#${id} .status`, id === "native" ? NATIVE : frame.message);
  };
}
