//! The harness itself: its watcher can fail, its kubelets misbehave on request, and it tidies up.

use std::io::{BufRead, BufReader};
use std::path::Path;
use std::process::{Command, Stdio};

use serde_json::{Value, json};
use tranche_e2e::api::{condition, node_of, text};
use tranche_e2e::manifests::{V1, V2, canary_then_all, rolling_update};
use tranche_e2e::terminal::Ran;
use tranche_e2e::{Behaviour, Scenario, paths, wait};

#[test]
#[should_panic(expected = "step overrun")]
fn the_watcher_fails_a_scenario_that_passes_a_shut_gate() {
    let s = Scenario::new(3);
    s.install(
        &rolling_update(json!({"maxUnavailable": 3})),
        canary_then_all(),
    );
    s.set_image(V2);
    s.await_gate(1);

    s.delete_pod(&s.pods_with(V1)[0]);
}

#[test]
#[should_panic(expected = "budget overrun")]
fn the_watcher_fails_a_scenario_that_takes_too_many_nodes_at_once() {
    let s = Scenario::new(3);
    s.install(&json!({}), json!([{"replicas": "100%"}]));
    s.kubelets.image(V2, Behaviour::Unready);
    s.set_image(V2);
    wait::until("the first new pod", || s.count(V2) == 1);

    s.delete_pod(&s.pods_with(V1)[0]);
}

#[test]
fn kubelets_fail_as_they_are_told_and_recover() {
    let s = Scenario::new(4);
    let node = |index| s.nodes.name(index);
    let await_pod = |index, what: &str, holds: &dyn Fn(&Value) -> bool| {
        wait::value(what, || {
            s.pods()
                .into_iter()
                .find(|pod| node_of(pod) == Some(&node(index)) && holds(pod))
        })
    };
    let is_ready = |pod: &Value| condition(pod, "Ready")["status"] == "True";
    s.kubelets.node(&node(0), Behaviour::CrashLoop);
    s.kubelets.node(&node(1), Behaviour::Unschedulable);
    s.nodes.set_cordoned(&node(2), true);
    s.apply(&s.agent(V1, &json!({})));

    await_pod(0, "restarts", &|pod| {
        pod["status"]["containerStatuses"][0]["restartCount"].as_u64() > Some(1)
    });
    await_pod(1, "no room", &|pod| {
        condition(pod, "PodScheduled")["status"] == "False"
    });
    let sick = await_pod(2, "a pod on a cordoned node", &is_ready);
    s.kubelets
        .pod(text(&sick["metadata"]["name"]), Behaviour::Unready);
    await_pod(2, "a failing probe", &|pod| !is_ready(pod));
    await_pod(3, "a ready pod", &is_ready);
    s.nodes.kill(&node(3));
    await_pod(3, "a lost pod", &|pod| !is_ready(pod));

    s.nodes.leave(&node(0));
    s.kubelets.node(&node(1), Behaviour::Healthy);
    s.evict(&sick);
    s.nodes.revive(&node(3));
    s.nodes.join(2);
    s.await_rolled_out();
    assert_eq!(s.count(V1), 5);
}

#[test]
fn pods_that_name_no_node_run_on_the_scenarios_nodes() {
    let s = Scenario::new(2);

    s.kubectl(&["create", "deployment", "web", "--replicas=3", "--image", V1])
        .unwrap();

    wait::until("three running pods", || {
        s.pods()
            .iter()
            .filter(|pod| pod["status"]["phase"] == "Running")
            .count()
            == 3
    });
    assert!(
        s.pods()
            .iter()
            .all(|pod| node_of(pod).unwrap().starts_with(&s.namespace))
    );
}

#[test]
fn the_demo_runs_to_its_end_and_leaves_nothing_behind_when_killed() {
    let mut demo = Command::new(env!("CARGO_BIN_EXE_tranche-demo"))
        .arg("--stay")
        .stdout(Stdio::piped())
        .spawn()
        .unwrap();
    let mut lines = BufReader::new(demo.stdout.take().unwrap())
        .lines()
        .map_while(Result::ok);
    let kubeconfig =
        lines.find_map(|line| Some(line.strip_prefix("export KUBECONFIG=")?.replace('\'', "")));
    let folder = kubeconfig
        .as_deref()
        .and_then(|path| Path::new(path).parent());
    let running = folder.map_or(0, processes_in);
    let own_workload = [
        "create namespace mine",
        "-n mine create deployment web --image=web --replicas=2",
        "-n mine rollout status deployment/web --timeout=120s",
    ]
    .map(|args| {
        let mut kubectl = Command::new(paths::tool("kubectl"));
        kubectl
            .env_clear()
            .env("HOME", folder?)
            .env("KUBECONFIG", kubeconfig.as_ref()?);
        Some(Ran::of(kubectl.args(args.split(' '))))
    });

    demo.kill().unwrap();
    demo.wait().unwrap();

    let folder = folder.expect("the demo to say how to reach its cluster");
    for ran in own_workload.into_iter().flatten() {
        ran.ok();
    }
    assert!(running >= 4, "the servers work in the cluster's folder");
    wait::until("the servers and their files to go", || {
        processes_in(folder) == 0 && !folder.exists()
    });
}

/// How many processes work in a folder, even one that has been removed.
fn processes_in(folder: &Path) -> usize {
    let folders = std::fs::read_dir("/proc")
        .unwrap()
        .flatten()
        .filter_map(|process| process.path().join("cwd").read_link().ok());
    folders
        .filter(|cwd| {
            cwd.to_string_lossy()
                .starts_with(&*folder.to_string_lossy())
        })
        .count()
}
