//! What each step would take if every new pod came up and the fleet stayed as it is.

use std::collections::BTreeSet;

use jiff::Timestamp;
use tranche_api::{Release, Rollout, Step};

use super::slot_states::SlotStates;
use super::steps::Steps;
use crate::kind::CurrentStep;
use crate::objects::Pod;
use crate::view::input::Fleet;
use crate::view::slot::Slot;

#[derive(Debug, Clone, PartialEq)]
pub struct Forecast {
    pub legs: Vec<StepForecast>,
    /// The slots that no step would take.
    pub left_out: Vec<String>,
}

/// One step of a forecast.
#[derive(Debug, Clone, PartialEq)]
pub struct StepForecast {
    pub number: usize,
    pub step: Step,
    /// The slots that it takes, in order.
    pub takes: Vec<String>,
    /// How many of them the budget lets go at once.
    pub at_once: usize,
    pub needs_approval: bool,
}

/// The rest of the release of `revision` if that is in flight, and otherwise the whole of one.
pub fn forecast(rollout: &Rollout, fleet: &Fleet<'_>, revision: &str) -> Forecast {
    let ongoing = rollout
        .status
        .release
        .clone()
        .filter(|release| release.revision == revision);
    let mut release = ongoing.unwrap_or_else(|| Release {
        revision: revision.into(),
        step: 1,
        ..Release::default()
    });
    release.repairing |= !release.rollback && fleet.needs_repair();
    let repairing = release.repairing;
    let down = fleet
        .slots
        .iter()
        .filter(|slot| slot.is_down() && !(repairing && slot.is_repairable()));
    release
        .skipped
        .extend(down.map(|slot| slot.name.to_string()));
    release.largest_fleet = release.largest_fleet.max(fleet.wanted());
    let arrived = Pod {
        revision: revision.into(),
        ready_since: Some(Timestamp::UNIX_EPOCH),
        ..Pod::default()
    };
    let mut slots = fleet.slots.clone();
    let mut legs = Vec::new();
    for number in release.step..=Steps::of(rollout, &release).len() {
        release.step = number;
        let leg = leg(rollout, fleet, &slots, &release);
        let taken: BTreeSet<_> = leg.takes.iter().map(String::as_str).collect();
        for slot in slots.iter_mut().filter(|slot| taken.contains(&*slot.name)) {
            slot.pods = vec![&arrived];
        }
        legs.push(leg);
    }
    let old = |pod: &Pod| !fleet.history.are_same(&pod.revision, revision) && pod.lent_to.is_none();
    let left_out = slots.iter().filter(|slot| slot.running().any(old));
    Forecast {
        legs,
        left_out: left_out.map(|slot| slot.name.to_string()).collect(),
    }
}

fn leg(
    rollout: &Rollout,
    fleet: &Fleet<'_>,
    slots: &[Slot<'_>],
    release: &Release,
) -> StepForecast {
    let (workload, history, now) = (fleet.workload, &fleet.history, Timestamp::MAX);
    let steps = Steps::of(rollout, release);
    let spec = steps.get(release.step);
    let surge = fleet.kind.surges(workload, spec);
    let states = SlotStates::new(workload, history, slots, release, surge, now);
    let counts = states.count(spec, release);
    let step = CurrentStep {
        workload,
        history,
        release,
        steps,
        spec,
        states: &states,
        counts,
        stable: rollout.status.stable_revision.as_deref(),
        spread_by: &rollout.spec.strategy.canary.spread_by,
        critical_nodes: fleet.critical_nodes,
        other_releases: fleet.other_releases,
        error_grace: rollout.spec.strategy.canary.error_grace(),
        refusal: None,
        budgets: None,
        routes_traffic: false,
        now,
    };
    let untested = counts.goal == 0 && states.total > 0;
    StepForecast {
        number: release.step,
        step: spec.clone(),
        takes: fleet
            .kind
            .due(&step)
            .iter()
            .map(|(entry, _)| entry.name().into())
            .collect(),
        at_once: fleet.kind.at_once(&step),
        needs_approval: (spec.soak().is_none() || untested)
            && !steps.needs_no_approval(
                release.step,
                counts.is_all_of_at_most_one(release, workload),
            ),
    }
}
