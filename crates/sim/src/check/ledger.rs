//! The recent past of every node, pod and ReplicaSet.

use std::collections::{BTreeMap, BTreeSet};

use tranche_planner::decision::action::Action;
use tranche_planner::objects::Node;

use crate::model::{Change, Deed, Moment, NO_SUCH_IMAGE, Second, Sight};

/// The states of one object, each with the version of its write. `None` is for not existing.
pub(super) struct Timeline<T>(Vec<(u64, Option<T>)>);

impl<T> Default for Timeline<T> {
    fn default() -> Self {
        Self(vec![(0, None)])
    }
}

impl<T> Timeline<T> {
    pub fn push(&mut self, version: u64, state: Option<T>) {
        self.0.push((version, state));
    }

    pub fn forget_before(&mut self, version: u64) {
        let current = self.0.iter().rposition(|(at, _)| *at <= version);
        self.0.drain(..current.unwrap_or(0));
    }

    /// Every state that the controller may believe in: the last that reached it, and all since.
    pub fn states(&self) -> impl Iterator<Item = Option<&T>> {
        self.0.iter().map(|(_, state)| state.as_ref())
    }

    /// The last state that reached the controller.
    pub fn seen(&self) -> Option<&T> {
        self.states().next()?
    }

    pub fn truth(&self) -> Option<&T> {
        self.states().last()?
    }

    pub fn may(&self, test: impl Fn(&T) -> bool) -> bool {
        self.states().any(|state| state.is_some_and(&test))
    }

    pub fn surely(&self, test: impl Fn(&T) -> bool) -> bool {
        self.states().all(|state| state.is_some_and(&test))
    }
}

/// A pod that is not terminating.
#[derive(Clone, Copy)]
pub(super) struct Running {
    /// When it really turned ready, whatever its node's clock said.
    pub ready_at: Option<Second>,
    pub first_ready_at: Option<Second>,
    /// When it last lost its readiness, and how often it has.
    pub unready_at: Option<Second>,
    pub flaps: u32,
    pub lent: bool,
    pub restarts: u32,
    pub restarted_at: Option<Second>,
    pub cannot_pull: bool,
    /// Whether it cannot start, for a reason that may pass.
    pub stalled: bool,
    /// Whether that reason is that it fits no node.
    pub unschedulable: bool,
    /// Whether its kubelet has yet to report on it.
    pub unreported: bool,
    pub unstarted: bool,
}

#[derive(Default)]
pub(super) struct Life {
    pub uid: String,
    pub name: String,
    pub revision: String,
    /// The UID of the workload or ReplicaSet that created it.
    pub creator: String,
    pub timeline: Timeline<Running>,
    /// Whether it reads the live config in place of its revision's.
    pub is_unstaged: bool,
    pub handed_back: bool,
    /// Whether it was there as another pod of its node was handed back.
    pub crowds_a_loan: bool,
}

#[derive(Default)]
pub(super) struct Place {
    pub node: Timeline<Node>,
    pub pods: Vec<Life>,
    /// Whether it has a pod behind the scheduling gate.
    pub gated: Timeline<()>,
    /// The version, revision and last state of each pod whose deletion the controller must foresee
    /// and has not heard of. Such a pod no longer serves, but what happened to it did happen.
    pub crowded_out: Vec<(u64, String, Running)>,
}

/// A ReplicaSet.
#[derive(Default)]
pub(super) struct Set {
    pub owner: String,
    pub revision: String,
    pub size: Timeline<usize>,
}

impl Set {
    fn sizes(&self) -> impl Iterator<Item = usize> {
        self.size.states().map(|size| size.copied().unwrap_or(0))
    }

    pub fn least(&self) -> usize {
        self.sizes().min().unwrap_or(0)
    }

    pub fn most(&self) -> usize {
        self.sizes().max().unwrap_or(0)
    }
}

#[derive(Default)]
pub(super) struct Ledger {
    pub sets: BTreeMap<String, Set>,
    pub places: BTreeMap<String, Place>,
    /// The UIDs of the pods that the controller has deleted.
    pub deleted: BTreeSet<String>,
}

impl Ledger {
    /// Drops the states that the controller has been told are over.
    pub fn forget_before(&mut self, sight: &Sight) {
        for set in self.sets.values_mut() {
            set.size.forget_before(sight.revisions);
        }
        for place in self.places.values_mut() {
            place.node.forget_before(sight.nodes);
            place.gated.forget_before(sight.pods);
            place.crowded_out.retain(|(at, ..)| *at > sight.pods);
            place.pods.retain_mut(|life| {
                life.timeline.forget_before(sight.pods);
                life.timeline.may(|_| true)
            });
        }
    }

    pub fn absorb(&mut self, now: Second, moment: &Moment) {
        let action = match &moment.deed {
            Some(Deed::Performed(action)) => Some(action),
            _ => None,
        };
        if let Some(Action::Delete(pod) | Action::ReplaceUnstaged(pod) | Action::Withdraw(pod)) =
            action
        {
            self.deleted.insert(pod.uid.clone());
        }
        for write in &moment.writes {
            let gate = match &write.change {
                Change::GatedPod(pod) => Some((pod, Some(()))),
                Change::GatedPodGone(pod) => Some((pod, None)),
                Change::Pod(pod) if write.ungates => Some((pod, None)),
                _ => None,
            };
            if let Some((pod, state)) = gate {
                let gated = &mut self.place(pod.node.as_deref().unwrap_or_default()).gated;
                gated.push(write.version, state);
                if action.is_some() {
                    gated.forget_before(write.version);
                }
            }
            let (pod, exists) = match &write.change {
                Change::Pod(pod) => (pod, !pod.terminating),
                Change::PodGone(pod) => (pod, false),
                Change::Node(node) => {
                    let timeline = &mut self.place(&node.name).node;
                    timeline.0.push((write.version, Some(node.clone())));
                    continue;
                }
                Change::NodeGone(name) => {
                    self.place(name).node.0.push((write.version, None));
                    continue;
                }
                Change::Revision(revision) if let Some(size) = &revision.size => {
                    let set = self
                        .sets
                        .entry(revision.name.clone())
                        .or_insert_with(|| Set {
                            owner: revision.owner.clone().unwrap_or_default(),
                            revision: revision.hash.clone(),
                            ..Set::default()
                        });
                    set.size.0.push((write.version, Some(size.replicas)));
                    if action.is_some() {
                        set.size.forget_before(write.version);
                    }
                    continue;
                }
                Change::RevisionGone(name) if let Some(set) = self.sets.get_mut(name) => {
                    set.size.0.push((write.version, None));
                    continue;
                }
                _ => continue,
            };
            let pending = &mut self.place("").pods;
            let bound = pending
                .iter()
                .position(|life| life.uid == pod.uid && pod.node.is_some());
            let bound = bound.map(|index| pending.remove(index));
            let place = self.place(pod.node.as_deref().unwrap_or_default());
            let pods = &mut place.pods;
            pods.extend(bound);
            // Kubernetes deletes the newer pod because we handed the older one back.
            let crowded_out = !exists
                && pods
                    .iter()
                    .any(|life| life.uid == pod.uid && life.crowds_a_loan)
                && pods.iter().any(|life| {
                    life.uid != pod.uid
                        && life.handed_back
                        && life.timeline.truth().is_some_and(|state| !state.lent)
                });
            let index = pods.iter().position(|life| life.uid == pod.uid);
            let index = index.unwrap_or_else(|| {
                pods.push(Life {
                    uid: pod.uid.clone(),
                    name: pod.name.clone(),
                    revision: pod.revision.clone(),
                    creator: pod.owner.clone().unwrap_or_default(),
                    is_unstaged: pod.reads_live_config(),
                    ..Life::default()
                });
                pods.len() - 1
            });
            if matches!(action, Some(Action::HandBack(_))) {
                pods.iter_mut()
                    .for_each(|life| life.crowds_a_loan |= life.uid != pod.uid);
            }
            let life = &mut pods[index];
            if let Some(last) = life.timeline.truth().filter(|_| crowded_out) {
                let revision = life.revision.clone();
                place.crowded_out.push((write.version, revision, *last));
            }
            let was_ready = life.timeline.truth().and_then(|state| state.ready_at);
            let restarted_at =
                life.timeline
                    .truth()
                    .and_then(|last| match last.restarts == pod.restarts {
                        true => last.restarted_at,
                        false => Some(now),
                    });
            let cannot_pull = pod.fault_reason.as_deref() == Some(NO_SUCH_IMAGE);
            let (last, flapped) = (
                life.timeline.truth(),
                was_ready.is_some() && pod.ready_since.is_none(),
            );
            let state = exists.then(|| Running {
                first_ready_at: last
                    .and_then(|it| it.first_ready_at)
                    .or(pod.ready_since.map(|_| now)),
                unready_at: flapped.then_some(now).or(last.and_then(|it| it.unready_at)),
                flaps: last.map_or(0, |it| it.flaps) + u32::from(flapped),
                ready_at: pod.ready_since.map(|_| was_ready.unwrap_or(now)),
                lent: pod.lent_to.is_some(),
                restarts: pod.restarts,
                restarted_at,
                cannot_pull,
                stalled: pod.unstarted && pod.fault_reason.is_some() && !cannot_pull,
                unschedulable: pod.fault_reason.as_deref() == Some("Unschedulable"),
                unreported: pod.unreported,
                unstarted: pod.unstarted,
            });
            life.timeline.0.push((write.version, state));
            life.handed_back |= matches!(action, Some(Action::HandBack(_)));
            if action.is_some() || crowded_out {
                life.timeline.forget_before(write.version);
            }
        }
    }

    fn place(&mut self, name: &str) -> &mut Place {
        self.places.entry(name.into()).or_default()
    }
}
