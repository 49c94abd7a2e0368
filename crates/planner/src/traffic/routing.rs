//! Routes the requests as the release wants, and blocks the actions that must wait for the routing.

use tranche_api::{Phase, Reason, TrafficStatus};

use super::assess::{self, Obstacle};
use super::objects::RoutingObjects;
use super::split::{Routing, Split};
use crate::decision::action::Action;
use crate::decision::contribution::{Block, Contribution};
use crate::decision::event::Event;
use crate::decision::summary::{Precedence, Summary};
use crate::pass::Pass;

pub(crate) fn reconcile(pass: &mut Pass<'_>, routing: &Routing) -> Contribution {
    let (rollout, view) = (pass.rollout, pass.view);
    let stored = rollout.status.traffic.as_ref();
    let split = match routing {
        Routing::Unchanged => {
            pass.status.traffic = stored.cloned();
            return Contribution::default();
        }
        Routing::Restored => None,
        Routing::Divided(split) => Some(&**split),
    };
    if let Some(stored) = stored.filter(|_| is_beyond_restoring(pass)) {
        let [stable, canary] = stored.routing.own_services();
        let message = format!(
            "The chart value traffic.enabled is off, so the route is not restored, and the {stable} and the {canary} are left behind."
        );
        pass.events.push(Event::warning("RouteLeftBehind", message));
        pass.status.traffic = None;
        return Contribution::default();
    }
    let assessment = assess::assess(rollout, view.network.as_ref(), split, pass.now);
    pass.status.traffic = assessment.routing.map(|routing| TrafficStatus {
        routing,
        canary: match (&assessment.obstacle, split) {
            (None, Some(split)) => split.describe(),
            _ => stored.map_or_else(|| Split::default().describe(), |it| it.canary.clone()),
        },
    });
    let is_routed = pass.status.traffic.is_some();
    let is_release = pass.status.release.iter().any(|it| !it.rollback);
    let target = view
        .fleet
        .as_ref()
        .and_then(|fleet| fleet.target)
        .filter(|_| is_release);
    let replacing = Block::ReplacingPods {
        new_replica_set: target.map(|it| it.name.clone()),
    };
    let mut contribution = Contribution {
        actions: assessment
            .writes
            .into_iter()
            .map(|write| Action::Route(Box::new(write)))
            .collect(),
        blocks: [
            is_routed.then_some(Block::Ending),
            assessment.is_draining.then_some(replacing),
        ]
        .into_iter()
        .flatten()
        .collect(),
        wakes: assessment.wakes,
        ..Contribution::default()
    };
    // A release that may go on reports its own obstacle, through `wanted::gate`.
    let cannot_go_on =
        pass.status.standing_verdict().is_some() || view.fleet.iter().any(|it| it.target.is_none());
    match (assessment.obstacle, split) {
        (Some(Obstacle::Fault(reason, detail)), None) => {
            let message = format!("The route cannot be restored: {detail}.");
            // A fault of the workload matters more, and this is then told after it.
            contribution.summary = Some(Summary {
                precedence: Precedence::Wait,
                ..Summary::new(Phase::Degraded, reason, message)
            });
        }
        (Some(obstacle), None) => {
            contribution.summary = Some(Summary::waiting(
                Reason::RestoringRoute,
                format!("Restoring the route: {}.", obstacle.detail()),
            ));
        }
        (Some(obstacle), Some(_)) if assessment.is_draining && cannot_go_on => {
            contribution
                .notes
                .push(format!("First the traffic moves: {}.", obstacle.detail()));
        }
        _ => {}
    }
    contribution
}

/// Whether a deleted Rollout should give up restoring its route: the controller may not route traffic, and the workload
/// is gone. Waiting would only have the Rollout's finalizer keep the namespace from being deleted.
fn is_beyond_restoring(pass: &Pass<'_>) -> bool {
    pass.rollout.metadata.deletion_timestamp.is_some()
        && pass.view.network.is_none()
        && pass.view.fleet.is_none()
}
