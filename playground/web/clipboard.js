// Hands text to the user.

import { element, make } from "./dom.js";

/**
 * Where the browser refuses, the text is shown and selected.
 * @param {string} text
 * @param {string} selector Where to report.
 */
export async function copy(text, selector) {
  try {
    await navigator.clipboard.writeText(text);
    element(selector).replaceChildren("Copied.");
  } catch {
    const shown = make("pre", text);
    element(selector).replaceChildren("The browser refused. Copy it from here:", shown);
    getSelection()?.selectAllChildren(shown);
  }
}
