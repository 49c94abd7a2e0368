// What is said of a rehearsal outside its stage.

/** @import { Problem, Rehearsal } from "./types.js" */
import { showAdmission } from "./admission.js";
import { element, make, say } from "./dom.js";
import { describe } from "./form.js";

/** @type {Record<string, string>} */
const NAMES = { workload: "chart", rollout: "Rollout", next: "second rendering", image: "change" };
const RESULTS = ["#stage", "#admission", "#remarks", "#summary"];

/** @param {boolean} stale */
function markStale(stale) {
  for (const selector of RESULTS) element(selector).inert = stale;
}

/** @param {string} notice */
export function showNothing(notice) {
  for (const selector of RESULTS) element(selector).hidden = true;
  say("#notice", notice);
}

/**
 * The last rehearsal stays, dimmed.
 * @param {string} notice
 */
export function showFailure(notice) {
  markStale(true);
  say("#notice", element("#stage").hidden ? notice : `${notice} The rehearsal below is out of date.`);
}

/**
 * @param {Problem} problem
 * @param {() => void} goTo
 */
export function showProblem(problem, goTo) {
  showFailure(`Problem in the ${NAMES[problem.field] ?? problem.field}: ${describe(problem).replace(/[^.?]$/, "$&.")}`);
  element("#notice").append(Object.assign(make("button", "Go to it"), { onclick: goTo }));
}

/** @param {string} why */
export function showRefusal(why) {
  say("#notice", `That was not done: ${why}.`);
  element("#notice").scrollIntoView({ block: "nearest" });
}

/** @param {Rehearsal} rehearsal */
export function showRehearsal({ admission, release, warnings, notes }) {
  markStale(false);
  say("#notice", "");
  showAdmission(admission);
  const remarks = [...warnings.map((text) => make("li", `Warning: ${text}`, "warning")), ...notes.map((text) => make("li", text))];
  element("#remarks").replaceChildren(...remarks);
  element("#remarks").hidden = remarks.length === 0;
  element("#summary").hidden = !release;
  if (!release) return;
  const assumption = release.tranche.totals.approvalsAssumed > 0 ? ", if you approve each step" : "";
  say("#tranche-ending", `With Tranche${assumption}: ${release.tranche.ending}`);
  say("#native-ending", `Without: ${release.native.ending}`);
}
