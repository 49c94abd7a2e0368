//! The controller stops and starts, and so does the API server. A namespace ends.

use serde_json::json;
use tranche_e2e::manifests::{V1, V2, canary_then_all};
use tranche_e2e::{Scenario, Workload};

#[test]
fn the_controller_answers_probes_stops_on_sigterm_and_a_second_replica_goes_on() {
    let s = Scenario::exclusive(3);
    s.install(&json!({}), canary_then_all());
    let first = s.cluster().take_controller();
    assert_eq!(first.status("/healthz"), Some(200));
    assert_eq!(first.status("/readyz"), Some(200));
    assert_eq!(first.status("/other"), Some(404));
    s.set_image(V2);
    s.await_gate(1);
    let _second = s.cluster().start_replica(&[]);

    assert_eq!(first.terminate().code(), Some(0));
    s.approve();

    s.await_healthy();
    assert_eq!(s.count(V2), 3);
}

#[test]
fn a_release_outlasts_a_killed_controller_and_a_restarted_api_server() {
    let short_lease = [("TRANCHE_LEASE_SECONDS", "4")];
    let s = Scenario::exclusive(3);
    s.cluster().take_controller().terminate();
    s.cluster().start_controller(&short_lease);
    s.install(&json!({}), canary_then_all());

    drop(s.cluster().take_controller());
    s.set_image(V2);
    assert!(s.is_held(), "the hold needs no controller");
    s.revision();
    assert_eq!(s.count(V1), 3);
    s.cluster().start_controller(&[]);
    s.await_gate(1);

    s.restart_api_server();
    s.approve();

    s.await_healthy();
    assert_eq!(s.count(V2), 3);
}

#[test]
fn a_namespace_can_be_deleted_in_mid_release() {
    for kind in [
        Workload::DaemonSet,
        Workload::Deployment,
        Workload::StatefulSet,
    ] {
        let s = Scenario::of(kind, 3);
        s.install(&json!({}), canary_then_all());
        s.set_image(V2);
        s.await_gate(1);

        s.delete_namespace();

        let writes = s.controller_writes();
        let takes_a_pod = |write: &&String| write.starts_with("delete") && write.contains("/pods/");
        assert!(writes.iter().filter(takes_a_pod).count() <= 1, "{writes:?}");
    }
}
