use serde_json::json;
use tranche_e2e::manifests::{V1, V2, canary_then_all, merged};
use tranche_e2e::terminal::{assert_says, quoted};
use tranche_e2e::{Behaviour, Cluster, Scenario, wait};

use crate::chart::helm_install;

/// The fixes that a report gives for the fault that says `what`, each without its introduction.
fn fixes(report: &str, what: &str) -> Option<Vec<String>> {
    let mut faults = report
        .split("FAULT")
        .skip(1)
        .filter_map(|fault| fault.split_once("\n  fix"));
    let (_, fix) = faults.find(|(said, _)| {
        said.split_whitespace()
            .collect::<Vec<_>>()
            .join(" ")
            .contains(what)
    })?;
    let lines = fix.lines().take_while(|line| line.starts_with(' '));
    Some(
        lines
            .map(|line| {
                line.split_once(": ")
                    .map_or(line, |(_, command)| command)
                    .trim()
                    .into()
            })
            .collect(),
    )
}

#[track_caller]
fn await_fault(s: &Scenario, what: &str) -> Vec<String> {
    wait::value(&format!("doctor to say {what:?}"), || {
        let ran = s.tranche("doctor");
        let fixes = fixes(&ran.stdout, what)?;
        ran.failed(1);
        Some(fixes)
    })
}

#[track_caller]
fn await_clean(s: &Scenario) -> String {
    wait::value("doctor to find no fault", || {
        Some(s.tranche("doctor"))
            .filter(|ran| ran.code == 0)
            .map(|ran| ran.stdout)
    })
}

#[test]
fn doctor_passes_a_sound_installation_and_points_to_a_failed_release() {
    let s = Scenario::new(2);
    assert_says(&await_clean(&s), &["no workload to probe"]);
    s.install(&json!({}), canary_then_all());
    let before = s.daemon_set();

    assert_says(
        &await_clean(&s),
        &[
            "ok CRD",
            "ok controller",
            "ok RBAC",
            "answers for 1",
            "none is stranded",
        ],
    );
    assert_eq!(s.daemon_set(), before);

    s.kubelets.image(V2, Behaviour::CrashLoop);
    s.set_image(V2);
    assert_says(
        &s.sh(&await_fault(&s, "is Degraded")[0]).ok(),
        &["State Degraded"],
    );
}

#[test]
fn either_fix_for_a_stranded_hold_works_and_so_does_the_fix_for_a_stray_label() {
    let s = Scenario::new(2);
    s.install(&json!({}), canary_then_all());
    s.set_image(V2);
    s.await_gate(1);
    let stranded = "is held, and no Rollout names it";

    s.delete_rollout();
    s.sh(&await_fault(&s, stranded)[0]).ok();
    s.await_gate(1);
    await_clean(&s);
    assert_eq!(s.count(V2), 1);

    s.delete_rollout();
    s.excuse_release();
    s.sh(&await_fault(&s, stranded)[1]).ok();
    s.await_rolled_out();
    assert!(!s.is_held());

    await_clean(&s);

    s.kubectl(&["label", "daemonset/agent", "tranche.dev/rollout=agent"])
        .unwrap();
    s.sh(&await_fault(&s, "opted in with no Rollout")[1]).ok();
    await_clean(&s);
}

#[test]
fn doctor_finds_each_fault_of_the_policy_and_of_the_controller() {
    let s = Scenario::exclusive(1);
    let (cluster, kubewarden) = (s.cluster(), &s.cluster().kubewarden);
    let policies = cluster.policies(&[]);
    s.install(&json!({}), canary_then_all());

    kubewarden.stop_server();
    assert_says(&await_fault(&s, "would be refused")[0], &["policy server"]);

    kubewarden.deploy(vec![]);
    assert_says(&await_fault(&s, "tranche-hold is missing")[0], &["chart"]);

    kubewarden.deploy(vec![merged(
        cluster.policy("tranche-hold"),
        json!({"spec": {"mode": "monitor"}}),
    )]);
    s.sh(&await_fault(&s, "in monitor mode")[0]).ok();
    assert_eq!(
        s.sh("kubectl get clusteradmissionpolicy tranche-hold -o json")
            .json()["spec"]["mode"],
        "protect"
    );

    kubewarden.deploy(cluster.policies(&["policy.excludedNamespaces={fleet}"]));
    assert_says(
        &await_fault(&s, "is not held")[0],
        &["policy.excludedNamespaces"],
    );
    kubewarden.deploy(policies);
    await_clean(&s);

    cluster.take_controller().terminate();
    assert_says(
        &s.sh(&await_fault(&s, "no replica leads")[0]).ok(),
        &["tranche-controller"],
    );

    s.kubectl(&["label", "daemonset/agent", "tranche.dev/rollout-"])
        .unwrap();
    s.sh(&await_fault(&s, "is not opted in")[0]).ok();
    assert_says(&s.tranche("doctor").stdout, &["answers for 1"]);

    s.sh("kubectl -n tranche-system scale deployment/tranche-controller --replicas=0")
        .ok();
    s.sh(&await_fault(&s, "scaled to 0")[0]).ok();
    await_fault(&s, "no replica leads");
    cluster.start_controller(&[]);
    await_clean(&s);
    assert_eq!(s.count(V1), 1);
}

#[test]
fn the_fixes_for_a_missing_crd_controller_and_role_bring_them_back() {
    let cluster = Cluster::start(&[]);
    let await_fix = |what| {
        wait::value(what, || {
            fixes(&cluster.sh("kubectl tranche doctor").stdout, what)
        })
        .remove(0)
    };
    cluster.take_controller().terminate();

    cluster
        .sh("kubectl delete crd/rollouts.tranche.dev clusterrole/tranche-controller")
        .ok();
    let install_crd = await_fix("rollouts.tranche.dev is not installed");
    cluster
        .sh(&install_crd.replace("CHART", &quoted("charts/tranche")))
        .ok();
    assert_says(&await_fix("patch daemonsets"), &["helm upgrade --install"]);
    cluster
        .sh("kubectl -n tranche-system delete deployment/tranche-controller")
        .ok();
    assert_says(
        &await_fix("controller: it is not installed"),
        &["helm upgrade --install"],
    );
    cluster.sh(&helm_install("")).ok();
    cluster.start_controller(&[]);

    wait::until("doctor to find no fault", || {
        cluster.sh("kubectl tranche doctor").code == 0
    });
}

#[test]
fn doctor_tells_when_the_module_that_answers_is_not_the_charts() {
    let s = Scenario::exclusive(1);
    s.install(&json!({}), canary_then_all());

    s.sh("kubectl label clusteradmissionpolicy tranche-hold --overwrite app.kubernetes.io/version=9.0.0").ok();

    let fault = format!(
        "the chart is at 9.0.0, but {} answers",
        env!("CARGO_PKG_VERSION")
    );
    assert_says(&await_fault(&s, &fault)[0], &["can pull it"]);
}

#[test]
fn doctor_tells_when_an_upgrade_has_left_the_crd_behind() {
    let s = Scenario::exclusive(1);
    let release = "/spec/versions/0/schema/openAPIV3Schema/properties/status/properties/release";
    let patch = json!([{"op": "remove", "path": format!("{release}/properties/errors")}]);
    s.sh(&format!(
        "kubectl patch crd rollouts.tranche.dev --type=json -p '{patch}'"
    ))
    .ok();

    let fix = &await_fault(&s, "drops .status.release.errors")[0];

    s.sh(&fix.replace("CHART", &quoted("charts/tranche"))).ok();
    await_clean(&s);
}
