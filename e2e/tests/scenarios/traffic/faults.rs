//! Releases that fail, are cut short, or lack something.

use serde_json::json;
use tranche_e2e::api::{condition, text};
use tranche_e2e::manifests::{V1, V2, V3, canary_then_all, merged};
use tranche_e2e::terminal::assert_says;
use tranche_e2e::traffic::{self, Route};
use tranche_e2e::{Behaviour, Scenario, Workload, wait};

use super::{CLUSTER, Routed, five_fifty_all};

/// Fails the release at its gate, while its pods stay ready.
fn fail(s: &Scenario) {
    s.judge_by(json!({"progressDeadlineSeconds": 3, "checks": [{"name": "never", "http": {"endpoint": "none"}}]}));
    s.approve();
}

fn is_rolled_back_after_its_traffic(namespace: &str, kind: Workload, route: Route) {
    let routed = Routed::new(namespace, kind, route).at_first_gate();
    routed.s.judge_by(json!({"onFailure": "Rollback"}));
    fail(&routed.s);
    routed.s.await_rolled_back();
    assert_eq!(routed.judge.history(V2), [0, 5, 0]);
    routed.assert_as_written();
}

#[test]
fn a_deployment_loses_its_share_before_it_is_rolled_back() {
    is_rolled_back_after_its_traffic("failed-deployment", Workload::Deployment, Route::Ingress);
}

#[test]
fn a_stateful_set_loses_its_share_before_it_is_rolled_back() {
    is_rolled_back_after_its_traffic("failed-stateful-set", Workload::StatefulSet, Route::Gateway);
}

#[test]
fn an_abort_leaves_a_stateful_sets_pod_until_its_share_has_gone() {
    let routed = Routed::new("aborted", Workload::StatefulSet, Route::Gateway).at_first_gate();
    routed.s.tranche("abort agent").ok();
    routed.s.await_rolled_back();
    assert_eq!(routed.judge.history(V2), [0, 5, 0]);
    routed.assert_as_written();
}

#[test]
fn a_failure_takes_the_share_back_with_no_policy_server() {
    let routed = Routed::exclusive(Route::Gateway).at_first_gate();
    let s = &routed.s;
    s.judge_by(json!({"onFailure": "Rollback"}));
    s.cluster().kubewarden.stop_server();
    assert!(
        s.try_apply(&Route::Gateway.manifest()).is_err(),
        "it would undo the share"
    );
    fail(s);
    s.await_mix(&[(V1, 4)]);
    assert_eq!(routed.judge.history(V2), [0, 5, 0]);
    s.cluster().kubewarden.start_server();
    s.await_rolled_back();
    routed.assert_as_written();
}

#[test]
fn a_controller_that_is_killed_at_each_write_drops_no_request() {
    let routed = Routed::exclusive(Route::Ingress);
    let s = &routed.s;
    s.set_image(V2);
    let (revision, mut controller, mut kills) = (s.revision(), s.cluster().take_controller(), 0);
    while s.status()["stableRevision"] != revision {
        let before = s.network(Route::Ingress);
        wait::until("a write, or the end", || {
            let status = s.status();
            if status["phase"] == "Paused" {
                s.approve();
            }
            s.network(Route::Ingress) != before || status["stableRevision"] == revision
        });
        (controller, kills) = (controller.kill().start(), kills + 1);
    }
    assert!(kills >= 6, "{kills}");
    assert_eq!(routed.judge.history(V2)[..3], [0, 5, 50]);
    routed.assert_as_written();
}

#[test]
fn a_hold_that_is_ended_with_no_controller_drops_no_request() {
    let routed = Routed::exclusive(Route::Gateway).at_first_gate();
    let s = &routed.s;
    s.cluster().take_controller().terminate();
    s.excuse_release();
    s.kubelets
        .image(V2, Behaviour::Slow(std::time::Duration::from_secs(2)));
    s.tranche("release deployment/agent").ok();
    s.await_mix(&[(V2, 4)]);
    s.cluster().start_controller(&[]);
    s.await_healthy();
    routed.assert_as_written();
}

#[test]
fn deleting_the_rollout_restores_the_route_first() {
    let routed = Routed::new("deleted", Workload::Deployment, Route::Ingress).at_first_gate();
    routed
        .s
        .kubectl(&["delete", "tranche/agent", "--cascade=foreground"])
        .expect("delete the Rollout");
    routed.assert_as_written();
    assert!(routed.s.is_held());
}

#[test]
fn disabling_the_rollout_restores_the_route_first() {
    let routed = Routed::new("disabled", Workload::Deployment, Route::Gateway).at_first_gate();
    routed.s.patch_rollout(json!({"spec": {"disabled": true}}));
    wait::until("the hold to end", || !routed.s.is_held());
    routed.assert_as_written();
    routed.s.await_mix(&[(V2, 4)]);
}

#[test]
fn a_routing_that_is_changed_or_removed_is_restored() {
    let routed = Routed::new("rerouted", Workload::Deployment, Route::Gateway).at_first_gate();
    let s = &routed.s;
    s.route_through(
        Route::Ingress,
        five_fifty_all(),
        json!({"gracePeriodSeconds": 1}),
    );
    s.await_status("the Ingress to be in use", |status| {
        status["traffic"]["routing"]["ingress"].is_object() && status["traffic"]["canary"] == "5%"
    });
    assert_eq!(s.network(Route::Gateway).last(), routed.written.last());
    s.judge_by(json!({"steps": [{"replicas": 1}, {"replicas": 2}], "trafficRoutings": null}));
    s.await_status("no route to be in use", |status| {
        status["traffic"].is_null()
    });
    s.await_gate(1);
    routed.assert_as_written();
}

#[test]
fn no_pod_moves_while_the_route_cannot_be_used() {
    let Routed { judge, s, .. } = Routed::new("unusable", Workload::Deployment, Route::Gateway);
    drop(judge);
    let stalls = |reason, words| {
        assert_says(text(&s.await_stalled(reason)["message"]), &[words]);
        assert_eq!(s.count(V2), 0);
    };
    let namesake = merged(
        traffic::service(),
        json!({"metadata": {"name": "agent-tranche-canary"}}),
    );
    s.kubectl(&["delete", "service/agent", "httproute/agent"])
        .expect("delete them");
    s.set_image(V2);
    stalls("ServiceMissing", "there is no Service agent");
    s.apply(&traffic::service());
    stalls("RouteMissing", "there is no HTTPRoute agent");
    s.apply(&merged(
        Route::Gateway.manifest(),
        json!({"spec": {"rules": [{"backendRefs": [{"name": "other", "port": 80}]}]}}),
    ));
    stalls(
        "RouteUnusable",
        "no rule of the HTTPRoute agent leads to the Service agent",
    );
    let stored = s.apply(&namesake);
    s.apply(&Route::Gateway.manifest());
    stalls(
        "NameTaken",
        "the Service agent-tranche-canary is not this Rollout's",
    );
    s.tranche("abort agent").ok();
    s.await_rolled_back();
    assert_eq!(s.apply(&namesake), stored);
}

#[test]
fn a_rollout_says_which_chart_value_it_needs() {
    let s = Scenario::of(Workload::Deployment, 2);
    s.install(&json!({}), canary_then_all());
    s.judge_by(json!({"trafficRoutings": [Route::Ingress.routing()]}));
    assert_says(
        text(&condition(&s.rollout(), "Supported")["message"]),
        &["traffic.enabled"],
    );
    s.set_image(V2);
    assert_says(
        text(&s.await_stalled("TrafficNotEnabled")["message"]),
        &["traffic.enabled"],
    );
    assert_eq!(s.count(V2), 0);
    s.tranche("abort agent").ok();
    s.await_rolled_back();
}

#[test]
fn a_revert_leaves_an_extra_canary_until_its_share_has_gone() {
    let routed = Routed::exclusive(Route::Gateway);
    routed
        .s
        .judge_by(json!({"enableExtraWorkloadForCanary": true}));
    let routed = routed.at_first_gate();
    let s = &routed.s;
    s.cluster().take_controller().terminate();
    s.set_image(V1);
    s.revision();
    s.await_mix(&[(V1, 4), (V2, 1)]);
    s.cluster().start_controller(&[]);
    s.await_rolled_back();
    assert_eq!(routed.judge.history(V2), [0, 5, 0]);

    // Without its CRD there is no route, which must not keep the Rollout from going.
    routed.s.set_image(V3);
    routed.s.await_gate(1);
    let Routed { judge, s, .. } = routed;
    drop(judge);
    s.kubectl(&["delete", "crd/httproutes.gateway.networking.k8s.io"])
        .expect("delete the CRD");
    s.cluster().start_controller(&[]);
    s.delete_rollout();
    assert_eq!(s.api().list(&s.path("/api/v1", "services")).len(), 1);
}

#[test]
fn with_no_stable_pod_left_a_fix_is_set_against_the_revision_that_has_not_failed() {
    let routed = Routed::new("no-stable", Workload::StatefulSet, Route::Gateway);
    let s = &routed.s;
    s.judge_by(json!({"steps": [{"replicas": 1, "traffic": "5%"}, {"replicas": "100%", "pause": {"duration": "1h"}}]}));
    s.set_image(V2);
    s.await_gate(1);
    s.approve();
    s.await_gate(2);
    s.set_image(V3);
    s.await_gate(1);
    s.set_image("registry.example/agent:4");
    s.await_gate(1);
    assert_eq!(
        (routed.judge.history(V3), routed.judge.share(V2)),
        (vec![0, 5, 0], 95)
    );
}

#[test]
fn no_gate_opens_on_pods_that_the_service_does_not_select() {
    let s = Scenario::on(&CLUSTER, "unselected", Workload::Deployment, 4);
    s.install(
        &json!({"template": {"metadata": {"labels": {"tier": "web"}}}}),
        canary_then_all(),
    );
    s.route_through(
        Route::Gateway,
        five_fifty_all(),
        json!({"gracePeriodSeconds": 0}),
    );
    s.apply(&merged(
        traffic::service(),
        json!({"spec": {"selector": {"tier": "web"}}}),
    ));
    s.apply(&s.agent(V2, &json!({})));
    assert_says(
        text(&s.await_stalled("ServiceUnusable")["message"]),
        &["does not select the new pods"],
    );
}

#[test]
fn a_fix_is_released_over_a_stable_revision_that_is_broken() {
    let Routed { judge, s, .. } =
        Routed::new("broken-stable", Workload::Deployment, Route::Gateway).at_first_gate();
    drop(judge);
    s.approve();
    s.await_gate(2);
    s.kubelets.image(V1, Behaviour::Unready);
    s.await_status("the new pods to get everything", |status| {
        status["traffic"]["canary"] != "50%"
    });
    s.set_image(V3);
    s.await_gate(1);
}
