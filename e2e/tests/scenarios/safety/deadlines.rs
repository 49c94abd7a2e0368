//! Every wait ends at the progress deadline, with a status that says so.

use std::time::{Duration, Instant};

use serde_json::{Value, json};
use tranche_e2e::manifests::{V2, canary_then_all};
use tranche_e2e::{Behaviour, Scenario, wait};

use super::all_then_wait;

#[test]
fn a_canary_that_is_never_ready_fails_although_other_nodes_keep_dying() {
    const BETWEEN_DEATHS: Duration = Duration::from_secs(2);
    let s = Scenario::new(12);
    s.install(&json!({}), canary_then_all());
    s.judge_by(json!({"progressDeadlineSeconds": 4}));
    s.kubelets.image(V2, Behaviour::Unready);
    s.set_image(V2);
    s.await_nodes_with(V2, &[0]);

    let (mut others, mut next_death) = (1..12, Instant::now());
    wait::until("a verdict", || {
        if Instant::now() >= next_death {
            let node = others
                .next()
                .expect("a verdict while nodes are still dying");
            s.nodes.kill(&s.nodes.name(node));
            next_death = Instant::now() + BETWEEN_DEATHS;
        }
        s.status()["phase"] == "Degraded"
    });

    s.await_failure("ProgressDeadlineExceeded");
    assert_eq!(s.nodes_with(V2), [0]);
}

#[test]
fn a_restore_that_waits_for_the_policy_server_is_degraded_but_fails_no_revision() {
    let (cluster, each) = Scenario::of_each_kind(2);
    for s in &each {
        s.install(&json!({}), all_then_wait());
        s.set_image(V2);
        s.await_gate(1);
        s.judge_by(json!({"progressDeadlineSeconds": 2}));
    }

    cluster.kubewarden.stop_server();
    for s in &each {
        s.approve();
    }

    for s in &each {
        assert_eq!(
            s.await_stalled("RestoreStalled")["failedRevisions"],
            Value::Null
        );
        assert!(s.is_held());
    }
    cluster.kubewarden.start_server();
    for s in &each {
        let status = s.await_healthy();
        assert_eq!(status["lastRelease"]["outcome"], "Completed");
        assert_eq!(status["failedRevisions"], Value::Null);
        s.await_mix(&[(V2, 2)]);
    }
}
