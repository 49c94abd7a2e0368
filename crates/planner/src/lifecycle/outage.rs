//! Reports an outage while no release is in flight. An idle workload is healthy only if its pods bear that out.

use jiff::Timestamp;
use tranche_api::{Finding, Phase, Reason};
use tranche_protocol::text::{LISTED, some_of};

use crate::decision::summary::Summary;
use crate::objects::{Node, Pod};
use crate::release::slot_states::{why_no_pod, why_unavailable};
use crate::report::counts;
use crate::view::input::Fleet;
use crate::view::slot::Slot;

/// The summary that replaces the `idle` message if no pod serves or most nodes are down. The phase is `Progressing`
/// until the progress deadline, as starting pods and joining nodes look like an outage at first.
pub(super) fn summary(fleet: &Fleet<'_>, idle: &str) -> Option<Summary> {
    let serves =
        |slot: &&Slot<'_>| !slot.is_down() && slot.running().any(|pod| pod.ready_since.is_some());
    let slots = fleet.slots.iter().filter(|slot| {
        let has_left = slot.is_down() && slot.node.is_some_and(Node::is_leaving);
        !has_left && (slot.wanted || slot.running().next().is_some())
    });
    let down = slots.clone().filter(|slot| slot.is_down());
    let (reason, headline) = match slots.clone().any(|slot| serves(&slot)) {
        false => (Reason::NoPodAvailable, "No pod is available"),
        true if 2 * down.count() > slots.clone().count() => {
            (Reason::NodesNotReady, "Most nodes are NotReady")
        }
        true => return None,
    };
    let failing = slots.filter(|slot| !serves(slot));
    let examples = some_of(failing.clone().map(finding))?;
    Some(Summary {
        blockers: failing.take(LISTED).map(finding).collect(),
        ..Summary::new(
            Phase::Progressing,
            reason,
            format!("{headline}: {examples}. {idle}"),
        )
    })
}

/// The summary of a workload that serves. It names any pod that is failing all the same.
pub(super) fn partial(fleet: &Fleet<'_>, now: Timestamp, idle: String) -> Summary {
    let failing = || counts::failing(fleet, now).map(|(_, pod)| pod.finding(why_failing(pod)));
    let message = match some_of(failing()) {
        Some(pods) => format!("Some pods are failing: {pods}. {idle}"),
        None => idle,
    };
    Summary::new(Phase::Healthy, Reason::Idle, message)
}

fn why_failing(pod: &Pod) -> String {
    match pod.ready_since {
        Some(_) => format!("restarted {} times", pod.restarts),
        None => why_unavailable(pod),
    }
}

fn finding(slot: &Slot<'_>) -> Finding {
    let pod = slot.running().next();
    let reason = match (slot.node.filter(|node| !node.ready), pod) {
        (Some(node), _) => node.why_not_ready(),
        (None, Some(pod)) => why_unavailable(pod),
        (None, None) => why_no_pod("new", None),
    };
    slot.finding(pod, reason)
}
