//! Pods are replaced only inside a window.

use jiff::{SignedDuration, Timestamp};
use serde_json::{Value, json};
use tranche_e2e::api::{condition, text};
use tranche_e2e::manifests::{self, V1, V2, canary_then_all, merged};
use tranche_e2e::terminal::assert_says;
use tranche_e2e::{Behaviour, Scenario, Workload};

/// A window of two hours, in a zone 5:30 ahead of UTC all year. Gives the time at which it opens.
fn set_window(s: &Scenario, opens_in_minutes: i64) -> String {
    let at = |minutes: i64| {
        Timestamp::from_second(Timestamp::now().as_second() / 60 * 60).unwrap()
            + SignedDuration::from_mins(minutes)
    };
    let opens = at(opens_in_minutes);
    let [start, end] = [330, 450].map(|minutes| {
        (opens + SignedDuration::from_mins(minutes))
            .strftime("%H:%M")
            .to_string()
    });
    s.patch_rollout(json!({"spec": {"strategy": {"windows": [{"start": start, "end": end, "timeZone": "Asia/Kolkata"}]}}}));
    s.settle();
    opens.to_string()
}

#[track_caller]
fn await_outside(s: &Scenario) -> Value {
    s.await_rollout("agent", "the wait for a window", |rollout| {
        condition(rollout, "Ready")["reason"] == "OutsideWindow"
    })["status"]
        .take()
}

#[test]
fn a_release_waits_for_a_window_even_if_promoted_and_its_rollback_does_not() {
    for kind in Workload::ALL {
        let s = Scenario::of(kind, 3);
        s.install(&json!({}), canary_then_all());
        let opens = set_window(&s, 60);
        assert_says(
            &s.tranche("plan agent").ok(),
            &[&format!("the next opens at {opens}")],
        );

        s.set_image(V2);
        let status = await_outside(&s);
        assert_says(text(&status["message"]), &[&opens]);
        assert!(
            status["release"]["waitingSince"].is_null(),
            "the deadline does not run"
        );
        s.settle();
        assert_eq!(s.count(V2), 0);
        let no_canary_yet = s.tranche("wait agent --until-paused --timeout 1s");
        assert_says(&no_canary_yet.stderr, &["Timed out after 1s"]);

        set_window(&s, -60);
        assert_says(&s.tranche("plan agent").ok(), &["open until"]);
        s.await_gate(1);
        set_window(&s, 60);
        assert_says(
            &s.tranche("promote agent").ok(),
            &["until the next window opens"],
        );
        await_outside(&s);
        s.settle();
        assert_eq!(s.count(V2), 1);

        s.judge_by(json!({"onFailure": "Rollback"}));
        s.kubelets.image(V2, Behaviour::CrashLoop);
        s.await_rolled_back();
        s.await_mix(&[(V1, 3)]);
    }
}

#[test]
fn a_release_begins_by_itself_as_its_window_opens() {
    let s = Scenario::new(2);
    s.install(&json!({}), json!([{"replicas": "100%"}]));
    let opens = set_window(&s, 1);

    s.set_image(V2);

    s.tranche("wait agent --timeout 3m").ok();
    let created = s
        .pods()
        .into_iter()
        .map(|pod| text(&pod["metadata"]["creationTimestamp"]).to_owned());
    assert!(created.min().unwrap() >= opens);
}

#[test]
fn an_approved_recreate_waits_for_a_window() {
    let s = Scenario::of(Workload::Deployment, 2);
    s.install(
        &json!({"strategy": {"type": "Recreate"}}),
        canary_then_all(),
    );
    set_window(&s, 60);
    s.set_image(V2);
    s.await_status("the gate", |status| status["phase"] == "Paused");
    s.approve();

    await_outside(&s);
    assert!(s.is_held());

    s.excuse_release();
    set_window(&s, -60);
    s.await_mix(&[(V2, 2)]);
}

#[test]
fn the_api_server_and_plan_refuse_a_window_that_cannot_be_read() {
    let s = Scenario::new(0);
    for (fault, naming) in [
        (json!({"timeZone": "Berlin"}), "IANA name"),
        (json!({"start": "9:00"}), "9:00"),
        (json!({"end": "24:00"}), "24:00"),
        (json!({"days": ["Monday"]}), "Monday"),
        (json!({"days": []}), "days"),
    ] {
        let window = merged(json!({"start": "09:00", "end": "16:00"}), fault);
        let rollout = merged(
            manifests::rollout(canary_then_all()),
            json!({"spec": {"strategy": {"windows": [window]}}}),
        );
        assert_says(&s.try_apply(&rollout).unwrap_err(), &[naming]);
        assert_says(
            &s.tranche(&format!("plan -f {}", s.file(&rollout)))
                .failed(1),
            &[naming],
        );
    }
}
