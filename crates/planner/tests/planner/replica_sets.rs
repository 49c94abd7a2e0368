//! How a Deployment's ReplicaSets are resized while it has pods of abandoned revisions.

use serde_json::{Value, json};
use tranche_planner::decision::action::Action;
use tranche_planner::objects::{Budget, Size};
use tranche_protocol::amount::Amount::Count;

use crate::world::{World, from, pod};

/// An extra canary of v4 that has yet to begin. `sets` has the ready and the failing pods of v1, v2 and v3.
fn beside(replicas: usize, sets: [(usize, usize); 3], step: &Value) -> World {
    let mut world = World::deployment(
        replicas,
        json!({"enableExtraWorkloadForCanary": true, "steps": [step]}),
    );
    world.workload.budget = Budget {
        max_unavailable: Count(0),
        max_surge: Count(1),
    };
    (world.pods, world.now) = (vec![], 3600);
    world.push("v3");
    world.push("v4");
    for (revision, (ready, failing)) in world
        .revisions
        .iter_mut()
        .zip(sets.into_iter().chain([(0, 0)]))
    {
        revision.size = Some(Size {
            replicas: ready + failing,
            available: ready,
            of_total: Some(replicas),
        });
        for index in 0..ready + failing {
            let mut pod = pod(
                &format!("{}-{index}", revision.hash),
                &revision.hash,
                &revision.hash,
            );
            pod.ready_since.take_if(|_| index >= ready);
            world.pods.push(pod);
        }
    }
    world
}

/// The new size of the ReplicaSet `name`, if the next pass writes it.
fn resized(world: &mut World, name: &str) -> Option<usize> {
    world.pass().actions.iter().find_map(|action| match action {
        Action::Resize(resize) if resize.name == name => Some(resize.replicas),
        _ => None,
    })
}

#[test]
fn abandoned_pods_that_stand_in_for_failing_stable_ones_leave_room_for_an_extra_canary() {
    let mut world = beside(4, [(1, 3), (3, 0), (0, 0)], &json!({"replicas": 1}));
    assert_eq!(resized(&mut world, "v4"), Some(1));
}

#[test]
fn an_unready_pod_does_not_change_which_abandoned_revision_stays() {
    for failing in [0, 1] {
        let mut world = beside(2, [(0, 0), (2, 0), (2, failing)], &json!({"replicas": 1}));
        assert_eq!(resized(&mut world, "v2"), Some(0), "{failing} failing");
    }
}

#[test]
fn new_pods_do_not_make_way_for_a_failed_revision_although_no_other_is_old() {
    let mut world = beside(5, [(0, 0), (0, 0), (0, 1)], &json!({"replicas": 1}));
    world.revisions[3].size = Some(Size {
        replicas: 5,
        available: 5,
        of_total: Some(6),
    });
    let new = (0..5).map(|index| pod(&format!("v4-{index}"), "v4", "v4"));
    world.pods.extend(new);
    let status = &mut world.rollout.status;
    status.set_stable(None, false);
    status.failed_revisions = vec![from(
        json!({"revision": "v3", "id": "abort", "causes": ["Aborted"], "message": ""}),
    )];

    let size = resized(&mut world, "v3");

    assert_eq!(size.unwrap_or(1), 1);
}

#[test]
fn a_stable_replica_set_whose_pods_come_and_go_does_not_grow_and_shrink_with_them() {
    let paused = |stable| {
        let mut world = beside(5, [stable, (3, 0), (0, 0)], &json!({"replicas": 1}));
        world.rollout.spec.strategy.paused = true;
        resized(&mut world, "v1")
    };
    assert!(paused((2, 0)) > Some(2));
    assert_eq!(paused((0, 3)).unwrap_or(3), 3);
}

#[test]
fn moving_an_abandoned_revisions_pods_back_counts_as_progress() {
    let mut world = World::deployment(8, crate::world::soak());
    world.push("v3");
    let mut progress = |abandoned| {
        for (revision, replicas) in world
            .revisions
            .iter_mut()
            .zip([6 - abandoned, abandoned, 1])
        {
            revision.size = Some(Size {
                replicas,
                available: 0,
                of_total: Some(8),
            });
        }
        world.pass();
        world.release().progress
    };
    assert!(progress(5) < progress(4));
}
