//! The releases that run or wait under each policy's `maxConcurrentReleases`.

use std::collections::{BTreeMap, BTreeSet};

use jiff::Timestamp;
use tranche_api::{Phase, Rollout, Status, Turn};

/// When a release began, and then its Rollout's namespace and name, which break a tie.
type Place = (Timestamp, String, String);

#[derive(Debug, Default)]
pub(super) struct Queues {
    /// Each release that has a turn, with its policy, by the UID of its Rollout.
    members: BTreeMap<String, (String, Turn, Place)>,
    /// By the policy's name.
    queues: BTreeMap<String, Queue>,
}

#[derive(Debug, Default)]
struct Queue {
    running: BTreeSet<Place>,
    queued: BTreeSet<Place>,
}

impl Queues {
    /// Records a Rollout's turn, and says whether that may have made room for another release.
    pub fn note(&mut self, rollout: &Rollout, status: &Status) -> bool {
        // Such a Rollout's release is not being planned, or needs a person, so its stored turn counts for nothing.
        let is_stopped = matches!(status.phase, Some(Phase::Degraded | Phase::Disabled));
        let release = status.release.as_ref().filter(|_| !is_stopped);
        let member = (rollout.policy().zip(release)).and_then(|(policy, release)| {
            Some((
                policy.to_owned(),
                release.turn?,
                place(rollout, release.started_at),
            ))
        });
        let uid = &rollout.metadata.uid;
        let before = self.take(uid);
        let has_left = before.is_some_and(|(policy, _, place)| {
            member
                .as_ref()
                .is_none_or(|it| it.0 != policy || it.2 != place)
        });
        if let Some((policy, turn, place)) = member {
            self.list(&policy, turn).insert(place.clone());
            self.members.insert(uid.clone(), (policy, turn, place));
        }
        has_left
    }

    pub fn take(&mut self, uid: &str) -> Option<(String, Turn, Place)> {
        let member = self.members.remove(uid)?;
        self.list(&member.0, member.1).remove(&member.2);
        Some(member)
    }

    /// Whether fewer than `limit` other releases of this Rollout's policy are running or are queued before it.
    pub fn have_room(&self, rollout: &Rollout, started_at: Timestamp, limit: usize) -> bool {
        let Some(queue) = rollout.policy().and_then(|name| self.queues.get(name)) else {
            return true;
        };
        let own = place(rollout, started_at);
        let ahead = queue.running.iter().chain(queue.queued.range(..&own));
        ahead
            .filter(|it| (&it.1, &it.2) != (&own.1, &own.2))
            .take(limit)
            .count()
            < limit
    }

    fn list(&mut self, policy: &str, turn: Turn) -> &mut BTreeSet<Place> {
        let queue = self.queues.entry(policy.into()).or_default();
        match turn {
            Turn::Running => &mut queue.running,
            Turn::Queued => &mut queue.queued,
        }
    }
}

fn place(rollout: &Rollout, started_at: Timestamp) -> Place {
    (
        started_at,
        rollout.metadata.namespace.clone(),
        rollout.metadata.name.clone(),
    )
}
