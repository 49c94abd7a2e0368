use crate::release::slot_states::{SlotState, SlotStates, State};

/// A step's `maxUnavailable` or `maxSurge`, as a number of pods.
#[derive(Debug, Clone, Copy)]
pub(crate) enum Limit {
    /// Delete the old pod, and wait for the new one.
    Unavailable(usize),
    /// Start the new pod beside the old one, and delete the old one afterwards.
    Surge(usize),
}

impl Limit {
    pub fn pods(self) -> usize {
        let (Self::Unavailable(limit) | Self::Surge(limit)) = self;
        limit
    }

    /// How many unready old pods must be replaced before the budget lets a healthy pod be deleted.
    /// With `maxUnavailable: 2` and 3 unready pods, that is 3 + 1 - 2 = 2.
    pub fn in_the_way(self, states: &SlotStates<'_>) -> usize {
        let Self::Unavailable(limit) = self else {
            return 0;
        };
        let unready = |entry: &&SlotState<'_>| {
            entry.is_waived || matches!(entry.state, State::Old(pod) if pod.ready_since.is_none())
        };
        (states.active().filter(unready).count() + 1).saturating_sub(limit)
    }
}
