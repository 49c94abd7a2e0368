//! Features that once went wrong in pairs. Every step of a story is checked, and each story also says how it ends.

use serde_json::{Value, json};
use tranche_api::Kind;

use tranche_planner::traffic::objects::NetworkKind;
use tranche_protocol::amount::Amount::Count;
use tranche_sim::check::{Checked, Trial, Violation};
use tranche_sim::model::{
    Behaviour, BudgetSpec, Conditions, Delay, Event, Form, PREDECESSOR, Reply, SERVICE, Second,
    Steady, Watch, Writer, node,
};

use crate::story::{Story, form};
use crate::support::{manifest, push, unavailable};

/// Applies the Rollout with `more` merged into its spec.
pub fn respecify(story: &mut Story, more: &Value) -> Checked {
    let mut spec = json!({
        "workloadRef": {"apiVersion": "apps/v1", "kind": story.form.kind, "name": "agent"},
        "strategy": {"canary": story.canary},
    });
    json_patch::merge(&mut spec, more);
    story.then(Event::ApplyRollout(serde_json::from_value(spec).unwrap()))
}

/// A Deployment of four whose first step gives one pod 5% of the requests.
pub fn routed() -> Result<Story, Violation> {
    let canary = json!({
        "steps": [{"replicas": 1, "traffic": "5%"}],
        "trafficRoutings": [{"service": SERVICE, "gateway": {"httpRouteName": SERVICE}}],
        "onFailure": "Pause",
    });
    let mut story = Story::new(
        form(Kind::Deployment),
        manifest("v1", unavailable(Count(1))),
        4,
        canary,
    )?;
    story.then(Event::ApplyRoute(NetworkKind::HttpRoute, "/".into()))?;
    Ok(story)
}

/// Releases v2 with staged config, to the end.
pub fn stage_config(story: &mut Story) -> Checked {
    respecify(
        story,
        &json!({"stageConfig": {"activation": "NextRelease"}}),
    )?;
    story.trial.apply(Event::EditConfig("c1".into()))?;
    story.release("v2")?;
    story.approve()
}

#[test]
fn a_deployment_is_scaled_while_a_newer_template_waits_for_its_config_map() -> Checked {
    let mut story = routed()?;
    stage_config(&mut story)?;
    story.release("v3")?;
    // The new config can get no snapshot, so the template waits.
    story.trial.apply(Event::ConfigQuotaFull(true))?;
    story.trial.apply(Event::EditConfig("c2".into()))?;
    story.push("v4", Behaviour::Healthy)?;
    story.trial.wait(100)?;
    for (replicas, mix) in [(7, [6, 1]), (1, [0, 1])] {
        story.trial.apply(Event::Scale(replicas))?;
        story.trial.wait(200)?;
        assert_eq!([story.pods("v2+c1"), story.pods("v3+c1")], mix);
        assert_eq!(story.reason(), "StagingConfig");
    }
    Ok(())
}

#[test]
fn a_deployments_rollback_goes_on_while_a_newer_template_waits_for_its_config_map() -> Checked {
    let canary = json!({"steps": [{"replicas": 3}]});
    let mut story = Story::new(
        form(Kind::Deployment),
        manifest("v1", unavailable(Count(1))),
        4,
        canary,
    )?;
    stage_config(&mut story)?;
    story.release("v3")?;
    story.trial.apply(Event::Abort)?;
    story.trial.wait(2)?;
    story.trial.apply(Event::ConfigQuotaFull(true))?;
    story.trial.apply(Event::EditConfig("c2".into()))?;
    story.push("v4", Behaviour::Healthy)?;
    story.trial.apply(Event::Scale(6))?;
    story.trial.wait(200)?;
    assert_eq!([story.pods("v2+c1"), story.pods("v3+c1")], [6, 0]);
    Ok(())
}

#[test]
fn a_revision_that_fails_behind_a_draft_is_rolled_back_when_the_draft_is_withdrawn() -> Checked {
    for kind in [Kind::DaemonSet, Kind::StatefulSet, Kind::Deployment] {
        let mut story = Story::of(form(kind))?;
        stage_config(&mut story)?;
        story.push("v3", Behaviour::CrashLoops)?;
        story.trial.wait(8)?;
        assert_eq!(story.pods("v3+c1"), 1, "{kind:?}");
        story.trial.apply(Event::ConfigQuotaFull(true))?;
        story.trial.apply(Event::EditConfig("c2".into()))?;
        story.push("v4", Behaviour::Healthy)?;
        story.trial.wait(300)?;
        assert_eq!(story.status().failed_revisions.len(), 1, "{kind:?}");

        story.trial.apply(Event::EditConfig("c1".into()))?;
        story.push("v3", Behaviour::CrashLoops)?;
        story.trial.settle()?;

        assert_eq!(
            [story.pods("v2+c1"), story.pods("v3+c1")],
            [4, 0],
            "{kind:?}"
        );
    }
    Ok(())
}

#[test]
fn a_route_is_restored_when_the_hold_of_a_paused_deployment_is_ended_by_hand() -> Checked {
    let mut story = routed()?;
    story.form.paused = true;
    story.release("v2")?;
    story.push("v3", Behaviour::Healthy)?;
    story.then(Event::Release)?;
    let backends = story.trial.world.api().network.backends();
    assert_eq!(
        Vec::from_iter(backends.iter().map(|it| it.service)),
        [SERVICE]
    );
    Ok(())
}

#[test]
fn a_rollout_that_is_disabled_after_an_abort_gives_back_the_fields_that_the_revert_wrote() -> Checked
{
    let mut story = Story::of(form(Kind::DaemonSet))?;
    story.then(Event::WriteAs(Writer::ServerSide))?;
    story.release("v2")?;
    story.abort_unseen()?;
    respecify(&mut story, &json!({"disabled": true}))?;
    assert!(
        !story
            .trial
            .world
            .api()
            .workload
            .as_ref()
            .unwrap()
            .owes_handover
    );
    story.release("v3")
}

#[test]
fn a_step_that_a_budget_holds_up_notices_that_its_window_has_closed() -> Checked {
    let mut story = Story::of(form(Kind::DaemonSet))?;
    story.then(Event::Budget(Some(BudgetSpec {
        amount: Count(0),
        is_minimum: false,
        is_shared: false,
    })))?;
    let strategy = json!({"windows": [{"start": "08:00", "end": "23:00"}], "canary": {"respectDisruptionBudgets": true}});
    respecify(&mut story, &json!({"strategy": strategy}))?;
    story.push("v2", Behaviour::Healthy)?;
    story.trial.wait(60)?;
    assert_eq!(story.reason(), "DisruptionBudget");
    story.trial.wait(12 * 3600)?;
    assert_eq!(story.reason(), "OutsideWindow");
    Ok(())
}

#[test]
fn a_routed_deployment_cures_its_stable_pods_beside_an_abandoned_one() -> Checked {
    let mut story = routed()?;
    story.form.replicas = 8;
    story.trial.apply(Event::EditConfig("c1".into()))?;
    story.release("v2")?;
    story.approve()?;
    story.release("v3")?;
    // Most stable pods read a bad edit of the live config. So would any that took the abandoned pod's place.
    story
        .trial
        .apply(Event::ConfigEffect("c2".into(), Behaviour::CrashLoops))?;
    story.trial.apply(Event::EditConfig("c2".into()))?;
    let api = story.trial.world.api();
    let spared = api
        .all_pods()
        .find(|pod| pod.revision == "v3")
        .unwrap()
        .node
        .clone()
        .unwrap();
    for node in Vec::from_iter(api.nodes.keys().filter(|it| **it != spared).cloned()) {
        story.trial.apply(Event::Evict(node))?;
    }
    story.trial.settle()?;
    story.trial.apply(Event::EditConfig("c3".into()))?;
    story.release("v4")?;
    let pods = story.trial.world.api().all_pods();
    assert_eq!(pods.filter(|pod| pod.ready_since.is_some()).count(), 8);
    assert_eq!(story.reason(), "AwaitingApproval");
    Ok(())
}

#[test]
fn a_revision_that_comes_back_does_not_get_the_share_of_the_release_that_it_ends() -> Checked {
    let canary = json!({
        "steps": [{"replicas": 1, "traffic": "5%"}, {"replicas": 2, "traffic": "50%"}, {"replicas": 4, "traffic": "50%"}],
        "trafficRoutings": [{"service": SERVICE, "gateway": {"httpRouteName": SERVICE}}],
    });
    let form = Form {
        replicas: 8,
        ..form(Kind::StatefulSet)
    };
    let mut story = Story::new(form, manifest("v1", unavailable(Count(1))), 4, canary)?;
    story.then(Event::ApplyRoute(NetworkKind::HttpRoute, "/".into()))?;
    for (image, approvals) in [("v2", 2), ("v3", 1)] {
        story.release(image)?;
        (0..approvals).try_for_each(|_| story.approve())?;
    }
    assert_eq!([story.pods("v2"), story.pods("v3")], [2, 2]);
    // No share can change without the policy.
    story.push("v2", Behaviour::Healthy)?;
    story.trial.apply(Event::PolicyUp(false))?;
    story.trial.wait(60)?;
    let network = &story.trial.world.api().network;
    let new = network
        .backends()
        .into_iter()
        .filter(|it| network.pin(it.service) != Some("v1"));
    assert!(new.map(|it| it.percent).sum::<u64>() <= 5);
    Ok(())
}

/// Every reply is lost while this is set. Everything else is as in a steady cluster.
struct LosingReplies(bool);

impl Conditions for LosingReplies {
    fn delay(&mut self, delay: Delay) -> Second {
        Steady {
            pod_start: 5,
            pod_stop: 1,
        }
        .delay(delay)
    }

    fn reply(&mut self) -> Reply {
        if self.0 { Reply::Lost } else { Reply::Given }
    }

    fn skew(&mut self) -> Second {
        0
    }
}

#[test]
fn a_service_that_was_created_unseen_is_not_left_behind_by_an_abort() -> Checked {
    let (mut trial, story) = (Trial::new(LosingReplies(false), 0), routed()?);
    let install = [
        Event::Join(node("a", &[])),
        Event::ApplyRoute(NetworkKind::HttpRoute, "/".into()),
        Event::ApplyAs(story.manifest.clone(), story.form),
        story.rollout(),
    ];
    for event in install {
        trial.apply(event)?;
        trial.settle()?;
    }
    trial.apply(push("v2", unavailable(Count(1))))?;
    while trial
        .world
        .api()
        .rollout
        .iter()
        .all(|it| it.status.traffic.is_none())
    {
        trial.step(Second::MAX)?;
    }
    let added = |trial: &Trial<LosingReplies>| {
        trial
            .world
            .api()
            .network
            .of_kind(NetworkKind::Service)
            .count()
            - 1
    };
    trial.world.conditions.0 = true;
    trial.apply(Event::Silence(Watch::Optional))?;
    while added(&trial) < 2 {
        trial.step(Second::MAX)?;
    }
    trial.world.conditions.0 = false;
    trial.apply(Event::Abort)?;
    trial.settle()?;
    assert_eq!(added(&trial), 0);
    Ok(())
}

#[test]
fn the_stable_share_is_opened_before_its_last_ready_pod_goes() -> Checked {
    let canary = json!({
        "steps": [{"replicas": 2, "traffic": "5%"}],
        "trafficRoutings": [{"service": SERVICE, "gateway": {"httpRouteName": SERVICE}}],
    });
    let form = Form {
        replicas: 3,
        parallel: true,
        ..form(Kind::StatefulSet)
    };
    let mut story = Story::new(form, manifest("v1", unavailable(Count(2))), 3, canary)?;
    story.then(Event::ApplyRoute(NetworkKind::HttpRoute, "/".into()))?;
    // The one pod that the step leaves is not ready.
    story.then(Event::Sick("node-00".into(), true))?;
    story.release("v2")?;
    assert_eq!(story.pods("v2"), 2);
    Ok(())
}

#[test]
fn an_extra_canary_is_judged_while_a_newer_template_waits() -> Checked {
    let canary =
        json!({"steps": [{"replicas": 1}], "enableExtraWorkloadForCanary": true, "maxRestarts": 0});
    let mut story = Story::new(
        form(Kind::Deployment),
        manifest("v1", unavailable(Count(1))),
        5,
        canary,
    )?;
    stage_config(&mut story)?;
    story.release("v3")?;
    story.trial.apply(Event::ConfigQuotaFull(true))?;
    story.trial.apply(Event::EditConfig("c2".into()))?;
    story.push("v4", Behaviour::Healthy)?;
    let canary = story
        .trial
        .world
        .api()
        .all_pods()
        .find(|pod| pod.revision == "v3+c1");
    let node = canary.unwrap().node.clone().unwrap();
    story.trial.apply(Event::Restart(node))?;
    story.trial.wait(60)?;
    assert_eq!(story.status().failed_revisions[0].revision, "v3+c1");
    Ok(())
}

#[test]
fn a_deployment_that_grows_at_its_gate_looks_whether_its_predecessor_is_still_idle() -> Checked {
    let canary = json!({"steps": [{"replicas": "25%"}]});
    let mut story = Story::new(
        form(Kind::Deployment),
        manifest("v1", unavailable(Count(1))),
        4,
        canary,
    )?;
    let first = |event: Event| Event::ToPredecessor(event.into());
    let spec = json!({
        "workloadRef": {"apiVersion": "apps/v1", "kind": "DaemonSet", "name": PREDECESSOR},
        "strategy": {"canary": {"steps": [{"replicas": 1}]}},
    });
    for event in [
        Event::Join(node("a", &[])),
        Event::Join(node("b", &[])),
        push("p1", unavailable(Count(1))),
        Event::ApplyRollout(serde_json::from_value(spec).unwrap()),
    ] {
        story.then(first(event))?;
    }
    respecify(&mut story, &json!({"after": [PREDECESSOR]}))?;
    story.release("v2")?;
    // The predecessor's Rollout is slow to tell of its release.
    story.trial.apply(Event::Silence(Watch::Rollout))?;
    story
        .trial
        .apply(first(push("p2", unavailable(Count(1)))))?;
    story.then(Event::Scale(8))?;
    assert_eq!([story.pods("v1"), story.pods("v2")], [7, 1]);
    Ok(())
}

#[test]
fn a_stable_share_that_loses_its_pods_is_opened_while_a_newer_template_waits() -> Checked {
    let canary = json!({
        "steps": [{"replicas": 1, "traffic": "5%"}],
        "trafficRoutings": [{"service": SERVICE, "gateway": {"httpRouteName": SERVICE}}],
    });
    let form = Form {
        replicas: 2,
        ..form(Kind::StatefulSet)
    };
    let mut story = Story::new(form, manifest("v1", unavailable(Count(1))), 2, canary)?;
    story.then(Event::ApplyRoute(NetworkKind::HttpRoute, "/".into()))?;
    stage_config(&mut story)?;
    story.release("v3")?;
    story.trial.apply(Event::ConfigQuotaFull(true))?;
    story.trial.apply(Event::EditConfig("c2".into()))?;
    story.push("v4", Behaviour::Healthy)?;
    let stable = story
        .trial
        .world
        .api()
        .all_pods()
        .find(|pod| pod.revision == "v2+c1");
    let node = stable.unwrap().node.clone().unwrap();
    story.trial.apply(Event::Sick(node, true))?;
    story.trial.wait(60)?;
    let api = story.trial.world.api();
    for backend in api.network.backends() {
        assert!(
            api.all_pods()
                .any(|pod| api.network.reaches(backend.service, pod)),
            "{backend:?}"
        );
    }
    Ok(())
}
