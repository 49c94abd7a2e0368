//! Each tool goes through a good release, a failure, a fix of the config, an abort, a revert and a fix of the image.

use serde_json::{Value, json};
use tranche_e2e::Scenario;
use tranche_e2e::api::{condition, items, text};
use tranche_e2e::manifests::{V1, V2, V3, canary_then_all};

use super::models::{Tool, Writer};
use crate::automatic_rollback::variables;

const V4: &str = "registry.example/agent:4";

/// The image and the config of each pod, in order.
fn pairs(s: &Scenario) -> Vec<(String, String)> {
    let pair = |pod: &Value| {
        (
            text(&pod["spec"]["containers"][0]["image"]).into(),
            s.config_of(pod).unwrap_or_default(),
        )
    };
    let mut pairs = Vec::from_iter(s.pods().iter().map(pair));
    pairs.sort();
    pairs
}

fn runs(s: &Scenario, expected: [(&str, &str); 2]) -> bool {
    let mut expected = expected.map(|(image, value)| (image.to_owned(), value.to_owned()));
    expected.sort();
    pairs(s) == expected
}

#[track_caller]
fn await_canary(writer: &mut Writer<'_>, stable: (&str, &str), new: (&str, &str)) {
    writer.until(&format!("a canary of {new:?}"), |s| {
        s.status()["release"]["stage"] == "Gate" && runs(s, [stable, new])
    });
}

/// Both pods run this pair, and neither the tool nor Tranche has anything more to change.
#[track_caller]
fn await_rest(s: &Scenario, writer: &mut Writer<'_>, pair: (&str, &str)) {
    writer.until(&format!("every pod to run {pair:?}"), |s| {
        let (rollout, workload) = (s.rollout(), s.daemon_set());
        let is_waited_on = condition(&workload, "Reconciling")["reason"] == "TrancheKeptOut";
        let is_stopped = condition(&rollout, "Guarded")["reason"]
            .as_str()
            .is_some_and(|it| it != "Reverted");
        rollout["status"]["phase"] == "Healthy"
            && !s.is_held()
            && runs(s, [pair, pair])
            && (items(&workload["status"]["conditions"]).is_empty() || is_waited_on && is_stopped)
    });
    s.await_rolled_out();
    writer.reconcile();
    s.settle();
    let state = || {
        (
            s.daemon_set()["metadata"]["resourceVersion"].take(),
            s.pod_names(),
        )
    };
    let before = state();
    writer.reconcile();
    s.settle();
    assert_eq!(
        (state(), s.status()["phase"].take()),
        (before, "Healthy".into())
    );
}

fn story(tool: Tool) {
    let s = Scenario::new(2);
    let mut writer = Writer::new(&s, tool);
    writer.deploy(V1, "FIRST", "one");
    s.protect(canary_then_all());
    s.stage_config(json!({}));
    s.judge_by(json!({"onFailure": "Rollback"}));
    assert!(
        tool != Tool::OwnHash || !writer.reconcile(),
        "the stamp makes the operator write"
    );

    let stable = (V2, "two");
    writer.deploy(V2, "STABLE", "two");
    await_canary(&mut writer, (V1, "one"), stable);
    s.approve();
    await_rest(&s, &mut writer, stable);

    writer.deploy(V3, "NEXT", "bad");
    writer.until("the rollback", |s| {
        s.status()["lastRelease"]["outcome"] == "RolledBack"
    });
    writer.deploy(V3, "NEXT", "bad");
    await_rest(&s, &mut writer, stable);
    assert_eq!(s.kubelets.readers_of("bad").len(), 1);

    writer.deploy(V3, "NEXT", "mended");
    await_canary(&mut writer, stable, (V3, "mended"));
    assert_eq!(variables(&s), ["NEXT"]);

    s.tranche("abort agent").ok();
    writer.deploy(V3, "NEXT", "mended");
    await_rest(&s, &mut writer, stable);

    writer.deploy(V2, "STABLE", "two");
    await_rest(&s, &mut writer, stable);
    writer.deploy(V2, "STABLE", "three");
    await_canary(&mut writer, stable, (V2, "three"));

    writer.deploy(V4, "FIXED", "three");
    await_canary(&mut writer, stable, (V4, "three"));
    s.approve();
    await_rest(&s, &mut writer, (V4, "three"));

    assert_eq!(
        (variables(&s), s.our_annotations()),
        (vec!["FIXED".into()], vec![])
    );
    let workload = s.daemon_set();
    let owns_the_template =
        |entry: &&Value| entry["fieldsV1"]["f:spec"].get("f:template").is_some();
    let owners = items(&workload["metadata"]["managedFields"])
        .iter()
        .filter(owns_the_template);
    let owners = Vec::from_iter(owners.map(|entry| text(&entry["manager"])));
    assert_eq!(
        owners.len(),
        if tool == Tool::TwoAppliers { 2 } else { 1 },
        "{owners:?}"
    );
}

macro_rules! stories {
    ($($name:ident: $tool:ident,)+) => { $(#[test] fn $name() { story(Tool::$tool) })+ };
}

stories! {
    helm_3: Helm3,
    helm_4: Helm4,
    client_side_apply: ClientSideApply,
    server_side_apply: ServerSideApply,
    two_appliers: TwoAppliers,
    an_operator_that_updates_the_spec: CreateOrUpdate,
    an_operator_that_patches_labels_annotations_and_spec: CreateOrPatch,
    an_operator_that_goes_by_its_own_hash: OwnHash,
    an_operator_that_deletes_every_pod: DeleteAllOf,
}
