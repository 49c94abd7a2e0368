//! A Rollout's predecessors: the Rollouts that must release before it, as `spec.after` says.

use std::collections::{BTreeSet, HashMap};

use jiff::Timestamp;
use tranche_api::{PastOutcome, Phase, Reason, Rollout, WorkloadRef};

#[derive(Debug, Clone, PartialEq)]
pub struct Predecessor {
    pub name: String,
    pub standing: Standing,
}

impl Predecessor {
    pub(crate) fn is_a_fault(&self) -> bool {
        matches!(self.standing, Standing::Missing | Standing::Cycle)
    }
}

#[derive(Debug, Clone, PartialEq)]
pub enum Standing {
    Missing,
    /// `spec.after` leads back to the Rollout itself.
    Cycle,
    Disabled,
    /// The predecessor is releasing, is not Healthy, or has yet to observe its own latest spec.
    Busy,
    /// The predecessor's latest revision has failed.
    Failed,
    Idle {
        workload: WorkloadRef,
        /// When the predecessor's latest release ended, if it was neither completed nor handed back to Kubernetes.
        given_up: Option<Timestamp>,
    },
}

/// The Rollouts in `spec.after`, and their predecessors in turn. If C follows B and B follows A, C waits for A even
/// when B has no change. `find` looks up a Rollout of the same namespace by name.
pub fn of<'a>(
    rollout: &'a Rollout,
    find: impl Fn(&str) -> Option<&'a Rollout>,
) -> Vec<Predecessor> {
    let (mut pending, mut seen, mut found) = (
        Vec::from_iter(rollout.spec.after.iter().rev()),
        BTreeSet::new(),
        Vec::new(),
    );
    while let Some(name) = pending.pop() {
        if !seen.insert(name) {
            continue;
        }
        let standing = match find(name) {
            _ if *name == rollout.metadata.name => Standing::Cycle,
            None => Standing::Missing,
            Some(other) => {
                pending.extend(&other.spec.after);
                standing(other)
            }
        };
        found.push(Predecessor {
            name: name.clone(),
            standing,
        });
    }
    found
}

/// The names of those Rollouts of one namespace whose `spec.after` leads to a cycle or to a missing Rollout. No other has a
/// predecessor that is a fault. This takes one look at each Rollout, where [`of`] for each would take one at each pair.
pub fn in_doubt<'a>(rollouts: impl Iterator<Item = &'a Rollout>) -> BTreeSet<String> {
    let (mut unproven, mut followers, mut sound) =
        (HashMap::new(), HashMap::<_, Vec<_>>::new(), Vec::new());
    for Rollout { metadata, spec, .. } in rollouts {
        for first in &spec.after {
            followers.entry(first).or_default().push(&metadata.name);
        }
        match spec.after.len() {
            0 => sound.push(&metadata.name),
            count => _ = unproven.insert(&metadata.name, count),
        }
    }
    while let Some(first) = sound.pop() {
        for follower in followers.remove(first).unwrap_or_default() {
            let Some(count) = unproven.get_mut(follower) else {
                continue;
            };
            *count -= 1;
            sound.extend((*count == 0).then_some(follower));
        }
    }
    let left = unproven.into_iter().filter(|(_, count)| *count > 0);
    left.map(|(name, _)| name.clone()).collect()
}

fn standing(
    Rollout {
        metadata,
        spec,
        status,
    }: &Rollout,
) -> Standing {
    let latest = status.history.iter().find(|past| !past.rollback);
    let is_releasing = status.release.iter().any(|it| !it.rollback);
    let failed_last = latest.is_some_and(|past| {
        past.outcome != PastOutcome::Completed && status.verdict_on(&past.revision).is_some()
    });
    // A failure is over once the predecessor's template and config have been reverted at their source, such as Git.
    let is_still_asked_for = status.phase != Some(Phase::Healthy)
        || status
            .reason_of("Guarded")
            .is_some_and(|it| it != Reason::Reverted)
        || status.reason_of("ConfigStaged") == Some(Reason::ConfigNotReleased);
    if spec.disabled {
        Standing::Disabled
    } else if status.standing_verdict().is_some()
        || failed_last && is_still_asked_for && !is_releasing
    {
        Standing::Failed
    } else if status.phase != Some(Phase::Healthy)
        || status.observed_generation != metadata.generation
    {
        Standing::Busy
    } else {
        Standing::Idle {
            workload: spec.workload_ref.clone(),
            given_up: latest
                .filter(|past| {
                    !matches!(
                        past.outcome,
                        PastOutcome::Completed | PastOutcome::HandedBack
                    )
                })
                .map(|past| past.ended_at),
        }
    }
}

/// The reason and message for a `spec.after` that cannot be followed: it has a cycle, or names a missing Rollout.
pub(crate) fn fault(predecessors: &[Predecessor]) -> Option<(Reason, String)> {
    predecessors
        .iter()
        .find_map(|Predecessor { name, standing }| match standing {
            Standing::Cycle => Some((
                Reason::PredecessorCycle,
                format!("spec.after leads back to {name} itself"),
            )),
            Standing::Missing => Some((
                Reason::PredecessorMissing,
                format!(
                    "spec.after leads to {name}, and there is no such Rollout in this namespace"
                ),
            )),
            _ => None,
        })
}
