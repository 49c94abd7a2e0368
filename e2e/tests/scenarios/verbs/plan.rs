use std::collections::BTreeSet;
use std::process::Command;

use serde_json::{Value, json};
use tranche_e2e::api::{items, node_of, text};
use tranche_e2e::manifests::{self, V1, V2, canary_then_all, merged};
use tranche_e2e::terminal::{Ran, assert_says};
use tranche_e2e::{Scenario, paths};

const FILE: &str = "\
apiVersion: tranche.dev/v1beta1
kind: Rollout
metadata: {name: db}
spec:
  workloadRef: {apiVersion: apps/v1, kind: StatefulSet, name: db}
  strategy:
    canary:
      steps:
        - replicas: 1
        - replicas: 50%
          pause: {duration: 10m}
---
apiVersion: apps/v1
kind: StatefulSet
metadata: {name: db}
spec:
  replicas: 4
  selector:
    matchLabels: {app: db}
  template:
    metadata:
      labels: {app: db}
    spec:
      containers:
        - name: db
          image: registry.example/db:2
          envFrom:
            - secretRef: {name: password}
";

/// Plans from one file, with no cluster to ask.
fn plan_offline(contents: &str, output: &str) -> Ran {
    let folder = tempfile::tempdir().unwrap();
    std::fs::write(folder.path().join("db.yaml"), contents).unwrap();
    let mut plugin = Command::new(paths::product("kubectl-tranche"));
    Ran::of(
        plugin
            .env_clear()
            .current_dir(&folder)
            .args(["plan", "-f", "db.yaml", "-o", output]),
    )
}

fn takes(plan: &Value) -> Vec<Value> {
    items(&plan["steps"])
        .iter()
        .map(|step| step["takes"].clone())
        .collect()
}

#[test]
fn the_steps_take_the_nodes_that_plan_named_and_plan_changes_nothing() {
    let s = Scenario::new(9);
    let in_zone_c = json!({"matchLabels": {"topology.kubernetes.io/zone": "c"}});
    s.install(&json!({}), json!([{"replicas": 2}, {"replicas": "100%", "nodeSelector": in_zone_c}, {"replicas": "70%"}]));
    s.judge_by(json!({"spreadBy": ["topology.kubernetes.io/zone"]}));
    let next = s.agent(V2, &json!({}));
    let state = || (s.rollout(), s.daemon_set(), s.pod_names());
    let before = state();

    let planned = takes(&s.tranche("plan agent -o json").json());
    let from_file = s
        .tranche(&format!("plan agent -o json -f {}", s.file(&next)))
        .json();
    let nodes = format!(
        "kubectl get nodes -l example.com/fleet={} -o yaml",
        s.namespace
    );
    let files = format!(
        "-f {} -f {}",
        s.file(&next),
        s.write("rollout.json", &s.rollout().to_string())
    );
    let offline = s
        .sh(&format!(
            "{nodes} | KUBECONFIG=/dev/null kubectl-tranche plan -o json -f - {files}"
        ))
        .json();

    assert_eq!(state(), before);
    assert_eq!(takes(&from_file), planned);
    assert_eq!(takes(&offline), planned);
    assert_eq!(planned.len(), 4);
    s.apply(&next);
    let mut expected = BTreeSet::new();
    for (step, nodes) in (1..).zip(&planned) {
        if step < 4 {
            s.await_gate(step);
            let rest = takes(&s.tranche("plan agent -o json").json());
            assert_eq!(rest[1..], planned[step as usize..]);
        } else {
            s.await_healthy();
        }
        expected.extend(items(nodes).iter().map(|node| text(node).to_owned()));
        let updated = s
            .pods_with(V2)
            .iter()
            .filter_map(node_of)
            .map(String::from)
            .collect();
        assert_eq!(expected, updated, "after step {step}");
        if step < 4 {
            s.approve();
        }
    }
}

#[test]
fn plan_warns_of_a_config_map_only_while_old_and_new_pods_would_share_it() {
    let s = Scenario::new(1);
    let agent = |image, config: &str| {
        let mut agent = s.agent(image, &json!({}));
        agent["spec"]["template"]["spec"]["containers"][0]["envFrom"] =
            json!([{"configMapRef": {"name": config}}]);
        agent
    };
    s.apply(&agent(V1, "settings-1"));
    s.protect(canary_then_all());
    let plan = |config| {
        s.tranche(&format!("plan agent -f {}", s.file(&agent(V2, config))))
            .ok()
    };

    assert_says(
        &plan("settings-1"),
        &[
            "share the ConfigMap settings-1",
            "container exporter has no readiness probe",
        ],
    );
    assert!(!plan("settings-2").contains("ConfigMap"));
}

#[test]
fn a_daemon_set_that_is_only_in_a_file_is_planned_on_the_clusters_nodes() {
    let s = Scenario::new(3);
    let list = json!({"apiVersion": "v1", "kind": "List", "items": [s.agent(V1, &json!({})), manifests::rollout(canary_then_all())]});

    let plan = s.tranche(&format!("plan -f {}", s.file(&list))).ok();

    assert_says(&plan, &["1: 1 more", "100%: 2 more", &s.nodes.name(2)]);
    assert!(s.api().get(&s.daemon_set_path()).is_err());
}

#[test]
fn a_file_is_planned_with_no_cluster_however_it_was_saved() {
    assert_says(
        &plan_offline(FILE, "text").ok(),
        &[
            "Step 1 up to 1: 1 more pod(s), 1 at a time; then approval db-3",
            "Step 2 up to 50%: 1 more pod(s), 1 at a time; then 10m db-2",
            "about 12m and 1 approval",
            "share the Secret password",
        ],
    );
    let plan = plan_offline(FILE, "json").json();
    let objects: Vec<Value> = serde_saphyr::from_multiple(FILE).unwrap();
    let list = json!({"apiVersion": "v1", "kind": "List", "items": objects});
    let exported = merged(objects[1].clone(), json!({"status": {"replicas": 9}}));

    for saved in [
        FILE.replace('\n', "\r\n"),
        format!("\u{feff}{FILE}"),
        format!("---\n# Source: empty.yaml\n---\n{FILE}---\napiVersion: v1\nkind: Service\n---\n"),
        serde_saphyr::to_string(&list).unwrap(),
        format!("\u{feff}{list:#}"),
        format!("{}\n---\n{exported}", objects[0]),
    ] {
        assert_eq!(plan_offline(&saved, "json").json(), plan, "{saved}");
    }
}

#[test]
fn a_fault_in_a_file_is_reported_with_its_place() {
    for (right, wrong, place, what) in [
        (
            "kind: Rollout",
            "kind: rollout",
            "db.yaml: line 2:",
            "write Rollout",
        ),
        ("50%", "half", "db.yaml: line 10", "steps[1].replicas"),
        ("50%", "150%", "db.yaml: line 10", "from 1% to 100%"),
        (
            "envFrom",
            "envForm",
            "db.yaml: line 27",
            "containers[0].envForm",
        ),
        (
            "{name: db}",
            "{name: db, namespace: A}",
            "db.yaml: line 3",
            "metadata.namespace",
        ),
        ("10m", "soon", "db.yaml: line 11", "duration"),
        ("  replicas: 4", "\treplicas: 4", "db.yaml: line 17", "tab"),
        ("pause:", "puase:", "db.yaml: line 11", "steps[1].puase"),
        (
            "tranche.dev/",
            "rollouts.kruise.io/",
            "db.yaml: line 1",
            "write tranche.dev/v1beta1",
        ),
        (
            "kind: StatefulSet, name: db",
            "kind: StatefulSet, name: bd",
            "bd",
            "StatefulSet \"db\"",
        ),
    ] {
        assert_says(
            &plan_offline(&FILE.replace(right, wrong), "text").failed(1),
            &[place, what],
        );
    }
}

#[test]
fn a_rollout_is_not_planned_for_a_workload_in_another_namespace() {
    let within = |namespace| format!("{{name: db, namespace: {namespace}}}");
    let apart =
        FILE.replacen("{name: db}", &within("a"), 1)
            .replacen("{name: db}", &within("b"), 1);

    assert_says(
        &plan_offline(&apart, "text").failed(1),
        &["namespace a", "which is in \"b\""],
    );
    plan_offline(&FILE.replace("{name: db}", &within("a")), "text").ok();
}

#[test]
fn plan_reads_utf_16_concatenated_json_and_a_folder_as_kubectl_does() {
    let folder = tempfile::tempdir().unwrap();
    let plan = |path: &str| {
        let mut plugin = Command::new(paths::product("kubectl-tranche"));
        Ran::of(
            plugin
                .env_clear()
                .current_dir(&folder)
                .args(["plan", "-o", "json", "-f", path]),
        )
    };
    let write = |name: &str, bytes: &[u8]| std::fs::write(folder.path().join(name), bytes).unwrap();
    let expected = plan_offline(FILE, "json").json();
    let objects: Vec<Value> = serde_saphyr::from_multiple(FILE).unwrap();
    assert_says(&plan(".").failed(1), &["no .yaml, .yml or .json file"]);

    let utf_16 = |bytes: fn(u16) -> [u8; 2]| {
        format!("\u{feff}{FILE}")
            .encode_utf16()
            .flat_map(bytes)
            .collect::<Vec<_>>()
    };
    for bytes in [
        utf_16(u16::to_le_bytes),
        utf_16(u16::to_be_bytes),
        format!("{}{}", objects[0], objects[1]).into(),
        format!("{:#}\r\n{:#}\n", objects[0], objects[1]).into(),
    ] {
        write("saved", &bytes);
        assert_eq!(plan("saved").json(), expected);
    }
    write(
        "saved",
        format!("{}\n\n{{\"no\": \"kind\"}}", objects[0]).as_bytes(),
    );
    assert_says(&plan("saved").failed(1), &["line 3", "no kind"]);
    write("saved", &[0xff, 0xfe, 0x00, 0xd8]);
    assert_says(&plan("saved").failed(1), &["not valid UTF-16"]);

    write("rollout.json", objects[0].to_string().as_bytes());
    write("db.yml", objects[1].to_string().as_bytes());
    assert_eq!(plan(".").json(), expected);
}
