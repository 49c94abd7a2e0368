//! A Rollout that arrives mid-release can only guess which revision is stable. A guess skips no gate.

use serde_json::{Value, json};
use tranche_e2e::manifests::{V1, V2, canary_then_all};
use tranche_e2e::{Behaviour, Scenario, Workload};

for_each_kind! {
    an_abandoned_canary_is_not_taken_for_stable_when_it_is_applied_again,
    abort_does_not_go_to_an_abandoned_canary,
    abort_goes_to_a_guessed_revision_in_steps,
    a_revision_that_runs_everywhere_and_is_mostly_ready_is_no_guess,
}

/// One pod of four has [`V2`], and its Rollout is gone. Gives the hash of [`V1`] too.
fn abandoned_at_the_first_gate(kind: Workload) -> (Scenario, String) {
    let s = Scenario::of(kind, 4);
    s.install(&json!({}), canary_then_all());
    let first = s.revision();
    s.set_image(V2);
    s.await_gate(1);
    s.delete_rollout();
    (s, first)
}

/// Waits until the release of the current template is at a gate or over, and demands the first gate.
#[track_caller]
fn assert_goes_in_steps(s: &Scenario) -> Value {
    let revision = s.revision();
    s.await_status("a gate, or the end of the release", |status| {
        status["updateRevision"] == revision
            && (status["phase"] == "Paused" || status["phase"] == "Healthy")
    });
    assert_eq!(
        s.status()["release"]["rollback"],
        false,
        "it skipped the gates"
    );
    s.await_gate(1)
}

fn an_abandoned_canary_is_not_taken_for_stable_when_it_is_applied_again(kind: Workload) {
    let (s, _) = abandoned_at_the_first_gate(kind);
    s.set_image(V1);
    s.add_rollout(canary_then_all());
    assert_goes_in_steps(&s);

    s.set_image(V2);

    assert_goes_in_steps(&s);
    s.settle();
    s.await_mix(&[(V2, 1), (V1, 3)]);
}

fn abort_does_not_go_to_an_abandoned_canary(kind: Workload) {
    let (s, first) = abandoned_at_the_first_gate(kind);
    s.set_image(V1);
    s.add_rollout(canary_then_all());
    let before = assert_goes_in_steps(&s);
    let pods = s.uids_with(V1);

    let abort = s.tranche("abort agent");

    assert_eq!(s.image(), V1, "{abort:?}");
    s.settle();
    let status = s.await_gate(1);
    assert_eq!(status["release"]["id"], before["release"]["id"]);
    assert_eq!(s.uids_with(V1), pods);
    assert_eq!(status["stableRevision"], first);
    assert_eq!(status["stableGuessed"], true);
}

fn abort_goes_to_a_guessed_revision_in_steps(kind: Workload) {
    let (s, first) = abandoned_at_the_first_gate(kind);
    s.add_rollout(canary_then_all());
    s.await_gate(1);

    s.tranche("abort agent").ok();

    let status = assert_goes_in_steps(&s);
    assert_eq!(status["updateRevision"], first);
    assert_eq!(status["stableGuessed"], true);
    s.approve();
    assert_ne!(s.await_healthy()["stableGuessed"], true);
    s.await_mix(&[(V1, 4)]);
}

fn a_revision_that_runs_everywhere_and_is_mostly_ready_is_no_guess(kind: Workload) {
    let s = Scenario::of(kind, 4);
    s.apply(&s.agent(V1, &json!({})));
    s.await_rolled_out();
    let (first, sick) = (s.revision(), s.names_with(V1).remove(0));
    s.kubelets.pod(&sick, Behaviour::Unready);
    s.await_ready_pods(3);

    s.add_rollout(canary_then_all());

    let status = s.await_status("a stable revision", |status| {
        status["stableRevision"] == first
    });
    assert_ne!(status["stableGuessed"], true);
    s.kubelets.pod(&sick, Behaviour::Healthy);
    s.await_healthy();
    s.set_image(V2);
    s.await_gate(1);
    s.set_image(V1);
    s.await_rolled_back();
}
