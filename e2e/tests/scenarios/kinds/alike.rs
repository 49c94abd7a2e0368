//! One table of scenarios, which runs against each kind.

use serde_json::{Value, json};
use tranche_e2e::api::text;
use tranche_e2e::manifests::{V1, V2, V3, canary_then_all};
use tranche_e2e::prometheus::Prometheus;
use tranche_e2e::{Behaviour, Scenario, Workload};

use super::one_half_all;

for_each_kind! {
    each_step_waits_for_its_approval_and_the_spec_comes_back,
    a_timed_pause_opens_by_itself,
    a_paused_release_moves_only_once_it_is_resumed,
    promote_skips_the_remaining_gates,
    abort_rolls_back_and_leaves_the_stable_pods_alone,
    undo_rolls_back_while_held_and_goes_in_steps_afterwards,
    applying_the_old_manifest_rolls_back_even_from_the_last_pause,
    a_third_revision_starts_over_and_replaces_the_second_first,
    a_failed_canary_stops_the_release_until_a_retry,
    a_failed_release_rolls_back_with_the_policy_server_down,
    a_metric_that_degrades_at_a_gate_fails_the_release,
    history_lists_each_revision_with_its_pods,
    release_hands_the_workload_to_kubernetes,
    disabling_hands_the_workload_back_and_opts_it_out,
    server_side_apply_keeps_the_hold_and_never_conflicts,
    client_side_apply_keeps_the_hold,
}

/// Four pods, with [`V2`] waiting at the first gate. Gives the spec from before too.
fn at_the_first_gate(kind: Workload, steps: Value) -> (Scenario, Value) {
    let s = Scenario::of(kind, 4);
    s.install(&json!({}), steps);
    let before = s.workload()["spec"].take();
    s.apply(&s.agent(V2, &json!({})));
    s.await_gate(1);
    (s, before)
}

#[track_caller]
fn assert_ends_as(s: &Scenario, mut spec: Value, image: &str, outcome: &str) {
    assert_eq!(s.await_healthy()["lastRelease"]["outcome"], outcome);
    spec["template"]["spec"]["containers"][0]["image"] = image.into();
    assert_eq!(s.workload()["spec"], spec);
    s.assert_only_a_verdicts_guard_is_left();
    s.await_mix(&[(image, 4)]);
}

fn verb(s: &Scenario, verb: &str) -> String {
    s.plugin(&[verb, "agent"]).unwrap()
}

fn each_step_waits_for_its_approval_and_the_spec_comes_back(kind: Workload) {
    let (s, before) = at_the_first_gate(kind, one_half_all());

    for (step, new) in [(1, 1), (2, 2)] {
        s.await_gate(step);
        s.settle();
        assert_eq!((s.count(V2), s.count(V1)), (new, 4 - new));
        assert!(s.is_held());
        assert!(verb(&s, "status").contains("Paused"));
        verb(&s, "approve");
    }

    assert_ends_as(&s, before, V2, "Completed");
}

fn a_timed_pause_opens_by_itself(kind: Workload) {
    let (s, before) = at_the_first_gate(kind, json!([{"replicas": 1, "pause": {"duration": 4}}]));

    // The watcher fails the scenario if the soak is cut short.
    assert_ends_as(&s, before, V2, "Completed");
}

fn a_paused_release_moves_only_once_it_is_resumed(kind: Workload) {
    let (s, before) = at_the_first_gate(kind, canary_then_all());

    verb(&s, "pause");
    s.settle();
    s.approve();
    s.settle();
    assert_eq!((s.count(V2), s.count(V1)), (1, 3));
    verb(&s, "resume");

    assert_ends_as(&s, before, V2, "Completed");
}

fn promote_skips_the_remaining_gates(kind: Workload) {
    let (s, before) = at_the_first_gate(kind, one_half_all());

    verb(&s, "promote");

    assert_ends_as(&s, before, V2, "Completed");
}

fn abort_rolls_back_and_leaves_the_stable_pods_alone(kind: Workload) {
    let (s, before) = at_the_first_gate(kind, one_half_all());
    s.approve();
    s.await_gate(2);
    let untouched = s.uids_with(V1);

    verb(&s, "abort");

    assert_ends_as(&s, before, V1, "RolledBack");
    assert!(s.uids_with(V1).is_superset(&untouched));
    s.apply(&s.agent(V3, &json!({})));
    s.await_gate(1);
}

fn undo_rolls_back_while_held_and_goes_in_steps_afterwards(kind: Workload) {
    let (s, before) = at_the_first_gate(kind, canary_then_all());
    verb(&s, "undo");
    assert_ends_as(&s, before.clone(), V1, "RolledBack");

    verb(&s, "undo");

    s.await_gate(1);
    assert_eq!((s.count(V2), s.count(V1)), (1, 3));
    s.approve();
    assert_ends_as(&s, before, V2, "Completed");
}

fn applying_the_old_manifest_rolls_back_even_from_the_last_pause(kind: Workload) {
    let steps = json!([{"replicas": 2}, {"replicas": "100%", "pause": {"duration": "1h"}}]);
    let (s, before) = at_the_first_gate(kind, steps);
    s.apply(&s.agent(V1, &json!({})));
    assert_ends_as(&s, before.clone(), V1, "RolledBack");

    s.apply(&s.agent(V2, &json!({})));
    s.await_gate(1);
    s.approve();
    s.await_gate(2);
    s.await_mix(&[(V2, 4)]);
    s.apply(&s.agent(V1, &json!({})));

    assert_ends_as(&s, before, V1, "RolledBack");
}

fn a_third_revision_starts_over_and_replaces_the_second_first(kind: Workload) {
    let (s, before) = at_the_first_gate(kind, one_half_all());
    s.approve();
    s.await_gate(2);

    s.apply(&s.agent(V3, &json!({})));

    s.await_gate(1);
    assert_eq!([V1, V2, V3].map(|image| s.count(image)), [2, 1, 1]);
    s.approve();
    s.await_gate(2);
    assert_eq!([V1, V2, V3].map(|image| s.count(image)), [2, 0, 2]);
    s.approve();
    assert_ends_as(&s, before, V3, "Completed");
}

fn a_failed_canary_stops_the_release_until_a_retry(kind: Workload) {
    let s = Scenario::of(kind, 4);
    s.install(&json!({}), canary_then_all());
    let before = s.workload()["spec"].take();
    s.kubelets.image(V2, Behaviour::ImagePullBackOff);

    s.set_image(V2);
    let message = s.await_failure("ImagePull");
    let canary = &s.pods_with(V2)[0]["metadata"]["name"];
    assert!(message.contains(text(canary)), "{message}");
    s.kubelets.image(V2, Behaviour::Healthy);
    s.settle();
    assert_eq!(s.status()["phase"], "Degraded");
    assert_eq!(s.count(V2), 1);

    verb(&s, "retry");
    s.await_gate(1);
    s.approve();
    assert_ends_as(&s, before, V2, "Completed");
}

fn a_failed_release_rolls_back_with_the_policy_server_down(kind: Workload) {
    let s = Scenario::exclusive_of(kind, 4, &[]);
    s.install(&json!({}), json!([{"replicas": 2}]));
    s.judge_by(json!({"onFailure": "Rollback"}));
    let before = s.workload()["spec"].take();
    s.apply(&s.agent(V2, &json!({})));
    s.await_gate(1);

    s.cluster().kubewarden.stop_server();
    s.kubelets.image(V2, Behaviour::CrashLoop);

    s.await_mix(&[(V1, 4)]);
    assert!(s.is_held(), "only the restore waits for the policy server");
    s.cluster().kubewarden.start_server();
    assert_ends_as(&s, before, V1, "RolledBack");

    s.apply(&s.agent(V2, &json!({})));
    assert_eq!(s.image(), V1);
    s.settle();
    assert_eq!(s.count(V1), 4, "what failed is not released again");
}

fn a_metric_that_degrades_at_a_gate_fails_the_release(kind: Workload) {
    let prometheus = Prometheus::start();
    let s = Scenario::exclusive_of(kind, 2, &[&format!("prometheus.url={}", prometheus.url())]);
    s.install(&json!({}), canary_then_all());
    // The series are labelled with the pods' names here, to prove that the query is given them.
    let query = r#"max(agent_errors{node=~"{{updatedPods}}"})"#;
    let check = json!({"name": "errors", "prometheus": {"query": query, "max": 2}, "interval": 1});
    s.judge_by(json!({"checks": [check]}));
    s.set_image(V2);
    s.await_gate(1);
    let (canary, other) = (&s.names_with(V2)[0], &s.names_with(V1)[0]);
    prometheus.report_errors(&[(canary, 0), (other, 9)]);
    s.await_status("the check to pass", |status| {
        status["release"]["checks"][0]["result"] == "Passed"
    });

    prometheus.report_errors(&[(canary, 5), (other, 9)]);

    let message = s.await_failure("CheckFailed/errors");
    assert!(message.contains("5 is above the maximum"), "{message}");
    assert_eq!((s.count(V2), s.count(V1)), (1, 1));
}

fn history_lists_each_revision_with_its_pods(kind: Workload) {
    let (s, _) = at_the_first_gate(kind, canary_then_all());

    let history = verb(&s, "history");
    let diff = s.plugin(&["history", "agent", "--revision", "2"]).unwrap();

    let rows = history
        .lines()
        .skip(1)
        .take_while(|line| !line.is_empty())
        .map(|line| {
            let cells: Vec<_> = line.split_whitespace().collect();
            [cells[0], cells[2], cells[3]]
        });
    assert_eq!(
        Vec::from_iter(rows),
        [["1", "stable", "3"], ["2", "current", "1"]]
    );
    let changed = |sign, image| {
        let mut lines = diff.lines();
        lines.any(|line| line.starts_with(sign) && line.contains(image))
    };
    assert!(changed('-', V1) && changed('+', V2), "{diff}");
}

fn release_hands_the_workload_to_kubernetes(kind: Workload) {
    let (s, before) = at_the_first_gate(kind, one_half_all());
    let canary = s.uids_with(V2);

    s.excuse_release();
    verb(&s, "release");

    assert_ends_as(&s, before, V2, "HandedBack");
    assert!(s.uids_with(V2).is_superset(&canary));
}

fn disabling_hands_the_workload_back_and_opts_it_out(kind: Workload) {
    let (s, _) = at_the_first_gate(kind, one_half_all());

    s.patch_rollout(json!({"spec": {"disabled": true}}));

    s.await_status("Disabled", |status| status["phase"] == "Disabled");
    s.await_mix(&[(V2, 4)]);
    s.settle();
    assert!(s.workload()["metadata"]["labels"]["tranche.dev/rollout"].is_null());
    s.set_image(V3);
    assert_eq!(s.our_annotations(), [""; 0]);
    s.await_mix(&[(V3, 4)]);
}

fn server_side_apply_keeps_the_hold_and_never_conflicts(kind: Workload) {
    applying_again_keeps_the_hold(kind, "--server-side=true");
}

fn client_side_apply_keeps_the_hold(kind: Workload) {
    applying_again_keeps_the_hold(kind, "--server-side=false");
}

/// Two releases, each applied again halfway. A conflict over the strategy shows on the second.
fn applying_again_keeps_the_hold(kind: Workload, side: &str) {
    let s = Scenario::of(kind, 4);
    let apply = |image| {
        let manifest = s.file(&s.agent(image, &kind.explicit_strategy()));
        s.kubectl(&["apply", side, "-f", &manifest]).unwrap();
    };
    apply(V1);
    s.protect(canary_then_all());
    let before = s.workload()["spec"].take();

    for image in [V2, V3] {
        apply(image);
        let release = s.await_gate(1)["release"]["id"].take();

        apply(image);
        assert!(s.is_held());
        s.settle();
        assert_eq!(s.await_gate(1)["release"]["id"], release);
        assert_eq!(s.count(image), 1);

        s.approve();
        assert_ends_as(&s, before.clone(), image, "Completed");
    }
}
