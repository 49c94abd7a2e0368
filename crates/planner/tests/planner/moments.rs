//! Single passes of the planner, at moments that a cluster is slow to reach.

use jiff::Timestamp;
use serde_json::json;
use tranche_api::{CheckState, OnFailure, Phase, Rollout, Stage};
use tranche_planner::decision::action::Action;
use tranche_planner::objects::Pod;

use crate::world::{World, pod, soak};

#[test]
fn a_release_that_fails_while_it_waits_to_be_restored_never_becomes_stable() {
    let mut world = World::daemon_set(json!({"steps": [{"replicas": "100%"}]}));
    world.pods[1].revision = "v2".into();
    assert_eq!(world.pass().actions, [Action::Restore]);
    world.pods[0].restarts = 9;
    assert_eq!(world.phase(), Phase::Degraded);

    world.push("v3");

    assert_eq!(world.pass().status.stable_revision.unwrap(), "v1");
}

#[test]
fn a_dead_node_that_no_step_chose_is_no_verdict_even_once_its_pod_is_deleted() {
    let mut world = World::daemon_set(soak());
    world.pass();

    world.nodes[1].ready = false;
    world.pods[1].terminating = true;

    assert_eq!(world.phase(), Phase::Paused);
}

#[test]
fn a_pass_from_before_a_restart_opens_no_gate() {
    let mut canary = soak();
    canary["checks"] = json!([{"name": "errors", "prometheus": {"query": "errors", "max": 1}}]);
    let mut world = World::daemon_set(canary);
    world.answer(Ok(0.0));
    assert_eq!(
        world.pass().status.release.unwrap().checks[0].result,
        CheckState::Passed
    );

    let answers = std::mem::take(&mut world.answers);
    world.now = 200;
    assert_eq!(world.pass().actions, []);

    world.answers = answers;
    assert_eq!(
        world.pass().actions,
        [Action::Delete(world.pods[1].clone())]
    );
}

#[test]
fn a_failed_deployment_keeps_its_old_pod_though_the_new_one_is_ready_for_now() {
    let mut world = World::deployment(1, soak());
    world.rollout.spec.strategy.canary.on_failure = Some(OnFailure::Pause);
    world.pods[0].restarts = 9;

    let plan = world.pass();

    assert_eq!(
        (plan.status.phase, plan.actions),
        (Some(Phase::Degraded), vec![])
    );
}

#[test]
fn a_deployments_evicted_canary_is_a_verdict_unless_its_node_shut_down() {
    for (fault_reason, phase) in [
        ("Failed: Evicted", Phase::Degraded),
        ("Failed: Terminated", Phase::Paused),
    ] {
        let mut world = World::deployment(2, soak());
        world.pods.push(Pod {
            finished: true,
            fault_reason: Some(fault_reason.into()),
            ..pod("earlier", "v2", "v2")
        });
        assert_eq!(world.phase(), phase);
    }
}

#[test]
fn a_deployments_soak_starts_again_when_its_canary_is_replaced() {
    let mut world = World::deployment(2, soak());
    world.pass();
    world.now = 90;
    world.pods[0].terminating = true;
    world.pass();

    world.now = 110;
    world.pods[0] = pod("newer", "v2", "v2");

    let release = world.pass().status.release.unwrap();
    assert_eq!(
        (
            release.step,
            release.stage,
            release.pause_until.unwrap().as_second()
        ),
        (1, Stage::Gate, 210)
    );
}

#[test]
fn time_scaled_to_zero_is_no_soak() {
    let mut world = World::deployment(2, soak());
    world.pass();
    let pods = std::mem::take(&mut world.pods);
    world.workload.desired = 0;
    world.pass();

    (world.pods, world.workload.desired, world.now) = (pods, 2, 500);

    assert_eq!(
        world
            .pass()
            .status
            .release
            .unwrap()
            .pause_until
            .unwrap()
            .as_second(),
        600
    );
}

#[test]
fn time_in_which_the_controller_was_away_is_not_held_against_the_next_pod() {
    let mut world = World::daemon_set(json!({"steps": [{"replicas": "100%"}]}));
    world.pass();
    let stored = world.rollout.status.clone();

    // It died before its delete, and is back after the deadline.
    world.now = 700;
    let late = world.pass();
    assert!(matches!(&late.actions[..], [Action::Delete(pod)] if pod.name == "b"));
    if !stored.decides_differently(&late.status) {
        world.rollout.status = stored;
    }
    world.pods[1].terminating = true;

    assert_eq!(world.phase(), Phase::Progressing);
}

/// A step in which `a` turns ready this late, and the Rollout as it was stored before that.
fn late_progress(deadline: i64, after: i64) -> (World, Rollout) {
    let mut world = World::daemon_set(
        json!({"steps": [{"replicas": "100%"}], "progressDeadlineSeconds": deadline}),
    );
    world.pods[0].ready_since = None;
    world.pass();
    let stored = world.rollout.clone();
    world.now = after;
    world.pods[0].ready_since = Some(Timestamp::UNIX_EPOCH);
    world.pass();
    (world, stored)
}

#[test]
fn progress_after_a_long_wait_is_stored_at_once() {
    let (world, stored) = late_progress(600, 595);
    assert!(stored.status.decides_differently(&world.rollout.status));
}

#[test]
fn a_template_that_comes_back_before_its_generation_is_seen_is_not_reverted_twice() {
    let mut world = World::daemon_set(json!({"steps": [{"replicas": 1}], "onFailure": "Rollback"}));
    world.pods[0].restarts = 3;
    assert!(matches!(world.pass().actions[..], [Action::Revert(_)]));

    for number in [4, 6] {
        // Kubernetes has numbered the revert, and then the template that came back.
        (world.revisions[0].number, world.revisions[1].number) = (number - 1, number);
        let again = world.pass();
        assert_eq!(
            (again.status.phase, again.actions),
            (Some(Phase::Degraded), vec![])
        );
    }
}

#[test]
fn a_chosen_node_whose_pod_was_made_during_the_release_is_not_passed_over() {
    let mut world = World::fleet(json!({"steps": [{"replicas": 1}]}));
    world.now += 60;
    assert_eq!(world.taken(), "a");

    // The node may have its new pod by now, behind a watch that lags.
    world.pods[0].created = Timestamp::from_second(world.now + 5).unwrap();
    (world.pods[0].ready_since, world.now) = (None, world.now + 10);
    world.pods[1].revision = "abandoned".into();
    world.crash("b");

    assert_eq!(world.taken(), "a");
    assert_eq!(world.release().slots.nodes.len(), 1);
}

#[test]
fn kubernetes_catching_up_on_the_number_of_nodes_is_no_progress() {
    let mut world = World::fleet(json!({"steps": [{"replicas": "100%"}], "onFailure": "Pause"}));
    world.pass();
    for node in ["a", "b", "c", "d", "e"] {
        world.update(node);
    }
    world.pods[4].ready_since = None;
    world.workload.desired += 1;
    world.pass();

    world.now += 300;
    world.workload.desired -= 1;
    world.pass();

    world.now += 300;
    let verdicts = world.pass().status.failed_revisions;
    assert_eq!(verdicts[0].causes, ["ProgressDeadlineExceeded"]);
}
