//! The ways in which a release once got past its steps, or never ended. Every step of a trial is checked.

use serde_json::json;
use tranche_api::{Kind, Phase};
use tranche_protocol::amount::Amount::Count;
use tranche_sim::check::{Checked, Violation};
use tranche_sim::model::{Behaviour, Event, Form, Image, Manifest, Watch};

use crate::story::{Story, form};
use crate::support::{ONE_SURGES, manifest, release, unavailable};

fn every_form() -> impl Iterator<Item = Form> {
    let parallel = Form {
        parallel: true,
        ..form(Kind::StatefulSet)
    };
    Kind::ALL.into_iter().map(form).chain([parallel])
}

#[test]
fn a_rollout_that_is_created_again_does_not_take_the_canary_for_stable() -> Checked {
    for form in every_form() {
        let mut story = Story::of(form)?;
        story.release("v2")?;
        story.then(Event::DeleteRollout)?;
        story.release("v1")?;
        story.then(story.rollout())?;

        story.release("v2")?;

        assert_eq!(
            (story.pods("v2"), story.reason()),
            (1, "AwaitingApproval"),
            "{form:?}"
        );
    }
    Ok(())
}

#[test]
fn a_gate_stays_shut_when_the_canary_fails_behind_a_silent_watch() -> Checked {
    for form in every_form() {
        let canary = json!({"steps": [{"replicas": 1, "pause": {"duration": 25}}], "maxRestarts": 0, "onFailure": "Pause"});
        let mut story = Story::new(form, manifest("v1", unavailable(Count(1))), 4, canary)?;
        story.push("v2", Behaviour::FailsAfter(15))?;
        story.trial.wait(12)?;
        assert_eq!(story.reason(), "Soaking", "{form:?}");

        story.then(Event::Silence(Watch::Pods))?;

        assert_eq!(
            (story.pods("v2"), story.reason()),
            (1, "ReleaseFailed"),
            "{form:?}"
        );
    }
    Ok(())
}

#[test]
fn a_hold_that_is_ended_by_hand_mid_surge_leaves_the_node_its_ready_pod() -> Checked {
    let canary = json!({"steps": [{"replicas": 1}]});
    let mut story = Story::new(Form::default(), manifest("v1", ONE_SURGES), 1, canary)?;
    story.push("v2", Behaviour::Healthy)?;
    story.trial.wait(3)?;
    story.trial.apply(Event::Silence(Watch::Pods))?;
    story.trial.apply(Event::Silence(Watch::Workload))?;
    story.trial.apply(Event::Release)?;
    story.trial.wait(10)?;
    story.trial.apply(Event::BreakLentPods)?;

    story.then(Event::KillController)?;

    assert_eq!((story.pods("v1"), story.pods("v2")), (0, 1));
    Ok(())
}

#[test]
fn nodes_that_keep_dying_do_not_put_the_deadline_off() -> Checked {
    let canary = json!({"steps": [{"replicas": 1}], "progressDeadlineSeconds": 10});
    let mut story = Story::new(
        Form::default(),
        manifest("v1", unavailable(Count(1))),
        8,
        canary,
    )?;
    story.trial.apply(Event::Tolerant(true))?;
    story.push("v2", Behaviour::Unschedulable)?;

    for index in 1..8 {
        story.trial.wait(8)?;
        story
            .trial
            .apply(Event::NodeReady(format!("node-{index:02}"), false))?;
    }

    assert_eq!(
        story.status().failed_revisions[0].causes,
        ["ProgressDeadlineExceeded"]
    );
    Ok(())
}

#[test]
fn a_fix_is_released_when_admission_refuses_the_stable_pods() -> Checked {
    for form in every_form() {
        let mut story = Story::of(form)?;
        story.trial.apply(Event::Refuse("v1".into(), true))?;
        story.evict_all()?;
        assert_eq!(story.pods("v1"), 0);

        story.release("v2")?;
        assert_eq!(story.reason(), "AwaitingApproval", "{form:?}");
        story.approve()?;

        assert_eq!(story.pods("v2"), 4);
        story.trial.check_ending()?;
    }
    Ok(())
}

#[test]
fn nodes_that_are_refused_the_stable_pod_are_not_pinned_to_it_for_long() -> Checked {
    let mut story = Story::of(Form::default())?;
    story.trial.apply(Event::Pinning(true))?;
    story.trial.apply(Event::Refuse("v1".into(), true))?;
    story.evict_all()?;

    story.release("v2")?;

    assert_eq!(story.reason(), "AwaitingApproval");
    assert_eq!(story.pods("v2"), 4);
    story.approve()?;
    story.trial.check_ending()
}

#[test]
fn a_node_that_was_refused_the_stable_pod_keeps_the_new_revision_once_its_pod_is_replaced()
-> Checked {
    let mut story = Story::of(Form::default())?;
    story.trial.apply(Event::Pinning(true))?;
    story.trial.apply(Event::Refuse("v1".into(), true))?;
    story.evict_all()?;
    story.release("v2")?;
    story.then(Event::Refuse("v1".into(), false))?;

    story.evict_all()?;

    assert_eq!(story.pods("v2"), 4);
    story.approve()?;
    story.trial.check_ending()
}

/// An ordered StatefulSet whose four pods all started, and then crashed.
fn ordered_outage() -> Result<Story, Violation> {
    let canary =
        json!({"steps": [{"replicas": 1, "pause": {"duration": 60}}, {"replicas": "100%"}]});
    let mut story = Story::new(
        form(Kind::StatefulSet),
        manifest("v0", unavailable(Count(1))),
        4,
        canary,
    )?;
    story.push("crashes", Behaviour::FailsAfter(600))?;
    story.trial.settle()?;
    assert_eq!(story.pods("crashes"), 4);
    Ok(story)
}

#[test]
fn an_ordered_stateful_set_whose_pods_all_crash_takes_a_fix_and_a_bad_one_on_one_pod() -> Checked {
    let mut story = ordered_outage()?;
    story.push("v2", Behaviour::NeverPulls)?;
    story.trial.settle()?;
    assert_eq!((story.pods("crashes"), story.pods("v2")), (3, 1));

    let mut story = ordered_outage()?;
    story.release("v2")?;
    assert_eq!(story.pods("v2"), 4);
    story.trial.check_ending()
}

fn scaled_to_zero_at_a_gate_and_back(kind: Kind) -> Result<Story, Violation> {
    let no_history = Manifest {
        history_limit: 0,
        ..manifest("v1", unavailable(Count(1)))
    };
    let mut story = Story::new(
        form(kind),
        no_history,
        4,
        json!({"steps": [{"replicas": 1}]}),
    )?;
    for replicas in [4, 0, 4] {
        story.form.replicas = replicas;
        story.release("v2")?;
    }
    Ok(story)
}

#[test]
fn a_deployment_that_is_scaled_to_zero_and_back_returns_to_its_step() -> Checked {
    let story = scaled_to_zero_at_a_gate_and_back(Kind::Deployment)?;

    assert_eq!(
        (
            story.pods("v1"),
            story.pods("v2"),
            release(story.trial.world.api()).step
        ),
        (3, 1, 1)
    );
    Ok(())
}

#[test]
fn a_stateful_set_that_kubernetes_has_moved_on_says_so_and_can_go_back() -> Checked {
    let mut story = scaled_to_zero_at_a_gate_and_back(Kind::StatefulSet)?;
    assert_eq!(
        (story.status().phase, story.reason()),
        (Some(Phase::Degraded), "StepsBypassed")
    );

    story.release("v1")?;

    assert_eq!(story.pods("v1"), 4);
    story.trial.check_ending()
}

fn on_delete_stateful_set() -> Result<Story, tranche_sim::check::Violation> {
    let on_delete = Manifest {
        rolling_update: None,
        ..manifest("v1", ONE_SURGES)
    };
    Story::new(
        form(Kind::StatefulSet),
        on_delete,
        4,
        json!({"steps": [{"replicas": 1}]}),
    )
}

#[test]
fn an_evicted_pod_comes_back_stable_after_a_release_under_on_delete() -> Checked {
    let mut story = on_delete_stateful_set()?;
    story.release("v2")?;
    story.approve()?;
    story.manifest.rolling_update = Some(unavailable(Count(1)));
    story.release("v3")?;

    story.evict_all()?;

    assert_eq!(["v1", "v2", "v3"].map(|image| story.pods(image)), [0, 3, 1]);
    Ok(())
}

#[test]
fn a_manifest_that_is_sent_whole_without_the_label_is_still_held() -> Checked {
    for form in every_form() {
        let mut story = Story::of(form)?;

        story
            .trial
            .apply(Event::Replace(story.manifest.clone(), form))?;
        story.manifest.image = Image::new("v2", Behaviour::Healthy);
        story.then(Event::Replace(story.manifest.clone(), form))?;

        assert_eq!(story.pods("v2"), 1);
    }
    Ok(())
}

#[test]
fn an_on_delete_stateful_set_that_comes_back_all_new_says_so() -> Checked {
    let mut story = on_delete_stateful_set()?;
    for replicas in [4, 0, 4] {
        story.form.replicas = replicas;
        story.release("v2")?;
    }

    assert_eq!(story.reason(), "StepsBypassed");
    Ok(())
}

#[test]
fn an_ordered_stateful_set_is_mended_from_the_bottom_only_if_its_first_pod_cannot_heal() -> Checked
{
    for (first_pod, new_pods) in [(Behaviour::NeverPulls, 4), (Behaviour::Unschedulable, 0)] {
        let mut story = Story::of(form(Kind::StatefulSet))?;
        story.then(Event::DeleteWorkload)?;
        story.push("broken", first_pod)?;
        story.trial.settle()?;

        story.release("v2")?;

        assert_eq!(story.pods("v2"), new_pods, "{first_pod:?}");
    }
    Ok(())
}

#[test]
fn an_aborted_revision_does_not_stay_the_current_one_below_the_users_partition() -> Checked {
    let mut story = Story::of(Form {
        partition: 2,
        ..form(Kind::StatefulSet)
    })?;
    story.release("v2")?;
    // With no pods, Kubernetes takes the new revision for the current one.
    story.form.replicas = 0;
    story.release("v2")?;
    story.then(Event::Abort)?;

    story.form.replicas = 4;
    story.release("v2")?;

    assert_eq!((story.pods("v1"), story.pods("v2")), (4, 0));
    Ok(())
}

#[test]
fn no_threshold_lets_a_revision_that_fails_preflight_everywhere_be_released() -> Checked {
    let canary = json!({"steps": [{"replicas": "100%"}], "failureThreshold": 1, "preflight": true, "onFailure": "Pause"});
    let mut story = Story::new(
        form(Kind::DaemonSet),
        manifest("v1", unavailable(Count(1))),
        1,
        canary,
    )?;

    story.push("v2", Behaviour::NeverPulls)?;
    story.trial.settle()?;

    assert_eq!((story.reason(), story.pods("v1")), ("ReleaseFailed", 1));
    Ok(())
}
