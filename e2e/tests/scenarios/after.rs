//! Rollouts that release one after another.

use serde_json::{Value, json};
use tranche_e2e::api::{condition, text};
use tranche_e2e::manifests::{self, V1, V2, V3, canary_then_all, merged};
use tranche_e2e::terminal::assert_says;
use tranche_e2e::{Behaviour, Scenario, wait};

/// Another DaemonSet on the same nodes.
fn sibling(s: &Scenario, name: &str, image: &str) -> Value {
    let labels = json!({"app.kubernetes.io/name": name});
    merged(s.agent(image, &json!({"selector": {"matchLabels": labels}, "template": {"metadata": {"labels": labels}}})), json!({"metadata": {"name": name}}))
}

fn rollout(name: &str, after: &[&str]) -> Value {
    let spec = json!({"workloadRef": {"name": name}, "after": after, "strategy": {"canary": {"onFailure": "Rollback"}}});
    merged(
        manifests::rollout(canary_then_all()),
        json!({"metadata": {"name": name}, "spec": spec}),
    )
}

#[track_caller]
fn await_reason(s: &Scenario, name: &str, reason: &str, words: &str) {
    s.await_rollout(name, reason, |rollout| {
        condition(rollout, "Ready")["reason"] == reason
            && text(&rollout["status"]["message"]).contains(words)
    });
}

/// `first`, then `second`, and then the scenario's own agent.
fn chain() -> Scenario {
    let s = Scenario::new(2);
    s.install(&json!({}), canary_then_all());
    for (name, after) in [("first", &[][..]), ("second", &["first"])] {
        s.apply(&sibling(&s, name, V1));
        s.apply(&rollout(name, after));
        s.await_rollout(name, "it to be protected", |it| {
            condition(it, "Protected")["status"] == "True" && it["status"]["stableGuessed"] == false
        });
    }
    s.patch_rollout(json!({"spec": {"after": ["second"]}}));
    s.settle();
    s
}

fn pods_of(s: &Scenario, name: &str, image: &str) -> usize {
    s.pods_with(image)
        .iter()
        .filter(|pod| pod["metadata"]["labels"]["app.kubernetes.io/name"] == name)
        .count()
}

#[test]
fn one_upgrade_is_released_in_order_whichever_lands_first_and_past_one_with_no_change() {
    let s = chain();
    s.set_image(V2);
    await_reason(&s, "agent", "AwaitingPredecessor", "for a change to second");
    s.apply(&sibling(&s, "first", V2));

    await_reason(&s, "agent", "AwaitingPredecessor", "waiting for first");
    assert_eq!((pods_of(&s, "first", V2), pods_of(&s, "agent", V2)), (1, 0));
    assert!(
        s.status()["release"]["waitingSince"].is_null(),
        "the deadline does not run"
    );
    s.tranche("approve first").ok();

    s.await_gate(1);
    assert_eq!((pods_of(&s, "first", V2), pods_of(&s, "agent", V2)), (2, 1));
}

#[test]
fn a_bad_image_in_every_pool_costs_one_canary_and_a_fix_releases_them_all() {
    let s = chain();
    let (before, upgrade) = (s.uids_with(V1), |image| {
        s.apply(&s.agent(image, &json!({})));
        for name in ["second", "first"] {
            s.apply(&sibling(&s, name, image));
        }
    });
    s.kubelets.image(V2, Behaviour::CrashLoop);
    upgrade(V2);

    for name in ["second", "agent"] {
        await_reason(&s, name, "PredecessorFailed", "first goes first");
    }
    await_reason(&s, "first", "Idle", "failed");
    s.settle();
    // With no guard, a recheck has no template to put back.
    s.kubectl(&["annotate", "daemonset/first", "tranche.dev/guard-"])
        .unwrap();
    s.tranche("recheck first").ok();
    await_reason(&s, "second", "PredecessorFailed", "was taken back");
    assert_eq!(before.difference(&s.uids_with(V1)).count(), 1);

    upgrade(V3);
    for name in ["first", "second", "agent"] {
        await_reason(&s, name, "AwaitingApproval", "");
        s.tranche(&format!("approve {name}")).ok();
    }
    wait::until("every pod to be fixed", || s.count(V3) == 6);
}

#[test]
fn a_missing_name_and_a_cycle_are_reported_and_hold_up_no_rollback() {
    let s = chain();
    s.set_image(V2);
    s.await_gate(1);
    for (after, reason) in [
        (["frist"], "PredecessorMissing"),
        (["agent"], "PredecessorCycle"),
    ] {
        s.apply(&rollout("first", &after));
        let idle = s.await_rollout("second", reason, |it| {
            condition(it, "Ordered")["reason"] == reason
        });
        assert_eq!(condition(&idle, "Ordered")["status"], "False");
    }
    s.approve();
    assert_says(
        text(&s.await_stalled("PredecessorCycle")["message"]),
        &["back to agent"],
    );
    assert_says(&s.tranche("doctor").failed(1), &["spec.after"]);
    assert_eq!(s.count(V2), 1);

    s.tranche("abort agent").ok();

    s.await_rolled_back();
}
