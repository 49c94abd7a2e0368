//! Releases a new image to a 30-node DaemonSet on a local cluster, then a broken one and a bad setting, and tells the story.

use std::time::Duration;

use clap::Parser;
use serde_json::json;
use tranche_e2e::api::{condition, node_of, text};
use tranche_e2e::manifests::{self, V2, V3};
use tranche_e2e::{Behaviour, Cluster, Scenario, paths, wait};

const NODES: usize = 30;
const BROKEN: &str = "registry.example/agent:broken";

/// Shows a staged release and an automatic rollback on a local cluster.
#[derive(Parser)]
struct Args {
    /// Keep the cluster up afterwards, until Ctrl-C.
    #[arg(long)]
    stay: bool,
}

fn main() {
    let args = Args::parse();
    heading(&format!(
        "Starting a control plane with {NODES} simulated nodes, and installing Tranche"
    ));
    let mut demo = Scenario::owning(Cluster::start(&[]), "demo", NODES);
    for image in [V2, V3] {
        demo.kubelets
            .image(image, Behaviour::Slow(Duration::from_millis(700)));
    }
    demo.kubelets.image(BROKEN, Behaviour::CrashLoop);
    release(&demo);
    broken_release(&demo);
    history(&demo);
    bad_setting(&demo);
    if args.stay {
        demo.run_pods_everywhere();
        stay(&demo);
    }
}

fn release(demo: &Scenario) {
    heading("An ordinary DaemonSet, and a Rollout beside it");
    let steps = json!([{"replicas": 1}, {"replicas": "20%", "pause": {"duration": "4s"}}, {"replicas": "100%"}]);
    demo.install(
        &manifests::rolling_update(json!({"maxUnavailable": "20%"})),
        steps,
    );
    println!("The steps: one node and an approval, 20% and a 4 s soak, then the rest.");
    kubectl(demo, &["get", "rollouts"]);
    let original = demo.strategy();
    println!("updateStrategy: {original}");

    heading("A new image is held, and goes to one node");
    kubectl(
        demo,
        &["set", "image", "daemonset/agent", &format!("agent={V2}")],
    );
    assert!(demo.is_held(), "the policy did not hold the change");
    println!("updateStrategy: {}", demo.strategy());
    follow_until(demo, V2, |status| status["release"]["stage"] == "Gate");
    plugin(demo, "status");

    heading("After an approval it goes to 20%, soaks, and then goes everywhere");
    plugin(demo, "approve");
    follow_until(demo, V2, |status| status["phase"] == "Healthy");
    demo.await_healthy();
    plugin(demo, "status");

    heading("The DaemonSet has its own strategy back");
    println!("updateStrategy: {}", demo.strategy());
    assert_eq!(demo.strategy(), original);
    assert_eq!(demo.count(V2), NODES);
    assert_eq!(demo.overruns(), [""; 0]);
}

fn broken_release(demo: &Scenario) {
    heading("A broken image stops at one node, and is rolled back with nobody's help");
    let patch = json!({"spec": {"strategy": {"canary": {"onFailure": "Rollback"}}}});
    kubectl(
        demo,
        &[
            "patch",
            "rollout",
            "agent",
            "--type=merge",
            "-p",
            &patch.to_string(),
        ],
    );
    let (original, before) = (demo.strategy(), demo.pod_names());
    kubectl(
        demo,
        &[
            "set",
            "image",
            "daemonset/agent",
            &format!("agent={BROKEN}"),
        ],
    );
    follow_until(demo, BROKEN, |status| {
        status["lastRelease"]["outcome"] == "RolledBack"
    });
    demo.await_healthy();
    plugin(demo, "status");

    let untouched = demo.pod_names().intersection(&before).count();
    println!("\n{untouched} of {NODES} pods were never touched.");
    assert_eq!((untouched, demo.count(V2)), (NODES - 1, NODES));
    assert_eq!(demo.strategy(), original);
    assert_eq!(demo.overruns(), [""; 0]);
}

fn bad_setting(demo: &Scenario) {
    heading("The agent gets a ConfigMap, and the Rollout gets stageConfig");
    demo.set_config("info");
    let reading = demo.agent_reading(V2, json!({"name": "settings"}));
    demo.try_patch_agent(json!({"spec": {"template": reading["spec"]["template"]}}))
        .expect("mount the ConfigMap");
    demo.stage_config(json!({}));
    demo.await_readers(&[("info", NODES)]);

    heading("A bad value in that ConfigMap stops at one node, and is rolled back too");
    set_level(demo, "bad");
    demo.await_config("ConfigNotReleased");
    demo.await_rolled_back();
    plugin(demo, "status");
    plugin(demo, "history");

    demo.await_readers(&[("info", NODES)]);
    let readers = demo.kubelets.readers_of("bad").len();
    println!("\n{readers} of {NODES} nodes read the bad value, and all have the old one.");
    assert_eq!((readers, demo.overruns()), (1, vec![]));
    set_level(demo, "info");
    demo.await_config("Staged");
}

fn set_level(demo: &Scenario, level: &str) {
    let patch = json!({"data": {"level": level}}).to_string();
    kubectl(demo, &["patch", "configmap", "settings", "-p", &patch]);
}

fn history(demo: &Scenario) {
    heading("The Rollout's events");
    demo.await_event("Rollout", "RolledBack");
    for event in demo.events("Rollout") {
        println!("{:<17} {}", text(&event["reason"]), text(&event["note"]));
    }
}

/// Draws the fleet each time that it or the step changes, while `image` is released.
fn follow_until(demo: &Scenario, image: &str, done: impl Fn(&serde_json::Value) -> bool) {
    println!("\n  . old pod   o being replaced   # new pod, ready   X new pod, crashing");
    let mut last = String::new();
    wait::until("the release to move on", || {
        let status = demo.status();
        let release = &status["release"];
        let step = release["step"]
            .as_u64()
            .map(|step| format!(", step {step} of {}", release["steps"]));
        let line = format!(
            "  {}  {}{}",
            fleet(demo, image),
            text(&status["phase"]),
            step.unwrap_or_default()
        );
        if line != last {
            println!("{line}");
            last = line;
        }
        done(&status)
    });
}

fn fleet(demo: &Scenario, image: &str) -> String {
    let pods = demo.pods();
    let symbol = |node: String| match pods.iter().find(|pod| node_of(pod) == Some(&node)) {
        Some(pod) if pod["status"]["phase"] != "Running" => 'o',
        Some(pod) if pod["spec"]["containers"][0]["image"] != image => '.',
        Some(pod) if condition(pod, "Ready")["status"] == "True" => '#',
        Some(_) => 'X',
        None => 'o',
    };
    (0..NODES)
        .map(|index| symbol(demo.nodes.name(index)))
        .collect()
}

fn stay(demo: &Scenario) -> ! {
    let folder = |program: std::path::PathBuf| program.with_file_name("").display().to_string();
    heading("The cluster stays up until Ctrl-C. In another terminal:");
    println!(
        "export KUBECONFIG='{}'",
        demo.cluster().kubeconfig().display()
    );
    println!(
        "export PATH='{}:{}':\"$PATH\"",
        folder(paths::tool("kubectl")),
        folder(paths::product("kubectl-tranche"))
    );
    println!("kubectl set image daemonset/agent agent={V3} -n demo");
    println!("kubectl tranche status agent -n demo");
    println!("kubectl tranche approve agent -n demo");
    println!("kubectl get pods -o wide -n demo");
    println!(
        "\nPods turn ready in any namespace, with none of their code run. Try your own chart."
    );
    loop {
        std::thread::park();
    }
}

fn heading(text: &str) {
    println!("\n== {text}");
}

fn kubectl(demo: &Scenario, args: &[&str]) {
    println!("\n$ kubectl {}", args.join(" "));
    print!("{}", demo.kubectl(args).expect("run kubectl"));
}

fn plugin(demo: &Scenario, verb: &str) {
    println!("\n$ kubectl tranche {verb} agent");
    print!("{}", demo.plugin(&[verb, "agent"]).expect("run the plugin"));
}
