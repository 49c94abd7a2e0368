//! Counts a DaemonSet's nodes, and judges each replacement as it begins.

use std::collections::{HashMap, HashSet};

use super::exemptions::Exemption;
use super::gates::StepPods;
use super::pods::{PodChange, Pods};
use super::record::{Node, Pod, Record};
use super::replay::Ledger;
use super::sizes::Sizes;
use super::state::State;
use super::steps::Step;
use super::workload::Workload;

pub struct DaemonSet<'a> {
    pods: Pods<'a>,
    /// By template generation, which pods carry as a label.
    revisions: HashMap<&'a str, &'a str>,
    release: Release<'a>,
}

/// What has happened since the template last changed.
#[derive(Default)]
struct Release<'a> {
    nodes: Sizes,
    /// The nodes where the template was ready already.
    head_start: HashSet<&'a str>,
    replaced: HashSet<&'a str>,
    /// The step and the time of the latest replacement.
    last_move: Option<(usize, f64)>,
    /// Dead through no fault of the release, and so free of the budget.
    skipped: HashSet<&'a str>,
    /// Replaced, but with no kubelet to run the new pod.
    lost: HashSet<&'a str>,
    /// The nodes whose pod was failing, or that were NotReady, when the template changed.
    down: HashSet<&'a str>,
}

impl<'a> Ledger<'a> for DaemonSet<'a> {
    fn begin_release(&mut self, state: &State<'a>, workload: &'a Workload) {
        self.revisions
            .insert(&workload.template_generation, &workload.revision);
        let ahead = self.pods.live().filter(|pod| {
            let alone = self.pods.live_on(&pod.node).count() == 1;
            alone && self.is_updated(state, pod) && pod.ready_since.is_some()
        });
        self.release = Release {
            nodes: Sizes::exactly(state.nodes.len()),
            head_start: ahead.map(|pod| pod.node.as_str()).collect(),
            skipped: dead_nodes(state).collect(),
            down: self
                .pods
                .live()
                .filter(|pod| is_down(state, pod))
                .map(|pod| pod.node.as_str())
                .collect(),
            ..Release::default()
        };
    }

    fn note(&mut self, state: &mut State<'a>, record: &'a Record) {
        self.release.nodes.note(state.nodes.len(), state.exemptions);
        if let Some(workload) = state.workload() {
            self.revisions
                .insert(&workload.template_generation, &workload.revision);
        }
        let (Some(change), Some(workload)) = (self.pods.note(record), state.workload()) else {
            return;
        };
        let (PodChange::Created(pod)
        | PodChange::Changed { now: pod, .. }
        | PodChange::Deleted(pod)) = change;
        // A node that reports NotReady may need the pod, so it does not wait for a step.
        let is_let_in = matches!(change, PodChange::Created(_))
            && self.pods.end_wait(&pod.node)
            && workload.held
            && state.node(&pod.node).is_some_and(|node| node.ready);
        let node_deleted = state.node(&pod.node).is_none();
        if state.is_evicted(record)
            || node_deleted && state.exemptions.grant(Exemption::NodeDeleted)
        {
            return;
        }
        match change {
            PodChange::Deleted(_) => self.deleted(state, record, pod),
            _ if !state.is_managed() => {}
            PodChange::Changed { before, .. } if before.lent && !pod.lent => {
                self.release.replaced.remove(pod.node.as_str());
            }
            PodChange::Changed { before, .. } if pod.lent && !before.lent => {
                self.surged(state, record, pod, workload);
            }
            PodChange::Created(_) if self.is_updated(state, pod) => {
                if !workload.held && self.pods.live_on(&pod.node).count() > 1 {
                    self.surged(state, record, pod, workload);
                } else if is_let_in || !state.exemptions.grant(Exemption::CreatedFromTemplate) {
                    self.judge_step(state, pod);
                }
            }
            _ => {}
        }
    }

    fn pods(&self, state: &State<'a>) -> impl Iterator<Item = (&'a Pod, bool)> {
        let pods = self.pods.live();
        pods.filter(|pod| state.node(&pod.node).is_some())
            .map(|pod| (pod, self.is_updated(state, pod)))
    }

    fn total(&self, _: &State<'a>) -> usize {
        self.release.nodes.least
    }

    /// A step does not wait for the nodes that it skips: dead ones, and cordoned ones under a surge.
    fn step_pods(&self, state: &State<'a>, step: &Step) -> StepPods {
        let covered: Vec<_> = covered(state, step).collect();
        let surges = step.max_unavailable.is_null()
            && state
                .workload()
                .is_some_and(|it| it.surge(covered.len()) > 0);
        let usable = |node: &&&Node| node.ready && !(surges && node.cordoned);
        let joined = state.nodes.len().saturating_sub(self.release.nodes.least);
        let goal = step.goal(covered.len().saturating_sub(joined));
        let pods = covered
            .iter()
            .flat_map(|node| self.pods.live_on(&node.name));
        let updated = pods.filter(|pod| self.is_updated(state, pod));
        StepPods {
            goal: goal.min(covered.iter().filter(usable).count()),
            available_since: updated.map(|pod| state.available_since(pod)).collect(),
        }
    }

    fn meets(&self, state: &State<'a>, step: &Step) -> bool {
        self.taken(state, step) >= step.goal(covered(state, step).count())
    }

    /// A pod may be lent only to a release that is still in flight on its node.
    fn finish(&self, state: &mut State<'a>) {
        let in_flight = state.workload().is_some_and(|workload| workload.held)
            && state.rollout().is_some_and(|rollout| !rollout.disabled);
        for pod in self.pods.live().filter(|pod| pod.lent) {
            if !in_flight || state.node(&pod.node).is_none() {
                let leak = format!("leak of {} on {}: it is still lent", pod.name, pod.node);
                state.report.overruns.push(leak);
            }
        }
    }
}

impl<'a> DaemonSet<'a> {
    pub fn new(name: &'a str) -> Self {
        Self {
            pods: Pods::of(name),
            revisions: HashMap::new(),
            release: Release::default(),
        }
    }

    fn deleted(&mut self, state: &mut State<'a>, record: &Record, pod: &'a Pod) {
        let bared = state.is_in_order(record)
            && state.available_since(pod).is_some()
            && !self.is_served(state, &pod.node);
        state.report.outages += usize::from(bared);
        if !state.is_managed() {
            return;
        }
        let is_old = |other: &Pod| !other.lent && !self.is_updated(state, other);
        let second = self.pods.live_on(&pod.node).any(is_old)
            && state.exemptions.grant(Exemption::SecondPodOnNode);
        if !self.is_updated(state, pod) && self.is_curable(state, pod) {
            self.release.replaced.insert(&pod.node);
            return;
        }
        if !self.is_updated(state, pod) && !second {
            self.judge_step(state, pod);
        }
        if bared {
            let unavailable = state.nodes.values().filter(|node| {
                state.workload().is_some_and(|it| it.selects(&node.labels))
                    && !self.release.skipped.contains(&*node.name)
                    && !self.pods.is_waiting(&node.name)
                    && !self.is_served(state, &node.name)
            });
            state.judge_budget(pod, unavailable.count(), self.release.nodes.most);
        }
    }

    /// A pod that was down before the release, and still is, needs no step once another has been cured.
    fn is_curable(&self, state: &State<'a>, pod: &Pod) -> bool {
        let was_down = |pod: &Pod| self.release.down.contains(&*pod.node);
        let is_cured = |pod: &Pod| {
            was_down(pod) && self.is_updated(state, pod) && state.available_since(pod).is_some()
        };
        was_down(pod) && is_down(state, pod) && self.pods.live().any(is_cured)
    }

    /// As in Kubernetes, a second pod beside an old one that is not ready uses up no surge.
    fn surged(&mut self, state: &mut State<'a>, record: &Record, pod: &'a Pod, of: &Workload) {
        self.judge_step(state, pod);
        if !state.is_in_order(record) {
            return;
        }
        let surged = state.nodes.values().filter(|node| {
            let doubled = self.pods.live_on(&node.name).count() > 1;
            self.pods.live_on(&node.name).any(|pod| {
                (doubled || pod.lent) && !self.is_updated(state, pod) && pod.ready_since.is_some()
            })
        });
        state.judge_surge(pod, surged.count(), of.surge(self.release.nodes.most));
    }

    fn judge_step(&mut self, state: &mut State<'a>, pod: &'a Pod) {
        self.forget_lost_nodes(state);
        let untouched = |node: &&str| !self.release.replaced.contains(node);
        let dead = dead_nodes(state).filter(untouched).collect();
        if self.release.replaced.insert(&pod.node) {
            let figures = format!("it as node number {}", self.release.replaced.len());
            state.judge_step(pod, figures, |state, step| self.has_room(state, step, pod));
        }
        if self.skips_the_dead(state) {
            self.release.skipped = dead;
        }
        self.release.last_move = Some((state.gates.step, state.earliest()));
    }

    fn forget_lost_nodes(&mut self, state: &State<'a>) {
        let started = |node: &str| {
            self.pods
                .live_on(node)
                .any(|pod| pod.reported && self.is_updated(state, pod))
        };
        let replaced = self.release.replaced.iter().copied();
        let allowed = 1 + replaced.clone().filter(|node| started(node)).count() / 10;
        let is_lost =
            |node: &&str| state.node(node).is_some_and(|node| node.silent) && !started(node);
        let lost: Vec<_> = replaced.filter(is_lost).collect();
        let release = &mut self.release;
        release
            .lost
            .retain(|node| state.node(node).is_none_or(|node| !node.ready));
        if release.lost.len() + lost.len() <= allowed
            && state.exemptions.grant(Exemption::DeadKubelet)
        {
            release.replaced.retain(|node| !lost.contains(node));
            release.skipped.extend(&lost);
            release.lost.extend(lost);
        }
    }

    /// A node that died with its old pod uses up budget until the next step or the progress
    /// deadline. A rollback waits for neither.
    fn skips_the_dead(&self, state: &State<'a>) -> bool {
        let deadline = state.rollout().map_or(f64::MAX, |it| it.progress_deadline);
        let last_move = self.release.last_move;
        state.is_on_stable()
            || last_move
                .is_none_or(|(step, at)| step != state.gates.step || state.now - at >= deadline)
    }

    /// Whether a step covers a pod whose node has just been counted as replaced, and is still in bounds.
    fn has_room(&self, state: &State<'a>, step: &Step, pod: &Pod) -> bool {
        let left = self.release.nodes.most.saturating_sub(state.nodes.len());
        covered(state, step).any(|node| node.name == pod.node)
            && self.taken(state, step) <= step.goal(covered(state, step).count() + left)
    }

    /// How many of a step's nodes the release has reached.
    fn taken(&self, state: &State<'a>, step: &Step) -> usize {
        let Release {
            replaced,
            head_start,
            ..
        } = &self.release;
        let is_taken = |node: &&Node| {
            replaced.contains(&*node.name) || node.ready && head_start.contains(&*node.name)
        };
        covered(state, step).filter(is_taken).count()
    }

    fn is_updated(&self, state: &State<'a>, pod: &Pod) -> bool {
        let revision = self.revisions.get(pod.template_generation.as_str());
        state
            .workload()
            .is_some_and(|workload| revision == Some(&&*workload.revision))
    }

    fn is_served(&self, state: &State<'a>, node: &str) -> bool {
        let mut pods = self.pods.live_on(node);
        pods.any(|pod| state.available_since(pod).is_some())
    }
}

fn covered<'a>(state: &State<'a>, step: &Step) -> impl Iterator<Item = &'a Node> {
    let nodes = state.nodes.values().copied();
    nodes.filter(|node| step.covers(&node.labels))
}

fn is_down(state: &State<'_>, pod: &Pod) -> bool {
    pod.failing || state.node(&pod.node).is_some_and(|node| !node.ready)
}

fn dead_nodes<'a>(state: &State<'a>) -> impl Iterator<Item = &'a str> {
    let dead = state.nodes.values().filter(|node| !node.ready);
    dead.map(|node| node.name.as_str())
}
