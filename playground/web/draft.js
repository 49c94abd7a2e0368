// What the user has set for one rehearsal, and the question that it makes.

/** @import { Answer, Draft, Example, Intervention, Offer, Question } from "./types.js" */
import { catalogue, setSwitch } from "./module.js";

export const COUNTS = /** @type {const} */ (["nodes", "zones", "podStart"]);
export const FLAGS = /** @type {const} */ (["pinning", "reloads"]);
/** The switches that are fields of the Rollout. */
export const SWITCHES = /** @type {const} */ (["stageConfig", "preflight"]);

/** @type {Draft} */
export const BLANK = {
  example: null,
  workload: "",
  rollout: "",
  written: "",
  offered: "",
  others: {},
  change: "image",
  image: "",
  next: null,
  fault: "crashesLater",
  nodes: 60,
  zones: 3,
  podStart: 10,
  nodeList: null,
  pinning: true,
  reloads: false,
  interventions: [],
};

/** @param {string | null} id */
export const exampleNamed = (id) => catalogue.examples.find((example) => example.id === id);

/**
 * @param {Example | undefined} example
 * @returns {Draft}
 */
export function draftOf(example) {
  if (!example) return BLANK;
  const { id, workload, rollout, image, edit, fault, nodes, pinning, reloads, interventions } = example;
  const change = edit ? "rendering" : "image";
  return { ...BLANK, example: id, written: rollout, change, workload, rollout, image, fault, nodes, pinning, reloads, interventions };
}

/** @param {Draft} draft */
export function secondRendering({ example, workload, next }) {
  const edit = exampleNamed(example)?.edit;
  return next ?? (edit ? workload.replace(...edit) : workload);
}

/**
 * @param {Draft} draft
 * @param {Offer} offer
 * @returns {Draft}
 */
export const withOffer = (draft, { rollout, image }) => ({ ...draft, rollout, written: rollout, offered: rollout, image, interventions: [] });

/**
 * Picks another workload, as it was left if it has been picked before.
 * @param {Draft} draft
 * @param {Offer | undefined} from
 * @param {Offer} to
 * @returns {Draft}
 */
export function withWorkload(draft, from, to) {
  const { rollout, written, offered, image, interventions } = draft;
  const others = from ? { ...draft.others, [from.title]: { rollout, written, offered, image, interventions } } : draft.others;
  return { ...withOffer(draft, to), ...others[to.title], others };
}

/**
 * If the page wrote the Rollout and would now write another, as for a larger fleet, the draft with that one. Each switch
 * stays as it is.
 * @param {Draft} draft
 * @param {Answer} answer
 * @returns {Draft | undefined}
 */
export function withRenewedOffer(draft, { workloads, picked, switches }) {
  const offer = workloads[picked ?? -1];
  if (!offer || !switches || draft.offered === "" || draft.offered === offer.rollout || draft.rollout !== draft.written) return undefined;
  const renewed = { ...draft, rollout: offer.rollout, written: offer.rollout, offered: offer.rollout };
  const wasSwitched = (/** @type {typeof SWITCHES[number]} */ name) => withSwitch({ ...draft, rollout: draft.offered }, name, switches[name]).rollout !== draft.offered;
  return SWITCHES.filter(wasSwitched).reduce((so, name) => withSwitch(so, name, switches[name]), renewed);
}

/**
 * Whether the Rollout names none of the chart's workloads, and holds none of the user's work.
 * @param {Draft} draft
 * @param {Answer} answer
 */
export function wantsOffer({ rollout, written }, { workloads: [offer], picked }) {
  return offer !== undefined && picked === null && rollout === written && rollout !== offer.rollout;
}

/**
 * A Rollout that has a problem is left as it is.
 * @param {Draft} draft
 * @param {string} name
 * @param {boolean} on
 * @returns {Draft}
 */
export function withSwitch(draft, name, on) {
  const result = setSwitch(draft.rollout, name, on);
  if ("Err" in result) return draft;
  return { ...draft, rollout: result.Ok, written: draft.rollout === draft.written ? result.Ok : draft.written };
}

/**
 * An approval is for the gate that the user saw. From this time on, the gates may be others.
 * @param {Draft} draft
 * @param {number} time
 * @returns {Draft}
 */
export function withoutApprovalsAfter(draft, time) {
  return { ...draft, interventions: draft.interventions.filter(({ at, act }) => act !== "approve" || at <= time) };
}

/**
 * Whether all its text is its example's, however the switches stand.
 * @param {Draft} draft
 */
export function hasExampleText(draft) {
  const example = draftOf(exampleNamed(draft.example));
  const allOn = (/** @type {Draft} */ it) => SWITCHES.reduce((so, name) => withSwitch(so, name, true), it).rollout;
  const texts = /** @type {const} */ (["workload", "change", "image", "nodeList"]);
  return (
    draft.example !== null &&
    texts.every((key) => draft[key] === example[key]) &&
    secondRendering(draft) === secondRendering(example) &&
    (draft.rollout === example.rollout || allOn(draft) === allOn(example))
  );
}

/**
 * Whether its example's title and story are still true of it.
 * @param {Draft} draft
 */
export function followsStory(draft) {
  const example = draftOf(exampleNamed(draft.example));
  const settings = /** @type {const} */ (["fault", ...COUNTS, "reloads"]);
  const happens = (/** @type {Intervention} */ { at, act }) => draft.interventions.some((it) => it.at === at && it.act === act);
  return settings.every((key) => draft[key] === example[key]) && example.interventions.every(happens) && hasExampleText(draft);
}

/**
 * What is not a count becomes 0, which the module refuses with the range that it takes.
 * @param {number} value
 */
export const count = (value) => (value === value >>> 0 ? value : 0);

/**
 * @param {Draft} draft
 * @returns {Question}
 */
export function question(draft) {
  const { workload, rollout, image, fault, nodes, zones, podStart, interventions, pinning, reloads } = draft;
  return {
    request: { workload, rollout, image, fault, nodes, zones, podStart, interventions },
    options: { next: draft.change === "image" ? null : secondRendering(draft), pinning, reloads },
    nodeList: draft.nodeList?.json,
  };
}
