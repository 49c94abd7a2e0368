//! Kubernetes events.

use jiff::Timestamp;
use k8s_openapi::api::core::v1::ObjectReference;
use k8s_openapi::api::events::v1::Event as ApiEvent;
use k8s_openapi::apimachinery::pkg::apis::meta::v1::MicroTime;
use kube::api::{ObjectMeta, PostParams};
use kube::{Api, Client};
use tracing::{info, warn};
use tranche_api::{Meta, Rollout};
use tranche_planner::decision::event::Event;
use tranche_protocol::names;

use crate::metrics::METRICS;

/// The API server's limit on an event's note, in bytes.
const LONGEST_NOTE: usize = 1024;

pub fn reference(api_version: &str, kind: &str, meta: &Meta) -> ObjectReference {
    ObjectReference {
        api_version: Some(api_version.into()),
        kind: Some(kind.into()),
        namespace: Some(meta.namespace.clone()),
        name: Some(meta.name.clone()),
        uid: Some(meta.uid.clone()),
        ..ObjectReference::default()
    }
}

/// Logs and counts each event, and sends them in the background: no release waits for one.
pub fn publish(client: &Client, regarding: &ObjectReference, events: Vec<Event>) {
    for Event {
        reason, message, ..
    } in &events
    {
        info!(
            reason,
            namespace = regarding.namespace,
            object = regarding.name,
            "{message}"
        );
        METRICS.events.get_or_create(&[("reason", reason)]).inc();
    }
    for event in fold(events) {
        send(client, regarding.clone(), event);
    }
}

/// Where a release goes through a gate without stopping, one event tells of both steps.
fn fold(mut events: Vec<Event>) -> Vec<Event> {
    events.dedup_by(|next, event| {
        let through = (event.reason, next.reason) == ("StepCompleted", "StepStarted");
        if through {
            event.reason = next.reason;
            event.message = format!("{} {}", event.message, next.message);
        }
        through
    });
    events
}

/// `kube`'s recorder is not used, as it folds events of one reason into the first one's message.
fn send(client: &Client, regarding: ObjectReference, event: Event) {
    let Event {
        warning,
        reason,
        mut message,
    } = event;
    message.truncate(message.floor_char_boundary(LONGEST_NOTE));
    let api = Api::namespaced(
        client.clone(),
        regarding.namespace.as_deref().unwrap_or_default(),
    );
    let event = ApiEvent {
        metadata: ObjectMeta {
            generate_name: Some("tranche-".into()),
            ..ObjectMeta::default()
        },
        action: Some("Reconcile".into()),
        event_time: Some(MicroTime(Timestamp::now())),
        note: Some(message),
        reason: Some(reason.into()),
        regarding: Some(regarding),
        reporting_controller: Some("tranche.dev/controller".into()),
        reporting_instance: Some("tranche-controller".into()),
        type_: Some(if warning { "Warning" } else { "Normal" }.into()),
        ..ApiEvent::default()
    };
    tokio::spawn(async move {
        if let Err(error) = api.create(&PostParams::default(), &event).await {
            warn!(%error, reason, "cannot record an event");
        }
    });
}

pub fn announce(client: &Client, rollout: &Rollout, events: Vec<Event>) {
    let regarding = reference(names::API_VERSION, "Rollout", &rollout.metadata);
    publish(client, &regarding, events);
}

#[cfg(test)]
mod tests {
    use super::*;

    fn folded(reasons: &[&'static str]) -> Vec<String> {
        let event = |reason: &&'static str| Event {
            warning: false,
            reason,
            message: format!("{reason}."),
        };
        let events = fold(reasons.iter().map(event).collect());
        events
            .iter()
            .map(|event| format!("{}: {}", event.reason, event.message))
            .collect()
    }

    #[test]
    fn each_gate_that_is_passed_at_once_is_one_event_and_one_that_stops_the_release_stays() {
        let through = "StepStarted: StepCompleted. StepStarted.";
        assert_eq!(
            folded(&[
                "ReleaseStarted",
                "StepStarted",
                "StepCompleted",
                "StepStarted",
                "StepCompleted",
                "StepStarted",
                "StepCompleted"
            ]),
            [
                "ReleaseStarted: ReleaseStarted.",
                "StepStarted: StepStarted.",
                through,
                through,
                "StepCompleted: StepCompleted."
            ]
        );
    }
}
