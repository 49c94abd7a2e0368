//! Routes the requests as a decision wants, and holds back what must come after that.

use jiff::Timestamp;
use tranche_api::{Phase, Rollout, Status, TrafficStatus};

use super::assess;
use super::split::{Routing, Split};
use crate::decision::action::Action;
use crate::decision::contribution::{Decision, StatusSummary};
use crate::view::input::View;

pub(crate) fn drive(
    rollout: &Rollout,
    view: &View<'_>,
    now: Timestamp,
    status: &mut Status,
    decision: &mut Decision,
) {
    let stored = rollout.status.traffic.as_ref();
    let split = match &decision.routing {
        Routing::Unchanged => return status.traffic = stored.cloned(),
        Routing::Restored => None,
        Routing::Divided(split) => Some(&**split),
    };
    let assessment = assess::assess(rollout, view.network.as_ref(), split, now);
    status.traffic = assessment.routing.map(|routing| TrafficStatus {
        routing,
        canary: match (&assessment.obstacle, split) {
            (None, Some(split)) => split.describe(),
            _ => stored.map_or_else(|| Split::default().describe(), |it| it.canary.clone()),
        },
    });
    let is_release = status.release.iter().any(|it| !it.rollback);
    let canary = view
        .fleet
        .as_ref()
        .and_then(|fleet| fleet.target)
        .filter(|_| is_release)
        .map(|it| &it.name);
    let is_routed = status.traffic.is_some();
    decision.actions.retain(|action| match action {
        Action::Restore | Action::Finalize => !is_routed,
        // An autoscaler does not wait for the proxy.
        Action::Resize(resize)
            if resize.replicas > resize.from.replicas && Some(&resize.name) != canary =>
        {
            true
        }
        Action::Revert(_) | Action::Partition(_) | Action::KeepOld(_) => !assessment.is_draining,
        _ => !action.moves_pods() || !assessment.is_draining,
    });
    let writes = assessment
        .writes
        .into_iter()
        .map(|write| Action::Route(Box::new(write)));
    decision.actions.splice(0..0, writes);
    decision.wakes.extend(assessment.wakes);

    let Some(obstacle) = assessment.obstacle else {
        return;
    };
    let summary = &mut decision.summary;
    match (split, summary.phase) {
        (None, Phase::Degraded) => {
            summary.message += &format!(" Restoring the route: {}.", obstacle.detail())
        }
        (Some(_), Phase::Degraded) if assessment.is_draining => {
            summary.message += &format!(" First the traffic moves: {}.", obstacle.detail());
        }
        (None, phase) if is_routed => {
            let phase = if phase == Phase::RollingBack {
                phase
            } else {
                Phase::Progressing
            };
            let message = format!("Restoring the route: {}.", obstacle.detail());
            *summary = StatusSummary {
                stalls_as: Some("RoutingStalled"),
                ..StatusSummary::new(phase, "RestoringRoute", message)
            };
        }
        _ => {}
    }
}
