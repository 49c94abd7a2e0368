//! What real kubelets and registries were seen to do to a release.

use serde_json::json;
use tranche_api::{Kind, Outcome, Phase};
use tranche_protocol::amount::Amount::Count;
use tranche_sim::check::{Checked, Violation};
use tranche_sim::model::{Behaviour, Event};

use crate::story::{Story, form};
use crate::support::{manifest, unavailable};

/// Four nodes, of which one is watched for so long before the rest follow.
fn unattended(seconds: u32) -> Result<Story, Violation> {
    let steps = json!([{"replicas": 1, "pause": {"duration": seconds}}]);
    let mut story = Story::new(
        form(Kind::DaemonSet),
        manifest("v1", unavailable(Count(1))),
        4,
        json!({"steps": steps, "onFailure": "Rollback"}),
    )?;
    story.then(Event::Tolerant(true))?;
    Ok(story)
}

fn outcome(story: &Story) -> Option<Outcome> {
    story
        .status()
        .last_release
        .as_ref()
        .map(|last| last.outcome)
}

/// Runs to the end, and gives the most pods that the image had at any time.
fn reach(story: &mut Story, image: &str, behaviour: Behaviour) -> Result<usize, Violation> {
    story.push(image, behaviour)?;
    let mut most = 0;
    for _ in 0..1000 {
        story.trial.wait(1)?;
        most = most.max(story.pods(image));
    }
    Ok(most)
}

#[test]
fn a_registry_outage_fails_a_release_only_if_it_outlasts_the_grace() -> Checked {
    for (seconds, expected) in [(20, Outcome::Completed), (200, Outcome::RolledBack)] {
        let mut story = unattended(60)?;
        story.then(Event::RegistryUp(false))?;
        story.push("v2", Behaviour::Healthy)?;
        story.trial.wait(seconds)?;
        story.then(Event::RegistryUp(true))?;
        assert_eq!(outcome(&story), Some(expected));
    }
    Ok(())
}

#[test]
fn a_late_crash_and_a_broken_network_reach_one_node() -> Checked {
    for behaviour in [
        Behaviour::RestartsEvery(30),
        Behaviour::BreaksNetworkAfter(10),
    ] {
        let mut story = unattended(60)?;
        assert_eq!(reach(&mut story, "v2", behaviour)?, 1);
        assert_eq!(
            (outcome(&story), story.pods("v1")),
            (Some(Outcome::RolledBack), 4)
        );
    }
    Ok(())
}

#[test]
fn a_dead_kubelet_and_a_full_node_fail_nothing() -> Checked {
    let mut story = unattended(60)?;
    story.trial.apply(Event::KillKubelet("node-00".into()))?;
    story.trial.apply(Event::Full("node-01".into(), 2))?;

    story.release("v2")?;

    assert_eq!(outcome(&story), Some(Outcome::Completed));
    assert!(story.status().failed_revisions.is_empty());
    Ok(())
}

#[test]
fn a_network_that_breaks_after_the_release_is_reported_and_the_old_image_repairs_it() -> Checked {
    let mut story = unattended(0)?;
    assert_eq!(
        reach(&mut story, "v2", Behaviour::BreaksNetworkAfter(200))?,
        4
    );
    assert_eq!(
        (story.status().phase, story.reason()),
        (Some(Phase::Degraded), "NoPodAvailable")
    );

    story.release("v1")?;

    assert!(
        story
            .trial
            .world
            .api()
            .nodes
            .values()
            .all(|node| node.ready)
    );
    assert_eq!(
        (story.status().phase, story.pods("v1")),
        (Some(Phase::Healthy), 4)
    );
    Ok(())
}

#[test]
fn a_critical_node_goes_last() -> Checked {
    let mut story = Story::new(
        form(Kind::DaemonSet),
        manifest("v1", unavailable(Count(1))),
        4,
        json!({"steps": [{"replicas": 3}]}),
    )?;
    story.then(Event::Critical("node-00".into()))?;

    story.release("v2")?;

    let chosen = &crate::support::release(story.trial.world.api()).slots.nodes;
    assert_eq!(Vec::from_iter(chosen), ["node-01", "node-02", "node-03"]);
    Ok(())
}

#[test]
fn the_cure_for_a_stable_revision_that_keeps_the_nodes_down_is_released() -> Checked {
    for behaviour in [
        Behaviour::KillsNodeAfter(200),
        Behaviour::BreaksNetworkAfter(200),
    ] {
        let mut story = unattended(10)?;
        story.then(Event::Pinning(true))?;
        story.push("v2", behaviour)?;
        story.trial.settle()?;
        assert_eq!(story.status().stable_revision.as_deref(), Some("v2"));

        story.release("v3")?;
        // A node that is dead is mended by hand: its pod is removed, and it is started again.
        let nodes = story.trial.world.api().nodes.values();
        for dead in Vec::from_iter(nodes.filter(|it| !it.ready).map(|it| it.name.clone())) {
            story.trial.apply(Event::Evict(dead.clone()))?;
            story.then(Event::NodeReady(dead, true))?;
        }

        assert!(story.status().failed_revisions.is_empty());
        assert!(story.trial.world.api().nodes.values().all(|it| it.ready));
        assert_eq!(
            (outcome(&story), story.pods("v3")),
            (Some(Outcome::Completed), 4)
        );
    }
    Ok(())
}
