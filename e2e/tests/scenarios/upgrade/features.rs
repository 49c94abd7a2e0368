//! What format 2 stores beyond a plain release.

use std::collections::BTreeSet;

use serde_json::{Value, json};
use tranche_e2e::api::{condition, is_lent, items, text};
use tranche_e2e::manifests::{V1, V2, V3};
use tranche_e2e::recording::{PODS, Restored, WEBHOOK};
use tranche_e2e::terminal::assert_says;
use tranche_e2e::traffic::Judge;
use tranche_e2e::{Behaviour, Scenario};

use super::checks::{assert_ends_as, assert_keeps, assert_taken_up, recorded_uids};

fn approve_both_gates(s: &Scenario) {
    for step in [1, 2] {
        s.await_gate(step);
        s.approve();
    }
}

fn recorded_status(restored: &Restored) -> &Value {
    &restored.recorded("Rollout").pop().unwrap()["status"]
}

/// The snapshots are the very objects that were recorded, and there is no other.
#[track_caller]
fn assert_same_snapshots(restored: &Restored) {
    let uid = |object: &Value| text(&object["metadata"]["uid"]).to_owned();
    let mut recorded = restored.recorded("ConfigMap");
    recorded.retain(|it| it["metadata"]["labels"]["tranche.dev/snapshot"].is_string());
    assert_eq!(recorded.len(), 2);
    assert_eq!(
        BTreeSet::from_iter(restored.scenario.snapshots().iter().map(uid)),
        BTreeSet::from_iter(recorded.into_iter().map(uid))
    );
}

pub fn a_release_that_began_with_no_on_failure_is_not_rolled_back_when_it_fails(
    restored: &Restored,
) {
    let s = &restored.scenario;
    assert_taken_up(restored, "Paused");
    assert!(s.rollout()["spec"]["strategy"]["canary"]["onFailure"].is_null());
    let pods = s.pod_names();

    s.kubelets.image(V2, Behaviour::CrashLoop);

    s.await_failure("Restarts");
    s.settle();
    assert_eq!(s.status()["phase"], "Degraded");
    assert_eq!((s.image(), s.pod_names()), (V2.into(), pods));

    // The next release begins after the upgrade, and so has the new default.
    s.kubelets.image(V3, Behaviour::CrashLoop);
    s.set_image(V3);
    assert_eq!(s.await_rolled_back()["lastRelease"]["automatic"], true);
    s.await_mix(&[(V1, PODS)]);
}

pub fn a_lent_pod_is_handed_back_by_an_abort(restored: &Restored) {
    let s = &restored.scenario;
    assert_taken_up(restored, "Progressing");
    assert_eq!(s.nodes_lent().len(), 1);

    s.tranche("abort agent").ok();

    s.await_rolled_back();
    assert_ends_as(restored, V1, "RolledBack", &recorded_uids(restored, V1));
    assert!(!s.pods().iter().any(is_lent));
}

pub fn a_guard_keeps_its_template_out_until_a_recheck(restored: &Restored) {
    let s = &restored.scenario;
    assert_taken_up(restored, "Healthy");
    let mut failed =
        json!({"apiVersion": "apps/v1", "kind": "DaemonSet", "metadata": {"name": "agent"}});
    failed["spec"] = restored.recorded("DaemonSet")[0]["spec"].clone();
    failed["spec"]["template"]["spec"]["containers"][0]["image"] = V2.into();

    s.apply(&failed);

    s.await_rollout("agent", "the template to be kept out", |rollout| {
        condition(rollout, "Guarded")["reason"] == "Reapplied"
    });
    assert_eq!(s.image(), V1);
    assert_eq!(s.uids_with(V1), recorded_uids(restored, V1));

    s.tranche("recheck agent").ok();
    s.await_status("the verdict to be lifted", |status| {
        status["failedRevisions"].is_null()
    });
    s.apply(&failed);
    s.await_gate(1);
    s.await_mix(&[(V2, 1), (V1, PODS - 1)]);
}

pub fn a_release_of_config_goes_on_with_its_stamp_and_snapshots(restored: &Restored) {
    let s = &restored.scenario;
    assert_taken_up(restored, "Paused");
    assert_same_snapshots(restored);
    s.await_readers(&[("two", 1), ("one", PODS - 1)]);
    let (revision, recorded) = (s.revision(), recorded_uids(restored, V1));

    approve_both_gates(s);

    assert_eq!(s.await_healthy()["stableRevision"], revision);
    s.await_config("Staged");
    s.await_readers(&[("two", PODS)]);
    assert_eq!(s.uids_with(V1).intersection(&recorded).count(), 1);
}

pub fn config_that_was_rolled_back_stays_out_and_a_fix_is_released(restored: &Restored) {
    let s = &restored.scenario;
    assert_taken_up(restored, "Healthy");
    assert_same_snapshots(restored);
    s.await_config("ConfigNotReleased");

    s.release_to_gate(|| s.set_config("mended"));

    s.await_readers(&[("mended", 1), ("one", PODS - 1)]);
    assert_eq!(s.kubelets.readers_of("bad"), BTreeSet::new());
}

/// What an upgrade makes of a recorded Service or route. Only the time of that change is taken from the `stored` one.
fn migrated(recorded: &Value, stored: &Value) -> Value {
    let (mut expected, latest) = (recorded.clone(), &stored["metadata"]["annotations"]);
    let annotations = &mut expected["metadata"]["annotations"];
    // What the release added is withdrawn from external-dns.
    if let Some(changed) = annotations.get_mut("tranche.dev/routed-at") {
        *changed = latest["tranche.dev/routed-at"].clone();
        annotations["external-dns.alpha.kubernetes.io/controller"] = "tranche".into();
    }
    // The weights 95 and 5 become the smallest that give the same share.
    if recorded["kind"] == "HTTPRoute" {
        let [mut shares, latest] = [&*annotations, latest]
            .map(|it| serde_json::from_str::<Value>(text(&it["tranche.dev/traffic"])).unwrap());
        shares["agent"]["since"] = latest["agent"]["since"].clone();
        annotations["tranche.dev/traffic"] = shares.to_string().into();
        let backends = &mut expected["spec"]["rules"][0]["backendRefs"];
        (backends[0]["weight"], backends[1]["weight"]) = (19.into(), 1.into());
    }
    expected
}

pub fn a_split_keeps_its_share_and_ends_with_the_route_as_written(restored: &Restored) {
    let (s, route) = (&restored.scenario, restored.case.route().unwrap());
    let judge = Judge::start(s, route);
    // A controller that has just started can report Progressing for a moment, while it reads the routes.
    s.settle();
    s.await_status("the release to be paused", |status| {
        status["phase"] == "Paused"
    });
    assert_taken_up(restored, "Paused");
    for (kind, (group, resource)) in [
        ("Service", ("/api/v1", "services")),
        (text(&route.manifest()["kind"]), route.resource()),
    ] {
        let stored = s.api().list(&s.path(group, resource));
        let recorded = restored.recorded(kind);
        assert_eq!(stored.len(), recorded.len(), "{resource}");
        for (now, then) in stored.iter().zip(recorded) {
            assert_keeps(&now["metadata"]["uid"], &then["metadata"]["uid"], kind);
            let (annotations, expected) = (&now["metadata"]["annotations"], migrated(then, now));
            assert_keeps(annotations, &expected["metadata"]["annotations"], kind);
            assert_keeps(&now["spec"], &expected["spec"], kind);
        }
    }
    assert_eq!(judge.share(V2), 5);
    let shares_so_far = judge.history(V2).len();

    s.approve();
    s.await_gate(2);
    assert_eq!(judge.history(V2)[shares_so_far..], [50]);
    s.approve();

    assert_ends_as(restored, V2, "Completed", &recorded_uids(restored, V2));
    assert_eq!(judge.share(V2), 100);
    let names = |(group, resource)| {
        let objects = s.api().list(&s.path(group, resource));
        Vec::from_iter(objects.iter().map(|it| it["metadata"]["name"].clone()))
    };
    assert_eq!(names(("/api/v1", "services")), ["agent"]);
    assert_eq!(names(route.resource()), ["agent"]);
    let (group, resource) = route.resource();
    let stored = s
        .api()
        .get(&s.path(group, &format!("{resource}/agent")))
        .unwrap();
    assert_keeps(&stored, &route.manifest(), "the route");
    assert!(stored["metadata"]["annotations"].is_null(), "{stored}");
}

pub fn a_pending_notice_is_sent_once_with_its_id(restored: &Restored) {
    let s = &restored.scenario;
    let pending = &recorded_status(restored)["notices"][0];
    assert_taken_up(restored, "Paused");

    s.await_status("the notice to be sent", |status| {
        status["notices"].is_null()
    });

    let told = restored.webhooks.bodies(WEBHOOK, 200);
    assert_eq!(told.len(), 1, "{told:?}");
    assert_eq!(told[0]["event"], "AwaitingApproval");
    for field in ["id", "revision", "images", "message"] {
        assert_eq!(told[0][field], pending[field], "{field}");
    }
}

pub fn the_history_is_kept_and_added_to(restored: &Restored) {
    let s = &restored.scenario;
    let recorded = &recorded_status(restored)["history"];
    assert_taken_up(restored, "Healthy");
    assert_says(
        &s.tranche("history agent").ok(),
        &[
            "approved at step 2 by admin",
            "aborted at step 1 by admin",
            V3,
        ],
    );

    s.set_image("registry.example/agent:4");
    approve_both_gates(s);

    let status = s.await_healthy();
    let (newest, earlier) = items(&status["history"]).split_first().unwrap();
    assert_eq!(newest["outcome"], "Completed");
    assert_keeps(&json!(earlier), recorded, "history");
}
