//! Releases that must finish, whatever else goes wrong.

use serde_json::json;
use tranche_e2e::api::{node_of, text};
use tranche_e2e::manifests::{V1, V2};
use tranche_e2e::real::contained;
use tranche_e2e::{Scenario, wait};

#[test]
fn a_good_release_rides_out_a_registry_outage_and_a_dead_kubelet() {
    contained(|sandbox| {
        let s = Scenario::real(sandbox, 4, &[]);
        let machines = s.machines();
        s.install(&json!({}), json!([{"replicas": 1}, {"replicas": 2, "pause": {"duration": "1s"}}, {"replicas": "100%"}]));
        s.judge_by(json!({"onFailure": "Rollback"}));

        // The kubelet tries at once, after 10 s, and after 20 s more.
        machines.registry.stop();
        s.set_image(V2);
        wait::until("a second pull to fail", || {
            let events = s.api().list(&s.path("/api/v1", "events"));
            events.iter().any(|event| {
                text(&event["message"]).starts_with("Failed to pull")
                    && event["count"].as_u64() >= Some(2)
            })
        });
        machines.registry.resume();
        s.await_gate(1);

        // The next node in order. It looks Ready for most of a minute more.
        let leader = s.await_leader().1;
        let dead = s
            .nodes_with(V1)
            .into_iter()
            .find(|node| *node != leader)
            .unwrap();
        let (name, old) = (s.nodes.name(dead), s.pod_on(dead));
        machines.nodes[dead].kill_kubelet();
        s.approve();
        wait::until("the dead node's pod to be deleted", || {
            s.pods()
                .iter()
                .all(|pod| pod["metadata"]["uid"] != old["metadata"]["uid"])
        });
        assert!(s.nodes_not_ready().is_empty());

        let status = s.await_status("the release to end", |status| status["release"].is_null());
        assert_eq!(status["lastRelease"]["outcome"], "Completed");
        assert_eq!(status["lastRelease"]["skipped"], json!([name]));
        assert!(status["failedRevisions"].is_null());
        assert!(
            s.pods_with(V2)
                .iter()
                .all(|pod| node_of(pod) != Some(&name))
        );
        assert_eq!(s.count(V2), 3);

        machines.nodes[dead].start_kubelet();
        s.await_healthy();
        assert_eq!(s.count(V2), 4);
    });
}
