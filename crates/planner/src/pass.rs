//! What every feature is given for one pass.

use jiff::Timestamp;
use tranche_api::{Rollout, Status};

use crate::decision::event::Event;
use crate::view::input::View;

pub(crate) struct Pass<'a> {
    /// The Rollout, with the status that is stored.
    pub rollout: &'a Rollout,
    pub view: &'a View<'a>,
    pub now: Timestamp,
    /// The status to store. Each feature keeps its own record in it.
    pub status: Status,
    /// The events to announce once that status is stored.
    pub events: Vec<Event>,
}
