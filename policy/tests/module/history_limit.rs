//! A hold raises a low `revisionHistoryLimit`, so that the stable revision is not pruned.

use serde_json::{Value, json};

use crate::support::*;

fn kinds() -> [Value; 4] {
    let on_delete = idle_stateful_set().with(STRATEGY, json!({"type": "OnDelete"}));
    [idle(), idle_deployment(), idle_stateful_set(), on_delete]
}

fn wanted(idle: &Value, limit: i32) -> Value {
    let new = idle.clone().with(IMAGE, "agent:2");
    new.with(HISTORY_LIMIT, limit)
}

fn held_with(idle: &Value, limit: i32) -> Value {
    stored(&update(idle, &wanted(idle, limit)))
}

fn saved_limit(held: &Value) -> Option<i64> {
    let hold = held.pointer(HOLD).unwrap().as_str().unwrap();
    let hold: Value = serde_json::from_str(hold).unwrap();
    assert_eq!(hold["version"], 1);
    let limit = hold["saved"].get("revisionHistoryLimit");
    limit.map(|limit| limit.as_i64().unwrap())
}

/// Starts a hold with the first limit and writes each of the others, then releases it.
fn is_held_as(limits: &[i32], held_limit: i32, saved: Option<i64>, restored: i32) {
    for idle in kinds() {
        let mut held = held_with(&idle, limits[0]);
        for limit in &limits[1..] {
            held = stored(&update(&held, &held.clone().with(HISTORY_LIMIT, *limit)));
        }
        assert_eq!(held.pointer(HISTORY_LIMIT), Some(&json!(held_limit)));
        assert_eq!(saved_limit(&held), saved);
        stores(release(&held), wanted(&idle, restored));
    }
}

cases!(is_held_as {
    no_history_is_raised_and_restored: &[0], HELD_LIMIT, Some(0), 0;
    a_limit_of_nine_is_raised_and_restored: &[9], HELD_LIMIT, Some(9), 9;
    a_limit_of_ten_is_not_saved: &[10], 10, None, 10;
    a_higher_limit_is_not_touched: &[50], 50, None, 50;
    a_negative_limit_is_left_to_the_api_server: &[2, -1], -1, None, -1;
    the_manifest_applied_again_stays_raised: &[2, 2], HELD_LIMIT, Some(2), 2;
    the_held_limit_sent_back_keeps_the_saved_one: &[2, HELD_LIMIT], HELD_LIMIT, Some(2), 2;
    the_default_set_while_held_drops_the_saved_one: &[2, 10], 10, None, 10;
    the_users_own_highest_limit_stays: &[HELD_LIMIT, HELD_LIMIT], HELD_LIMIT, None, HELD_LIMIT;
    another_low_limit_is_saved: &[2, 5], HELD_LIMIT, Some(5), 5;
    a_limit_lowered_while_held_is_saved: &[50, 1], HELD_LIMIT, Some(1), 1;
    a_limit_raised_while_held_applies_and_drops_the_saved_one: &[2, 50], 50, None, 50;
});

#[test]
fn only_an_overridden_limit_is_disowned() {
    let owners = json!([{"fieldsV1": {"f:spec": {"f:revisionHistoryLimit": {}}}}]);
    for idle in kinds() {
        for (limit, expected) in [(9, json!([])), (10, owners.clone()), (50, owners.clone())] {
            let new = wanted(&idle, limit).with(MANAGED, owners.clone());
            let held = stored(&update(&idle, &new));
            assert_eq!(held.pointer(MANAGED), Some(&expected));
            assert_eq!(stored(&release(&held)).pointer(MANAGED), Some(&expected));
        }
    }
}

#[test]
fn a_hold_that_saved_no_limit_leaves_the_limit_alone_when_it_ends() {
    for idle in kinds() {
        for limit in [0, 10, 50] {
            let held = held_with(&idle, 10).with(HISTORY_LIMIT, limit);
            stores(release(&held), wanted(&idle, limit));
        }
    }
}

#[test]
fn a_hold_that_began_without_raising_the_limit_raises_it_at_the_next_write() {
    for idle in kinds() {
        let held = held_with(&idle, 10).with(HISTORY_LIMIT, 2);
        stores(update(&held, &wanted(&idle, 2)), held_with(&idle, 2));
    }
}

#[test]
fn an_export_arrives_with_its_own_limit_or_with_its_edit() {
    for idle in kinds() {
        let export = held_with(&idle, 2);
        stores(create(&export), wanted(&idle, 2));
        stores(create(&export.with(HISTORY_LIMIT, 5)), wanted(&idle, 5));
    }
}

#[test]
fn a_saved_limit_that_no_hold_could_have_written_is_not_restored() {
    for limit in [json!(-1), json!("s3cret"), json!(u64::MAX)] {
        let hold = saving(json!({"revisionHistoryLimit": limit}));
        let held = held().with(HISTORY_LIMIT, HELD_LIMIT).with(HOLD, hold);
        assert_refused(review(&release(&held)), "not a saved strategy");
    }
}

#[test]
fn a_probe_raises_and_saves_a_low_limit_that_was_stored_without_the_policy() {
    for idle in kinds() {
        for first in [0, 2, 10] {
            let held = held_with(&idle, first).with(HISTORY_LIMIT, 0);
            let probed = held.clone().with(PROBE, "1");
            stores(update(&held, &probed), held_with(&idle, 0));
        }
    }
}

#[test]
fn a_limit_that_was_stored_without_the_policy_outranks_the_saved_one() {
    for idle in kinds() {
        for limit in [0, 10, 50] {
            let held = held_with(&idle, 2).with(HISTORY_LIMIT, limit);
            stores(release(&held), wanted(&idle, limit));
            stores(create(&held), wanted(&idle, limit));
            stores(update(&held, &held), held_with(&idle, limit));
        }
    }
}

#[test]
fn the_setting_for_older_clusters_leaves_only_a_stateful_sets_limit_alone() {
    let with_setting = |request: Value| {
        let payload = json!({"request": request, "settings": {"leaveStatefulSetHistory": true}});
        call(payload.to_string().as_bytes()).mutated_object.unwrap()
    };
    for idle in kinds() {
        let expected = match idle["kind"].as_str() {
            Some("StatefulSet") => held_with(&idle, 10).with(HISTORY_LIMIT, 2),
            _ => held_with(&idle, 2),
        };
        let held = with_setting(update(&idle, &wanted(&idle, 2)));
        assert_eq!(held, expected);
        let probed = held.clone().with(PROBE, "1");
        assert_eq!(with_setting(update(&held, &probed)), expected);
        assert_eq!(with_setting(release(&held)), wanted(&idle, 2));
    }
}
