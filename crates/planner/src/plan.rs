//! The planner: one function from what is true to what to do next.
//!
//! Its guarantees rest on how a plan is carried out, which [`crate::worker`] lays down.

use jiff::Timestamp;
use tranche_api::{Rollout, Status};

use crate::config::staging;
pub use crate::decision::merge::{self, Plan};
use crate::lifecycle::{charge, cordons, migrate, scheduling_gates, upkeep};
use crate::pass::Pass;
use crate::release::{dispatch, signals};
use crate::report::{conditions, notices};
use crate::traffic::routing;
use crate::view::input::View;

/// Plans one pass. `status` is the stored one, or a later one that differs only in counts and wording.
pub fn plan(rollout: &Rollout, status: &Status, view: &View<'_>, now: Timestamp) -> Plan {
    let mut pass = Pass {
        rollout,
        view,
        now,
        status: status.clone(),
        events: Vec::new(),
    };
    migrate::before_the_pass(&mut pass);

    // Each feature returns a value. None can change what another has returned.
    let (mandate, lifecycle) = charge::review(&mut pass);
    signals::note_pause(&mut pass);
    let config = staging::review(&mut pass, mandate);
    let (release, routing) = dispatch::reconcile(&mut pass, mandate, config.block());
    let config = staging::contribute(&mut pass, config, &release);
    let traffic = routing::reconcile(&mut pass, &routing);
    let gates = scheduling_gates::contribute(&mut pass, mandate, &release);
    let cordons = cordons::contribute(&mut pass, mandate, [&release, &config]);
    let upkeep = upkeep::contribute(&pass, mandate);

    // The merge settles precedence, deadlines, and the one write to the workload.
    let decision = merge::merge(
        &mut pass,
        [traffic, cordons, lifecycle, release, config, gates, upkeep],
    );
    conditions::report(&mut pass, &decision);
    notices::update(&mut pass);
    decision.into_plan(pass)
}
