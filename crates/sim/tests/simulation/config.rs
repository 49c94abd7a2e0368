//! Staged config, over more edits than a scenario has time for.

use serde_json::json;
use tranche_api::Kind;
use tranche_protocol::amount::Amount::Count;
use tranche_sim::model::{Event, SETTINGS, Steady, World, node};

use crate::story::form;
use crate::support::{manifest, unavailable};

#[test]
fn a_hundred_edits_leave_only_the_snapshots_of_the_revisions_that_are_kept() {
    for kind in Kind::ALL {
        let mut world = World::new(Steady {
            pod_start: 5,
            pod_stop: 1,
        });
        let spec = json!({
            "workloadRef": {"apiVersion": "apps/v1", "kind": kind, "name": "agent"},
            "stageConfig": {},
            "strategy": {"canary": {"steps": [{"replicas": 1, "pause": {"duration": 10}}]}},
        });
        let nodes = ["a", "b", "c", "d"].map(|name| Event::Join(node(name, &[])));
        let install = [
            Event::EditConfig("c0".into()),
            Event::ApplyAs(manifest("v1", unavailable(Count(1))), form(kind)),
            Event::ApplyRollout(serde_json::from_value(spec).unwrap()),
        ];
        let edits = (1..=100).map(|edit| Event::EditConfig(format!("c{edit}")));

        for (index, event) in nodes.into_iter().chain(install).chain(edits).enumerate() {
            world.apply(event);
            // Every third edit is cut short by the next.
            let until = world.now() + if index % 3 == 0 { 12 } else { 300 };
            while world.step(until).is_some() {
                let api = world.api();
                let mut mounted = api
                    .all_pods()
                    .filter(|pod| !pod.terminating)
                    .map(|pod| &api.config.mounts[&pod.uid]);
                assert!(mounted.all(|name| api.config.maps.contains_key(name)));
            }
        }

        let api = world.api();
        assert!(
            api.all_pods()
                .all(|pod| api.config.value(&api.config.mounts[&pod.uid]) == Some("c100"))
        );
        let snapshots = api.config.maps.keys().filter(|name| *name != SETTINGS);
        assert_eq!(snapshots.count(), 1 + 10, "{kind:?}");
    }
}
