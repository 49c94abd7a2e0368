//! Emptying a node before its pod is replaced, and giving it back.

use jiff::Timestamp;
use serde_json::{Value, json};
use tranche_api::Phase;
use tranche_planner::checks::answer::CheckResult;
use tranche_planner::checks::request::{CheckKind, CheckRequest};
use tranche_planner::decision::action::Action;
use tranche_planner::node_hooks::drain::Drain;
use tranche_planner::objects::{Cordon, Tenant};
use tranche_protocol::amount::Amount;

use crate::world::{World, from};

fn fleet(replicas: Value, settings: Value) -> World {
    let mut world = World::fleet(
        json!({"steps": [{"replicas": replicas, "pause": {"duration": 100}}], "prepareNode": settings}),
    );
    world.installed.prepare_node = true;
    world
}

/// Carries out one pass's cordons, and returns what it did, as in "-a +b" or "xa" for a deleted pod. "~a" gives the node
/// back, but keeps it from the autoscalers.
fn step(world: &mut World) -> String {
    let mut done = Vec::new();
    for action in world.pass().actions {
        let (sign, name, cordons) = match action {
            Action::Cordon(name, cordon) => (
                if cordon.in_service { '~' } else { '+' },
                name,
                vec![cordon],
            ),
            Action::Uncordon(name, _) => ('-', name, vec![]),
            Action::Delete(pod) => {
                world.pods.retain(|it| it.name != pod.name);
                done.push(format!("x{}", pod.name));
                continue;
            }
            _ => continue,
        };
        let node = world.nodes.iter_mut().find(|it| it.name == name).unwrap();
        (node.unschedulable, node.cordons) = (sign == '+', cordons.into());
        done.push(format!("{sign}{name}"));
    }
    done.join(" ")
}

/// Node `a` is cordoned and empty, and its old pod has gone.
fn emptied() -> World {
    let mut world = fleet(json!(1), json!({}));
    assert_eq!([step(&mut world), step(&mut world)], ["+a", ""]);
    world.answer_all(CheckResult::Passed);
    assert_eq!(step(&mut world), "xa");
    world.pods.insert(0, crate::world::pod("a", "v2", "agent"));
    world
}

#[test]
fn a_node_is_cordoned_then_emptied_and_is_back_in_service_before_the_pause_begins() {
    let mut world = emptied();
    world.pods[0].ready_since = None;
    assert_eq!(step(&mut world), "");
    world.update("a");
    assert_eq!(step(&mut world), "~a");
    assert_eq!(world.release().pause_until, None);
    assert_eq!(
        (&*world.reason(), world.rollout.status.cordoned_nodes),
        ("Soaking", None)
    );
    world.now += 100;
    assert_eq!(step(&mut world), "-a +b");
}

#[test]
fn a_node_whose_pod_fails_during_the_pause_is_cordoned_again() {
    let mut world = emptied();
    assert_eq!([step(&mut world), step(&mut world)], ["~a", ""]);
    world.crash("a");
    assert_eq!([step(&mut world), step(&mut world)], ["+a", ""]);
}

#[test]
fn a_pod_that_a_drain_has_moved_gets_time_to_start_and_a_rollback_waits_for_none_that_is_down() {
    let mut world = emptied();
    world.rollout.spec.strategy.canary.checks = from(json!([{"name": "pods", "otherPods": {}}]));
    step(&mut world);
    let [
        CheckRequest {
            kind: CheckKind::OtherPods(asked),
            ..
        },
    ] = &world.pass().requests[..]
    else {
        panic!("no check");
    };
    assert_eq!(asked.grace.seconds, 600);

    let ready = json!({"conditions": [{"type": "Ready", "status": "True"}]});
    let due = |second| json!({"metadata": {"deletionTimestamp": Timestamp::from_second(second).unwrap()}});
    for (pod, waits) in [
        (json!({"status": ready}), true),
        (json!({}), false),
        (due(101), true),
        (due(99), false),
    ] {
        let drain = Drain {
            node: "a".into(),
            cordoned_at: None,
            goes_back: true,
            settings: from(json!({"force": true})),
        };
        let (_, result) = drain.review(&[from(pod.clone())], Timestamp::from_second(100).unwrap());
        assert_eq!(result != CheckResult::Passed, waits, "{pod}");
    }
}

#[test]
fn cordoned_nodes_keep_to_the_budget_and_preflight_comes_first() {
    let mut world = fleet(json!("100%"), json!({}));
    world.workload.budget.max_unavailable = Amount::Count(2);
    (
        world.installed.jobs,
        world.rollout.spec.strategy.canary.preflight,
    ) = (true, true);
    assert_eq!(step(&mut world), "");
    world.answer_all(CheckResult::Passed);
    assert_eq!([step(&mut world), step(&mut world)], ["+a +b", ""]);
}

#[test]
fn a_node_that_cannot_be_emptied_is_given_back_and_named_and_is_no_verdict() {
    let mut world = fleet(json!(1), json!({"timeout": "20m"}));
    assert_eq!(step(&mut world), "+a");
    world.answer_all(CheckResult::Pending("pod shop/db cannot be evicted".into()));
    world.now += 1199;
    assert_eq!(
        (&*step(&mut world), world.phase()),
        ("", Phase::Progressing)
    );
    world.now += 1;
    assert_eq!([step(&mut world), step(&mut world)], ["-a", "+b"]);
    assert!(
        world
            .rollout
            .status
            .message
            .contains("could not drain a (pod shop/db")
    );
    assert_eq!(Vec::from_iter(&world.release().slots.nodes), ["b"]);
}

#[test]
fn with_only_such_nodes_left_the_release_says_so_and_tries_again() {
    let mut world = fleet(json!("100%"), json!({}));
    ["b", "c", "d", "e"].iter().for_each(|it| world.update(it));
    assert_eq!(step(&mut world), "+a");
    world.answer_all(CheckResult::NotRun("pod shop/db has no controller".into()));
    assert_eq!(
        (&*step(&mut world), &*world.reason()),
        ("-a", "DrainBlocked")
    );
    world.now += 600;
    assert_eq!(world.phase(), Phase::Degraded);
    assert_eq!(
        (&*step(&mut world), &*world.reason()),
        ("+a", "DrainBlocked")
    );
    assert!(world.rollout.status.failed_revisions.is_empty());
}

#[test]
fn a_failed_pods_node_stays_cordoned_until_the_stable_pod_is_back() {
    let mut world = emptied();
    world.crash("a");
    assert_eq!(step(&mut world), "");
    (world.workload.template, world.revisions[0].number) = (world.revisions[0].template.clone(), 3);
    assert_eq!([step(&mut world), step(&mut world)], ["xa", ""]);
    world.pods.push(crate::world::pod("a", "v1", "agent"));
    assert_eq!(step(&mut world), "-a");
}

#[test]
fn a_rollback_drains_where_the_agent_still_runs() {
    let mut world = emptied();
    assert_eq!(step(&mut world), "~a");
    world.now += 60;
    (world.workload.template, world.revisions[0].number) = (world.revisions[0].template.clone(), 3);
    assert_eq!([step(&mut world), step(&mut world)], ["+a", ""]);
}

#[test]
fn a_node_is_given_back_whatever_ends_its_drain() {
    let ends: [fn(&mut World); 5] = [
        |it| it.rollout.spec.strategy.paused = true,
        |it| it.rollout.spec.disabled = true,
        |it| it.rollout.spec.strategy.canary.prepare_node = None,
        |it| it.rollout.metadata.deletion_timestamp = Some(Timestamp::UNIX_EPOCH),
        |it| it.workload.deleting = true,
    ];
    for (index, end) in ends.into_iter().enumerate() {
        let mut world = fleet(json!(1), json!({}));
        assert_eq!(step(&mut world), "+a");
        end(&mut world);
        let actions = world.actions();
        assert!(
            actions.contains(&"uncordon") && !actions.contains(&"finalize"),
            "{index}: {actions:?}"
        );
    }
}

#[test]
fn without_the_chart_value_nothing_moves_and_the_status_says_what_is_left() {
    let mut world = fleet(json!(1), json!({}));
    assert_eq!(step(&mut world), "+a");
    world.installed.prepare_node = false;
    assert_eq!(
        (&*step(&mut world), &*world.reason()),
        ("", "PrepareNodeNotEnabled")
    );
    assert!(
        world
            .rollout
            .status
            .message
            .contains("may no longer uncordon a")
    );
}

#[test]
fn wait_for_drain_takes_only_a_node_that_someone_else_has_cordoned_and_emptied() {
    let mut world = fleet(json!(1), json!({"mode": "WaitForDrain"}));
    world.pass();
    world.now += 86_400;
    assert_eq!(
        (&*step(&mut world), world.phase()),
        ("", Phase::Progressing)
    );
    (world.nodes[3].cordoned, world.nodes[3].unschedulable) = (true, true);
    world.answer_all(CheckResult::Pending("it still has shop/db".into()));
    assert_eq!(step(&mut world), "");
    world.answer_all(CheckResult::Passed);
    assert_eq!(step(&mut world), "xd");
    world.pods.push(crate::world::pod("d", "v2", "agent"));
    assert_eq!(world.reason(), "AwaitingUncordon");
    (world.nodes[3].cordoned, world.nodes[3].unschedulable) = (false, false);
    assert_eq!(world.reason(), "Soaking");
}

#[test]
fn wait_for_drain_is_not_held_up_by_a_cordoned_node_that_never_empties() {
    let mut world = fleet(json!(1), json!({"mode": "WaitForDrain"}));
    for node in [1, 3] {
        (world.nodes[node].cordoned, world.nodes[node].unschedulable) = (true, true);
    }
    world.answer_all(CheckResult::Pending("it still has shop/db".into()));
    assert_eq!(step(&mut world), "");
    assert!(
        world
            .rollout
            .status
            .message
            .contains("node b (draining: it still has shop/db)")
    );
    world.answers[1].result = CheckResult::Passed;
    assert_eq!(step(&mut world), "xd");
}

#[test]
fn a_node_that_another_rollout_is_draining_goes_first() {
    let mut world = fleet(json!("100%"), json!({}));
    let cordon = Cordon {
        uid: "another".into(),
        ..Cordon::default()
    };
    (world.nodes[2].unschedulable, world.nodes[2].cordons) = (true, [cordon].into());
    assert_eq!(step(&mut world), "+c");
}

#[test]
fn a_node_whose_preflight_failure_is_tolerated_is_drained_last_and_not_left_to_kubernetes() {
    let mut world = fleet(json!("100%"), json!({}));
    let canary = &mut world.rollout.spec.strategy.canary;
    (
        world.installed.jobs,
        canary.preflight,
        canary.failure_threshold,
    ) = (true, true, Some(Amount::Count(1)));
    ["c", "d", "e"].iter().for_each(|it| world.update(it));
    world.answer_all(CheckResult::Passed);
    world.answers[0].result = CheckResult::Failed("the disk is full".into());
    world.pass();
    world.answer_all(CheckResult::Passed);
    assert_eq!(step(&mut world), "+b");
    world.update("b");
    assert_eq!([step(&mut world), step(&mut world)], ["-b", "+a"]);
}

#[test]
fn a_fix_for_pods_that_were_down_leaves_a_drain_in_progress_alone() {
    let mut world = fleet(json!("100%"), json!({}));
    world.workload.budget.max_unavailable = Amount::Count(3);
    world.crash("d e");
    assert_eq!(step(&mut world), "+a xd xe");
    world.pods.extend([
        crate::world::pod("d", "v2", "agent"),
        crate::world::pod("e", "v1", "agent"),
    ]);
    world.crash("e");
    assert_eq!(step(&mut world), "xe");
}

#[test]
fn the_pods_are_treated_as_kubectl_drain_and_the_autoscalers_would() {
    let owned = |kind: &str| json!({"ownerReferences": [{"apiVersion": "apps/v1", "kind": kind, "controller": true}]});
    let with = |key: &str, value: &str| {
        let mut metadata = owned("ReplicaSet");
        metadata["annotations"] = json!({key: value});
        metadata
    };
    let (app, scratch) = (owned("ReplicaSet"), json!({"volumes": [{"emptyDir": {}}]}));
    let created = |second| {
        let mut metadata = owned("ReplicaSet");
        metadata["creationTimestamp"] = json!(Timestamp::from_second(second).unwrap());
        metadata
    };
    let tolerant = json!({"tolerations": [{"operator": "Exists"}]});
    let safe = "cluster-autoscaler.kubernetes.io/safe-to-evict";
    for (settings, pod, evicts, result) in [
        (json!({}), json!({"metadata": app}), true, "Pending"),
        (
            json!({}),
            json!({"metadata": owned("DaemonSet")}),
            false,
            "Passed",
        ),
        (
            json!({}),
            json!({"metadata": {"annotations": {"kubernetes.io/config.mirror": "x"}}}),
            false,
            "Passed",
        ),
        (
            json!({}),
            json!({"status": {"phase": "Succeeded"}}),
            false,
            "Passed",
        ),
        (
            json!({}),
            json!({"metadata": {"deletionTimestamp": Timestamp::UNIX_EPOCH}}),
            false,
            "Pending",
        ),
        (json!({}), json!({}), false, "NotRun"),
        (
            json!({}),
            json!({"metadata": {"labels": {"kubewarden/policy-server": "default"}}, "spec": scratch}),
            false,
            "Passed",
        ),
        (
            json!({}),
            json!({"metadata": {"labels": {"app.kubernetes.io/name": "tranche"}}}),
            false,
            "Passed",
        ),
        (
            json!({}),
            json!({"metadata": created(59), "spec": tolerant}),
            true,
            "Pending",
        ),
        (
            json!({}),
            json!({"metadata": created(60), "spec": tolerant}),
            false,
            "Passed",
        ),
        (json!({}), json!({"metadata": created(60)}), true, "Pending"),
        (json!({"force": true}), json!({}), true, "Pending"),
        (
            json!({}),
            json!({"metadata": app, "spec": scratch}),
            false,
            "NotRun",
        ),
        (
            json!({"deleteEmptyDirData": true}),
            json!({"metadata": app, "spec": scratch}),
            true,
            "Pending",
        ),
        (
            json!({}),
            json!({"metadata": with(safe, "true"), "spec": scratch}),
            true,
            "Pending",
        ),
        (
            json!({"force": true}),
            json!({"metadata": with(safe, "false")}),
            false,
            "Pending",
        ),
        (
            json!({}),
            json!({"metadata": with("karpenter.sh/do-not-disrupt", "true")}),
            false,
            "Pending",
        ),
        (
            json!({"podSelector": {"matchLabels": {"gpu": "yes"}}}),
            json!({}),
            false,
            "Passed",
        ),
        (json!({"mode": "Cordon"}), json!({}), false, "Pending"),
        (
            json!({"mode": "WaitForDrain"}),
            json!({"metadata": app}),
            false,
            "Pending",
        ),
    ] {
        let drain = Drain {
            node: "a".into(),
            cordoned_at: Timestamp::from_second(60).ok(),
            goes_back: false,
            settings: from(settings.clone()),
        };
        let pods: [Tenant; 1] = [from(pod.clone())];
        let (evicted, found) = drain.review(&pods, Timestamp::UNIX_EPOCH);
        assert!(
            evicted.len() == usize::from(evicts) && format!("{found:?}").starts_with(result),
            "{settings} {pod}: {found:?}"
        );
    }
}

#[test]
fn an_old_pod_that_turns_unready_meanwhile_stops_no_drain_and_keeps_no_cordon() {
    let mut world = fleet(json!("100%"), json!({}));
    assert_eq!(step(&mut world), "+a");
    world.pods[1].ready_since = None;
    assert_eq!(step(&mut world), "+b");

    world.rollout.spec.strategy.paused = true;
    assert_eq!(step(&mut world), "-a -b");
}
