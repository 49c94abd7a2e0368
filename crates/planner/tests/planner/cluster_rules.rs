//! The freeze, and the queue under `maxConcurrentReleases`.

use jiff::Timestamp;
use serde_json::json;
use tranche_api::{Phase, Turn};
use tranche_planner::view::cluster_rules::FreezeState;

use crate::world::{World, from, soak};

fn freeze(world: &mut World, let_through: &[&str]) {
    let entries = let_through
        .iter()
        .map(|id| json!({"rollout": "n/agent", "release": id, "reason": "the fix"}));
    let spec =
        json!({"reason": "incident 12", "by": "on-call", "letThrough": Vec::from_iter(entries)});
    world.rules.freeze = FreezeState::Frozen(from(spec));
}

#[test]
fn a_freeze_stops_all_but_a_rollback_and_the_release_that_it_names() {
    let mut world = World::fleet(soak());
    freeze(&mut world, &["another release"]);
    assert_eq!(
        (world.taken(), world.reason()),
        ("".into(), "Frozen".into())
    );
    world.now += 86_400;
    assert_eq!(world.phase(), Phase::Paused);

    let id = world.release().id.clone();
    freeze(&mut world, &[&id]);
    assert_eq!(world.taken(), "a");
    let record = world.release().freezes.iter().map(ToString::to_string);
    assert_eq!(
        Vec::from_iter(record),
        [
            "frozen by on-call: incident 12",
            "let through the freeze: the fix"
        ]
    );

    world.update("a");
    world.revisions.remove(0);
    world.push("v1");
    assert_eq!(world.taken(), "a");
}

#[test]
fn a_freeze_that_cannot_be_read_stops_a_release_too() {
    let mut world = World::fleet(soak());
    world.rules.freeze = FreezeState::Unknown;
    assert_eq!(
        (world.taken(), world.reason()),
        ("".into(), "FreezeUnknown".into())
    );
}

/// Makes the Rollout one that a policy keeps.
fn keep(world: &mut World) {
    let meta = &mut world.rollout.metadata;
    meta.labels
        .insert("tranche.dev/policy".into(), "agents".into());
    meta.name = "agent.daemonset".into();
    world.workload.label = Some(meta.name.clone());
}

/// A release under a limit of one, beside another that began `earlier` seconds before it.
fn beside(turn: Option<Turn>, phase: Phase, earlier: i64) -> World {
    let mut world = World::fleet(soak());
    keep(&mut world);
    world.rules.limits.insert("agents".into(), 1);
    let mut other = world.rollout.clone();
    (other.metadata.namespace, other.metadata.uid) = ("other".into(), "other".into());
    other.status.phase = Some(phase);
    let release = other.status.release.insert(Default::default());
    (release.turn, release.started_at) =
        (turn, Timestamp::from_second(world.now - earlier).unwrap());
    world.releases.note(&other, &other.status, &[]);
    world
}

#[test]
fn a_release_waits_for_those_that_run_and_those_that_queued_before_it() {
    for (turn, phase, earlier, taken) in [
        (Some(Turn::Running), Phase::Progressing, -10, ""),
        (Some(Turn::Queued), Phase::Progressing, 10, ""),
        (Some(Turn::Queued), Phase::Progressing, -10, "a"),
        (None, Phase::Paused, 10, "a"),
        (Some(Turn::Running), Phase::Degraded, 10, "a"),
    ] {
        assert_eq!(
            beside(turn, phase, earlier).taken(),
            taken,
            "{turn:?} {phase:?} {earlier}"
        );
    }
}

#[test]
fn a_wait_in_the_queue_has_no_deadline_and_a_fix_does_not_wait() {
    let busy = || beside(Some(Turn::Running), Phase::Progressing, 10);
    let mut world = busy();
    world.pass();
    world.now += 86_400;
    assert_eq!(
        (world.reason(), world.phase()),
        ("Queued".into(), Phase::Progressing)
    );

    let mut world = busy();
    world.crash("bcd");
    assert_ne!(world.taken(), "");
}

#[test]
fn under_a_policy_a_step_that_adds_no_pod_costs_no_pause() {
    for (policy, step) in [(true, 3), (false, 2)] {
        let pause = json!({"duration": 100});
        let mut world = World::fleet(
            json!({"steps": [{"replicas": 1, "pause": pause}, {"replicas": "10%", "pause": pause}]}),
        );
        if policy {
            keep(&mut world);
        }
        world.pass();
        world.update("a");
        world.pass();
        world.now += 100;
        world.pass();
        assert_eq!(world.release().step, step);
    }
}
