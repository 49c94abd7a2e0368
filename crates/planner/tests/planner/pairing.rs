//! A change is a template and its config: what follows a rollback.

use jiff::Timestamp;
use serde_json::json;
use tranche_planner::decision::action::Action;
use tranche_planner::decision::patch;
use tranche_planner::objects::Revision;
use tranche_protocol::guard::Guard;
use tranche_protocol::names;
use tranche_protocol::progress::Progress;
use tranche_protocol::stamp::Stamp;

use crate::config::{add_snapshot, config_staged, hold, idle, push_reading, stamp_of};
use crate::world::{World, from, soak};

/// v2 with the content `stopped` was released and taken back. The pods run v1 with the content `one`.
fn rolled_back(stopped: &str, aborted: bool) -> World {
    let mut world = idle();
    let stable = world.revisions[0].clone();
    push_reading(&mut world, "v2", "settings");
    let stamp = stamp_of(&world, stopped);
    let template = world.workload.template.stamped(&stamp).unwrap();
    (world.revisions[1].template, world.revisions[1].stamp) = (template.clone(), stamp.clone());
    world.revisions.remove(0);
    world.push_template("v1", stable.template.clone());
    world.workload.guard = Guard::new(&template, &stable.template, 2, aborted);
    for content in ["two", "three"] {
        add_snapshot(&mut world, content);
    }
    edit(&mut world, stopped);
    let status = &mut world.rollout.status;
    status.config.as_mut().unwrap().offered = Some(stamp);
    world.pass();
    world
}

fn edit(world: &mut World, content: &str) {
    let live = &mut world.config_maps.as_mut().unwrap()[0];
    (live.digest, live.version) = (content.into(), world.workload.version + 1);
}

fn guard(world: &mut World) -> &mut Guard {
    world.workload.guard.as_mut().unwrap()
}

fn resend(world: &mut World) {
    guard(world).note_reapplied("gitops", None);
}

/// The next pass is the first to see the guard.
fn forget_what_was_found(world: &mut World) {
    world.rollout.status.config.as_mut().unwrap().found = None;
}

fn as_in_format_2(world: &mut World) {
    let mut stored = json!(guard(world));
    (stored["essence"], stored["reapplied"]) = (json!(null), json!(true));
    *guard(world) = from(stored);
}

/// Helm 3 writes the ConfigMap in second 4000, and last sent the template in this one.
fn by_helm(world: &mut World, sent_at: Option<i64>) {
    world.config_maps.as_mut().unwrap()[0].patched_at = Timestamp::from_second(4000).ok();
    if let Some(second) = sent_at {
        guard(world).note_reapplied(
            "helm",
            Some(Timestamp::from_second(second).unwrap().to_string()),
        );
    }
}

/// The template and the content that are released once all is quiet.
fn released(world: &mut World) -> Option<(&'static str, &'static str)> {
    world.pass();
    world.now += 5;
    let content = |world: &World, stamp: &Stamp| {
        let mut contents = ["one", "two", "three"].into_iter();
        contents.find(|it| stamp_of(world, it) == *stamp).unwrap()
    };
    world.pass().actions.iter().find_map(|action| match action {
        Action::Stamp(stamp) => Some(("v1", content(world, stamp))),
        Action::PutBack(Revision { hash, .. }, stamp) if hash == "v2" => {
            Some(("v2", content(world, stamp)))
        }
        _ => None,
    })
}

#[test]
fn new_config_goes_with_the_template_that_the_user_wants() {
    type Case = (
        &'static str,
        &'static str,
        fn(&mut World),
        Option<(&'static str, &'static str)>,
    );
    #[rustfmt::skip]
    let cases: [Case; 20] = [
        ("the same pair", "two", resend, None),
        ("the same pair by Helm", "two", |w| by_helm(w, Some(4000)), None),
        ("mended", "three", resend, Some(("v2", "three"))),
        ("mended, by a writer that sends nothing again", "three", |_| {}, Some(("v2", "three"))),
        ("mended back to what it was", "one", resend, Some(("v2", "one"))),
        ("only taken back", "one", |_| {}, None),
        ("reverted at the source", "one", |w| guard(w).note_reverted(), None),
        ("reverted at the source, with new config", "three", |w| guard(w).note_reverted(), Some(("v1", "three"))),
        ("Helm sends both", "three", |w| by_helm(w, Some(4000)), Some(("v2", "three"))),
        ("Helm has the stable template", "three", |w| by_helm(w, None), Some(("v1", "three"))),
        ("Helm has it after a second try", "three", |w| by_helm(w, Some(3999)), Some(("v1", "three"))),
        ("the same, while staging was off", "three", |w| { by_helm(w, Some(3999)); forget_what_was_found(w) }, Some(("v1", "three"))),
        ("Helm rolls back after a second try", "one", |w| by_helm(w, Some(3999)), None),
        ("the stopped revision is pruned", "three", |w| drop(w.revisions.remove(0)), None),
        ("the edit came before the rollback", "three", forget_what_was_found, None),
        ("Helm's edit came before the rollback", "three", |w| { by_helm(w, None); forget_what_was_found(w) }, None),
        ("the same, and the watch is late", "three", |w| { by_helm(w, None); w.config_maps.as_mut().unwrap()[0].version = 0 }, None),
        ("a revert had put the stopped template there", "three", |w| guard(w).follows_a_revert = true, None),
        ("an earlier release may have missed a revert", "three", as_in_format_2, None),
        ("the same, and the config is back", "one", as_in_format_2, None),
    ];
    for (name, content, given, expected) in cases {
        for aborted in [false, true] {
            let mut world = rolled_back("two", aborted);
            edit(&mut world, content);
            given(&mut world);
            assert_eq!(released(&mut world), expected, "{name}, aborted: {aborted}");
        }
    }
}

#[test]
fn an_edit_alone_does_not_release_an_image_that_a_person_gave_up() {
    let mut world = rolled_back("one", true);
    edit(&mut world, "three");

    assert_eq!(released(&mut world), None);
    let (reason, message) = config_staged(&world);
    assert!(
        reason == "ConfigNotReleased" && message.contains("recheck"),
        "{message}"
    );

    resend(&mut world);
    assert_eq!(released(&mut world), Some(("v2", "three")));
}

#[test]
fn a_restart_does_not_give_the_stable_template_the_config_that_was_stopped() {
    let mut world = rolled_back("two", false);
    hold(&mut world);
    let mut restarted = world.workload.template.to_value().unwrap();
    restarted["metadata"]["annotations"][names::RESTARTED_AT] = "now".into();
    world.push_template("v3", tranche_protocol::template::Template::new(restarted));

    assert_eq!(released(&mut world), None);
    assert_eq!(world.release().revision, "v3");
}

#[test]
fn a_recheck_puts_the_template_back_unless_its_source_is_reverted() {
    for (is_reverted, action) in [(false, "put_back"), (true, "lift_guard")] {
        let mut world = rolled_back("two", true);
        guard(&mut world).reverted = is_reverted;
        world.annotate(
            names::RECHECKED,
            world.rollout.status.failed_revisions[0].id.clone(),
        );
        assert_eq!(world.actions().last(), Some(&action));
    }
}

#[test]
fn the_status_says_that_an_operators_resource_and_the_pods_differ() {
    let mut world = rolled_back("two", false);
    world.workload.controller = Some("ClusterPolicy gpu".into());
    let message = world.pass().status.message;
    assert!(
        message.contains("ClusterPolicy gpu last asked for revision v2"),
        "{message}"
    );
}

#[test]
fn a_change_that_keeps_failing_gets_three_more_canaries_for_new_annotations() {
    let mut world = idle();
    let stable = world.workload.template.clone();
    push_reading(&mut world, "v2", "settings");
    let verdict = json!({"revision": "", "id": "", "causes": [], "message": "", "change": world.workload.template.change()});
    let spent = (1..=4).map(|_| {
        world
            .rollout
            .status
            .failed_revisions
            .push(from(verdict.clone()));
        let operation =
            patch::set_guard(&world.workload, &stable, false, &world.rollout.status).unwrap();
        Guard::parse(operation["value"].as_str().unwrap())
            .unwrap()
            .spent
    });
    assert_eq!(Vec::from_iter(spent), [false, false, false, true]);
}

#[test]
fn the_workloads_own_condition_tells_a_tool_that_waits() {
    type Case = (bool, bool, bool, Option<Progress>);
    // Whether it is held, its source is reverted, and it is applied server-side.
    let cases: [Case; 6] = [
        (true, false, true, Some(Progress::KeptOut)),
        (false, false, true, Some(Progress::KeptOut)),
        (true, false, false, Some(Progress::RollingBack)),
        (false, false, false, None),
        (true, true, true, Some(Progress::Held)),
        (false, true, true, None),
    ];
    for (is_held, is_reverted, is_applied_server_side, expected) in cases {
        let mut world = rolled_back("one", false);
        world.workload.is_applied_server_side = is_applied_server_side;
        guard(&mut world).reverted = is_reverted;
        if is_held {
            hold(&mut world);
            world.pods[0].revision = "v2".into();
        }
        world.workload.conditions = Progress::put(expected.xor(Some(Progress::Held)), Vec::new());
        let actions = world.pass_without_the_policy().actions;
        assert!(
            actions.contains(&Action::SetProgress(expected)),
            "{expected:?}: {actions:?}"
        );
    }
}

#[test]
fn pods_that_something_else_keeps_replacing_are_named() {
    for (replaced, is_named) in [(2, false), (3, true)] {
        let mut world = World::fleet(soak());
        world.workload.controller = Some("ClusterPolicy gpu".into());
        world.pass();
        world.now += 10;
        for pod in &mut world.pods[1..=replaced] {
            pod.created = Timestamp::from_second(world.now).unwrap();
        }
        let message = world.pass().status.message;
        let words = "perhaps the operator of ClusterPolicy gpu, has replaced pods outside the steps, on b, c, d.";
        assert_eq!(message.contains(words), is_named, "{message}");
    }
}

#[test]
fn a_rollback_that_helm_sent_no_template_for_is_remembered() {
    let mut world = rolled_back("two", false);
    edit(&mut world, "one");
    by_helm(&mut world, None);
    let actions = world.pass().actions;
    assert!(
        matches!(&actions[..], [.., Action::NoteReverted(guard)] if guard.reverted),
        "{actions:?}"
    );
}

#[test]
fn a_recheck_that_has_no_template_to_put_back_releases_no_config_with_the_stable_one() {
    let mut world = rolled_back("two", true);
    world.revisions.remove(0);
    world.annotate(
        names::RECHECKED,
        world.rollout.status.failed_revisions[0].id.clone(),
    );
    assert_eq!(world.actions().last(), Some(&"lift_guard"));
    world.workload.guard = None;

    assert_eq!(released(&mut world), None);
    assert_eq!(world.rollout.status.failed_revisions, []);
}

/// The stopped revision is for the nodes of one zone, and the stable one for all.
fn rolled_back_from_one_zone() -> World {
    let mut world = rolled_back("two", false);
    world.revisions[0].placement = from(json!({"nodeSelector": {"zone": "a"}}));
    world
}

#[test]
fn a_mended_template_that_narrows_waits_until_that_is_allowed() {
    let mut world = rolled_back_from_one_zone();
    edit(&mut world, "three");

    assert_eq!(released(&mut world), None);
    let (_, message) = config_staged(&world);
    assert!(message.contains(names::ALLOW_NARROWING), "{message}");

    world.workload.allows_narrowing = true;
    assert_eq!(released(&mut world), Some(("v2", "three")));
}

#[test]
fn a_recheck_does_not_put_back_a_template_that_would_be_refused() {
    let mut world = rolled_back_from_one_zone();
    let verdict = world.rollout.status.failed_revisions[0].id.clone();
    world.annotate(names::RECHECKED, verdict);
    assert_eq!(world.actions().last(), Some(&"lift_guard"));
}

#[test]
fn taking_back_a_restart_leaves_the_earlier_guard_unless_its_source_is_reverted() {
    for is_reverted in [false, true] {
        let mut world = rolled_back("two", true);
        guard(&mut world).reverted = is_reverted;
        let stable = world.workload.template.clone();
        let mut restarted = stable.to_value().unwrap();
        restarted["metadata"]["annotations"]["reloaded"] = "now".into();
        world.push_template("v3", tranche_protocol::template::Template::new(restarted));

        let operation = patch::set_guard(&world.workload, &stable, true, &world.rollout.status);

        assert_eq!(operation.is_some(), is_reverted);
    }
}

/// Pushes the stable template with one more annotation, as a reloader does.
fn restart(world: &mut World) {
    hold(world);
    let mut restarted = world.workload.template.to_value().unwrap();
    restarted["metadata"]["annotations"]["reloaded"] = "now".into();
    world.push_template("v3", tranche_protocol::template::Template::new(restarted));
}

#[test]
fn a_restart_does_not_release_config_that_was_aborted_with_no_template() {
    let mut world = rolled_back("two", true);
    world.workload.guard = None;
    restart(&mut world);

    assert_eq!(released(&mut world), None);
    assert_eq!(world.release().revision, "v3");
}

#[test]
fn a_restart_that_is_aborted_under_an_earlier_guard_has_a_verdict() {
    let mut world = rolled_back("two", true);
    let stable = world.workload.template.clone();
    world.workload.generation = 4;
    restart(&mut world);
    released(&mut world);
    world.annotate(names::ABORTED, world.release().id.clone());
    world.revisions.retain(|it| it.hash != "v1");
    world.push_template("v1", stable);

    assert!(
        world
            .pass()
            .status
            .verdict_on("v3")
            .is_some_and(|it| it.is_abort())
    );
}

#[test]
fn helms_mended_config_is_released_although_its_template_comes_some_passes_later() {
    let mut world = rolled_back("two", true);
    edit(&mut world, "three");
    by_helm(&mut world, None);
    world.pass();
    guard(&mut world).note_reverted();
    world.pass();

    by_helm(&mut world, Some(4000));
    assert_eq!(released(&mut world), Some(("v2", "three")));
}
