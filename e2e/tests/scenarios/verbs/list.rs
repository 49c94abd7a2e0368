use serde_json::json;
use tranche_e2e::Scenario;
use tranche_e2e::manifests::{V2, canary_then_all};
use tranche_e2e::terminal::assert_says;

#[test]
fn list_shows_one_namespace_or_all_of_them() {
    let (s, elsewhere) = (Scenario::new(3), Scenario::new(0));
    s.install(&json!({}), canary_then_all());
    s.set_image(V2);
    s.await_gate(1);
    let row = "agent DaemonSet/agent Paused 1/2 1/3 True";

    let own = s.tranche("list").ok();
    assert_says(
        &own,
        &[&format!(
            "NAME WORKLOAD PHASE STEP UPDATED PROTECTED NOTES {row}"
        )],
    );
    assert_eq!(own.lines().count(), 2);
    assert_eq!(
        s.tranche("list -o json").json()[0]["status"]["phase"],
        "Paused"
    );

    let none = elsewhere.tranche("list");
    assert_says(&none.stderr, &["No Rollouts in namespace"]);
    assert_eq!(none.ok(), "");
    assert_says(
        &elsewhere.tranche("list -A").ok(),
        &["NAMESPACE NAME", &format!("{} {row}", s.namespace)],
    );
}
