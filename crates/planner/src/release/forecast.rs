//! Predicts which slots each step would take, if every new pod came up and the fleet stayed as it is. The forecast
//! calls the same functions as a real release.

use std::collections::BTreeSet;

use jiff::Timestamp;
use tranche_api::{Pause, Release, Rollout, Step};

use super::progress::{Progress, Scope};
use super::steps::Steps;
use super::{begin_end, gates, position, state};
use crate::objects::Pod;
use crate::view::input::{Fleet, View};

#[derive(Debug, Clone, PartialEq)]
pub struct Forecast {
    pub steps: Vec<StepForecast>,
    /// The slots that no step would take.
    pub left_out: Vec<String>,
}

#[derive(Debug, Clone, PartialEq)]
pub struct StepForecast {
    pub number: usize,
    pub step: Step,
    /// The slots that the step takes, in order.
    pub takes: Vec<String>,
    /// How many of the step's slots the budget allows to be replaced at once.
    pub at_once: usize,
    pub needs_approval: bool,
}

/// Predicts the remaining steps if `revision` is being released, and otherwise every step of a new release of it.
pub fn forecast(rollout: &Rollout, fleet: &Fleet<'_>, revision: &str) -> Forecast {
    let status = &rollout.status;
    let in_flight = status
        .release
        .clone()
        .filter(|release| release.revision == revision);
    let mut release = state::read(in_flight.unwrap_or_else(|| Release {
        revision: revision.into(),
        largest_fleet: begin_end::size_before_narrowing(rollout, fleet, status),
        ..Release::default()
    }));
    release.largest_fleet = release.largest_fleet.max(fleet.wanted());
    let new_pod = Pod {
        revision: revision.into(),
        ready_since: Some(Timestamp::UNIX_EPOCH),
        ..Pod::default()
    };
    let (view, mut slots, mut steps) = (View::default(), fleet.slots.clone(), Vec::new());
    for number in release.step.max(1)..=Steps::of(rollout, &release).len() {
        let fleet = fleet.with_slots(slots.clone());
        let scope = Scope::new(
            rollout,
            &view,
            &fleet,
            status.stable_revision.as_deref(),
            Timestamp::MAX,
        );
        let progress = position::enter(Progress::new(scope, release), number);
        let step = foresee(&progress);
        release = progress.release().clone();
        let taken: BTreeSet<_> = step.takes.iter().map(String::as_str).collect();
        for slot in slots.iter_mut().filter(|slot| taken.contains(&*slot.name)) {
            (slot.pods, slot.gated) = (vec![&new_pod], None);
        }
        steps.push(step);
    }
    let is_old =
        |pod: &Pod| !fleet.history.are_same(&pod.revision, revision) && pod.lent_to.is_none();
    let left_out = slots.iter().filter(|slot| slot.running().any(is_old));
    Forecast {
        steps,
        left_out: left_out.map(|slot| slot.name.to_string()).collect(),
    }
}

fn foresee(progress: &Progress<'_>) -> StepForecast {
    let (kind, step) = (progress.kind(), progress.current());
    StepForecast {
        number: progress.release().step,
        step: Step {
            pause: progress.step().pause.as_ref().map(|_| Pause {
                duration: progress.soak(),
            }),
            ..progress.step().clone()
        },
        takes: kind
            .due(&step)
            .iter()
            .map(|(entry, _)| entry.name().into())
            .collect(),
        at_once: kind.at_once(&step),
        needs_approval: gates::needs_approval(progress) && !progress.awaits_pods(),
    }
}
