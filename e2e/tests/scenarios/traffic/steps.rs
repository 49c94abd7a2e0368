//! Releases that go as they were meant to.

use serde_json::{Value, json};
use tranche_e2e::api::{MERGE, items};
use tranche_e2e::manifests::{V1, V2, V3, merged};
use tranche_e2e::terminal::assert_says;
use tranche_e2e::traffic::Route;
use tranche_e2e::{Behaviour, Workload, wait};

use super::Routed;

fn goes_through_its_steps(namespace: &str, kind: Workload, route: Route) {
    let routed = Routed::new(namespace, kind, route).at_first_gate();
    let (s, judge) = (&routed.s, &routed.judge);
    assert_says(&s.tranche("status agent").ok(), &["The new pods get 5%."]);
    assert_eq!(s.network(route)[0], routed.written[0], "the user's Service");
    s.approve();
    s.await_gate(2);
    assert_eq!(judge.history(V2), [0, 5, 50]);
    s.await_mix(&[(V1, 2), (V2, 2)]);
    s.approve();
    assert!(s.await_healthy()["traffic"].is_null());
    assert_eq!(judge.share(V2), 100);
    routed.assert_as_written();
}

#[test]
fn a_deployment_goes_through_its_shares_on_an_http_route() {
    goes_through_its_steps("gateway-deployment", Workload::Deployment, Route::Gateway);
}

#[test]
fn a_stateful_set_goes_through_its_shares_on_an_ingress() {
    goes_through_its_steps(
        "ingress-stateful-set",
        Workload::StatefulSet,
        Route::Ingress,
    );
}

#[test]
fn a_clone_set_goes_through_its_shares() {
    goes_through_its_steps("gateway-clone-set", Workload::CloneSet, Route::Gateway);
}

#[test]
fn a_share_waits_for_every_new_pod_of_its_step() {
    let routed =
        Routed::new("waiting-share", Workload::StatefulSet, Route::Gateway).at_first_gate();
    let s = &routed.s;
    s.kubelets.pod("agent-2", Behaviour::RegistryDown);
    s.approve();
    wait::until("the second new pod", || s.count(V2) == 2);
    s.settle();
    assert_eq!(routed.judge.history(V2), [0, 5]);
    s.kubelets.pod("agent-2", Behaviour::Healthy);
    s.await_gate(2);
    assert_eq!(routed.judge.history(V2), [0, 5, 50]);
}

#[test]
fn a_step_with_no_traffic_gives_each_pod_its_share() {
    let routed = Routed::new("by-count", Workload::Deployment, Route::Gateway);
    routed
        .s
        .judge_by(json!({"steps": [{"replicas": 1, "traffic": "5%"}, {"replicas": 3}]}));
    let routed = routed.at_first_gate();
    routed.s.approve();
    assert_eq!(
        routed.s.await_gate(2)["traffic"]["canary"],
        "a share by pod count"
    );
    assert_eq!(routed.judge.share(V2), 75);
}

#[test]
fn an_extra_canary_of_one_replica_gets_only_its_share() {
    let routed = Routed::new("extra-share", Workload::Deployment, Route::Ingress);
    routed.s.scale(1);
    routed.s.await_mix(&[(V1, 1)]);
    routed
        .s
        .judge_by(json!({"enableExtraWorkloadForCanary": true}));
    let routed = routed.at_first_gate();
    routed.s.approve();
    routed.s.await_gate(2);
    routed.s.await_mix(&[(V1, 1), (V2, 1)]);
    routed.s.approve();
    routed.s.await_healthy();
    assert_eq!(routed.judge.history(V2), [0, 5, 50, 100]);
    routed.assert_as_written();
}

fn with_matches(namespace: &str, route: Route) -> Routed {
    let routed = Routed::new(namespace, Workload::Deployment, route);
    let matches = json!([{"headers": [{"name": "x-canary", "value": "yes"}]}]);
    routed
        .s
        .judge_by(json!({"steps": [{"replicas": 1, "matches": matches}]}));
    routed.s.set_image(V2);
    routed.s.await_gate(1);
    assert_eq!(routed.judge.history(V2), [0]);
    routed
}

#[test]
fn matches_add_a_narrower_rule_to_an_http_route() {
    let routed = with_matches("gateway-matches", Route::Gateway);
    let added = &routed.stored_route()["spec"]["rules"][1];
    let header = json!({"type": "Exact", "name": "x-canary", "value": "yes"});
    assert_eq!(
        added["matches"],
        json!([{"path": {"type": "PathPrefix", "value": "/"}, "headers": [header]}])
    );
    assert_eq!(added["backendRefs"][0]["name"], "agent-tranche-canary");
    routed.s.approve();
    routed.s.await_healthy();
    routed.assert_as_written();
}

#[test]
fn matches_become_the_canary_annotations_of_an_ingress() {
    let routed = with_matches("ingress-matches", Route::Ingress);
    let annotations = || {
        routed
            .s
            .api()
            .get(&(routed.route_path() + "-tranche-canary"))
            .expect("the canary")["metadata"]["annotations"]
            .take()
    };
    let nginx =
        |name: &str| annotations()[format!("nginx.ingress.kubernetes.io/canary{name}")].take();
    assert_eq!(
        ["", "-by-header", "-by-header-value", "-weight"].map(nginx),
        ["true", "x-canary", "yes", "0"]
    );
    routed
        .s
        .judge_by(json!({"steps": [{"replicas": 1, "traffic": "5%"}]}));
    wait::until("the edit to apply", || nginx("-weight") == "5");
    assert_eq!(nginx("-by-header"), Value::Null);
}

fn survives_applies(namespace: &str, route: Route) {
    let routed = Routed::new(namespace, Workload::Deployment, route).at_first_gate();
    let (s, before) = (&routed.s, routed.stored_route());
    s.apply(&tranche_e2e::traffic::service());
    assert_eq!(
        s.apply(&route.manifest()),
        before,
        "an apply stores nothing new"
    );
    let file = s.file(&route.manifest());
    s.sh(&format!("kubectl apply -f {file} -n {namespace}"))
        .ok();
    s.replace(&format!("-f {file}")).ok();
    assert_eq!(routed.stored_route()["spec"], before["spec"]);
    assert_eq!(routed.judge.history(V2), [0, 5]);
    s.tranche("promote agent").ok();
    s.await_healthy();
    assert_eq!(s.network(route)[1][4], routed.written[1][4]);
}

#[test]
fn an_apply_of_the_http_route_neither_conflicts_nor_changes_the_share() {
    survives_applies("gateway-applies", Route::Gateway);
}

#[test]
fn an_apply_of_the_ingress_neither_conflicts_nor_changes_the_share() {
    survives_applies("ingress-applies", Route::Ingress);
}

#[test]
fn an_edit_of_the_route_applies_at_once_and_is_what_is_left() {
    let routed = Routed::new("edited-route", Workload::Deployment, Route::Gateway).at_first_gate();
    let rule = json!({"matches": [{"path": {"type": "PathPrefix", "value": "/v2"}}], "backendRefs": [{"name": "agent", "port": 80, "weight": 3}]});
    let edited = merged(
        Route::Gateway.manifest(),
        json!({"spec": {"rules": [rule]}}),
    );
    assert_eq!(
        routed.s.apply(&edited)["spec"]["rules"][0]["matches"],
        rule["matches"]
    );
    assert_eq!(routed.judge.history(V2), [0, 5]);
    routed.s.tranche("promote agent").ok();
    routed.s.await_healthy();
    let left = routed.stored_route();
    assert_eq!(routed.s.apply(&edited), left);
}

#[test]
fn two_rollouts_share_one_route() {
    let routed = Routed::new("shared-route", Workload::Deployment, Route::Gateway);
    let s = &routed.s;
    let rename = |mut object: Value| {
        object["metadata"] = json!({"name": "api"});
        object
    };
    let labels = json!({"app.kubernetes.io/name": "api"});
    let api = |image| {
        rename(s.agent(image, &json!({"selector": {"matchLabels": labels}, "template": {"metadata": {"labels": labels}}})))
    };
    s.apply(&api("registry.example/api:1"));
    s.apply(&merged(
        rename(tranche_e2e::traffic::service()),
        json!({"spec": {"selector": labels}}),
    ));
    let rules = ["agent", "api"].map(|name| json!({"backendRefs": [{"name": name, "port": 80}]}));
    let written = s.apply(&merged(
        Route::Gateway.manifest(),
        json!({"spec": {"rules": rules}}),
    ));
    let mut rollout = rename(s.rollout());
    rollout["spec"]["workloadRef"]["name"] = "api".into();
    rollout["spec"]["strategy"]["canary"]["trafficRoutings"][0]["service"] = "api".into();
    s.apply(&merged(rollout, json!({"status": null})));
    s.await_rollout("api", "its stable revision", |it| {
        it["status"]["stableGuessed"] == false && it["status"]["phase"] == "Healthy"
    });
    s.tranche("wait api").ok();

    s.apply(&api("registry.example/api:2"));
    let routed = routed.at_first_gate();
    let (s, weights) = (&routed.s, |rule: usize| -> Vec<_> {
        items(&routed.stored_route()["spec"]["rules"][rule]["backendRefs"])
            .iter()
            .map(|it| it["weight"].clone())
            .collect()
    });
    s.await_rollout("api", "its first gate", |it| {
        it["status"]["phase"] == "Paused"
    });
    s.tranche("promote agent").ok();
    s.await_healthy();
    assert_eq!(
        (weights(0), weights(1)),
        (vec![json!(1)], vec![json!(19), json!(1)])
    );
    s.tranche("promote api").ok();
    s.tranche("wait api").ok();
    assert_eq!(routed.stored_route()["spec"], written["spec"]);
}

#[test]
fn a_second_release_takes_the_share_from_the_first() {
    let routed =
        Routed::new("second-release", Workload::Deployment, Route::Gateway).at_first_gate();
    let s = &routed.s;
    s.approve();
    s.await_gate(2);
    s.set_image(V3);
    s.await_gate(1);
    s.await_mix(&[(V1, 3), (V3, 1)]);
    assert_eq!(routed.judge.history(V2), [0, 5, 50, 0]);
    assert_eq!(routed.judge.history(V3), [0, 5]);
}

#[test]
fn scaling_to_one_pod_and_to_none_leaves_no_service_empty() {
    let routed = Routed::new("scaled-down", Workload::Deployment, Route::Ingress).at_first_gate();
    let s = &routed.s;
    for (replicas, mix) in [(1, &[(V2, 1)][..]), (0, &[])] {
        s.scale(replicas);
        s.await_mix(mix);
    }
    s.scale(4);
    s.await_mix(&[(V1, 3), (V2, 1)]);
    wait::until("the step's share", || routed.judge.share(V2) == 5);
}

#[test]
fn a_change_of_the_services_ports_reaches_the_releases_own() {
    let routed =
        Routed::new("edited-service", Workload::Deployment, Route::Gateway).at_first_gate();
    let path = routed.s.path("/api/v1", "services/agent");
    let patch = json!({"spec": {"type": "NodePort", "ports": [{"name": "http", "port": 80, "targetPort": 8080}]}});
    routed
        .s
        .api()
        .patch(&path, MERGE, &patch)
        .expect("edit the Service");
    wait::until("the new port", || {
        routed.s.network(Route::Gateway)[..3]
            .iter()
            .all(|it| it[4]["ports"][0]["targetPort"] == 8080)
    });
    routed.s.await_gate(1);
}
