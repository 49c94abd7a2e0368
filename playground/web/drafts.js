// One draft for each entry of the picker, kept for as long as the tab is open.

/** @import { Draft } from "./types.js" */
import { BLANK, draftOf, exampleNamed, hasExampleText } from "./draft.js";
import { catalogue } from "./module.js";

/** The entries beside the examples. All but the first are their own labels. */
export const OWN = "own";
export const LINKED = "From a link";
const ASIDE = "Set aside";

const KEY = "tranche-playground";

export class Drafts {
  /** The entry that is picked. */
  entry = catalogue.examples[0].id;
  /** @type {Record<string, Draft>} */
  #kept = {};

  constructor() {
    try {
      const { entry, kept } = JSON.parse(sessionStorage.getItem(KEY) ?? "");
      this.#kept = { ...kept };
      if (this.entries.includes(entry)) this.entry = entry;
    } catch {
      // This is a first visit, or the browser keeps nothing.
    }
  }

  /** @param {string} entry */
  has(entry) {
    return Object.hasOwn(this.#kept, entry);
  }

  /**
   * @param {string} entry
   * @returns {Draft}
   */
  of(entry) {
    return this.has(entry) ? { ...BLANK, ...this.#kept[entry] } : draftOf(exampleNamed(entry));
  }

  get current() {
    return this.of(this.entry);
  }

  set current(draft) {
    this.#kept[this.entry] = draft;
  }

  /** The examples, the user's own chart, and then whatever else is kept. */
  get entries() {
    return [...new Set([...catalogue.examples.map(({ id }) => id), OWN, ...Object.keys(this.#kept)])];
  }

  /**
   * Gives a draft that is about to be replaced an entry of its own, if it has any text of the user's.
   * @param {string} entry
   */
  setAside(entry) {
    if (!this.has(entry) || hasExampleText(this.of(entry))) return;
    const count = this.entries.filter((it) => it.startsWith(ASIDE)).length;
    this.#kept[`${ASIDE} ${count + 1}`] = this.of(entry);
  }

  /** Returns whether the browser took them whole. If it has no room for the node lists, the texts are kept without. */
  save() {
    const withoutLists = () => Object.fromEntries(Object.entries(this.#kept).map(([entry, draft]) => [entry, { ...draft, nodeList: null }]));
    if (this.#store(this.#kept)) return true;
    this.#store(withoutLists());
    return false;
  }

  /** @param {Record<string, Draft>} kept */
  #store(kept) {
    try {
      sessionStorage.setItem(KEY, JSON.stringify({ entry: this.entry, kept }));
      return true;
    } catch {
      return false;
    }
  }
}
