// The policy's answer, as a diff.

/** @import { Admission, Edit } from "./types.js" */
import { element, make } from "./dom.js";

/** @param {Edit} edit */
function hunk({ path, before, after, why }) {
  const box = make("div", "", "edit");
  box.append(make("pre", path));
  if (before !== null) box.append(make("pre", `- ${before}`, "removed"));
  if (after !== null) box.append(make("pre", `+ ${after}`, "added"));
  box.append(make("p", why));
  return box;
}

/** @param {Admission} admission */
export function showAdmission({ change, edits, refusal, warnings }) {
  element("#admission").hidden = false;
  element("#applied").replaceChildren(...change.map(hunk));
  const answer = refusal === null ? edits.map(hunk) : [make("p", `Refused: ${refusal}`, "problem")];
  element("#edits").replaceChildren(...(answer.length > 0 ? answer : ["It accepts the update as it is."]));
  element("#warnings").replaceChildren(...warnings.map((warning) => make("li", `Warning: ${warning}`)));
}
