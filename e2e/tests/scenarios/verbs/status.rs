use serde_json::{Value, json};
use tranche_e2e::api::text;
use tranche_e2e::manifests::{V1, V2, canary_then_all};
use tranche_e2e::terminal::assert_says;
use tranche_e2e::{Behaviour, Scenario};

const ESCAPE: char = '\u{1b}';

#[test]
fn status_shows_steps_time_left_revisions_and_zones_in_80_columns_and_as_json() {
    let s = Scenario::new(6);
    s.install(
        &json!({}),
        json!([{"replicas": 1, "pause": {"duration": "1h"}}, {"replicas": "50%"}]),
    );
    let old = s.revision();
    s.set_image(V2);
    s.await_gate(1);
    let new = s.revision();

    let shown = s.tranche("status agent").ok();
    assert_says(
        &shown,
        &[
            "State Paused:Soaking",
            "Pods 6/6 ready",
            "1/6 updated, 1 of them available",
            &format!("Changed containers[agent].image: {V1} -> {V2}"),
            "left 1, then 1h",
            "2 to do 50%, then approval",
            "3 to do 100%",
            &format!("{old} stable 5 pods, 5 ready"),
            &format!("{new} new 1 pods, 1 ready"),
            "1/2 updated, 2 ready",
        ],
    );
    assert!(
        shown.lines().all(|line| line.len() <= 80) && !shown.contains(ESCAPE),
        "{shown}"
    );

    let summary = s.tranche("status agent -o json").json();
    assert_eq!(summary["phase"], "Paused");
    assert_eq!(
        summary["revisions"][&new],
        json!({"pods": 1, "updated": 1, "ready": 1})
    );
    assert_eq!(summary["zones"]["c"]["pods"], 2);
}

#[test]
fn status_is_coloured_on_a_terminal_unless_no_color_is_set() {
    let s = Scenario::new(1);
    s.install(&json!({}), canary_then_all());
    let on_terminal = |env: &str| {
        s.sh(&format!(
            "TERM=xterm {env} script -qec '{}' /dev/null",
            s.tranche_line("status agent")
        ))
        .ok()
    };

    assert!(on_terminal("").contains(ESCAPE));
    let plain = on_terminal("NO_COLOR=1");
    assert!(
        plain.contains("Healthy") && !plain.contains(ESCAPE),
        "{plain}"
    );
}

#[test]
fn a_piped_watch_logs_each_change_names_what_blocks_and_ends_with_the_release() {
    let s = Scenario::new(3);
    s.install(&json!({}), canary_then_all());
    let mut log = s.start_tranche("status agent --watch");
    let mut stream = s.start_tranche("status agent --watch -o json");
    log.await_words("Healthy");
    stream.await_words("Healthy");

    s.kubelets.image(V2, Behaviour::Unready);
    s.set_image(V2);
    let (pod, node) = s.await_canary(V2);
    log.await_words(&format!("Blocking pod {pod} on node {node}"));
    s.kubelets.image(V2, Behaviour::Healthy);
    log.await_words("> at gate");
    stream.await_words("Paused");
    s.approve();

    let log = log.await_exit(0);
    assert!(!log.contains(ESCAPE));
    let frames: Vec<_> = log.split("---\n").collect();
    assert!(frames.windows(2).all(|pair| pair[0] != pair[1]), "{log}");
    assert_says(
        frames.last().unwrap(),
        &["Healthy", "3/3 ready", "stable 3 pods"],
    );
    let mut phases: Vec<String> = stream
        .await_exit(0)
        .lines()
        .map(|line| text(&serde_json::from_str::<Value>(line).unwrap()["phase"]).into())
        .filter(|phase| phase != "Progressing")
        .collect();
    phases.dedup();
    assert_eq!(phases, ["Healthy", "Paused", "Healthy"]);
}

#[test]
fn a_watch_ends_after_a_release_that_is_over_between_two_frames() {
    let s = Scenario::new(1);
    s.install(&json!({}), json!([{"replicas": "100%"}]));
    let mut watch = s.start_tranche("status agent --watch");
    watch.await_words("Healthy");

    s.set_image(V2);

    assert_says(&watch.await_exit(0), &[&s.revision()]);
}
