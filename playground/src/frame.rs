//! The model cluster at one instant, with all that the page says of it.

use serde::Serialize;
use tranche_api::{Phase, Reason, Status};
use tranche_protocol::names;
use tranche_sim::model::{Api, Second};

use crate::map::{Cell, Picture};

#[derive(Debug, Clone, PartialEq, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Frame {
    /// Seconds since the change was applied.
    pub at: Second,
    /// One [`Cell`] for each place on the map.
    pub cells: String,
    /// The size of the fleet: a DaemonSet's nodes, or another kind's replicas.
    pub nodes: usize,
    /// How many of them have no ready pod.
    pub without_pod: usize,
    /// How many of them have a new pod that has got past its start, whether it works or not.
    pub updated: usize,
    pub phase: Option<Phase>,
    /// Whether the phase is about pods that are down while no release is in flight.
    #[serde(skip)]
    pub is_an_outage: bool,
    /// The Rollout's `status.message`, with the model's times.
    pub message: String,
    /// The step of the release, unless there is none or it is a rollback.
    pub step: Option<usize>,
    pub awaits_approval: bool,
    /// The state in a sentence, and the cells counted in words.
    pub headline: String,
    pub census: String,
}

impl Frame {
    /// It has no words yet.
    pub(crate) fn new(at: Second, picture: Picture, api: &Api, status: Option<&Status>) -> Self {
        let release = status.and_then(|status| status.release.as_ref());
        Self {
            at,
            cells: picture.cells,
            nodes: picture.wanted,
            without_pod: picture.wanted.saturating_sub(picture.ready),
            updated: picture.updated,
            is_an_outage: status
                .and_then(Status::reason)
                .is_some_and(Reason::is_about_unheld_pods),
            phase: status.and_then(|status| status.phase),
            message: status.map(|it| it.message.clone()).unwrap_or_default(),
            step: release.filter(|it| !it.rollback).map(|it| it.step),
            awaits_approval: awaited_gate(api).is_some(),
            headline: String::new(),
            census: String::new(),
        }
    }

    /// The places that show `cell`.
    pub fn places(&self, cell: Cell) -> Vec<usize> {
        let places = self.cells.match_indices(cell.letter());
        places.map(|(place, _)| place).collect()
    }

    pub fn count(&self, cell: Cell) -> usize {
        self.cells.matches(cell.letter()).count()
    }
}

/// The gate that the release stands at, if time will not open it.
pub fn awaited_gate(api: &Api) -> Option<String> {
    let rollout = api.rollout.as_ref()?;
    let gate = rollout.status.release.as_ref()?.gate.as_ref()?;
    let approved = rollout.metadata.annotations.get(names::APPROVED) == Some(gate);
    (rollout.status.awaits_approval() && !approved).then(|| gate.clone())
}
