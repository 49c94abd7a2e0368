//! A StatefulSet is held by its partition, which only a marker moves.

use serde_json::{Value, json};

use crate::support::*;

const HIGHEST: i32 = i32::MAX;

fn idle() -> Value {
    idle_stateful_set()
}

/// What the user applies to begin a release, with their own partition.
fn wanted(floor: i32) -> Value {
    idle().with(IMAGE, "agent:2").with(PARTITION, floor)
}

/// [`wanted`] while its release stands at `partition`.
fn held(floor: i32, partition: i32) -> Value {
    let saved = json!({"updateStrategy": {"rollingUpdate": {"partition": floor}}});
    wanted(partition).with(HOLD, saving(saved))
}

fn on_delete() -> Value {
    wanted(0).with(STRATEGY, json!({"type": "OnDelete"}))
}

fn held_on_delete() -> Value {
    on_delete().with(HOLD, saving(json!({})))
}

fn marked(old: &Value, marker: &str) -> Value {
    update(old, &old.clone().with(LOWER, marker))
}

cases!(leaves_alone {
    a_create_is_not_held: create(&idle());
    a_new_partition_starts_no_hold: update(&idle(), &idle().with(PARTITION, 3));
    scaling_while_held_passes: update(&held(0, 7), &held(0, 7).with("/spec/replicas", 3));
});

cases!(stores {
    a_new_template_is_held_at_the_highest_partition: update(&idle(), &wanted(0)), held(0, HIGHEST);
    its_own_partition_is_saved: update(&idle(), &wanted(4)), held(4, HIGHEST);
    the_manifest_applied_again_stays_where_the_release_is:
        update(&held(0, 7), &wanted(0).without(LABEL)), held(0, 7);
    a_third_template_raises_the_partition_again:
        update(&held(2, 7), &held(2, 7).with(IMAGE, "agent:3")), held(2, HIGHEST).with(IMAGE, "agent:3");
    a_lower_partition_of_its_own_is_only_saved: update(&held(4, 7), &wanted(1)), held(1, 7);
    a_higher_partition_of_its_own_applies_at_once: update(&held(0, 5), &wanted(8)), held(8, 8);
    an_export_arrives_with_its_own_partition: create(&held(4, 7)), wanted(4);
    a_stale_hold_gives_back_its_partition_and_starts_over:
        update(&idle(), &held(4, 7)), held(4, HIGHEST);

    a_marker_lowers_the_partition: marked(&held(0, HIGHEST), "6f1c/4/9"), held(0, 9);
    a_marker_stops_at_its_own_partition: marked(&held(4, 7), "6f1c/4/0"), held(4, 4);
    a_marker_raises_the_partition_of_a_failed_release: marked(&held(0, 5), "6f1c/4/2147483647"), held(0, HIGHEST);
    a_marker_raises_it_no_further_than_kubernetes_allows: marked(&held(0, 5), "6f1c/4/4000000000"), held(0, HIGHEST);
    a_marker_for_an_earlier_generation_is_stripped: marked(&held(0, 7), "6f1c/3/0"), held(0, 7);
    a_marker_for_another_object_is_stripped: marked(&held(0, 7), "77aa/4/0"), held(0, 7);
    a_marker_with_no_partition_is_stripped: marked(&held(0, 7), MARKER), held(0, 7);
    a_marker_with_a_negative_partition_is_stripped: marked(&held(0, 7), "6f1c/4/-1"), held(0, 7);
    a_marker_on_an_idle_workload_is_stripped: marked(&wanted(4), "6f1c/4/0"), wanted(4);
    a_marker_beside_a_new_template_lowers_nothing:
        update(&held(0, 7), &held(0, 7).with(IMAGE, "agent:3").with(LOWER, "6f1c/4/0")),
        held(0, HIGHEST).with(IMAGE, "agent:3");

    on_delete_is_held_with_no_partition: update(&idle(), &on_delete()), held_on_delete();
    a_marker_gives_on_delete_no_partition: marked(&held_on_delete(), "6f1c/4/0"), held_on_delete();
    a_patch_to_on_delete_drops_the_partition:
        update(&held(4, 7), &held(4, 7).with(TYPE, "OnDelete")), held_on_delete();
    leaving_on_delete_is_held_at_the_highest_partition:
        update(&held_on_delete(), &wanted(2)), held(2, HIGHEST);
});

fn comes_back(wanted: Value) {
    let held = stored(&update(&idle(), &wanted));
    let halfway = stored(&marked(&held, "6f1c/4/5"));
    stores(release(&halfway), wanted);
}

cases!(comes_back {
    the_default_partition_comes_back: wanted(0);
    its_own_partition_comes_back: wanted(4);
    an_absent_partition_stays_absent: wanted(0).without(LIMITS);
    max_unavailable_stays_beside_it: wanted(0).with(LIMITS, json!({"maxUnavailable": 3}));
    on_delete_comes_back: on_delete();
});

#[test]
fn a_partition_that_could_not_be_restored_is_refused() {
    for old in [idle(), held(0, 7)] {
        assert_refused(
            review(&update(&old, &wanted(-1))),
            "partition must be a count",
        );
    }
}

#[test]
fn recreate_is_refused_by_name() {
    let recreating = wanted(0).with(STRATEGY, json!({"type": "Recreate"}));
    for old in [idle(), held(0, 7)] {
        assert_refused(
            review(&update(&old, &recreating)),
            "updateStrategy is Recreate",
        );
    }
}
