//! Replays the history of one workload: its template, its stable revision and its gates.

use super::gates::{Gates, StepPods};
use super::record::{Object, Pod, Record, Rollout};
use super::report::Report;
use super::state::State;
use super::steps::Step;
use super::workload::Workload;

/// What differs between kinds: how pods are counted, and which of their changes are judged.
pub trait Ledger<'a> {
    /// The workload is new, or has a new template.
    fn begin_release(&mut self, state: &State<'a>, workload: &'a Workload);

    /// Takes in any record, once `state` has.
    fn note(&mut self, state: &mut State<'a>, record: &'a Record);

    /// The pods that are not terminating, and whether each has the workload's template.
    fn pods(&self, state: &State<'a>) -> impl Iterator<Item = (&'a Pod, bool)>;

    /// How many pods a whole release replaces.
    fn total(&self, state: &State<'a>) -> usize;

    fn step_pods(&self, state: &State<'a>, step: &Step) -> StepPods;

    /// Whether the release has already taken as many pods as a step asks for.
    fn meets(&self, state: &State<'a>, step: &Step) -> bool;

    /// Judges what is left at the end.
    fn finish(&self, _state: &mut State<'a>) {}
}

/// Replays the workload that has the kind and name of `subject`.
pub fn replay<'a>(
    subject: &Workload,
    records: &'a [Record],
    mut state: State<'a>,
    mut ledger: impl Ledger<'a>,
) -> Report {
    for record in records {
        let uid = record.uid.as_str();
        state.now = state.now.max(record.seen);
        open_gates(&mut state, &ledger);
        match &record.object {
            Some(Object::Node(node)) => drop(state.nodes.insert(uid, node)),
            Some(Object::Workload(it)) if (it.kind, &it.name) == (subject.kind, &subject.name) => {
                workload_changed(&mut state, &mut ledger, record, it);
            }
            Some(Object::Rollout(rollout)) => rollout_changed(&mut state, &ledger, uid, rollout),
            Some(_) => {}
            None => {
                state.nodes.remove(uid);
                state.rollouts.remove(uid);
                if state.workload.take_if(|(it, _)| it.uid == uid).is_some() {
                    state.stable = None;
                }
            }
        }
        ledger.note(&mut state, record);
        note_stable(&mut state, &ledger);
    }
    ledger.finish(&mut state);
    state.report
}

fn open_gates<'a>(state: &mut State<'a>, ledger: &impl Ledger<'a>) {
    let mut gates = state.gates;
    if let Some(rollout) = state.rollout() {
        let pods = |step: &Step| ledger.step_pods(state, step);
        gates.pass_timed(rollout, state.now, pods);
    }
    if let Some(rollout) = state.running_rollout() {
        gates.follow(&rollout.steps, state.is_promoted());
    }
    state.gates = gates;
}

fn workload_changed<'a>(
    state: &mut State<'a>,
    ledger: &mut impl Ledger<'a>,
    record: &'a Record,
    workload: &'a Workload,
) {
    let before = state.workload.replace((record, workload));
    match before.filter(|(_, before)| before.revision == workload.revision) {
        None => {
            let window = state.rollout().and_then(|rollout| rollout.rollback_window);
            let is_back = |(revision, since): &mut (&str, f64)| {
                *revision == workload.revision
                    && window.is_some_and(|window| state.now < *since + window)
            };
            if let Some((revision, _)) = state.previous_stable.take_if(is_back) {
                state.stable = Some(revision);
            }
            state.first_generation = workload.generation;
            state.gates = Gates::new(state.earliest());
            ledger.begin_release(state, workload);
        }
        // A hold that is ended by hand, or before the last step, releases nothing.
        Some((_, before)) => {
            let ended = before.held && !workload.held && state.is_managed();
            if ended && state.gates.are_open_to(ledger.total(state)) && !state.is_on_stable() {
                let previous = state.stable.replace(&workload.revision);
                state.previous_stable = previous.map(|previous| (previous, state.now));
            }
        }
    }
}

/// An approval counts only if it is written while its gate is the one on offer.
fn rollout_changed<'a>(
    state: &mut State<'a>,
    ledger: &impl Ledger<'a>,
    uid: &'a str,
    rollout: &'a Rollout,
) {
    let before = state.rollouts.insert(uid, rollout);
    let rules = state.rollout().is_some_and(|it| it.name == rollout.name);
    let Some(before) = before.filter(|_| rules) else {
        return;
    };
    let mut gates = state.gates;
    let is_met = |step: &Step| ledger.meets(state, step);
    gates.follow_edit(&before.steps, &rollout.steps, is_met);
    if before.approval != rollout.approval
        && rollout.gate == Some((rollout.approval.clone(), gates.step))
    {
        gates.pass(state.earliest());
    }
    state.gates = gates;
}

/// A held template is not stable even on every pod, as its last gate may still be shut.
fn note_stable<'a>(state: &mut State<'a>, ledger: &impl Ledger<'a>) {
    let on_dead_node = |pod: &Pod| state.node(&pod.node).is_some_and(|node| !node.ready);
    if let Some(workload) = state.workload()
        && !workload.held
        && !state.is_on_stable()
        && ledger
            .pods(state)
            .all(|(pod, updated)| updated || on_dead_node(pod))
    {
        state.stable = Some(&workload.revision);
    }
}
