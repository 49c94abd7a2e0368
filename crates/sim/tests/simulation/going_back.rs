//! Aborts and rollbacks that meet another change before they have ended.

use serde_json::json;
use tranche_api::{Kind, Outcome};
use tranche_planner::objects::{Budget, Shape};
use tranche_planner::traffic::objects::NetworkKind;
use tranche_protocol::amount::Amount::Count;
use tranche_sim::check::{Checked, Violation};
use tranche_sim::model::{Behaviour, BudgetSpec, Event, Form, SERVICE, Writer, node};

use crate::features::{respecify, routed, stage_config};
use crate::story::{Story, form};
use crate::support::{manifest, unavailable};

/// A budget that lets no ready pod go.
const NO_DISRUPTION: Event = Event::Budget(Some(BudgetSpec {
    amount: Count(0),
    is_minimum: false,
    is_shared: false,
}));

/// Applies a template that waits for ever, as its config can get no snapshot.
fn push_a_draft(story: &mut Story, image: &str) -> Checked {
    story.trial.apply(Event::ConfigQuotaFull(true))?;
    story.trial.apply(Event::EditConfig("late".into()))?;
    story.push(image, Behaviour::Healthy)?;
    story.trial.wait(60)
}

fn nodes_of(story: &Story, revision: &str) -> Vec<String> {
    let pods = story.trial.world.api().all_pods();
    pods.filter(|pod| pod.revision == revision)
        .filter_map(|pod| pod.node.clone())
        .collect()
}

#[test]
fn a_fix_that_comes_before_the_handover_keeps_no_field_of_the_revert() -> Checked {
    let mut story = Story::of(form(Kind::DaemonSet))?;
    story.then(Event::WriteAs(Writer::ServerSide))?;
    story.then(Event::AllowNarrowing(true))?;
    story.then(Event::Join(node("zoned", &[("zone", "a")])))?;
    story.release("v2@a")?;
    story.approve()?;
    story.release("v3")?;
    story.abort_unseen()?;
    story.release("v4")?;
    assert_eq!(story.status().replicas, 5);
    Ok(())
}

#[test]
fn a_rollback_within_the_window_that_is_undone_at_once_takes_no_steps() -> Checked {
    let mut story = Story::of(form(Kind::DaemonSet))?;
    let canary = json!({"rollbackWindow": "1000h", "respectDisruptionBudgets": true});
    respecify(&mut story, &json!({"strategy": {"canary": canary}}))?;
    story.release("v2")?;
    story.approve()?;
    story.then(NO_DISRUPTION)?;
    story.release("v1")?;
    assert_eq!(story.status().proven_stable(), Some("v1"));
    story.release("v2")?;
    assert_eq!(
        (story.status().proven_stable(), story.reason()),
        (Some("v2"), "Idle")
    );
    story.release("v1")?;
    assert_eq!(story.status().proven_stable(), Some("v1"));
    Ok(())
}

#[test]
fn a_rollback_that_stands_still_leaves_no_request_with_a_revision_that_has_no_pod() -> Checked {
    let canary = json!({
        "steps": [{"replicas": 1, "traffic": "5%"}],
        "trafficRoutings": [{"service": SERVICE, "gateway": {"httpRouteName": SERVICE}}],
        "respectDisruptionBudgets": true,
    });
    let form = Form {
        replicas: 2,
        ..form(Kind::StatefulSet)
    };
    let mut story = Story::new(form, manifest("v1", unavailable(Count(1))), 2, canary)?;
    story.then(Event::ApplyRoute(NetworkKind::HttpRoute, "/".into()))?;
    stage_config(&mut story)?;
    story.release("v3")?;
    story.then(NO_DISRUPTION)?;
    story.then(Event::Abort)?;
    push_a_draft(&mut story, "v4")?;
    story
        .trial
        .apply(Event::Sick(nodes_of(&story, "v2+c1").remove(0), true))?;
    story.trial.wait(60)?;
    let network = &story.trial.world.api().network;
    assert_eq!(network.pin(network.backends()[0].service), None);
    Ok(())
}

#[test]
fn a_rollback_does_not_fight_kubernetes_over_a_newer_template_that_has_every_replica() -> Checked {
    let surge = Budget {
        max_unavailable: Count(0),
        max_surge: Count(1),
    };
    let canary = json!({"steps": [{"replicas": 1}]});
    let form = Form {
        replicas: 2,
        ..form(Kind::Deployment)
    };
    let mut story = Story::new(form, manifest("v1", surge), 1, canary)?;
    stage_config(&mut story)?;

    story.release("v3")?;
    story.then(Event::Scale(1))?;
    story.form.replicas = 1;
    // No stable pod can start, so the rollback to it never ends.
    story.trial.apply(Event::RegistryUp(false))?;
    story.release("v2")?;
    push_a_draft(&mut story, "v3")?;
    assert_eq!([story.pods("v2+c1"), story.pods("v3+c1")], [0, 1]);
    Ok(())
}

/// A Deployment whose stable revision is a guess, with an extra canary that is the first to read staged config.
fn staging_over_a_guess() -> Result<Story, Violation> {
    let canary =
        json!({"steps": [{"replicas": 1}], "enableExtraWorkloadForCanary": true, "maxRestarts": 0});
    let mut story = Story::new(
        form(Kind::Deployment),
        manifest("v1", unavailable(Count(1))),
        1,
        canary,
    )?;
    story.then(Event::DeleteRollout)?;
    story.then(Event::DeleteWorkload)?;
    story.then(Event::EditConfig("c1".into()))?;
    story.then(Event::Sick("node-00".into(), true))?;
    story.release("v2")?;
    story.then(Event::Join(node("node-01", &[])))?;
    respecify(
        &mut story,
        &json!({"stageConfig": {"activation": "Immediate"}}),
    )?;
    assert_eq!(
        (story.status().proven_stable(), story.pods("v2+c1") > 0),
        (None, true)
    );
    Ok(story)
}

#[test]
fn an_abort_of_config_alone_sticks_although_the_stable_revision_is_a_guess() -> Checked {
    let mut story = staging_over_a_guess()?;
    story.trial.apply(Event::Sick("node-00".into(), false))?;
    story.evict_all()?;
    assert_eq!(story.status().proven_stable(), None);
    story.then(Event::Abort)?;
    assert_eq!(story.trial.world.api().revision, "v2");
    Ok(())
}

#[test]
fn an_extra_canary_is_judged_although_the_pods_of_a_newer_template_fill_every_slot() -> Checked {
    let mut story = staging_over_a_guess()?;
    story.trial.apply(Event::ConfigQuotaFull(true))?;
    story.trial.apply(Event::EditConfig("c2".into()))?;
    story.trial.apply(Event::Abort)?;
    story.trial.wait(60)?;
    story
        .trial
        .apply(Event::Restart(nodes_of(&story, "v2+c1").remove(0)))?;
    story.trial.wait(60)?;
    assert_eq!(story.status().failed_revisions[0].revision, "v2+c1");
    Ok(())
}

#[test]
fn a_release_ends_with_its_hold_although_kubernetes_records_no_newer_template() -> Checked {
    let mut story = routed()?;
    story.release("v2")?;
    story.form.paused = true;
    story.push("v3", Behaviour::Healthy)?;
    story.then(Event::Release)?;
    let ended = story.status().last_release.as_ref().map(|it| it.outcome);
    assert_eq!(
        (&story.status().release, ended),
        (&None, Some(Outcome::HandedBack))
    );
    Ok(())
}

#[test]
fn a_statefulset_gets_no_pod_of_an_earlier_failure_below_its_own_partition() -> Checked {
    let canary = json!({"steps": [{"replicas": 4}, {"replicas": "100%"}], "onFailure": "Pause", "maxRestarts": 0});
    let mut story = Story::new(
        form(Kind::StatefulSet),
        manifest("v1", unavailable(Count(1))),
        4,
        canary,
    )?;
    stage_config(&mut story)?;
    // The new config reaches every pod, and so becomes the current revision, before it fails.
    story.then(Event::EditConfig("c2".into()))?;
    story.then(Event::Restart("node-00".into()))?;
    story.form.partition = 3;
    story.push("v3", Behaviour::CrashLoops)?;
    story.trial.settle()?;
    story.release("v2")?;
    story.then(Event::Abort)?;
    let shape = &story.trial.world.api().workload.as_ref().unwrap().shape;
    assert!(
        matches!(shape, Shape::StatefulSet(it) if it.current == "v2+c1"),
        "{shape:?}"
    );
    Ok(())
}
