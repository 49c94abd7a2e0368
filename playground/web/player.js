// Plays, steps and scrubs through a recorded release.

/** @import { Release } from "./types.js" */
import { element, find, say } from "./dom.js";
import { showLane } from "./lane.js";
import { duration, frameAt } from "./time.js";
import { showTimeline } from "./timeline.js";

/** How long a whole recording plays for. */
const MILLISECONDS = 10_000;

export class Player {
  time = 0;
  /** @type {Release | null} */
  #release = null;
  /** @type {number[]} */
  #instants = [];
  #end = 1;
  /** @type {((time: number) => void)[]} */
  #views = [];
  #animation = 0;
  #busy = false;
  #playsWhenReady = false;
  #scrub = find("#scrub", HTMLInputElement);

  constructor() {
    element("#play").onclick = () => (this.#animation ? this.pause() : this.#playOrReplay());
    element("#back").onclick = () => this.#move(this.#instants.findLast((at) => at < this.time) ?? 0);
    element("#forward").onclick = () => this.#move(this.#instants.find((at) => at > this.time) ?? this.#end);
    this.#scrub.oninput = () => this.#move(this.#scrub.valueAsNumber);
    // A phone changes the height as it scrolls, and only the width matters.
    let width = innerWidth;
    addEventListener("resize", () => {
      if (width !== innerWidth) this.#layOut();
      width = innerWidth;
    });
  }

  /**
   * While a newer recording is on its way, this one is neither played nor moved through, and no gate is opened.
   * @param {boolean} busy
   */
  set busy(busy) {
    this.#busy = busy;
    this.#draw();
    if (!busy && this.#playsWhenReady) this.#playOrReplay();
  }

  /**
   * @param {Release | null} release
   * @param {number} time
   */
  load(release, time) {
    this.pause();
    this.#release = release;
    element("#stage").hidden = !release;
    if (!release) return;
    const moments = [...release.tranche.frames, ...release.tranche.marks, ...release.native.frames];
    this.#instants = moments.map(({ at }) => at).sort((a, b) => a - b);
    this.#end = Math.max(1, this.#instants.at(-1) ?? 0);
    this.#scrub.max = String(this.#end);
    this.time = Math.min(time, this.#end);
    this.#layOut();
  }

  /** Plays to the end, or to the gate that nobody has approved. */
  #play() {
    this.pause();
    const frames = this.#release?.tranche.frames ?? [];
    const gate = frames[frames.findLastIndex((frame) => !frame.awaitsApproval) + 1];
    const stop = gate && gate.at > this.time ? gate.at : this.#end;
    const [from, began] = [this.time, performance.now()];
    const tick = () => {
      this.time = Math.min(stop, from + ((performance.now() - began) / MILLISECONDS) * this.#end);
      this.#draw();
      if (this.time < stop) this.#animation = requestAnimationFrame(tick);
      else this.pause();
    };
    this.#animation = requestAnimationFrame(tick);
    say("#play", "Pause");
  }

  /** Plays, unless the release stands at a gate. */
  playOn() {
    if (!this.#atGate) this.#play();
  }

  pause() {
    cancelAnimationFrame(this.#animation);
    this.#animation = 0;
    say("#play", "Play");
  }

  /** @param {number} time */
  seek(time) {
    this.pause();
    this.time = time;
    this.#draw();
  }

  get #atGate() {
    return this.#release !== null && frameAt(this.#release.tranche.frames, this.time).awaitsApproval;
  }

  /** @param {number} time */
  #move(time) {
    this.seek(this.#busy ? this.time : time);
  }

  #playOrReplay() {
    this.#playsWhenReady = this.#busy;
    if (this.#busy) return;
    if (this.time >= this.#end) this.time = 0;
    this.#play();
  }

  #layOut() {
    if (!this.#release) return;
    say("#chart-title", this.#release.unit === "nodes" ? "Nodes with a ready pod" : "Ready pods");
    this.#views = [
      showLane("tranche", this.#release),
      showLane("native", this.#release),
      showTimeline(this.#release, this.#end, (time) => this.#move(time)),
    ];
    this.#draw();
  }

  #draw() {
    if (!this.#release) return;
    this.#views.forEach((view) => view(this.time));
    this.#scrub.value = String(Math.floor(this.time));
    this.#scrub.ariaValueText = duration(this.time);
    say("#clock", duration(this.time));
    find("#approve", HTMLButtonElement).disabled = this.#busy || !this.#atGate;
  }
}
