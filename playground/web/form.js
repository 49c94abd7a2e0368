// The editors and settings. They show a draft, and hand each change of it on.

/** @import { Answer, Draft, Offer, Problem } from "./types.js" */
import { element, find, make, say } from "./dom.js";
import { COUNTS, FLAGS, SWITCHES, count, secondRendering, withSwitch } from "./draft.js";
import { Editor } from "./editor.js";
import { readManifest, readNodeList } from "./module.js";

const TEXTS = /** @type {const} */ (["workload", "rollout", "next"]);
const CHOICES = /** @type {const} */ (["change", "fault"]);
const FIELDS = [...TEXTS, "image", "fleet"];

const input = (/** @type {string} */ id) => find(`#${id}`, HTMLInputElement);
const select = (/** @type {string} */ id) => find(`#${id}`, HTMLSelectElement);

/** @param {Problem} problem */
export const describe = ({ line, message }) => (line === null ? message : `line ${line}: ${message}`);

export class Form {
  /** @type {Record<string, Editor>} */
  #editors = {};
  #adopt;

  /**
   * @param {(edit: (draft: Draft) => Draft, typed?: boolean) => void} change
   * @param {(from: Offer | undefined, to: Offer) => void} adopt
   */
  constructor(change, adopt) {
    this.#adopt = adopt;
    /** @type {(fields: Partial<Draft>, typed?: boolean) => void} */
    const set = (fields, typed) => change((draft) => ({ ...draft, ...fields }), typed);

    for (const field of TEXTS) {
      const edited = (/** @type {string} */ text) => set({ [field]: text }, true);
      this.#editors[field] = new Editor(element(`#${field}`), edited, async (file) => {
        const text = await readManifest(file, field);
        if ("Err" in text) this.#showBeside(field, text.Err);
        else edited(text.Ok);
      });
    }
    input("image").oninput = () => set({ image: input("image").value.toWellFormed() }, true);
    for (const id of CHOICES) select(id).onchange = () => set({ [id]: select(id).value });
    for (const id of COUNTS) input(id).oninput = () => set({ [id]: count(input(id).valueAsNumber) }, true);
    for (const id of FLAGS) input(id).onchange = () => set({ [id]: input(id).checked });
    for (const id of SWITCHES) input(id).onchange = () => change((draft) => withSwitch(draft, id, input(id).checked));

    const picker = input("node-list");
    picker.onchange = async () => {
      const file = picker.files?.[0];
      if (!file) return;
      const list = await readNodeList(file);
      picker.value = "";
      if ("Err" in list) this.#showBeside("fleet", list.Err);
      else set({ nodeList: { name: file.name, json: list.Ok } });
    };
    element("#unload").onclick = () => {
      picker.focus();
      set({ nodeList: null });
    };
  }

  /** Forgets what could be undone, which belongs to the last draft. */
  clear() {
    Object.values(this.#editors).forEach((editor) => editor.clear());
  }

  /** @param {Draft} draft */
  show(draft) {
    for (const field of /** @type {const} */ (["workload", "rollout"])) this.#editors[field].show(draft[field]);
    if (draft.change !== "image") this.#editors.next.show(secondRendering(draft));
    if (input("image").value !== draft.image) input("image").value = draft.image;
    for (const id of CHOICES) select(id).value = draft[id];
    for (const id of COUNTS) if (count(input(id).valueAsNumber) !== draft[id]) input(id).valueAsNumber = draft[id];
    for (const id of FLAGS) input(id).checked = draft[id];
    element("#by-image").hidden = draft.change !== "image";
    element("#by-rendering").hidden = draft.change === "image";
    input("nodes").disabled = input("zones").disabled = draft.nodeList !== null;
    element("#unload").hidden = draft.nodeList === null;
    say("#unload", `Forget ${draft.nodeList?.name}`);
  }

  /**
   * @param {Answer} answer
   * @param {Problem} [problem]
   */
  showAnswer({ workloads, picked, switches }, problem) {
    const list = element("#workloads");
    const hadFocus = list.contains(document.activeElement);
    const buttons = workloads.map((offer, index) => {
      const button = Object.assign(make("button", offer.title), { ariaPressed: String(index === picked) });
      button.onclick = () => index === picked || this.#adopt(workloads[picked ?? -1], offer);
      return button;
    });
    list.replaceChildren(...buttons);
    if (hadFocus) buttons[picked ?? 0]?.focus();

    for (const id of SWITCHES) Object.assign(input(id), { checked: switches?.[id] ?? false, indeterminate: !switches });
    if (switches?.perNode === false) input("pinning").checked = false;
    input("stageConfig").disabled = !switches;
    input("preflight").disabled = input("pinning").disabled = !switches?.perNode;
    for (const field of FIELDS) this.#showBeside(field, problem?.field === field ? problem : undefined);
  }

  /**
   * Moves to where a problem can be put right.
   * @param {Problem} problem
   */
  goTo({ field, line }) {
    if (field in this.#editors) this.#editors[field].goTo(line ?? 1);
    else if (field === "fleet") input("node-list").focus();
    else element(element("#by-image").hidden ? "#fault" : "#image").focus();
  }

  /**
   * @param {string} field
   * @param {Problem} [problem]
   */
  #showBeside(field, problem) {
    const place = element(`#${field}-problem`);
    place.replaceChildren(problem ? describe(problem) : "");
    if (problem?.line && field in this.#editors) {
      place.append(Object.assign(make("button", "Go to it"), { onclick: () => this.goTo(problem) }));
    }
    document.getElementById(field)?.classList.toggle("invalid", Boolean(problem));
    this.#editors[field]?.mark(problem);
  }
}
