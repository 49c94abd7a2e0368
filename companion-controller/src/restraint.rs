//! What a worker puts off: writes that keep failing, and its next pass.

use std::collections::HashMap;
use std::time::Duration;

use tokio::time::Instant;

use tranche_rollout::cluster::{Revision, Store};
use tranche_rollout::plan::Action;
use tranche_watch::pacing::Backoff;

pub const LONGEST_BACKOFF: Duration = Duration::from_secs(15);
/// An owner that keeps undoing our changes to the label is fought no harder than this.
const LONGEST_RELABEL: Duration = Duration::from_secs(300);
const REST_FACTOR: u32 = 20;
const LONGEST_REST: Duration = Duration::from_millis(200);
const REST_PER_AWAITED_POD: Duration = Duration::from_millis(4);
const REST_WAIVED: Duration = Duration::from_millis(5);

/// The kinds of action that have to wait, each with the error that made it so. One that keeps
/// failing, such as a restore with no policy server, delays no other.
#[derive(Default)]
pub struct Holdups(HashMap<&'static str, (Backoff, Option<String>)>);

impl Holdups {
    pub fn error(&self) -> Option<&str> {
        self.0
            .values()
            .filter_map(|(_, error)| error.as_deref())
            .min()
    }

    /// Drops the actions that must wait, and says when to plan again.
    pub fn sift(&mut self, actions: &mut Vec<Action>) -> Option<Instant> {
        let wake = |(name, (backoff, error)): (&&str, &mut (Backoff, Option<String>))| {
            if !actions.iter().any(|action| action.name() == *name) {
                return error.take().map(|_| Instant::now());
            }
            backoff.is_waiting().then(|| {
                actions.retain(|action| action.name() != *name);
                backoff.until
            })
        };
        self.0.iter_mut().filter_map(wake).min()
    }

    pub fn note(&mut self, action: &Action, error: Option<String>) {
        let relabel = matches!(action, Action::Label | Action::Unlabel);
        if relabel || error.is_some() {
            let longest = if relabel {
                LONGEST_RELABEL
            } else {
                LONGEST_BACKOFF
            };
            let (backoff, noted) = self
                .0
                .entry(action.name())
                .or_insert_with(|| (Backoff::up_to(longest), None));
            if !backoff.is_waiting() {
                backoff.extend();
            }
            *noted = error;
        }
    }
}

/// Between passes, a worker gathers events for a multiple of the time that planning takes. That
/// bounds its share of a core however large the fleet is, and is no delay on a small one.
#[derive(Default)]
pub struct Rest {
    planning: Duration,
}

impl Rest {
    pub fn after(&mut self, planning: Duration) -> Duration {
        // One slow pass says only that the process had to wait for a core.
        let usual = planning.min(std::mem::replace(&mut self.planning, planning));
        (usual * REST_FACTOR)
            .min(LONGEST_REST)
            .saturating_sub(REST_WAIVED)
    }
}

/// Each resize has Kubernetes go through all of a Deployment's pods. While many are on their way,
/// the next one can wait to cover several, and nothing stands idle for it.
pub fn rest_after_resize(revisions: &Store<Revision>) -> Duration {
    let sizes = revisions
        .iter()
        .filter_map(|revision| revision.size.as_ref());
    let awaited: usize = sizes
        .map(|size| size.replicas.saturating_sub(size.available))
        .sum();
    let rest = REST_PER_AWAITED_POD.saturating_mul(awaited.try_into().unwrap_or(u32::MAX));
    rest.min(LONGEST_REST * 2).saturating_sub(REST_WAIVED)
}

#[cfg(test)]
mod tests {

    use tranche_rollout::cluster::Size;

    use super::*;

    #[test]
    fn a_resize_earns_a_rest_only_while_several_pods_are_awaited() {
        let rest = |available| {
            let size = Some(Size {
                replicas: 1000,
                available,
                of_total: None,
            });
            rest_after_resize(
                &[Revision {
                    size,
                    ..Revision::default()
                }]
                .into_iter()
                .collect(),
            )
            .as_millis()
        };
        assert_eq!([1001, 999, 990, 0].map(rest), [0, 0, 35, 395]);
    }

    #[test]
    fn only_planning_that_is_slow_twice_running_earns_a_rest() {
        let mut rest = Rest::default();
        let rests = [100, 9_000, 100, 2_000, 2_000, 50_000, 50_000]
            .map(|micros| rest.after(Duration::from_micros(micros)).as_millis());
        assert_eq!(rests, [0, 0, 0, 0, 35, 35, 200 - 5]);
    }
}
