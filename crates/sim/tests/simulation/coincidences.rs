//! Two things at once, which a random history seldom has. Every step of a trial is checked.

use serde_json::json;
use tranche_api::{CheckState, Kind, Outcome, PastOutcome, Span, Stage};
use tranche_protocol::amount::Amount::Count;
use tranche_protocol::names;
use tranche_sim::check::{Checked, Violation};
use tranche_sim::model::{Behaviour, Event, Form, Manifest, Watch};

use crate::story::{Story, form};
use crate::support::{ONE_SURGES, manifest, release, unavailable};

/// v2 is past its last gate, and waits for the policy to end the hold.
fn awaiting_restore() -> Result<Story, Violation> {
    let mut story = Story::of(form(Kind::DaemonSet))?;
    story.release("v2")?;
    story.trial.apply(Event::PolicyUp(false))?;
    story.trial.apply(story.approval())?;
    story.trial.wait(200)?;
    assert_eq!(release(story.trial.world.api()).stage, Stage::Restoring);
    Ok(story)
}

#[test]
fn a_revision_that_passed_its_last_gate_is_stable_when_it_comes_straight_back() -> Checked {
    let mut story = awaiting_restore()?;
    story.trial.apply(Event::Silence(Watch::Revisions))?;
    story.trial.apply(Event::PolicyUp(true))?;
    story.push("v3", Behaviour::Healthy)?;
    story.trial.wait(1)?;
    story.push("v2", Behaviour::Healthy)?;
    story.trial.apply(Event::PolicyUp(false))?;
    story.trial.wait(60)?;

    story.then(Event::PolicyUp(true))?;

    assert_eq!(story.status().proven_stable(), Some("v2"));
    story.trial.check_ending()
}

#[test]
fn a_revision_that_was_aborted_after_its_last_gate_is_judged_afresh_when_it_comes_back() -> Checked
{
    let mut story = awaiting_restore()?;
    story.trial.apply(Event::Silence(Watch::Revisions))?;
    story.trial.apply(Event::Abort)?;
    story.trial.apply(Event::PolicyUp(true))?;
    story.trial.wait(10)?;
    let verdict = story.status().failed_revisions[0].id.clone();
    story
        .trial
        .apply(Event::Annotate(names::RECHECKED, verdict))?;
    story.trial.wait(10)?;

    story.release("v2")?;

    assert_eq!(
        (story.status().proven_stable(), story.reason()),
        (Some("v1"), "AwaitingApproval")
    );
    Ok(())
}

#[test]
fn an_abort_after_the_last_gate_counts_although_the_next_template_has_lifted_its_guard() -> Checked
{
    let mut story = awaiting_restore()?;
    let id = release(story.trial.world.api()).id.clone();
    story.trial.apply(Event::Abort)?;
    story.trial.apply(Event::Annotate(names::ABORTED, id))?;
    story.trial.apply(Event::PolicyUp(true))?;

    story.release("v3")?;

    let status = story.status();
    assert_eq!(
        (status.proven_stable(), status.history[0].outcome),
        (Some("v1"), PastOutcome::Aborted)
    );
    Ok(())
}

#[test]
fn a_rollback_goes_past_a_kubelet_that_was_dead_when_it_came_to_its_node() -> Checked {
    for budget in [ONE_SURGES, unavailable(Count(1))] {
        for tolerant in [false, true] {
            let canary = json!({"steps": [{"replicas": 3}]});
            let mut story = Story::new(Form::default(), manifest("v1", budget), 4, canary)?;
            story.trial.apply(Event::Tolerant(tolerant))?;
            story.release("v2")?;
            story.trial.apply(Event::KillKubelet("node-00".into()))?;

            story.then(Event::Abort)?;

            let ended = story.status().last_release.as_ref();
            assert_eq!(
                ended.map(|it| (it.outcome, it.skipped.join(" "))),
                Some((Outcome::RolledBack, "node-00".into())),
                "{budget:?}, tolerant: {tolerant}"
            );
        }
    }
    Ok(())
}

#[test]
fn the_stable_pods_that_were_never_replaced_do_not_let_a_rollback_lose_more_nodes() -> Checked {
    let (stable, canary) = (
        manifest("v1", unavailable(Count(1))),
        json!({"steps": [{"replicas": 3}]}),
    );
    let mut story = Story::new(Form::default(), stable, 30, canary)?;
    story.release("v2")?;
    story.trial.apply(Event::KillKubelet("node-00".into()))?;
    story.trial.apply(Event::Abort)?;
    story.trial.wait(45)?;

    story.then(Event::KillKubelet("node-01".into()))?;

    let lost = release(story.trial.world.api()).slots.lost.len();
    assert_eq!((lost, story.reason()), (1, "RollbackStalled"));
    Ok(())
}

#[test]
fn a_node_that_goes_down_in_the_surge_of_a_rollback_uses_up_that_surge() -> Checked {
    let canary = json!({"steps": [{"replicas": 3}]});
    let slow = Manifest {
        min_ready: Span::seconds(20),
        ..manifest("v1", ONE_SURGES)
    };
    let mut story = Story::new(Form::default(), slow, 4, canary)?;
    story.push("v2", Behaviour::BreaksNetworkAfter(100))?;
    story.trial.wait(90)?;
    story.trial.apply(Event::Abort)?;

    story.trial.wait(25)?;

    // The first node has gone down, and has only its stable pod. The next is left alone.
    assert_eq!((story.pods("v1"), story.pods("v2")), (2, 2));
    Ok(())
}

#[test]
fn a_rollback_deletes_the_bad_pod_that_it_has_lent_once_that_takes_its_node_down() -> Checked {
    for cordoned in [false, true] {
        let slow = Manifest {
            min_ready: Span::seconds(20),
            ..manifest("v1", ONE_SURGES)
        };
        let mut story = Story::new(
            Form::default(),
            slow,
            2,
            json!({"steps": [{"replicas": 1}]}),
        )?;
        story.trial.apply(Event::Tolerant(true))?;
        story.push("v2", Behaviour::BreaksNetworkAfter(40))?;
        story.trial.wait(30)?;
        story.trial.apply(Event::Abort)?;
        story.trial.wait(15)?;

        story.then(Event::Cordon("node-00".into(), cordoned))?;

        assert_eq!(
            (story.pods("v1"), story.pods("v2"), story.reason()),
            (2, 0, "RollbackStalled"),
            "cordoned: {cordoned}"
        );
        story.then(Event::NodeReady("node-00".into(), true))?;
        story.trial.check_ending()?;
    }
    Ok(())
}

#[test]
fn an_edit_of_the_steps_does_not_count_a_surge_of_another_revision() -> Checked {
    let canary = json!({"steps": [{"replicas": 1}]});
    let mut story = Story::new(Form::default(), manifest("v1", ONE_SURGES), 4, canary)?;
    story.trial.apply(Event::Refuse("v2".into(), true))?;
    story.push("v2", Behaviour::Healthy)?;
    story.trial.wait(3)?;
    for watch in [Watch::Workload, Watch::Revisions] {
        story.trial.apply(Event::Silence(watch))?;
    }
    story.push("v3", Behaviour::Healthy)?;
    story.trial.wait(3)?;

    story.canary = json!({"steps": [{"replicas": "20%"}]});
    story.trial.apply(story.rollout())?;
    story.trial.wait(3)?;

    let release = release(story.trial.world.api());
    assert_eq!(
        (&*release.revision, release.stage),
        ("v2", Stage::Replacing)
    );
    story.trial.settle()
}

#[test]
fn a_pod_that_finds_room_and_then_cannot_pull_has_the_grace_of_that_error() -> Checked {
    let mut story = Story::of(Form::default())?;
    story.trial.apply(Event::RegistryUp(false))?;
    story.push("v2", Behaviour::Unschedulable)?;
    story.trial.wait(60)?;
    // Such a node takes any pod.
    story.trial.apply(Event::Sick("node-00".into(), true))?;

    story.trial.wait(80)?;
    assert_eq!(story.reason(), "ReplacingPods");
    story.trial.wait(30)?;

    assert_eq!(story.status().failed_revisions[0].causes, ["ImagePull"]);
    Ok(())
}

#[test]
fn a_check_has_not_passed_while_no_new_pod_is_available_to_ask_about() -> Checked {
    let http = json!({"name": "errors", "http": {"endpoint": "errors"}});
    let prometheus = json!({"name": "errors", "prometheus": {"query": "errors", "max": 0.5}});
    for check in [http, prometheus] {
        let canary = json!({"steps": [{"replicas": 1}], "checks": [check]});
        let slow = Manifest {
            min_ready: Span::seconds(20),
            ..manifest("v1", unavailable(Count(1)))
        };
        let mut story = Story::new(Form::default(), slow, 4, canary)?;
        story.release("v2")?;
        let result = |story: &Story| release(story.trial.world.api()).checks[0].result;
        assert_eq!(result(&story), CheckState::Passed, "{check}");

        story.trial.apply(Event::Restart("node-00".into()))?;
        story.trial.wait(3)?;
        assert_eq!(result(&story), CheckState::Pending, "{check}");

        // Nor does the earlier pass count once the pod is back.
        story.trial.apply(Event::PrometheusUp(false))?;
        story.trial.apply(story.approval())?;
        story.trial.wait(60)?;
        assert_eq!(
            (result(&story), story.pods("v2")),
            (CheckState::Error, 1),
            "{check}"
        );
    }
    Ok(())
}

#[test]
fn an_error_keeps_its_clock_while_a_deployment_is_scaled_down_and_up_again() -> Checked {
    let mut story = Story::new(
        form(Kind::Deployment),
        manifest("v1", unavailable(Count(3))),
        4,
        json!({"steps": [{"replicas": 3}], "failureThreshold": 1}),
    )?;
    story.trial.apply(Event::RegistryUp(false))?;
    story.push("v2", Behaviour::Healthy)?;
    story.trial.wait(60)?;
    story.trial.apply(Event::Scale(1))?;
    story.trial.wait(0)?;
    story.trial.apply(Event::Scale(4))?;
    story.trial.wait(50)?;

    assert_eq!(story.status().failed_revisions[0].causes, ["ImagePull"]);
    Ok(())
}

#[test]
fn an_extra_canary_reaches_its_gate_while_abandoned_pods_stand_in_for_stable_ones() -> Checked {
    let canary = |replicas: u32| json!({"steps": [{"replicas": replicas}], "enableExtraWorkloadForCanary": true});
    let mut story = Story::new(
        form(Kind::Deployment),
        manifest("v1", ONE_SURGES),
        8,
        canary(2),
    )?;
    story.release("v2")?;
    let pods = story.trial.world.api().all_pods();
    let stable = pods.filter(|pod| pod.revision == "v1");
    let nodes: Vec<_> = stable.filter_map(|pod| pod.node.clone()).collect();
    for node in nodes.into_iter().skip(1) {
        story.then(Event::Sick(node, true))?;
    }
    story.push("v3", Behaviour::Healthy)?;
    story.canary = canary(1);
    story.then(story.rollout())?;

    assert_eq!(story.reason(), "AwaitingApproval");
    assert_eq!(["v1", "v2", "v3"].map(|it| story.pods(it)), [4, 2, 1]);
    Ok(())
}

#[test]
fn a_node_that_dies_is_not_blamed_on_the_pod_of_a_workload_that_was_made_again() -> Checked {
    let mut story = Story::of(Form::default())?;
    story.release("v2")?;
    story.trial.apply(Event::Silence(Watch::Workload))?;
    story.trial.apply(Event::DeleteWorkload)?;
    let again = Event::Replace(story.manifest.clone(), story.form);
    story.trial.apply(again)?;
    story.trial.wait(8)?;
    story
        .trial
        .apply(Event::NodeReady("node-00".into(), false))?;
    story.trial.wait(1)?;

    assert!(
        release(story.trial.world.api())
            .slots
            .lost
            .contains("node-00")
    );
    story.trial.settle()
}
