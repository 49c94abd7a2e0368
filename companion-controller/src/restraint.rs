//! What a worker puts off: writes that keep failing, mere progress figures, and its next pass.

use std::collections::HashMap;
use std::time::Duration;

use tokio::time::Instant;
use tranche_rollout::api::Status;
use tranche_rollout::plan::Action;
use tranche_watch::pacing::Backoff;

pub const LONGEST_BACKOFF: Duration = Duration::from_secs(15);
/// An owner that keeps undoing our changes to the label is fought no harder than this.
const LONGEST_RELABEL: Duration = Duration::from_secs(300);
/// Figures are stored once they have stood this long, so a release that has stopped soon says why.
const STANDSTILL: Duration = Duration::from_secs(1);
/// While they keep changing, they are stored this often.
const STALEST: Duration = Duration::from_secs(4);
/// Among many releases, both waits grow by this much for each one that is moving, up to a limit.
/// Figures then cost the API server about as much as they do for a few.
const SHARE: Duration = Duration::from_millis(200);
const STALEST_AMONG_MANY: Duration = Duration::from_secs(30);
const REST_FACTOR: u32 = 20;
const LONGEST_REST: Duration = Duration::from_millis(200);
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

/// A status that differs from the stored one only in its figures and wording.
#[derive(Default)]
pub struct Figures(Option<Unstored>);

struct Unstored {
    since: Instant,
    changed: Instant,
    shown: (usize, usize, String),
}

impl Figures {
    /// When `planned` has to be stored, if at all, while `moving` releases are under way.
    pub fn due(&mut self, stored: &Status, planned: &Status, moving: usize) -> Option<Instant> {
        let now = Instant::now();
        let earlier = self.0.take();
        if stored.decides_differently(planned) {
            return Some(now);
        }
        if stored == planned {
            return None;
        }
        let shown = (
            planned.updated_replicas,
            planned.updated_available_replicas,
            planned.message.clone(),
        );
        let since = earlier.as_ref().map_or(now, |earlier| earlier.since);
        let changed = earlier
            .filter(|earlier| earlier.shown == shown)
            .map_or(now, |earlier| earlier.changed);
        let turn = SHARE
            .saturating_mul(moving.try_into().unwrap_or(u32::MAX))
            .min(STALEST_AMONG_MANY);
        let due = (changed + STANDSTILL.max(turn)).min(since + STALEST.max(turn));
        self.0 = (due > now).then_some(Unstored {
            since,
            changed,
            shown,
        });
        Some(due)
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

#[cfg(test)]
mod tests {
    use tranche_rollout::api::Phase;

    use super::*;

    /// How many seconds the figures in `planned` may wait.
    fn delay(planned: &Status, moving: usize) -> Option<u64> {
        let mut figures = Figures::default();
        let due = figures.due(&Status::default(), planned, moving)?;
        Some((due - figures.0?.since).as_secs())
    }

    #[test]
    fn figures_wait_longer_among_many_releases_and_a_decision_never_waits() {
        let figures = Status {
            updated_replicas: 1,
            ..Status::default()
        };
        let decision = Status {
            phase: Some(Phase::Paused),
            ..figures.clone()
        };
        assert_eq!(
            [1, 5, 50, 200, usize::MAX].map(|moving| delay(&figures, moving)),
            [1, 1, 10, 30, 30].map(Some)
        );
        assert_eq!(delay(&Status::default(), 200), None);
        let due = Figures::default().due(&Status::default(), &decision, 200);
        assert!(due.is_some_and(|due| due <= Instant::now()));
    }

    #[test]
    fn only_planning_that_is_slow_twice_running_earns_a_rest() {
        let mut rest = Rest::default();
        let rests = [100, 9_000, 100, 2_000, 2_000, 50_000, 50_000]
            .map(|micros| rest.after(Duration::from_micros(micros)).as_millis());
        assert_eq!(rests, [0, 0, 0, 0, 35, 35, 200 - 5]);
    }
}
