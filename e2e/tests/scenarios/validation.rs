//! What the API server accepts as a Rollout.

use serde_json::{Value, json};
use tranche_e2e::Scenario;
use tranche_e2e::manifests::{V1, V2, canary_then_all, merged, rollout};

/// Creates it with no field validation, under which a field that the schema lacks is dropped.
#[track_caller]
fn assert_refused(s: &Scenario, manifest: Value, naming: &str) {
    let path = s.path("/apis/tranche.dev/v1beta1", "rollouts?dryRun=All");
    match s.api().post(&path, &manifest) {
        Err(kube::Error::Api(status)) if status.message.contains(naming) => {}
        other => panic!(
            "{} should be refused, naming {naming}: {other:?}",
            manifest["spec"]
        ),
    }
}

fn with_spec(spec: Value) -> Value {
    merged(rollout(canary_then_all()), json!({"spec": spec}))
}

#[test]
fn a_bad_step_is_refused_by_its_field() {
    let s = Scenario::new(0);
    for (step, field) in [
        (json!({}), "replicas"),
        (json!({"replicas": -1}), "replicas"),
        (json!({"replicas": "101%"}), "replicas"),
        (json!({"replicas": "half"}), "replicas"),
        (
            json!({"replicas": 1, "maxUnavailable": 0}),
            "maxUnavailable",
        ),
        (
            json!({"replicas": 1, "maxUnavailable": "ten"}),
            "maxUnavailable",
        ),
        (
            json!({"replicas": 1, "pause": {"duration": -5}}),
            "duration",
        ),
        (
            json!({"replicas": 1, "pause": {"duration": "soon"}}),
            "duration",
        ),
    ] {
        assert_refused(&s, rollout(json!([step])), field);
    }
}

#[test]
fn a_bad_verdict_setting_or_check_is_refused_by_its_field() {
    let s = Scenario::new(0);
    let canary = |fields: Value| with_spec(json!({"strategy": {"canary": fields}}));
    let good = json!({"name": "errors", "prometheus": {"query": "up{node=~\"{{updatedNodes}}\"}", "min": 0, "max": 0.5}, "interval": "1m", "failureLimit": 2});
    let check = |patch: Value| json!({"checks": [merged(good.clone(), patch)]});
    for (fields, naming) in [
        (json!({"failureThreshold": -1}), "failureThreshold"),
        (json!({"failureThreshold": "101%"}), "failureThreshold"),
        (json!({"maxRestarts": -1}), "maxRestarts"),
        (
            json!({"progressDeadlineSeconds": 0}),
            "progressDeadlineSeconds",
        ),
        (json!({"onFailure": "Ignore"}), "onFailure"),
        (json!({"checks": [good, good]}), "Duplicate"),
        (check(json!({"name": "two words"})), "name"),
        (check(json!({"interval": "often"})), "interval"),
        (check(json!({"failureLimit": -1})), "failureLimit"),
        (check(json!({"prometheus": null})), "prometheus"),
        (check(json!({"prometheus": {"query": ""}})), "query"),
        (
            check(json!({"prometheus": {"query": "{{nodes}}"}})),
            "{{updatedNodes}}",
        ),
        (
            check(json!({"prometheus": {"min": null, "max": null}})),
            "could never fail",
        ),
        (check(json!({"prometheus": {"min": 1}})), "at most max"),
    ] {
        assert_refused(&s, canary(fields), naming);
    }

    let addressed = check(json!({"prometheus": {"address": "elsewhere"}}));
    let refusal = s.try_apply(&canary(addressed)).unwrap_err();
    assert!(refusal.contains("address"), "{refusal}");
    let fields = json!({"failureThreshold": "10%", "maxRestarts": 0, "progressDeadlineSeconds": 1, "onFailure": "Rollback", "checks": [good]});
    s.apply(&canary(fields));
}

#[test]
fn a_rollout_needs_steps_and_a_workload_of_a_known_kind() {
    let s = Scenario::new(0);
    assert_refused(&s, rollout(json!([])), "steps");
    assert_refused(&s, with_spec(json!({"workloadRef": null})), "workloadRef");
    assert_refused(
        &s,
        with_spec(json!({"workloadRef": {"kind": "CronJob"}})),
        "DaemonSet",
    );
}

#[test]
fn kruise_fields_that_ask_for_something_else_are_refused_by_name() {
    let s = Scenario::new(0);
    let canary = |fields: Value| with_spec(json!({"strategy": {"canary": fields}}));
    assert_refused(
        &s,
        canary(json!({"trafficRoutings": [{"service": "agent"}]})),
        "trafficRoutings",
    );
    assert_refused(
        &s,
        canary(json!({"enableExtraWorkloadForCanary": true})),
        "enableExtraWorkloadForCanary",
    );
    assert_refused(
        &s,
        rollout(json!([{"replicas": 1, "traffic": "5%"}])),
        "traffic",
    );
    assert_refused(
        &s,
        rollout(json!([{"replicas": 1, "matches": [{"headers": []}]}])),
        "matches",
    );
    assert_refused(
        &s,
        with_spec(json!({"strategy": {"blueGreen": {"steps": []}}})),
        "blueGreen",
    );
}

#[test]
fn what_traffic_cannot_do_is_refused_alike_by_the_cluster_and_in_a_file() {
    let s = Scenario::new(0);
    let header = |name| json!({"name": name, "value": "1"});
    let ingress = json!({"service": "agent", "ingress": {"name": "agent"}});
    let routed = |routing: Value, step: Value| {
        let canary = json!({"steps": [merged(json!({"replicas": 1}), step)], "trafficRoutings": [merged(ingress.clone(), routing)]});
        with_spec(json!({"workloadRef": {"kind": "Deployment"}, "strategy": {"canary": canary}}))
    };
    let step = |step| routed(json!({}), step);
    let clone_set = json!({"apiVersion": "apps.kruise.io/v1alpha1", "kind": "CloneSet"});
    for (manifest, naming) in [
        (
            routed(json!({"ingress": null}), json!({})),
            "an ingress, a gateway or both",
        ),
        (
            routed(json!({"ingress": {"classType": "aliyun-alb"}}), json!({})),
            "no Lua providers",
        ),
        (
            routed(
                json!({"customNetworkRefs": [{"kind": "VirtualService"}]}),
                json!({}),
            ),
            "customNetworkRefs",
        ),
        (step(json!({"traffic": "101%"})), "traffic"),
        (step(json!({"traffic": 5})), "traffic"),
        (
            step(json!({"requestHeaderModifier": {"set": [header("a")]}})),
            "requestHeaderModifier",
        ),
        (
            step(json!({"matches": [{"headers": [header("a")], "queryParams": [header("a")]}]})),
            "queryParams",
        ),
        (
            step(json!({"matches": [{"headers": [header("a"), header("b")]}]})),
            "an Ingress takes one header",
        ),
        (
            step(json!({"matches": [{"headers": [header("a")]}, {"headers": [header("b")]}]})),
            "an Ingress takes one header",
        ),
        (
            step(json!({"replicas": null, "weight": 20})),
            "write weight: 20 as replicas: 20%",
        ),
        (
            merged(
                step(json!({})),
                json!({"spec": {"workloadRef": {"kind": "DaemonSet"}}}),
            ),
            "no traffic to a DaemonSet",
        ),
        (
            with_spec(json!({"workloadRef": null, "objectRef": {"workloadRef": clone_set}})),
            "as spec.workloadRef",
        ),
        (
            with_spec(json!({"workloadRef": {"kind": "CloneSet"}})),
            "apps.kruise.io/v1alpha1 for a CloneSet",
        ),
        (
            with_spec(json!({"workloadRef": clone_set, "stageConfig": {}})),
            "remove stageConfig",
        ),
    ] {
        let said = s
            .tranche(&format!("plan -f {}", s.file(&manifest)))
            .failed(1);
        assert!(said.contains(naming), "{said}");
        assert_refused(&s, manifest, naming);
    }
    s.apply(&step(json!({"traffic": "0%", "matches": [{"headers": [header("a")]}, {"headers": [header("canary-by-cookie")]}]})));
}

#[test]
fn a_partition_style_kruise_rollout_works_once_its_api_version_is_changed() {
    let kruise = "
        apiVersion: rollouts.kruise.io/v1beta1
        kind: Rollout
        metadata:
          name: agent
        spec:
          workloadRef: {apiVersion: apps/v1, kind: DaemonSet, name: agent}
          disabled: false
          strategy:
            paused: false
            canary:
              enableExtraWorkloadForCanary: false
              steps:
                - replicas: 1
                  pause: {}
                - replicas: 50%
                  pause: {duration: 1}
                - replicas: 100%
    ";
    let s = Scenario::new(4);
    s.apply(&s.agent(V1, &json!({})));
    s.await_rolled_out();

    s.apply(&serde_saphyr::from_str(&kruise.replace("rollouts.kruise.io", "tranche.dev")).unwrap());
    s.await_protected();
    s.set_image(V2);
    s.await_gate(1);
    assert_eq!(s.count(V2), 1);
    s.approve();

    s.await_healthy();
    assert_eq!(s.count(V2), 4);
}
