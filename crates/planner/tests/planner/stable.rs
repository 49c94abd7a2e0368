//! Which revision is stable, and whether going back to it skips the gates.

use jiff::Timestamp;
use serde_json::json;
use tranche_api::{FailedRevision, OnFailure, Status};
use tranche_planner::decision::action::Action;
use tranche_planner::objects::{Node, Revision};

use crate::world::{World, from, pod, soak};

/// A new Rollout that finds one node for each word. A `?` marks an unready pod, a `!` a node that is
/// down, and a `-` a node with no pod. The template is v2.
fn found(pods: &str, held: bool) -> World {
    let mut world = World::daemon_set(soak());
    (world.rollout.status, world.nodes, world.pods) = (Status::default(), vec![], vec![]);
    for (index, word) in pods.split(' ').enumerate() {
        let name = index.to_string();
        let mut pod = pod(&name, word.trim_end_matches(['?', '!']), "agent");
        pod.ready_since.take_if(|_| word.ends_with(['?', '!']));
        world.pods.extend((word != "-").then_some(pod));
        world.nodes.push(Node {
            name,
            ready: !word.ends_with('!'),
            ..Node::default()
        });
    }
    world.revisions[1].created = Timestamp::MAX;
    world.workload.desired = world.nodes.len();
    world.workload.hold.take_if(|_| !held);
    world
}

#[test]
fn a_revision_is_a_guess_until_it_is_seen_running_in_full() {
    for (pods, held, stable, guessed) in [
        ("v2 v2 v2", false, Some("v2"), false),
        ("v2 v2 v2?", false, Some("v2"), false),
        ("v2 v2 v1!", false, Some("v2"), false),
        ("v2 v2? v2?", false, Some("v2"), true),
        ("v2 v2 v1", false, Some("v2"), true),
        ("v2 v2 -", false, Some("v2"), true),
        ("v2 v1 v1", false, Some("v1"), true),
        ("v1 v1 v1", true, Some("v1"), false),
        ("v2 v1 v1", true, Some("v1"), true),
        ("v2 v2 v1", true, Some("v1"), true),
        ("v2 v2 v2", true, None, false),
    ] {
        let status = found(pods, held).pass().status;
        assert_eq!(
            (
                status.stable_revision.as_deref(),
                status.stable_guessed == Some(true)
            ),
            (stable, guessed),
            "{pods}"
        );
    }
}

#[test]
fn a_guess_never_falls_on_a_revision_that_has_failed() {
    let mut world = found("v2 v2 v1", false);
    let (revision, id, message) = ("v2".into(), "verdict".into(), String::new());
    world.rollout.status.workload_uid = "agent".into();
    world.rollout.status.failed_revisions = vec![FailedRevision {
        change: String::new(),
        revision,
        template: String::new(),
        id,
        causes: vec![],
        message,
    }];

    assert_eq!(world.pass().status.stable_revision.unwrap(), "v1");
}

#[test]
fn the_stable_template_under_another_hash_is_a_rollback_that_spares_its_pods() {
    let mut world = World::daemon_set(json!({"steps": [{"replicas": 1}]}));
    world.pass();
    let (name, hash) = ("again".into(), "again".into());
    world.revisions.push(Revision {
        name,
        hash,
        number: 3,
        ..world.revisions[0].clone()
    });
    world.workload.template = world.revisions[0].template.clone();

    assert_eq!(
        world.pass().actions,
        [Action::Delete(world.pods[0].clone())]
    );
    world.pods[0].revision = "again".into();

    assert_eq!(world.pass().actions, [Action::Restore]);
    assert!(world.release().rollback);
}

#[test]
fn a_stable_revision_from_format_one_is_trusted_only_where_the_status_bears_it_out() {
    let completed = json!({"id": "earlier", "revision": "v1", "outcome": "Completed"});
    for (pods, stable_is_older, last_release, guessed) in [
        ("v2 v1 v1", true, None, false),
        ("v2 v2 v2", true, None, false),
        ("v2 v2 v1", false, None, true),
        ("v2 v2 v2", false, None, true),
        ("v2 v2 v1", false, Some(completed), false),
    ] {
        let mut world = found(pods, true);
        if !stable_is_older {
            (world.revisions[0].created, world.revisions[1].created) =
                (Timestamp::MAX, Timestamp::MIN);
        }
        let release = json!({"id": "agent.0", "revision": "v2", "revisionNumber": 2, "step": 1});
        let status = json!({"workloadUID": "agent", "stableRevision": "v1", "release": release, "lastRelease": last_release});
        world.rollout.status = from(status);

        assert_eq!(world.pass().status.stable_guessed, Some(guessed), "{pods}");
    }
}

#[test]
fn a_failed_template_stays_failed_under_another_hash() {
    let mut world = World::daemon_set(soak());
    world.rollout.spec.strategy.canary.on_failure = Some(OnFailure::Pause);
    world.pods[0].restarts = 9;
    assert_eq!(world.reason(), "ReleaseFailed");

    (world.revisions[1].hash, world.revisions[1].number) = ("again".into(), 4);

    assert_eq!(
        (world.reason().as_str(), world.pass().actions),
        ("ReleaseFailed", vec![])
    );
}

#[test]
fn a_revision_does_not_run_in_full_beside_a_pod_whose_replica_set_is_unheard_of() {
    for (kind, label, guessed) in [
        ("ReplicaSet", "pod-template-hash", true),
        ("ReplicaSet", "written-by-hand", false),
        ("StatefulSet", "controller-revision-hash", false),
    ] {
        let mut world = World::deployment(1, soak());
        (world.rollout.status, world.workload.hold) = (Status::default(), None);
        let owner = json!({"apiVersion": "apps/v1", "kind": kind, "uid": "v3", "controller": true});
        let metadata =
            json!({"name": "other", "labels": {label: "v3"}, "ownerReferences": [owner]});
        world.pods[1] = from(json!({"metadata": metadata}));

        let status = world.pass().status;

        assert_eq!(status.stable_revision.unwrap(), "v2");
        assert_eq!(status.stable_guessed, Some(guessed), "{kind}, {label}");
    }
}
