//! Where each node stands in its drain.

use jiff::Timestamp;
use tranche_api::{Meta, PrepareNode, Span};

use super::drain::Drain;
use crate::checks::answer::{CheckAnswer, CheckResult};
use crate::checks::request::{CheckKind, CheckRequest};
use crate::objects::Cordon;
use crate::release::slot_states::{OldPod, SlotState};
use crate::release::state::ReleaseState;

/// How often a node's pods are listed, and their eviction is tried.
const INTERVAL_SECONDS: usize = 2;
/// The interval grows so that no more nodes than this are listed in a second.
const LISTS_PER_SECOND: usize = 10;
/// How long a node that was given back stays in service before it is tried again, unless the timeout is shorter.
const REST: Span = Span::seconds(600);

/// A release whose Rollout has `prepareNode`.
#[derive(Clone, Copy)]
pub(crate) struct Preparation<'p, 'a> {
    pub settings: &'a PrepareNode,
    pub rollout: &'a Meta,
    pub release: &'p ReleaseState,
    pub goes_back: bool,
    pub answers: &'a [CheckAnswer],
    pub now: Timestamp,
}

impl<'a> Preparation<'_, 'a> {
    pub fn cordon<'n>(self, entry: &SlotState<'n>) -> Option<&'n Cordon> {
        entry.slot.node?.cordon_of(&self.rollout.uid)
    }

    /// Whether no new pod can come to the node, by the cordon that the mode calls for.
    pub fn is_closed(self, entry: &SlotState<'_>) -> bool {
        entry.slot.node.is_some_and(|it| it.unschedulable)
            && (self.cordon(entry).is_some() || !self.settings.cordons())
    }

    /// When a node that was given back may be tried again, if that is still to come.
    pub fn rests_until(self, entry: &SlotState<'_>) -> Option<Timestamp> {
        let undrained = self.release.slots.undrained(entry.name())?;
        Some(REST.min(self.settings.timeout()).after(undrained.at)).filter(|it| self.now < *it)
    }

    /// When the drain of a node that this Rollout has cordoned runs out of time.
    pub fn times_out_at(self, entry: &SlotState<'_>) -> Option<Timestamp> {
        Some(self.settings.timeout().after(self.cordon(entry)?.since))
    }

    /// Whether the node is cordoned for this release, and within its timeout.
    pub fn is_draining(self, entry: &SlotState<'_>) -> bool {
        self.rests_until(entry).is_none()
            && self.times_out_at(entry).is_some_and(|it| self.now < it)
    }

    /// Whether this release has cordoned the node and not given it up, or someone else has emptied it for `WaitForDrain`.
    pub fn is_taken(self, old: &OldPod<'_>) -> bool {
        let undrained = self.release.slots.undrained(old.0.name());
        match self.settings.cordons() {
            true => (self.cordon(&old.0))
                .is_some_and(|cordon| undrained.is_none_or(|it| it.at < cordon.since)),
            false => self.is_empty(old),
        }
    }

    /// Whether the node is being emptied in any case: by another Rollout, or by the person whom `WaitForDrain` waits for.
    pub fn is_drained_by_another(self, entry: &SlotState<'_>) -> bool {
        entry.slot.node.is_some_and(|node| {
            node.unschedulable
                && (!self.settings.cordons()
                    || node
                        .cordons
                        .iter()
                        .any(|it| it.uid != self.rollout.uid && !it.in_service))
        })
    }

    /// The drain of each of these pods' nodes that is closed.
    pub fn requests<'n>(self, pods: impl Iterator<Item = OldPod<'n>>) -> Vec<CheckRequest> {
        let closed = Vec::from_iter(
            pods.filter(|(entry, _)| self.is_closed(entry) && self.rests_until(entry).is_none()),
        );
        let interval = Span::seconds(INTERVAL_SECONDS.max(closed.len() / LISTS_PER_SECOND) as u64);
        let ask = |old @ (entry, _): &OldPod<'_>| CheckRequest {
            round: self.round(old),
            kind: CheckKind::Drain(Drain {
                node: entry.name().into(),
                cordoned_at: (self.cordon(entry).map(|it| it.since))
                    .or_else(|| entry.slot.node?.unschedulable_since),
                goes_back: self.goes_back,
                settings: self.settings.clone(),
            }),
            interval: Some(interval),
        };
        closed.iter().map(ask).collect()
    }

    fn round(self, (entry, pod): &OldPod<'_>) -> String {
        let since = self.cordon(entry).map(|it| it.since).unwrap_or_default();
        format!("drain/{}/{since}/{}", pod.uid, self.rollout.generation)
    }

    /// What the last look at the node's pods found.
    pub fn result(self, old: &OldPod<'_>) -> Option<&'a CheckResult> {
        let round = self.is_closed(&old.0).then(|| self.round(old))?;
        Some(&self.answers.iter().find(|it| it.round == round)?.result)
    }

    pub fn is_empty(self, old: &OldPod<'_>) -> bool {
        self.result(old) == Some(&CheckResult::Passed)
    }
}
