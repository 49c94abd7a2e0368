// Sends each change of the draft to the module, and its answer to the views.

/** @import { Answer, Draft, Intervention, Offer } from "./types.js" */
import { copy } from "./clipboard.js";
import { element, find, say } from "./dom.js";
import { draftOf, exampleNamed, hasExampleText, question, wantsOffer, withOffer, withRenewedOffer, withWorkload, withoutApprovalsAfter } from "./draft.js";
import { Drafts, LINKED, OWN } from "./drafts.js";
import { ask } from "./engine.js";
import { Form } from "./form.js";
import { showLegend } from "./glyphs.js";
import { fromLink, toLink } from "./link.js";
import { showFailure, showNothing, showProblem, showRefusal, showRehearsal } from "./outcome.js";
import { showPicker } from "./picker.js";
import { Player } from "./player.js";

const TYPING_MILLISECONDS = 300;
const INVITATION = "Paste your rendered chart below. It stays in this browser.";

const drafts = new Drafts();
const player = new Player();
const form = new Form(change, adopt);
const button = (/** @type {string} */ selector) => find(selector, HTMLButtonElement);
let latest = 0;
/** The entry whose rehearsal is on the stage. */
let staged = "";

/** Stores the drafts. If the browser will not, it asks before they are lost. */
function keep() {
  const saved = drafts.save();
  element("#unsaved").hidden = saved;
  onbeforeunload = saved ? null : (event) => event.preventDefault();
}

/** @param {boolean} busy */
function setBusy(busy) {
  element("main").ariaBusy = String(busy);
  player.busy = busy;
}

/**
 * Makes a draft the current one at once, and shows its rehearsal unless another has followed by then.
 * @param {Draft} draft
 * @param {{delay?: number, time?: number, plays?: boolean, refusal?: string}} how
 * @returns {Promise<void>}
 */
async function rehearse(draft, { delay = 0, time, plays = false, refusal } = {}) {
  const turn = ++latest;
  drafts.current = draft;
  keep();
  form.show(draft);
  player.pause();
  setBusy(true);
  button("#copy").disabled = button("#share").disabled = true;
  for (const selector of ["#copied", "#shared"]) say(selector, "");
  if (delay > 0) await new Promise((resolve) => setTimeout(resolve, delay));
  if (turn !== latest) return;
  showPicker(drafts);
  const answer = await ask(question(draft)).catch((error) => String(error));
  if (turn !== latest) return;
  const renewed = typeof answer === "string" ? undefined : withRenewedOffer(draft, answer);
  if (typeof answer === "string") {
    showFailure(`The rehearsal could not run: ${answer}.`);
  } else if (renewed) {
    return rehearse(renewed, { time, plays });
  } else if (wantsOffer(draft, answer)) {
    return rehearse(withOffer(draft, answer.workloads[0]));
  } else if ("Err" in answer.outcome && answer.outcome.Err.field === "interventions") {
    return rehearse({ ...draft, interventions: draft.interventions.slice(0, -1) }, { time, refusal: answer.outcome.Err.message });
  } else {
    show(draft, answer, time ?? player.time);
    if (refusal) showRefusal(refusal);
  }
  setBusy(false);
  if (plays && typeof answer !== "string" && "Ok" in answer.outcome) player.playOn();
}

/**
 * @param {Draft} draft
 * @param {Answer} answer
 * @param {number} time
 */
function show(draft, answer, time) {
  const { outcome, picked, switches } = answer;
  const problem = "Err" in outcome && draft.workload !== "" ? outcome.Err : undefined;
  form.showAnswer(answer, problem);
  button("#copy").disabled = picked === null;
  if ("Ok" in outcome) {
    showRehearsal(outcome.Ok);
    player.load(outcome.Ok.release, time);
    staged = drafts.entry;
  } else if (problem) {
    if (staged !== drafts.entry) showNothing("");
    showProblem(problem, () => form.goTo(problem));
  } else {
    showNothing(INVITATION);
  }
  button("#share").hidden = !hasExampleText(draft);
  button("#share").disabled = !("Ok" in outcome);
  button("#share").onclick = () => switches && copy(toLink(draft, switches, player.time), "#shared");
}

/** @param {(draft: Draft) => Draft} edit */
function change(edit, typed = false) {
  if (typed) player.seek(0);
  rehearse(withoutApprovalsAfter(edit(drafts.current), -1), { delay: typed ? TYPING_MILLISECONDS : 0 });
}

/**
 * @param {Offer | undefined} from
 * @param {Offer} to
 */
function adopt(from, to) {
  const { rollout, written } = drafts.current;
  if (!from && rollout !== written && rollout !== "") drafts.setAside(drafts.entry);
  rehearse(withWorkload(drafts.current, from, to), { time: 0 });
}

/**
 * @param {string} entry
 * @param {{draft?: Draft, time?: number}} start
 */
function pick(entry, { draft = drafts.of(entry), time } = {}) {
  drafts.entry = entry;
  form.clear();
  player.seek(0);
  return rehearse(draft, { time });
}

/** Returns whether the address held a rehearsal. It is taken out, so that a reload keeps later edits. */
function openLink() {
  const linked = fromLink(location.hash.slice(1));
  if (!linked) return false;
  history.replaceState(null, "", location.pathname + location.search);
  drafts.setAside(LINKED);
  pick(LINKED, linked);
  return true;
}

/** @param {Intervention["act"]} act */
function intervene(act) {
  const at = Math.floor(player.time);
  const draft = act === "approve" ? withoutApprovalsAfter(drafts.current, at) : drafts.current;
  rehearse({ ...draft, interventions: [...draft.interventions, { at, act }] }, { plays: true });
}

const asItBegan = () => draftOf(exampleNamed(drafts.current.example));
const picker = find("#example", HTMLSelectElement);
picker.onchange = () => pick(picker.value);
button("#own").onclick = () => pick(OWN).then(() => form.goTo({ field: "workload", line: 1, message: "" }));
button("#restore").onclick = () => {
  picker.focus();
  drafts.setAside(drafts.entry);
  rehearse(asItBegan(), { time: 0 });
};
button("#approve").onclick = () => {
  element("#play").focus();
  intervene("approve");
};
button("#kill").onclick = () => intervene("killNode");
button("#burst").onclick = () => intervene("burst");
button("#reset").onclick = () => {
  const interventions = hasExampleText(drafts.current) ? asItBegan().interventions : [];
  player.seek(0);
  rehearse({ ...drafts.current, interventions });
};
button("#watch").onclick = () => {
  element("#stage").scrollIntoView();
  element("#play").focus();
  player.seek(0);
  element("#play").click();
};
button("#copy").onclick = () => copy(drafts.current.rollout, "#copied");
onhashchange = openLink;

showLegend();
if (!openLink()) pick(drafts.entry);
