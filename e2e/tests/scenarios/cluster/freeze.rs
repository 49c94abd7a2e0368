use serde_json::json;
use tranche_e2e::manifests::{V1, V2, V3, canary_then_all};
use tranche_e2e::terminal::assert_says;
use tranche_e2e::{Scenario, wait};

#[test]
fn a_freeze_stops_releases_but_not_a_rollback_or_the_fix_that_is_let_through() {
    let s = Scenario::exclusive(3);
    s.install(&json!({}), canary_then_all());
    s.set_image(V2);
    s.await_gate(1);
    s.sh("kubectl create clusterrolebinding on-call --clusterrole=tranche-freezer --user=on-call")
        .ok();
    wait::until("the role to apply", || {
        s.sh("kubectl tranche unfreeze --as on-call").code == 0
    });

    assert_says(
        &s.sh("kubectl tranche freeze --reason 'incident 12' --as on-call")
            .ok(),
        &["incident 12", "stopped fleet/agent"],
    );
    s.approve();
    let _restarted = s.cluster().take_controller().kill().start();
    s.settle();
    assert_eq!(s.count(V2), 1);
    assert_says(
        &s.tranche("status agent").ok(),
        &[
            "frozen by on-call",
            "incident 12",
            "kubectl tranche unfreeze",
        ],
    );
    assert_says(&s.sh("kubectl tranche list -A").ok(), &["incident 12"]);

    s.tranche("abort agent").ok();
    s.await_rolled_back();

    s.set_image(V3);
    s.await_status("the fix to be frozen", |it| {
        it["release"]["freezes"].is_array()
    });
    assert_eq!(s.count(V3), 0);
    s.tranche("unfreeze agent --reason 'the fix' --as on-call")
        .ok();
    s.await_gate(1);
    s.approve();
    s.await_healthy();
    assert_says(
        &s.tranche("history agent").ok(),
        &[
            "frozen by",
            "incident 12",
            "let through the freeze by on-call",
            "the fix",
        ],
    );

    s.set_image(V1);
    s.await_status("a later change to be frozen", |it| {
        it["release"]["freezes"].is_array()
    });
    assert_eq!(s.count(V1), 0);
    let forged =
        r#"kubectl patch releasefreeze cluster --type merge -p '{"spec":{"by":"someone-else"}}'"#;
    assert_says(&s.sh(forged).failed(1), &["tranche-freeze-names"]);
    s.sh("kubectl tranche unfreeze").ok();
    s.await_gate(1);
}
