//! The queries that checks ask.

use serde_json::json;
use tranche_planner::checks::request::CheckKind;
use tranche_planner::objects::Node;

use crate::world::{World, pod};

/// The form that the manual gives for a large fleet.
const BY_REVISION: &str =
    r#"up{revision=~"{{updatedRevisions}}"} / up{revision=~"{{otherRevisions}}"}"#;

/// 5,000 nodes, of which so many are updated.
fn fleet(updated: usize) -> World {
    let check = json!({"name": "errors", "prometheus": {"query": BY_REVISION, "max": 1}});
    let mut world = World::daemon_set(json!({"steps": [{"replicas": updated}], "checks": [check]}));
    let names = (0..5000).map(|index| format!("node-{index}"));
    let revision = |index| if index < updated { "v2" } else { "v1" };
    world.pods = names
        .clone()
        .zip(0..)
        .map(|(name, index)| pod(&name, revision(index), "agent"))
        .collect();
    world.nodes = names
        .map(|name| Node {
            name,
            ready: true,
            ..Node::default()
        })
        .collect();
    world
}

#[test]
fn a_query_by_revision_does_not_grow_with_the_fleet() {
    let CheckKind::Prometheus(measure) = fleet(2500).pass().requests.remove(0).kind else {
        panic!("Prometheus is not asked")
    };
    assert_eq!(
        measure.query,
        r#"up{revision=~"(.+-)?(v2)"} / up{revision=~"(.+-)?(v1)"}"#
    );
}

#[test]
fn it_is_waived_once_no_old_pod_is_left() {
    assert!(fleet(5000).pass().requests.is_empty());
}
