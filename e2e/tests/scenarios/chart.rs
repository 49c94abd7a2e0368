//! The chart, as Helm and the API server take it.

use std::process::Command;

use serde_json::{Value, json};
use tranche_e2e::api::{MERGE, items};
use tranche_e2e::manifests::{V1, V2, V3, canary_then_all};
use tranche_e2e::terminal::{Ran, assert_says, quoted};
use tranche_e2e::{Scenario, paths, wait};

fn template(values: &str) -> Ran {
    Ran::of(
        Command::new(paths::tool("helm"))
            .args(["template", "tranche"])
            .arg(paths::repository("charts/tranche"))
            .arg("--set=policy.module=registry://registry.example/policy:1")
            .arg(format!("--set={values}")),
    )
}

fn rendered(values: &str, kind: &str) -> Option<Value> {
    let objects: Vec<Value> = serde_saphyr::from_multiple(&template(values).ok()).unwrap();
    objects.into_iter().find(|object| object["kind"] == kind)
}

fn pod(values: &str) -> Value {
    rendered(values, "Deployment").unwrap()["spec"]["template"]["spec"].take()
}

/// Installs or upgrades the chart, taking over what the harness has applied.
pub fn helm_install(flags: &str) -> String {
    format!(
        "helm upgrade --install tranche {} -n tranche-system --take-ownership --force-conflicts --set policy.module='file://{}' {flags}",
        quoted("charts/tranche"),
        paths::module().display()
    )
}

#[test]
fn a_mistyped_or_missing_value_is_refused_by_name() {
    for (values, named) in [
        ("controler.replicas=1", "controler"),
        ("controller.hostnetwork=true", "hostnetwork"),
        ("pinStable.enable=true", "enable"),
        ("controller.replicas=two", "replicas"),
        ("kinds={Daemonset}", "kinds"),
        ("policy.module=", "policy.module"),
        ("notifications.webhooks[0].name=ops", "secret"),
        ("prometheus.headers.X:Y=team", "X:Y"),
    ] {
        assert_says(&template(values).failed(1), &[named]);
    }
}

#[test]
fn two_replicas_have_a_disruption_budget_and_a_lone_one_blocks_no_drain() {
    let deployment = rendered("", "Deployment").unwrap();
    let budget = rendered("", "PodDisruptionBudget").unwrap();

    assert_eq!(deployment["spec"]["replicas"], 2);
    assert_eq!(budget["spec"]["selector"], deployment["spec"]["selector"]);
    assert_eq!(
        rendered("controller.replicas=1", "PodDisruptionBudget"),
        None
    );
}

#[test]
fn on_the_host_network_the_controller_needs_neither_cluster_dns_nor_the_kubernetes_service() {
    let values = "controller.hostNetwork=true,prometheus.url=http://query.metrics";
    for address in ["", "10.0.0.1", "fd00::1"] {
        let pod = pod(&format!("{values},controller.apiServer.host={address}"));
        assert_eq!(pod["dnsPolicy"], "ClusterFirstWithHostNet");
    }
    let pod = pod(&format!("{values},controller.apiServer.host=api.example"));

    assert_eq!(pod["hostNetwork"], true);
    assert_eq!(pod["dnsPolicy"], "Default");
    for (name, value) in [
        ("KUBERNETES_SERVICE_HOST", "api.example"),
        ("KUBERNETES_SERVICE_PORT", "6443"),
    ] {
        assert!(
            items(&pod["containers"][0]["env"]).contains(&json!({"name": name, "value": value}))
        );
    }
}

#[test]
fn the_pod_passes_restricted_pod_security_and_on_the_host_network_needs_privileged() {
    let s = Scenario::new(0);
    let account = json!({"metadata": {"name": "tranche-controller"}});
    s.api()
        .post(&s.path("/api/v1", "serviceaccounts"), &account)
        .unwrap();
    let admit = |values| {
        let pod = json!({"metadata": {"name": "controller"}, "spec": pod(values)});
        s.api().post(
            &s.path("/api/v1", "pods?dryRun=All&fieldValidation=Strict"),
            &pod,
        )
    };
    let host_network = "controller.hostNetwork=true";
    wait::until("the account to be known", || admit(host_network).is_ok());

    let restricted =
        json!({"metadata": {"labels": {"pod-security.kubernetes.io/enforce": "restricted"}}});
    s.api()
        .patch(
            &format!("/api/v1/namespaces/{}", s.namespace),
            MERGE,
            &restricted,
        )
        .unwrap();

    let refusal = wait::value("the profile to apply", || admit(host_network).err());
    assert_says(
        &refusal.to_string(),
        &["violates PodSecurity", "hostNetwork=true"],
    );
    admit("").unwrap();
    admit("notifications.webhooks[0].name=ops,notifications.webhooks[0].secret=ops").unwrap();
    admit("prometheus.url=https://prometheus.example,prometheus.tokenSecret=token,prometheus.caSecret=ca").unwrap();
}

#[test]
fn a_hold_outlasts_an_upgrade_and_an_uninstall_and_can_be_picked_up_or_released_by_hand() {
    let s = Scenario::exclusive(3);
    let cluster = s.cluster();
    let policy = || {
        let path = "/apis/policies.kubewarden.io/v1/clusteradmissionpolicies/tranche-hold";
        s.api().get(path).unwrap()["metadata"]["uid"].take()
    };
    // The harness runs the controller, so it stands in for the Deployment's pods.
    let uninstall = || {
        cluster.take_controller().terminate();
        s.sh("helm uninstall tranche -n tranche-system").ok()
    };
    s.sh(&helm_install("")).ok();
    s.install(&json!({}), canary_then_all());
    let (original, installed) = (s.strategy(), policy());
    s.set_image(V2);
    let release = s.await_gate(1)["release"]["id"].take();
    let pods = s.pod_names();
    let nothing_moved = || {
        assert!(s.is_held());
        assert_eq!(s.status()["release"]["id"], release);
        assert_eq!((s.pod_names(), policy()), (pods.clone(), installed.clone()));
    };

    s.sh(&helm_install("--set controller.logLevel=debug")).ok();
    cluster.take_controller().terminate();
    cluster.start_controller(&[]);
    s.settle();
    nothing_moved();

    assert_says(&uninstall(), &["kept", "tranche-hold"]);
    s.apply(&s.agent(V2, &json!({})));
    nothing_moved();

    s.sh(&helm_install("").replace("--take-ownership --force-conflicts", ""))
        .ok();
    cluster.renew_controller_token();
    cluster.start_controller(&[]);
    s.settle();
    nothing_moved();
    s.approve();
    s.await_healthy();
    assert_eq!(s.count(V1), 0);

    s.set_image(V3);
    s.await_gate(1);
    uninstall();
    s.excuse_release();
    s.tranche("release agent").ok();
    s.await_rolled_out();
    assert_eq!((s.count(V3), s.strategy()), (3, original));
    assert_eq!(s.our_annotations(), [""; 0]);
}

#[test]
fn only_a_system_priority_class_gets_a_quota() {
    assert!(rendered("", "ResourceQuota").is_some());
    for class in ["high", "", "null"] {
        let values = format!("controller.priorityClassName={class}");
        assert_eq!(rendered(&values, "ResourceQuota"), None);
    }
}
