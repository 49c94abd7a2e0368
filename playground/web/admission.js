// The policy's answer, as a diff.

/** @import { Admission, Edit } from "./types.js" */
import { element, make } from "./dom.js";

/** @type {Record<string, string>} */
const CLASSES = { "-": "removed", "+": "added" };

/** @param {Edit} edit */
function hunk({ path, lines, why }) {
  const box = make("div", "", "edit");
  box.append(make("pre", path));
  box.append(...lines.map((line) => make("pre", line, CLASSES[line[0]])));
  box.append(make("p", why));
  return box;
}

/** @param {Admission} admission */
export function showAdmission({ change, edits, warnings }) {
  element("#admission").hidden = false;
  element("#applied").replaceChildren(...change.map(hunk));
  const answer = edits.map(hunk);
  element("#edits").replaceChildren(...(answer.length > 0 ? answer : ["It accepts the update as it is."]));
  element("#warnings").replaceChildren(...warnings.map((warning) => make("li", `Warning: ${warning}`)));
}
