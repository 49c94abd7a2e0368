//! The manual's upgrade commands, in the middle of a release.
//!
//! The version that is upgraded from is today's code under an earlier number: see `real::earlier_version`.

use std::fs;

use serde_json::{Value, json};
use tranche_e2e::api::text;
use tranche_e2e::manifests::{FLEET, V1, V2};
use tranche_e2e::real::{contained, earlier_version, images};
use tranche_e2e::terminal::quoted;
use tranche_e2e::{Cluster, Scenario, paths, wait};

/// The commands under "Upgrade" in the manual, for this version.
fn documented_commands() -> Vec<String> {
    let page = fs::read_to_string(paths::repository("docs/guides/install.md")).unwrap();
    let (_, section) = page.split_once("\n## Upgrade\n").unwrap();
    let block = section.split("```").nth(1).unwrap();
    let commands = block.split("\n$ ").skip(1);
    commands
        .map(|command| command.trim().replace("NEW", images::VERSION))
        .collect()
}

/// Waits until every pod of the controller has the image of `version`, and one of them leads.
#[track_caller]
fn await_controller(s: &Scenario, version: &str) {
    let image = format!("{}:{version}", images::CONTROLLER);
    wait::until(&format!("the controller to run {image}"), || {
        let pods = s.api().list("/api/v1/namespaces/tranche-system/pods");
        let runs_it = |pod: &Value| {
            pod["spec"]["containers"][0]["image"] == image
                && pod["status"]["containerStatuses"][0]["ready"] == true
        };
        pods.len() == 2 && pods.iter().all(runs_it)
    });
    s.await_leader();
}

/// The chart's values that are in force, defaults included.
fn values(s: &Scenario) -> Value {
    s.sh("helm get values tranche -n tranche-system --all -o json")
        .json()
}

#[test]
fn the_documented_upgrade_replaces_the_controller_and_no_pod_of_a_release_in_flight() {
    contained(|sandbox| {
        let cluster = Cluster::with_real_nodes(sandbox, 3);
        earlier_version::install(&cluster);
        let s = Scenario::owning(cluster, FLEET, 0);
        await_controller(&s, earlier_version::VERSION);
        s.install(&json!({}), json!([{"replicas": 1}, {"replicas": "100%"}]));
        s.set_image(V2);
        let gate = s.await_gate(1)["release"]["gate"].take();
        let (pods, canary) = (s.pod_names(), s.uids_with(V2));

        let commands = documented_commands();
        assert!(commands.iter().any(|it| it.starts_with("helm upgrade")));
        for command in commands {
            if command.contains("deployment/policy-server-default") {
                // The harness stands in for Kubewarden's controller, which restarts that Deployment.
                s.cluster().kubewarden.serve_stored_policies();
            } else {
                if command.ends_with("doctor") {
                    // A person does not type faster than the Lease changes hands.
                    await_controller(&s, images::VERSION);
                }
                s.sh(&format!("cd {} && {command}", quoted(""))).ok();
            }
        }

        await_controller(&s, images::VERSION);
        let defaults = fs::read_to_string(paths::repository("charts/tranche/values.yaml")).unwrap();
        let (defaults, values): (Value, _) =
            (serde_saphyr::from_str(&defaults).unwrap(), values(&s));
        for feature in ["pinStable", "stageConfig", "jobs"] {
            assert_eq!(values[feature], defaults[feature], "{feature}");
        }
        assert!(text(&values["policy"]["module"]).ends_with(images::VERSION));
        s.settle();
        assert_eq!(s.await_gate(1)["release"]["gate"], gate);
        assert_eq!((s.pod_names(), s.count(V1)), (pods, 2));
        for pod in s.pods() {
            assert_eq!(pod["status"]["containerStatuses"][0]["restartCount"], 0);
        }

        s.tranche("approve agent").ok();
        s.await_healthy();
        assert_eq!(s.count(V2), 3);
        assert!(s.uids_with(V2).is_superset(&canary));
    });
}
