// A rehearsal of an example, as the fragment of a link. It holds settings, and never text.

/** @import { Draft, Intervention, Switches } from "./types.js" */
import { find } from "./dom.js";
import { COUNTS, FLAGS, SWITCHES, count, draftOf, exampleNamed, withSwitch } from "./draft.js";

const ACT = /(approve|killNode|burst)\.(\d{1,9})/g;

/**
 * @param {Draft} draft
 * @param {Switches} switches
 * @param {number} time
 */
export function toLink(draft, switches, time) {
  const settings = new URLSearchParams({ example: draft.example ?? "", fault: draft.fault });
  for (const key of [...COUNTS, ...FLAGS]) settings.set(key, String(draft[key]));
  for (const key of SWITCHES) settings.set(key, String(switches[key]));
  settings.set("acts", draft.interventions.map(({ act, at }) => `${act}.${at}`).join("-"));
  settings.set("at", String(Math.floor(time)));
  return new URL(`#${settings}`, location.href).href;
}

/**
 * A setting that is missing keeps the example's value.
 * @param {string} fragment
 * @returns {{draft: Draft, time: number} | null}
 */
export function fromLink(fragment) {
  const settings = new URLSearchParams(fragment);
  const example = exampleNamed(settings.get("example"));
  if (!example) return null;
  let draft = draftOf(example);
  const given = (/** @type {string} */ key) => settings.has(key);
  for (const key of COUNTS.filter(given)) draft[key] = count(Number(settings.get(key)));
  for (const key of FLAGS.filter(given)) draft[key] = settings.get(key) === "true";
  for (const key of SWITCHES.filter(given)) draft = withSwitch(draft, key, settings.get(key) === "true");
  const faults = [...find("#fault", HTMLSelectElement).options].map(({ value }) => value);
  draft.fault = faults.find((fault) => fault === settings.get("fault")) ?? draft.fault;
  const acts = settings.get("acts")?.matchAll(ACT);
  if (acts) draft.interventions = [...acts].map(([, act, at]) => /** @type {Intervention} */ ({ act, at: Number(at) }));
  return { draft, time: count(Number(settings.get("at"))) };
}
