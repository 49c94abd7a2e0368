// Availability over time, the moments at which Tranche's step or phase changes, and what the user did.

/** @import { Frame, Release } from "./types.js" */
import { element, find, make, surface } from "./dom.js";
import { AMBER, BLUE, GREY, RED } from "./glyphs.js";
import { duration } from "./time.js";

const HEIGHT = 110;
const MARGIN = 8;
const TOP = 20;
const AXIS = 44;

/** @param {Frame[]} frames */
function milestones(frames) {
  const name = (/** @type {Frame} */ { step, phase }) => {
    if (step !== null) return `step ${step}, ${phase}`;
    return phase === "Healthy" ? "no release under way" : `${phase}`;
  };
  const changes = frames.filter((frame, index) => index === 0 || name(frame) !== name(frames[index - 1]));
  return changes.filter((frame) => frame.at > 0 || frame.step !== null).map((frame) => ({ ...frame, name: name(frame) }));
}

/**
 * Returns a function that moves the cursor to a time.
 * @param {Release} release
 * @param {number} end
 * @param {(time: number) => void} seek
 */
export function showTimeline({ tranche, native }, end, seek) {
  const canvas = find("#chart", HTMLCanvasElement);
  const width = Math.max(canvas.clientWidth, 4 * AXIS);
  const x = (/** @type {number} */ time) => AXIS + (time / end) * (width - 2 * AXIS);
  const y = (/** @type {number} */ missing) => TOP + missing * (HEIGHT - TOP - MARGIN);
  const chart = document.createElement("canvas");
  const pen = surface(chart, width, HEIGHT);

  const marks = milestones(tranche.frames);
  pen.fillStyle = "#f2f4f8";
  pen.fillRect(x(0), y(0), width - AXIS, y(1) - y(0));
  pen.fillStyle = GREY;
  pen.fillText("100%", 0, y(0) + 4);
  pen.fillText("0%", 0, y(1) + 4);
  marks.forEach(({ at, step }, index) => {
    if (step === null || step === marks[index - 1]?.step) return;
    pen.clearRect(x(at), 0, width, TOP - 1);
    pen.fillRect(x(at), 2, 1, y(1) - 2);
    pen.fillText(`step ${step}`, x(at) + 5, 12);
  });

  /** @type {[Frame[], string, number[]][]} */
  const lines = [[native.frames, RED, [6, 4]], [tranche.frames, BLUE, []]];
  for (const [frames, colour, dashes] of lines) {
    pen.beginPath();
    frames.forEach(({ at, withoutPod, nodes }, index) => {
      pen.lineTo(x(at), y(withoutPod / nodes));
      pen.lineTo(index + 1 < frames.length ? x(frames[index + 1].at) : width, y(withoutPod / nodes));
    });
    pen.setLineDash(dashes);
    pen.strokeStyle = colour;
    pen.lineWidth = 2;
    pen.stroke();
  }

  pen.fillStyle = AMBER;
  for (const { at } of tranche.marks) pen.fill(new Path2D(`M${x(at)} ${HEIGHT - 10}l6 10h-12z`));

  const acts = tranche.marks.map(({ at, label }) => ({ at, name: label, kind: "act" }));
  const moments = [...acts, ...marks.map(({ at, name }) => ({ at, name, kind: "" }))].sort((a, b) => a.at - b.at);
  element("#milestones").replaceChildren(
    ...moments.map(({ at, name, kind }) => {
      const [item, button] = [make("li", ""), make("button", `${duration(at)}: ${name}`, kind)];
      button.onclick = () => seek(at);
      item.append(button);
      return item;
    }),
  );

  const screen = surface(canvas, width, HEIGHT);
  return (/** @type {number} */ time) => {
    screen.clearRect(0, 0, width, HEIGHT);
    screen.drawImage(chart, 0, 0, width, HEIGHT);
    screen.fillStyle = "#ffffff99";
    if (time < end) screen.fillRect(x(time), 0, width, HEIGHT);
    screen.fillStyle = GREY;
    screen.fillRect(x(time) - 1, TOP - 4, 2, HEIGHT);
  };
}
