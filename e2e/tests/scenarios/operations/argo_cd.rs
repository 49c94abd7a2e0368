//! The health check and the differences to ignore.

use std::fs;
use std::process::Command;

use serde_json::{Value, json};
use tranche_e2e::api::{MERGE, items, text};
use tranche_e2e::manifests::{V1, V2, V3, canary_then_all, merged};
use tranche_e2e::terminal::Ran;
use tranche_e2e::{Behaviour, Scenario, Workload, paths};

use super::read;

fn lua(value: &Value) -> String {
    let table = |entries: Vec<String>| format!("{{{}}}", entries.join(", "));
    match value {
        Value::Null => "nil".into(),
        Value::String(text) => format!("[====[{text}]====]"),
        Value::Array(items) => table(items.iter().map(lua).collect()),
        Value::Object(fields) => table(
            fields
                .iter()
                .map(|(name, field)| format!("[{name:?}] = {}", lua(field)))
                .collect(),
        ),
        other => other.to_string(),
    }
}

/// Runs the check in Lua 5.1 with no libraries, and gives its status and message.
fn health(rollout: &Value) -> (String, String) {
    let program = format!(
        "local health = setfenv(assert(loadstring({})), {{obj = {}, ipairs = ipairs}})()
         io.write(health.status, ' ', health.message)",
        lua(&read("argocd/rollout-health.lua").into()),
        lua(rollout)
    );
    let said = Ran::of(Command::new(paths::tool("lua")).args(["-e", &program])).ok();
    let (status, message) = said.split_once(' ').unwrap();
    (status.into(), message.into())
}

#[test]
fn the_health_check_follows_a_rollout_through_every_phase() {
    let s = Scenario::new(2);
    let expect = |phase: &str, status: &str| {
        let rollout = s.await_rollout("agent", phase, |rollout| {
            rollout["status"]["phase"] == phase
        });
        assert_eq!(
            health(&rollout),
            (status.into(), text(&rollout["status"]["message"]).into())
        );
    };
    s.install(&json!({}), canary_then_all());
    expect("Healthy", "Healthy");
    let unprotected =
        json!({"conditions": [{"type": "Protected", "status": "False", "message": "no policy"}]});
    for patch in [
        json!({"status": null}),
        json!({"metadata": {"generation": 99}}),
        json!({"status": unprotected}),
    ] {
        assert_eq!(health(&merged(s.rollout(), patch)).0, "Progressing");
    }

    let unreleased = json!({"conditions": [{"type": "ConfigStaged", "status": "False", "reason": "ConfigNotReleased", "message": "old"}]});
    assert_eq!(
        health(&merged(s.rollout(), json!({"status": unreleased}))).0,
        "Degraded"
    );

    s.kubelets.image(V2, Behaviour::Unready);
    s.set_image(V2);
    s.await_canary(V2);
    expect("Progressing", "Progressing");
    s.kubelets.image(V2, Behaviour::Healthy);
    expect("Paused", "Suspended");
    s.kubelets.image(V3, Behaviour::CrashLoop);
    s.set_image(V3);
    expect("Degraded", "Degraded");
    s.kubelets.image(V3, Behaviour::StuckTerminating);
    s.set_image(V1);
    expect("RollingBack", "Progressing");
    s.kubelets.image(V3, Behaviour::Healthy);
    s.await_healthy();
    s.patch_rollout(json!({"spec": {"disabled": true}}));
    expect("Disabled", "Healthy");
}

#[test]
fn the_component_puts_the_health_check_in_argo_cds_config_map() {
    let folder = tempfile::tempdir().unwrap();
    let write =
        |name: &str, contents: String| fs::write(folder.path().join(name), contents).unwrap();
    fs::create_dir(folder.path().join("argocd")).unwrap();
    for file in ["argocd/kustomization.yaml", "argocd/rollout-health.lua"] {
        write(file, read(file));
    }
    let config = json!({"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": "argocd-cm"}, "data": {"theirs": "kept"}});
    write("config.yaml", config.to_string());
    write(
        "kustomization.yaml",
        json!({"resources": ["config.yaml"], "components": ["argocd"]}).to_string(),
    );

    let built = Ran::of(
        Command::new(paths::tool("kubectl"))
            .arg("kustomize")
            .arg(folder.path()),
    )
    .ok();

    let check = json!({"resource.customizations.health.tranche.dev_Rollout": read("argocd/rollout-health.lua")});
    assert_eq!(
        serde_saphyr::from_str::<Value>(&built).unwrap(),
        merged(config, json!({"data": check}))
    );
}

#[test]
fn the_ignored_differences_are_just_what_a_hold_changes_in_each_kind() {
    let s = Scenario::new(0);
    let application: Value = serde_saphyr::from_str(&read("argocd/application.yaml")).unwrap();
    let rules = items(&application["spec"]["ignoreDifferences"]);
    assert_eq!(rules.len(), 3);

    for rule in rules {
        let kind = text(&rule["kind"]);
        let labelled =
            json!({"kind": kind, "metadata": {"labels": {"tranche.dev/rollout": "agent"}}});
        let spec = if kind == "DaemonSet" {
            json!({"revisionHistoryLimit": 2})
        } else {
            json!({"revisionHistoryLimit": 2, "replicas": 0})
        };
        let idle = s.apply(&merged(s.agent(V1, &spec), labelled));
        let path = s.path(
            "/apis/apps/v1",
            &format!("{}s/agent?dryRun=All", kind.to_lowercase()),
        );
        let change = json!({"spec": {"template": {"metadata": {"annotations": {"new": "yes"}}}}});
        let mut held = s.api().patch(&path, MERGE, &change).unwrap();

        let mut wanted = merged(idle, change);
        for pointer in items(&rule["jsonPointers"]).iter().map(text) {
            assert_ne!(held.pointer(pointer), wanted.pointer(pointer), "{pointer}");
            let (parent, field) = pointer.rsplit_once('/').unwrap();
            for object in [&mut held, &mut wanted] {
                object.pointer_mut(parent).unwrap()[field] = Value::Null;
            }
        }
        assert_eq!(held["spec"], wanted["spec"]);
    }
}

/// With `RespectIgnoreDifferences`, a sync has the ignored fields as they are in Argo CD's cache.
#[test]
fn a_sync_that_still_sees_the_hold_of_a_rollback_leaves_the_users_strategy() {
    let application: Value = serde_saphyr::from_str(&read("argocd/application.yaml")).unwrap();
    assert!(!application.to_string().contains("RespectIgnoreDifferences"));
    for kind in Workload::ALL {
        let s = Scenario::of(kind, 2);
        let sync = |manifest: &Value| {
            s.kubectl(&[
                "apply",
                "--field-manager=argocd-controller",
                "-f",
                &s.file(manifest),
            ])
            .unwrap()
        };
        let spec = merged(kind.explicit_strategy(), json!({"revisionHistoryLimit": 2}));
        sync(&s.agent(V1, &spec));
        s.protect(canary_then_all());
        let original = s.workload()["spec"].take();
        sync(&s.agent(V2, &spec));
        s.await_gate(1);
        let (held, mut stale) = (s.workload()["spec"].take(), s.agent(V2, &spec));
        for field in [
            "updateStrategy",
            "strategy",
            "paused",
            "revisionHistoryLimit",
        ] {
            if let Some(value) = held.get(field) {
                stale["spec"][field] = value.clone();
            }
        }
        s.tranche("abort agent").ok();
        s.await_rolled_back();

        sync(&stale);

        assert_eq!(s.workload()["spec"], original);
    }
}
