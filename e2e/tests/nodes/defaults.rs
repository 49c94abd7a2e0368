//! The default install and `init`'s Rollout, with nobody acting.

use serde_json::{Value, json};
use tranche_e2e::manifests::{FLEET, V1, V2};
use tranche_e2e::nodes::FLEET_LABEL;
use tranche_e2e::real::contained;
use tranche_e2e::real::images::CRASHING;
use tranche_e2e::terminal::assert_says;
use tranche_e2e::{Scenario, wait};

fn set_pool(s: &Scenario, pool: Value) {
    for node in [2, 3] {
        s.nodes.patch(
            &s.nodes.name(node),
            json!({"metadata": {"labels": {FLEET_LABEL: pool}}}),
        );
    }
}

fn await_rollback_number(s: &Scenario, number: usize) {
    s.await_status("a verdict", |status| {
        status["failedRevisions"][number - 1].is_object()
    });
    s.await_status("its rollback", |status| status["phase"] == "Healthy");
    s.await_mix(&[(V2, 4)]);
}

#[test]
fn a_good_change_ships_and_bad_ones_stop_at_one_node() {
    contained(|sandbox| {
        // On a busy machine, the default timeout would let pods past the pod policy.
        let s = Scenario::real(sandbox, 4, &["pinStable.timeoutSeconds=30"]);
        set_pool(&s, Value::Null);
        s.set_config("good");
        s.apply(&s.agent_reading(V1, json!({"name": "settings"})));
        s.adopt("5s");
        s.set_image(V2);
        s.tranche("wait agent").ok();

        let mistyped = json!({"spec": {"template": {"spec": {"nodeSelector": {"kubernetes.io/os": "linus"}}}}});
        assert_says(
            &s.try_patch_agent(mistyped).unwrap_err(),
            &["nodeSelector", "2 of the 2 nodes"],
        );

        s.set_image(CRASHING);
        s.await_status("a node to pass pre-flight", |status| {
            status["release"]["nodes"][0].is_string()
        });
        let (canary, _) = s.await_canary(CRASHING);
        set_pool(&s, FLEET.into());
        wait::until("the new nodes' pods", || s.pods().len() == 4);
        let crashing = s.pods_with(CRASHING);
        let names: Vec<_> = crashing.iter().map(|it| &it["metadata"]["name"]).collect();
        assert_eq!(names, [&canary], "{:#}", s.status()["release"]);
        await_rollback_number(&s, 1);

        let before = s.pod_names();
        s.set_config("bad");
        await_rollback_number(&s, 2);
        s.await_readers(&[("good", 4)]);
        assert_eq!(before.difference(&s.pod_names()).count(), 1);
    });
}
