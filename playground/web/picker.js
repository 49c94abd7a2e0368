// The list of drafts, and the story of the one that is picked.

import { element, find, say } from "./dom.js";
import { exampleNamed, followsStory } from "./draft.js";
import { OWN } from "./drafts.js";

/** @param {import("./drafts.js").Drafts} drafts */
export function showPicker(drafts) {
  const picker = find("#example", HTMLSelectElement);
  const title = (/** @type {string} */ entry) => {
    const draft = drafts.of(entry);
    const example = exampleNamed(draft.example);
    const edited = example && drafts.has(entry) && !followsStory(draft);
    const label = entry === OWN || exampleNamed(entry) ? "" : `${entry}: `;
    return `${label}${edited ? "Edited: " : ""}${example?.title ?? "Your own chart"}`;
  };
  drafts.entries.forEach((entry, index) => {
    const option = (picker.options[index] ??= new Option());
    Object.assign(option, { value: entry, text: title(entry) });
  });
  picker.value = drafts.entry;

  const example = exampleNamed(drafts.current.example);
  const story = followsStory(drafts.current) ? example?.story : undefined;
  say("#story", story ?? "Your own rehearsal, from the settings below.");
  element("#restore").hidden = !example || story !== undefined;
  element("#own").hidden = drafts.entry === OWN;
}
