//! Delays between retries. A `Duration` that stands for an instant is the process's uptime.

use std::collections::BTreeMap;
use std::time::Duration;

use crate::decision::action::Action;
use crate::decision::request_error::RequestError;

const SHORTEST: Duration = Duration::from_millis(200);
pub(super) const LONGEST: Duration = Duration::from_secs(15);
/// The longest delay between writes of the opt-in label, when another tool keeps undoing them. It also
/// limits the delay between retries of `KeepHistory`.
const LONGEST_RELABEL: Duration = Duration::from_secs(300);

/// Delays that double, with jitter, and start small again after a quiet spell.
#[derive(Debug)]
pub struct Backoff {
    longest: Duration,
    next: Duration,
    until: Duration,
}

impl Backoff {
    pub fn up_to(longest: Duration) -> Self {
        Self {
            longest,
            next: SHORTEST,
            until: Duration::ZERO,
        }
    }

    /// Starts the next delay, and returns its length.
    pub fn extend(&mut self, now: Duration) -> Duration {
        if now > self.until + self.longest * 2 {
            self.next = SHORTEST;
        }
        // Take the jitter from the clock's last digits. They are random enough, and a simulation can repeat them.
        let delay = self.next + self.next * (now.subsec_nanos() % 1000) / 1000;
        self.next = (self.next * 2).min(self.longest / 2);
        self.until = now + delay;
        delay
    }
}

/// A backoff for each kind of action, with the error that caused it. An action that keeps failing, such as
/// a restore with no policy server, therefore delays no other kind.
#[derive(Default)]
pub(super) struct ActionBackoff {
    failed: BTreeMap<&'static str, (Backoff, Option<RequestError>)>,
    /// The value last written to each setting. To write the same again, someone must have undone it.
    written: BTreeMap<String, (String, Backoff)>,
}

impl ActionBackoff {
    pub fn last_error(&self) -> Option<&RequestError> {
        self.failed
            .values()
            .filter_map(|(_, error)| error.as_ref())
            .min()
    }

    /// Drops the actions that must wait, and says when to plan again.
    pub fn filter(&mut self, actions: &mut Vec<Action>, now: Duration) -> Option<Duration> {
        let wake = |(name, (backoff, error)): (&&str, &mut (Backoff, Option<RequestError>))| {
            if !actions.iter().any(|action| action.name() == *name) {
                return error.take().map(|_| now);
            }
            (now < backoff.until).then(|| {
                actions.retain(|action| action.name() != *name);
                backoff.until
            })
        };
        let retry = self.failed.iter_mut().filter_map(wake).min();
        let undone = |action: &Action| {
            let (setting, value) = action.setting()?;
            let (written, backoff) = self.written.get(&setting)?;
            (*written == value && now < backoff.until).then_some((action.name(), backoff.until))
        };
        // Actions of one kind may depend on each other, so they all wait.
        let waiting = BTreeMap::from_iter(actions.iter().filter_map(undone));
        actions.retain(|action| !waiting.contains_key(action.name()));
        waiting.into_values().chain(retry).min()
    }

    /// Notes a write that succeeded. Each time that it is repeated, the next waits longer.
    pub fn note_written(&mut self, action: &Action, now: Duration) {
        self.written
            .retain(|_, (_, backoff)| now < backoff.until + LONGEST * 2);
        let Some((setting, value)) = action.setting() else {
            return;
        };
        match self.written.get_mut(&setting) {
            Some((written, backoff)) if *written == value => drop(backoff.extend(now)),
            _ => drop(self.written.insert(
                setting,
                (
                    value,
                    Backoff {
                        until: now,
                        ..Backoff::up_to(LONGEST)
                    },
                ),
            )),
        }
    }

    pub fn note(&mut self, action: &Action, error: Option<RequestError>, now: Duration) {
        let relabel = matches!(action, Action::Label | Action::Unlabel);
        // A release needs neither of these, and on some clusters they can never succeed. Their errors are
        // therefore not reported.
        let optional = matches!(action, Action::KeepHistory | Action::KeepRevision(_));
        if relabel || error.is_some() {
            let longest = if relabel || optional {
                LONGEST_RELABEL
            } else {
                LONGEST
            };
            let entry = self.failed.entry(action.name());
            let (backoff, noted) = entry.or_insert_with(|| (Backoff::up_to(longest), None));
            if now >= backoff.until {
                backoff.extend(now);
            }
            *noted = error.filter(|_| !optional);
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_write_that_someone_keeps_undoing_backs_off_and_a_new_value_does_not_wait() {
        let (mut backoff, mut writes) = (ActionBackoff::default(), 0);
        let set = |name: &str| vec![Action::SetCurrentRevision(name.into())];
        for now in (0..600).map(|it| Duration::from_millis(100 * it)) {
            let mut actions = set("stable");
            backoff.filter(&mut actions, now);
            actions.iter().for_each(|it| backoff.note_written(it, now));
            writes += actions.len();
        }
        assert_eq!(writes, 14, "in a minute");
        let mut actions = set("another");
        assert_eq!(
            (
                backoff.filter(&mut actions, Duration::from_secs(60)),
                actions.len()
            ),
            (None, 1)
        );
    }

    #[test]
    fn delays_double_up_to_a_limit_and_start_small_after_a_quiet_spell() {
        let mut backoff = Backoff::up_to(Duration::from_secs(2));
        let delays = [0, 1, 2, 3, 4, 60]
            .map(|second| backoff.extend(Duration::from_secs(second)).as_millis());
        assert_eq!(delays, [200, 400, 800, 1000, 1000, 200]);
        assert_eq!(
            backoff.extend(Duration::new(61, 500)).as_millis(),
            600,
            "with jitter"
        );
    }
}
