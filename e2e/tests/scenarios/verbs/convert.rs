//! Turning OpenKruise Rollouts into Tranche's.

use serde_json::{Value, json};
use tranche_e2e::Scenario;
use tranche_e2e::terminal::assert_says;

const OLDER: &str = "
apiVersion: rollouts.kruise.io/v1alpha1
kind: Rollout
metadata:
  name: web # as exported
  resourceVersion: '7'
  annotations: {team: edge, rollouts.kruise.io/rollback-in-batch: 'true'}
spec:
  objectRef:
    workloadRef: {apiVersion: apps/v1, kind: Deployment, name: web}
  strategy:
    canary:
      steps:
        - {weight: 5, pause: {}}
        - {weight: 50, replicas: 2, pause: {duration: 60}}
        - replicas: 2
          matches: [{headers: [{type: RegularExpression, name: user, value: 'on'}]}]
      trafficRoutings:
        - {service: web, gracePeriodSeconds: 5, gateway: {httpRouteName: web}}
status: {phase: Healthy}
";

fn converted(s: &Scenario, text: &str) -> (Vec<Value>, String) {
    let ran = s.tranche(&format!("convert -f {}", s.write("kruise.yaml", text)));
    let notes = ran.stderr.clone();
    (serde_saphyr::from_multiple(&ran.ok()).expect("YAML"), notes)
}

#[test]
fn the_older_api_becomes_a_rollout_that_the_cluster_takes() {
    let s = Scenario::new(0);
    let (rollouts, notes) = converted(&s, OLDER);
    assert_says(
        &notes,
        &["web: left out: rollouts.kruise.io/rollback-in-batch"],
    );
    assert_eq!(
        rollouts[0]["metadata"],
        json!({"name": "web", "annotations": {"team": "edge"}})
    );
    assert_eq!(
        rollouts[0]["spec"]["strategy"]["canary"],
        json!({
            "enableExtraWorkloadForCanary": true,
            "steps": [
                {"replicas": "5%", "traffic": "5%", "pause": {}},
                {"replicas": 2, "traffic": "50%", "pause": {"duration": 60}},
                {"replicas": 2, "matches": [{"headers": [{"type": "RegularExpression", "name": "user", "value": "on"}]}]},
            ],
            "trafficRoutings": [{"service": "web", "gracePeriodSeconds": 5, "gateway": {"httpRouteName": "web"}}],
        })
    );
    let apply = format!(
        "convert -f {} -n {} | kubectl apply -f -",
        s.write("kruise.yaml", OLDER),
        s.namespace
    );
    s.tranche(&apply).ok();
    let saved_otherwise =
        format!("\u{feff}{{\"kind\": \"Service\"}}\n---{OLDER}").replace('\n', "\r\n");
    assert_eq!(converted(&s, &saved_otherwise).0, rollouts);
}

#[test]
fn what_openkruise_ignores_is_left_out() {
    let s = Scenario::new(0);
    let unrouted = OLDER
        .split("      trafficRoutings")
        .next()
        .expect("its beginning");
    let partitioned = unrouted.replace("team: edge", "rollouts.kruise.io/rolling-style: Partition");
    let clone_set = unrouted.replace(
        "apps/v1, kind: Deployment",
        "apps.kruise.io/v1alpha1, kind: CloneSet",
    );
    for text in [partitioned, clone_set] {
        let steps = json!([{"replicas": "5%", "pause": {}}, {"replicas": 2, "pause": {"duration": 60}}, {"replicas": 2}]);
        assert_eq!(
            converted(&s, &text).0[0]["spec"]["strategy"]["canary"],
            json!({"steps": steps})
        );
    }
}

#[test]
fn a_rollout_that_would_release_otherwise_is_named_and_not_printed() {
    let s = Scenario::new(0);
    for (from, to, naming) in [
        (
            "gateway: {httpRouteName: web}",
            "customNetworkRefs: [{kind: VirtualService}]",
            "customNetworkRefs",
        ),
        (
            "gateway: {httpRouteName: web}",
            "ingress: {name: web, classType: mse}",
            "no Lua providers",
        ),
        (
            "apps/v1, kind: Deployment",
            "apps.kruise.io/v1beta1, kind: StatefulSet",
            "a StatefulSet of apps.kruise.io/v1beta1",
        ),
        ("    canary:", "    blueGreen:", "blueGreen"),
        (
            "{weight: 5,",
            "{weight: 5, requestHeaderModifier: {remove: [a]},",
            "requestHeaderModifier",
        ),
        ("{weight: 5,", "{weight: 5, colour: blue,", "colour"),
        ("{weight: 5,", "7\n        - {weight: 5,", "steps[0]"),
    ] {
        let both = format!(
            "{OLDER}---{}",
            OLDER
                .replace(from, to)
                .replace("name: web #", "name: odd #")
        );
        let ran = s.tranche(&format!("convert -f {}", s.write("kruise.yaml", &both)));
        assert_eq!(ran.stdout.matches("kind: Rollout").count(), 1);
        assert_says(&ran.failed(1), &["odd: cannot be converted", naming]);
    }
    assert_says(
        &s.tranche(&format!("plan -f {}", s.write("kruise.yaml", OLDER)))
            .failed(1),
        &["kubectl tranche convert -f"],
    );
    assert_says(
        &s.tranche(&format!(
            "convert -f {}",
            s.write("none.yaml", "kind: Service")
        ))
        .failed(1),
        &["no Rollout"],
    );
}
