//! What the webhooks are told, and when a notice is forgotten.

use serde_json::json;
use tranche_api::NoticeEvent::{self, AwaitingApproval, Completed, Failed, RolledBack};

use crate::world::{World, pod};

fn notifying() -> World {
    let mut world = World::daemon_set(json!({"steps": [{"replicas": 1}]}));
    world.webhooks.installed = [("ops".into(), true), ("audit".into(), false)].into();
    world
}

/// The notices that wait after two passes, so that one which is repeated would show.
fn notices(world: &mut World) -> Vec<NoticeEvent> {
    world.pass();
    world
        .pass()
        .status
        .notices
        .iter()
        .map(|it| it.event)
        .collect()
}

#[test]
fn a_good_release_tells_of_its_gate_and_its_end() {
    let mut world = notifying();
    assert_eq!(notices(&mut world), [AwaitingApproval]);
    world.annotate(
        "tranche.dev/approved",
        world.release().gate.clone().unwrap(),
    );
    world.update("b");
    assert_eq!(world.actions(), ["restore"]);
    world.workload.hold = None;
    assert_eq!(notices(&mut world), [AwaitingApproval, Completed]);
}

/// Puts the stable template and its pods back, and ends the hold.
fn roll_back(world: &mut World) {
    world.revisions.retain(|it| it.hash != "v1");
    world.push("v1");
    world.workload.generation += 1;
    world.pods = vec![pod("a", "v1", "agent"), pod("b", "v1", "agent")];
    world.pass();
    world.workload.hold = None;
}

#[test]
fn a_bad_release_tells_of_its_failure_and_its_rollback() {
    let mut world = notifying();
    world.crash("a");
    assert_eq!(notices(&mut world), [Failed]);
    roll_back(&mut world);
    assert_eq!(notices(&mut world), [Failed, RolledBack]);
    let status = &world.rollout.status;
    assert!(status.notices[1].message.contains("Revision v2 failed"));
    assert!(status.message.contains("Revision v2 failed"));
}

#[test]
fn a_rollback_does_not_blame_a_revision_that_failed_earlier() {
    let mut world = notifying();
    let hold = world.workload.hold.clone();
    world.crash("a");
    world.pass();
    roll_back(&mut world);
    world.pass();
    world.push("v3");
    (world.workload.hold, world.workload.generation) = (hold, 5);
    world.pass();

    roll_back(&mut world);

    let status = world.pass().status;
    assert_eq!(status.notices.last().unwrap().event, RolledBack);
    assert!(!status.notices.last().unwrap().message.contains("v2"));
    assert!(!status.message.contains("v2"), "{}", status.message);
}

#[test]
fn a_notice_goes_to_the_chosen_webhooks_and_stays_until_each_has_had_it() {
    for (chosen, expected) in [
        (None, vec!["ops"]),
        (Some(vec!["audit", "ops", "unknown"]), vec!["audit", "ops"]),
        (Some(vec![]), vec![]),
    ] {
        let mut world = notifying();
        world.rollout.spec.notify =
            chosen.map(|names| names.into_iter().map(String::from).collect());
        for told in 0..expected.len() {
            let notice = world.pass().status.notices.remove(0);
            assert_eq!(notice.to, expected[told..]);
            world
                .webhooks
                .done
                .insert((notice.id, expected[told].into()));
        }
        assert_eq!(notices(&mut world), []);
    }
}
