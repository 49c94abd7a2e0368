use serde_json::{Value, json};
use tranche_e2e::Workload;
use tranche_e2e::manifests::{V1, V2};
use tranche_e2e::scenario::config::settings;
use tranche_e2e::terminal::assert_says;

use super::{list, staged};

#[test]
fn wait_does_not_mistake_the_status_from_before_an_edit_and_history_shows_the_edit() {
    let s = staged(Workload::DaemonSet);
    assert_says(
        &s.tranche("init daemonset/agent").ok(),
        &["activation: NextRelease"],
    );

    s.set_config("two");
    s.tranche("wait agent --until-paused").ok();

    assert_says(
        &s.tranche("status agent").ok(),
        &["State Paused", "Config changed: the ConfigMap settings"],
    );
    let history = s.tranche("history agent").ok();
    assert!(
        history.lines().nth(3).unwrap().ends_with("settings"),
        "{history}"
    );
    let diff = s.tranche("history agent --revision 3").ok();
    assert_says(
        &diff,
        &["+++ revision 3, ConfigMap settings", "- one", "+ two"],
    );
    assert!(!diff.contains("tranche.dev"), "{diff}");

    s.set_config("bad");
    s.tranche("wait agent").failed(3);

    // The bad value is still live, so a new image would take it along.
    s.await_rolled_back();
    // The rollback has renumbered the revision with which staging began.
    let history = s.tranche("history agent").ok();
    let changed = history.lines().skip(1).take(4);
    let changed: Vec<_> = changed
        .filter_map(|it| it.split("<none>").nth(1))
        .map(str::trim)
        .collect();
    assert_eq!(
        changed,
        ["-", "settings", "settings", "(staging began)"],
        "{history}"
    );
    let staged = |image, value| {
        let file = s.file(&list(&[
            s.agent_reading(image, json!({"name": "settings"})),
            settings("settings", value),
        ]));
        s.tranche(&format!("plan agent -f {file} -o json")).json()["upgrade"]["staged"].take()
    };
    assert_eq!(
        staged(V2, "bad"),
        json!(["the pod template", "the ConfigMap settings"])
    );
    assert_eq!(
        [staged(V1, "bad"), staged(V1, "one")],
        [json!([]), json!([])]
    );
}

#[test]
fn plan_says_what_an_upgrade_stages_and_what_takes_effect_at_once() {
    let s = staged(Workload::DaemonSet);
    let secret = |password| json!({"apiVersion": "v1", "kind": "Secret", "metadata": {"name": "login"}, "stringData": {"password": password}});
    let chart = |image, value, others| {
        [
            s.agent_reading(image, json!({"name": "settings"})),
            settings("settings", value),
            settings("by-api", others),
            secret(others),
        ]
    };
    chart(V1, "one", "old")
        .iter()
        .for_each(|object| drop(s.apply(object)));
    let plan = |objects: &[Value], flags: &str| {
        s.sh(&format!(
            "cat {} | {}",
            s.file(&list(objects)),
            s.tranche_line(&format!("plan agent -f - {flags}"))
        ))
    };

    let same = plan(&chart(V1, "one", "old"), "-o json").json();
    assert_eq!(
        same["upgrade"],
        json!({"startsRelease": false, "keptOut": false, "staged": [], "atOnce": [], "unknown": []})
    );
    assert!(!same["warnings"].to_string().contains("share the ConfigMap"));

    let image = plan(&chart(V2, "one", "old"), "-o json").json();
    assert_eq!(image["upgrade"]["staged"], json!(["the pod template"]));

    let said = plan(&chart(V1, "two", "hunter2"), "").ok();
    assert_says(
        &said,
        &[
            "starts a release",
            "Staged the ConfigMap settings",
            "At once the ConfigMap by-api",
            "through the API",
            "At once the Secret login",
        ],
    );
    assert!(
        !said.contains("hunter2") && !said.contains("the pod template"),
        "{said}"
    );
    assert!(!s.is_held());

    s.release_to_gate(|| {
        drop(s.patch_rollout(json!({"spec": {"stageConfig": {"except": ["settings"]}}})))
    });
    assert_says(
        &plan(&chart(V1, "two", "old"), "").ok(),
        &["starts no release", "settings: it is left out"],
    );
}
