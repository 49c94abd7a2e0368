//! What OpenShift, AKS, Windows nodes, and later releases of Kubewarden and Kubernetes do to an installation.

use std::sync::Arc;

use serde_json::{Value, json};
use tranche_e2e::api::MERGE;
use tranche_e2e::kubewarden::NAMINGS;
use tranche_e2e::manifests::{V1, V2, V3, canary_then_all, merged};
use tranche_e2e::manual::Page;
use tranche_e2e::terminal::{assert_says, quoted};
use tranche_e2e::{Behaviour, Cluster, Scenario, Workload, chart, wait};

#[test]
fn the_charts_pods_are_admitted_within_a_range_of_uids_and_go_to_nodes_of_the_images_architecture()
{
    let s = Scenario::new(0);
    // OpenShift's restricted-v2: a pod may name no user outside its namespace's range.
    let name = json!({"name": s.namespace});
    let rule = "([dyn(object.spec)] + object.spec.containers).all(it, it.?securityContext.?runAsUser.orValue(1000660000) >= 1000660000)";
    let constraints = json!({
        "namespaceSelector": {"matchLabels": {"kubernetes.io/metadata.name": s.namespace}},
        "resourceRules": [{"apiGroups": [""], "apiVersions": ["v1"], "resources": ["pods"], "operations": ["CREATE"]}],
    });
    for (kind, spec) in [
        (
            "ValidatingAdmissionPolicy",
            json!({"matchConstraints": constraints, "validations": [{"expression": rule}]}),
        ),
        (
            "ValidatingAdmissionPolicyBinding",
            json!({"policyName": s.namespace, "validationActions": ["Deny"]}),
        ),
    ] {
        chart::store(
            s.api(),
            &json!({"apiVersion": "admissionregistration.k8s.io/v1", "kind": kind, "metadata": name, "spec": spec}),
        );
    }
    s.sh(&format!(
        "kubectl label namespace {} pod-security.kubernetes.io/enforce=restricted",
        s.namespace
    ))
    .ok();
    let create = |spec: &Value| {
        let spec = merged(
            spec.clone(),
            json!({"serviceAccountName": null, "priorityClassName": null}),
        );
        s.api().post(
            &s.path("/api/v1", "pods?dryRun=All"),
            &json!({"metadata": {"name": "trial"}, "spec": spec}),
        )
    };

    let values = "policy.module=x,prepareNode.enabled=true,controller.image.architecture=arm64";
    let rendered = s
        .sh(&format!(
            "helm template {} --set {values}",
            quoted("charts/tranche")
        ))
        .ok();
    let objects: Vec<Value> = serde_saphyr::from_multiple(&rendered).unwrap();
    let pods = Vec::from_iter(
        objects
            .iter()
            .filter_map(|it| it.pointer("/spec/template/spec")),
    );
    assert_eq!(pods.len(), 2);
    let with_a_user = merged(
        pods[0].clone(),
        json!({"securityContext": {"runAsUser": 65532}}),
    );
    wait::until("the range to be enforced", || {
        create(&with_a_user).is_err_and(|it| it.to_string().contains("1000660000"))
    });
    for pod in pods {
        assert_eq!(
            create(pod).unwrap()["spec"]["nodeSelector"]["kubernetes.io/arch"],
            "arm64"
        );
    }
}

#[test]
fn a_webhook_whose_selector_someone_rewrites_is_named_with_the_term_and_what_to_do() {
    let s = Scenario::exclusive(1);
    s.install(&json!({}), canary_then_all());
    s.sh(&format!(
        "kubectl label namespace {} kubernetes.azure.com/managedby=aks",
        s.namespace
    ))
    .ok();
    let term =
        json!({"key": "kubernetes.azure.com/managedby", "operator": "NotIn", "values": ["aks"]});
    let patch = json!([{"op": "add", "path": "/webhooks/0/namespaceSelector/matchExpressions/-", "value": term}]);
    s.sh(&format!(
        "kubectl patch mutatingwebhookconfiguration kw.cap.tranche-hold --type json -p '{patch}'"
    ))
    .ok();

    let words = [
        "kw.cap.tranche-hold leaves out",
        "managedby notin (aks)",
        "AKS adds that term",
        "Move the workload",
    ];
    let report = wait::value("doctor to fail", || {
        Some(s.tranche("doctor")).filter(|it| it.code == 1)
    });
    assert_says(&report.stdout, &words);
    s.cluster().take_controller().terminate();
    s.cluster().start_controller(&[]);
    assert_says(&s.await_unprotected("NamespaceExcluded"), &words);
}

#[test]
fn no_hold_is_lost_while_kubewarden_is_installed_afresh_and_the_last_resort_works_under_either_naming()
 {
    let cluster = Arc::new(Cluster::start(&[]));
    let kubewarden = &cluster.kubewarden;
    kubewarden.deploy(kubewarden.uninstall(NAMINGS[1]));
    let all = [
        Workload::DaemonSet,
        Workload::Deployment,
        Workload::StatefulSet,
    ]
    .map(|kind| {
        let s = Scenario::on(&cluster, &kind.plural(), kind, 3);
        s.install(&kind.explicit_strategy(), canary_then_all());
        s.apply(&s.agent(V2, &kind.explicit_strategy()));
        s.await_gate(1);
        s
    });
    assert_says(&all[0].tranche("doctor").ok(), &["ok webhooks"]);

    let policies = kubewarden.uninstall(NAMINGS[0]);
    for s in &all {
        let manifest = s.file(&s.agent(V2, &s.kind().explicit_strategy()));
        let apply = format!(
            "kubectl -n {} apply --server-side --force-conflicts -f {manifest}",
            s.namespace
        );
        wait::until("a refusal", || {
            s.sh(&format!("{apply} --dry-run=server"))
                .stderr
                .contains("undoes the hold")
        });
        assert_says(&s.sh(&apply).failed(1), &["undoes the hold"]);
    }
    kubewarden.deploy(policies.clone());
    assert_says(
        &wait::value("doctor to pass", || {
            Some(all[0].tranche("doctor")).filter(|it| it.code == 0)
        })
        .stdout,
        &["ok webhooks"],
    );
    for s in &all {
        s.await_gate(1);
        s.await_mix(&[(V1, 2), (V2, 1)]);
        s.approve();
        s.await_healthy();
    }

    let blocks = Page::open("docs/runbook.md").blocks("sh");
    let last_resort = blocks
        .iter()
        .find(|it| it.contains("webhookconfiguration"))
        .unwrap();
    let [s, ..] = &all;
    cluster.take_controller().terminate();
    s.excuse_release();
    for naming in NAMINGS {
        kubewarden.uninstall(naming);
        kubewarden.deploy(policies.clone());
        kubewarden.stop_server();
        let change = || {
            s.sh(&format!(
                "kubectl -n {} set image daemonset/agent agent={V1} --dry-run=server",
                s.namespace
            ))
        };
        wait::until("a refusal", || change().stderr.contains(naming));
        s.shell(last_resort).unwrap();
        wait::until("the change to be accepted", || change().code == 0);
        kubewarden.deploy(policies.clone());
    }
}

#[test]
fn doctor_says_what_a_cnis_rollout_lacks_to_repair_it() {
    let s = Scenario::exclusive(1);
    let volumes = json!([{"name": "cni", "hostPath": {"path": "/etc/cni/net.d"}}, {"name": "run", "emptyDir": {}}]);
    s.install(
        &json!({"template": {"spec": {"volumes": volumes}}}),
        canary_then_all(),
    );
    s.sh("kubectl -n kubewarden create deployment policy-server-default --image registry.example/server").ok();
    assert_says(
        &s.tranche("doctor").ok(),
        &[
            "note CNI",
            "controller.hostNetwork",
            "Kubewarden's chart value hostNetwork",
            "policyServer.replicaCount",
        ],
    );

    let mended = json!({"spec": {"replicas": 2, "template": {"spec": {"hostNetwork": true}}}});
    for deployment in [
        "kubewarden/deployments/policy-server-default",
        "tranche-system/deployments/tranche-controller",
    ] {
        s.api()
            .patch(
                &format!("/apis/apps/v1/namespaces/{deployment}"),
                MERGE,
                &mended,
            )
            .unwrap();
    }
    assert!(!s.tranche("doctor").stdout.contains("CNI"));
}

#[test]
fn a_stateful_sets_max_unavailable_is_its_budget_and_no_step_is_overrun() {
    let cluster = Arc::new(Cluster::start_later(&[]));
    for management in ["Parallel", "OrderedReady"] {
        let s = Scenario::on(
            &cluster,
            &management.to_lowercase(),
            Workload::StatefulSet,
            6,
        );
        let strategy = json!({"type": "RollingUpdate", "rollingUpdate": {"maxUnavailable": 3, "partition": 0}});
        s.install(
            &json!({"podManagementPolicy": management, "updateStrategy": strategy}),
            json!([{"replicas": 1}, {"replicas": 5}, {"replicas": "100%"}]),
        );
        s.judge_by(json!({"onFailure": "Rollback"}));
        s.set_image(V2);
        for (step, new) in [(1, 1), (2, 5)] {
            s.await_gate(step);
            s.await_mix(&[(V1, 6 - new), (V2, new)]);
            s.approve();
        }
        s.await_healthy();
        assert_eq!(s.strategy(), strategy);

        s.kubelets.image(V3, Behaviour::ImagePullBackOff);
        s.set_image(V3);
        s.await_rolled_back();
        s.await_mix(&[(V2, 6)]);
    }
}

#[test]
fn preflight_keeps_the_runtime_class_and_is_skipped_on_windows_with_the_reason() {
    let s = Scenario::new(2);
    let class = json!({"apiVersion": "node.k8s.io/v1", "kind": "RuntimeClass", "metadata": {"name": s.namespace}, "handler": "kata"});
    chart::store(s.api(), &class);
    s.sh(&format!(
        "kubectl label node {} kubernetes.io/os=windows --overwrite",
        s.nodes.name(0)
    ))
    .ok();
    s.install(
        &json!({"template": {"spec": {"runtimeClassName": s.namespace}}}),
        canary_then_all(),
    );
    s.judge_by(json!({"preflight": true}));
    s.set_image(V2);
    s.await_gate(1);
    assert_says(
        &s.await_event("Rollout", "PreflightSkipped"),
        &[&s.nodes.name(0), "Windows"],
    );
    assert_eq!(s.controller_creations("jobs").len(), 0);

    s.kubelets.image(V2, Behaviour::RegistryDown);
    s.approve();
    let job = wait::value("a Job", || {
        s.api().list(&s.path("/apis/batch/v1", "jobs")).pop()
    });
    let pod = &job["spec"]["template"]["spec"];
    assert_eq!(pod["runtimeClassName"], s.namespace);
}
