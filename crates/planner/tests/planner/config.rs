//! Staged config: when a change is stamped, and what waits for that.

use jiff::Timestamp;
use serde_json::json;
use tranche_api::{Phase, Reason, Span};
use tranche_planner::config::compare::snapshot_name;
use tranche_planner::objects::ConfigMap;
use tranche_protocol::names;
use tranche_protocol::stamp::{self, Stamp};
use tranche_protocol::template::Template;
use tranche_protocol::text::digest;

use crate::disruption_budgets::{budget, pass_of_the_first};
use crate::world::{World, from, soak};

pub fn stamp_of(world: &World, content: &str) -> Stamp {
    let name = snapshot_name(&world.rollout.spec.workload_ref, content);
    [("settings".into(), name)].into()
}

/// Pushes a template that mounts this ConfigMap, stamped with the content `one`.
pub fn push_reading(world: &mut World, hash: &str, config_map: &str) {
    let spec =
        json!({"containers": [{"image": hash}], "volumes": [{"configMap": {"name": config_map}}]});
    let template = stamp::put(
        json!({"metadata": {}, "spec": spec}),
        &stamp_of(world, "one"),
    );
    world.push_template(hash, Template::new(template));
}

pub fn add_snapshot(world: &mut World, content: &str) {
    let snapshot = ConfigMap {
        name: stamp_of(world, content)["settings"].clone(),
        owner: Some("agent".into()),
        digest: content.into(),
        ..ConfigMap::default()
    };
    world.config_maps.get_or_insert_default().push(snapshot);
}

/// Has the Rollout stage the ConfigMap `settings`, which holds `one` and has a snapshot.
pub fn stage(world: &mut World) {
    world.rollout.spec.stage_config = Some(from(json!({})));
    world.config_maps = Some(vec![ConfigMap {
        name: "settings".into(),
        digest: "one".into(),
        ..ConfigMap::default()
    }]);
    add_snapshot(world, "one");
}

/// Five pods that read the snapshot, with no release in flight.
pub fn idle() -> World {
    let mut world = World::fleet(soak());
    (world.workload.hold, world.revisions) = (None, vec![]);
    stage(&mut world);
    push_reading(&mut world, "v1", "settings");
    let label = stamp::text(&world.workload.stamp).as_deref().map(digest);
    for pod in &mut world.pods {
        (pod.stamp, pod.staged) = (label.clone(), true);
    }
    assert_eq!(world.actions(), [""; 0]);
    world
}

pub fn hold(world: &mut World) {
    world.workload.hold = World::daemon_set(soak()).workload.hold;
}

pub fn config_staged(world: &World) -> (&str, &str) {
    let condition = world.rollout.status.condition("ConfigStaged").unwrap();
    (&condition.reason, &condition.message)
}

#[test]
fn an_edit_gets_a_snapshot_once_it_is_quiet_and_then_a_stamp() {
    let mut world = idle();
    assert_eq!(config_staged(&world).0, "Staged");

    world.config_maps.as_mut().unwrap()[0].digest = "two".into();
    assert_eq!(world.actions(), [""; 0]);
    assert_eq!(world.reason(), "StagingConfig");
    world.now += 5;
    assert_eq!(world.actions(), ["snapshot"]);
    add_snapshot(&mut world, "two");
    assert_eq!(world.actions(), ["stamp"]);
}

#[test]
fn a_new_template_waits_for_the_config_maps_that_may_land_after_it() {
    let mut world = idle();
    hold(&mut world);
    push_reading(&mut world, "v2", "settings");
    assert_eq!(world.taken(), "");
    assert!(world.rollout.status.release.is_none());
    world.now += 5;
    assert_eq!(world.taken(), "a");
}

#[test]
fn a_config_map_that_never_comes_stalls_the_rollout_at_the_deadline() {
    let mut world = idle();
    world.webhooks.installed = [("ops".into(), true)].into();
    hold(&mut world);
    push_reading(&mut world, "v2", "mistyped");
    assert_eq!(world.phase(), Phase::Progressing);
    world.now += 599;
    assert_eq!(world.pass().wake.unwrap().as_second(), world.now + 1);
    world.now += 1;

    let plan = world.pass();

    assert_eq!(plan.status.phase, Some(Phase::Degraded));
    assert!(plan.status.message.contains("mistyped"));
    assert_eq!((plan.status.notices.len(), plan.actions), (1, vec![]));
}

#[test]
fn the_wait_after_a_config_map_that_came_late_has_a_deadline_of_its_own() {
    let mut world = idle();
    hold(&mut world);
    push_reading(&mut world, "v2", "mistyped");
    world.pass();
    world.now += 600;
    assert_eq!(world.phase(), Phase::Degraded);

    push_reading(&mut world, "v3", "settings");
    world.pass();
    (world.now, world.workload.observed) = (world.now + 10, false);

    assert_eq!(world.reason(), "AwaitingRevision");
    assert_eq!(world.phase(), Phase::Progressing);
}

#[test]
fn unstaged_pods_under_a_shared_budget_are_replaced_in_turns() {
    let shared = || {
        let mut world = idle();
        world.pods[0].staged = false;
        world.disruption_budgets = vec![budget(json!({"maxUnavailable": 1}), 1)];
        world
    };
    let (mut first, mut second) = (shared(), shared());
    pass_of_the_first(&mut first, &mut second);
    first.pods[0].terminating = true;
    pass_of_the_first(&mut first, &mut second);

    let waiting = second.pass();
    assert_eq!(waiting.actions, []);
    assert_eq!(waiting.wake.unwrap().as_second(), second.now + 2);

    first.now += 10;
    pass_of_the_first(&mut first, &mut second);
    assert_eq!(second.taken(), "a");
}

#[test]
fn an_unstaged_pod_that_waits_for_room_wakes_when_another_pod_becomes_available() {
    let mut world = idle();
    world.workload.min_ready = Span::seconds(15);
    world.pods[0].staged = false;
    world.pods[1].revision = "v0".into();
    world.pods[1].ready_since = Timestamp::from_second(world.now).ok();

    let waiting = world.pass();
    assert_eq!(waiting.actions, []);
    assert_eq!(waiting.wake.unwrap().as_second(), world.now + 15);
    world.now += 15;
    assert_eq!(world.taken(), "a");
}

#[test]
fn a_pod_that_reads_the_live_config_is_replaced_only_within_every_budget() {
    type Case = (&'static str, fn(&mut World), &'static str);
    let cases: [Case; 6] = [
        ("nothing in the way", |_| {}, "a"),
        ("another pod is down", |world| world.crash("b"), ""),
        ("it is down itself", |world| world.crash("ab"), "a"),
        (
            "the Rollout is paused",
            |world| world.rollout.spec.strategy.paused = true,
            "",
        ),
        (
            "a disruption budget has room",
            |world| world.disruption_budgets = vec![budget(json!({"minAvailable": 4}), 1)],
            "a",
        ),
        (
            "a disruption budget has none",
            |world| world.disruption_budgets = vec![budget(json!({"minAvailable": 5}), 0)],
            "",
        ),
    ];
    for (name, given, replaced) in cases {
        let mut world = idle();
        world.pods[0].staged = false;
        given(&mut world);
        assert_eq!(world.taken(), replaced, "{name}");
        assert_eq!(config_staged(&world).0, "UnstagedPods", "{name}");
    }
}

#[test]
fn a_snapshot_that_nothing_names_is_deleted_only_on_a_fresh_view() {
    let mut world = idle();
    add_snapshot(&mut world, "old");
    world.fresh = false;
    let plan = world.pass();
    assert!(plan.needs_fresh_view && plan.actions.is_empty());
    world.fresh = true;
    assert_eq!(world.actions(), ["delete_snapshot"]);
}

#[test]
fn a_snapshot_is_called_lost_only_if_it_is_known_to_be_gone() {
    let mut world = idle();
    world.config_maps = None;
    for _ in 0..2 {
        world.pass();
        let (reason, message) = config_staged(&world);
        assert_eq!(reason, "NotInstalled");
        assert!(message.contains("stageConfig.enabled"), "{message}");
        assert!(!world.rollout.status.message.contains("deleted"));
        world.now += 60;
    }
}

#[test]
fn a_chart_that_begins_to_allow_staging_restarts_nothing_even_after_a_degraded_pass() {
    let mut world = World::fleet(soak());
    (world.workload.hold, world.revisions) = (None, vec![]);
    let template =
        json!({"metadata": {}, "spec": {"volumes": [{"configMap": {"name": "settings"}}]}});
    world.push_template("v1", Template::new(template));
    world.rollout.spec.stage_config = Some(from(json!({})));
    world.pass();
    stage(&mut world);
    world.workload.desired = usize::MAX;
    assert_eq!(world.reason(), "TooLarge");
    world.workload.desired = 5;

    world.pass();

    assert_eq!(config_staged(&world).0, "AwaitingRelease");
}

#[test]
fn a_rollback_keeps_its_config_although_the_stable_revision_is_only_a_guess() {
    let mut world = idle();
    hold(&mut world);
    // The content `two` has been stamped, has failed, and is still what the ConfigMap holds.
    world.config_maps.as_mut().unwrap()[0].digest = "two".into();
    add_snapshot(&mut world, "two");
    let offered = stamp_of(&world, "two");
    let status = &mut world.rollout.status;
    status.stable_guessed = Some(true);
    status.config = Some(from(json!({"offered": offered})));
    status.failed_revisions = vec![from(
        json!({"revision": "v2", "id": "v2", "causes": ["Restarts"], "message": ""}),
    )];

    world.pass();

    assert_eq!(config_staged(&world).0, "ConfigNotReleased");
}

/// v2 has its canary on node `a`.
fn with_a_canary() -> World {
    let mut world = idle();
    hold(&mut world);
    push_reading(&mut world, "v2", "settings");
    world.pass();
    world.now += 5;
    assert_eq!(world.taken(), "a");
    world.pods[0].revision = "v2".into();
    world.pass();
    world
}

/// Kubernetes gives a template that comes back its old revision, with the next number.
fn push_again(world: &mut World, hash: &str) {
    push_reading(world, hash, "settings");
    let earlier = world.revisions.iter().position(|it| it.hash == hash);
    world.revisions.remove(earlier.unwrap());
    world.workload.generation += 1;
}

#[test]
fn a_revision_that_failed_behind_a_draft_is_rolled_back_once_when_the_draft_is_withdrawn() {
    let mut world = with_a_canary();
    push_reading(&mut world, "v3", "mistyped");
    world.crash("a");
    assert!(!world.actions().contains(&"revert"));
    assert!(world.rollout.status.verdict_on("v2").is_some());

    push_again(&mut world, "v2");
    assert!(world.actions().contains(&"revert"));

    push_again(&mut world, "v1");
    push_again(&mut world, "v2");
    assert!(!world.actions().contains(&"revert"), "that could loop");
}

#[test]
fn a_revision_that_failed_behind_a_draft_gets_a_new_release_unless_a_revert_is_due() {
    for (on_failure, is_rechecked, is_stable_down) in [
        ("Pause", false, false),
        ("Rollback", true, false),
        ("Rollback", false, true),
    ] {
        let mut world = with_a_canary();
        world.rollout.spec.strategy.canary.on_failure = from(json!(on_failure));
        push_reading(&mut world, "v3", "mistyped");
        world.crash("a");
        world.pass();
        let failed = world.rollout.status.release.as_mut().unwrap();
        failed.stable_down = is_stable_down;
        let failed = failed.clone();
        world.crash(if is_stable_down { "bcde" } else { "" });

        push_again(&mut world, "v2");
        world.pass();
        if is_rechecked {
            let verdict = world.rollout.status.failed_revisions[0].id.clone();
            world.annotate(names::RECHECKED, verdict);
            world.pass();
        }
        world.now += 5;

        let next = world.pass().status.release.unwrap();
        assert_ne!(next.id, failed.id, "{on_failure}");
    }
}

#[test]
fn an_unstaged_pod_waits_for_a_window_unless_it_reads_config_that_was_taken_back() {
    fn rolled_back() -> World {
        let mut world = idle();
        world.config_maps.as_mut().unwrap()[0].digest = "two".into();
        let offered = stamp_of(&world, "two");
        world.rollout.status.config = Some(from(json!({"offered": offered})));
        world
    }
    fn rolling_back() -> World {
        let mut world = with_a_canary();
        push_again(&mut world, "v1");
        world.pods[0].revision = "v1".into();
        // The budget keeps the rollback from its last pod until the first is ready.
        (world.pods[0].ready_since, world.pods[1].revision) = (None, "v2".into());
        world
    }
    type Case = (&'static str, fn() -> World, Option<Phase>);
    let cases: [Case; 4] = [
        ("idle", idle, Some(Phase::Healthy)),
        ("in a release", with_a_canary, Some(Phase::Paused)),
        ("in a rollback", rolling_back, None),
        ("after a rollback", rolled_back, None),
    ];
    for (name, given, waits_as) in cases {
        let mut world = given();
        world.rollout.spec.strategy.windows = from(json!([{"start": "09:00", "end": "16:00"}]));
        world.pods[0].staged = false;
        if let Some(phase) = waits_as {
            for _ in 0..2 {
                assert_eq!(world.taken(), "", "{name}");
                world.now += 700;
            }
            let plan = world.pass();
            assert_eq!(plan.status.phase, Some(phase), "{name}");
            assert!(plan.status.message.contains("09:00"), "{name}");
            assert_eq!(plan.wake.unwrap().as_second(), 9 * 3600, "{name}");
            world.now = 9 * 3600;
        }
        assert_eq!(world.actions(), ["replace_unstaged"], "{name}");
    }
}

#[test]
fn a_release_whose_unstaged_pod_waits_for_a_window_gives_that_as_its_reason() {
    for (zone, is_paused, expected) in [
        ("UTC", false, (Phase::Paused, Reason::OutsideWindow)),
        ("UTC", true, (Phase::Paused, Reason::Paused)),
        ("Mars/Base", false, (Phase::Degraded, Reason::InvalidWindow)),
    ] {
        let mut world = with_a_canary();
        let strategy = &mut world.rollout.spec.strategy;
        strategy.windows = from(json!([{"start": "09:00", "end": "16:00", "timeZone": zone}]));
        (strategy.paused, world.pods[0].staged) = (is_paused, false);

        let status = world.pass().status;

        assert_eq!(status.phase.zip(status.reason()), Some(expected));
    }
}

#[test]
fn an_unstaged_pod_that_waits_for_the_budget_is_looked_at_again_when_the_window_closes() {
    let mut world = idle();
    world.rollout.spec.strategy.windows = from(json!([{"start": "09:00", "end": "16:00"}]));
    world.disruption_budgets = vec![budget(json!({"minAvailable": 5}), 0)];
    (world.pods[0].staged, world.now) = (false, 10 * 3600);

    let plan = world.pass();

    assert_eq!(plan.actions, []);
    assert_eq!(plan.wake.map(Timestamp::as_second), Some(16 * 3600));
}

#[test]
fn an_edit_is_staged_over_a_rollback_that_a_disruption_budget_has_stalled() {
    let mut world = with_a_canary();
    world
        .rollout
        .spec
        .strategy
        .canary
        .respect_disruption_budgets = true;
    world.disruption_budgets = vec![budget(json!({"minAvailable": 5}), 0)];
    push_again(&mut world, "v1");
    assert_eq!(world.phase(), Phase::RollingBack);
    world.config_maps.as_mut().unwrap()[0].digest = "two".into();
    add_snapshot(&mut world, "two");
    for _ in 0..2 {
        assert_eq!(world.actions(), [""; 0]);
        world.now += 300;
    }
    assert_eq!(world.phase(), Phase::Degraded);

    world.pass();
    world.now += 5;

    assert_eq!(world.actions(), ["stamp"]);
}

#[test]
fn a_new_template_does_not_run_on_the_old_snapshot_of_a_config_map_that_is_gone() {
    let mut world = idle();
    world.config_maps.as_mut().unwrap().remove(0);
    assert_eq!(world.phase(), Phase::Healthy);
    assert_eq!(config_staged(&world).0, "ConfigMissing");

    hold(&mut world);
    push_reading(&mut world, "v2", "settings");
    world.pass();
    world.now += 60;

    assert_eq!(world.taken(), "");
    assert_eq!(
        config_staged(&world),
        (
            "StagingConfig",
            "Waiting for the ConfigMap settings to exist."
        )
    );
}

#[test]
fn disabling_leaves_the_stamp_until_the_users_next_change() {
    let changes: [fn(&mut World); 2] = [
        |world| world.config_maps.as_mut().unwrap()[0].digest = "three".into(),
        |world| push_reading(world, "v2", "settings"),
    ];
    for change in changes {
        let mut world = idle();
        // This content was rolled back.
        world.config_maps.as_mut().unwrap()[0].digest = "two".into();
        (world.rollout.spec.disabled, world.workload.label) = (true, None);
        for _ in 0..2 {
            assert_eq!(world.actions(), [""; 0]);
        }
        change(&mut world);
        assert_eq!(world.actions(), ["unstamp"]);
    }
}

#[test]
fn disabling_leaves_the_label_on_a_stamped_workload_only_if_an_operator_could_drop_the_stamp() {
    for (controller, actions) in [
        (None, vec!["unlabel"]),
        (Some("FluentBit logs".into()), vec![]),
    ] {
        let mut world = idle();
        (world.rollout.spec.disabled, world.workload.controller) = (true, controller);
        assert_eq!(world.actions(), actions);
    }
}
