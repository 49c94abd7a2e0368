//! The plugin's `history`, `undo` and `abort`, and the user's next apply after them.

use serde_json::{Value, json};
use tranche_e2e::Scenario;
use tranche_e2e::manifests::{V1, V2, V3, canary_then_all, merged};

fn finish(s: &Scenario) {
    s.await_gate(1);
    s.approve();
    s.await_healthy();
}

fn image(s: &Scenario) -> Value {
    s.daemon_set()["spec"]["template"]["spec"]["containers"][0]["image"].take()
}

#[test]
fn history_lists_the_revisions_and_shows_what_one_changed() {
    let s = Scenario::new(3);
    s.install(&json!({}), canary_then_all());
    let stable = s.revision();
    let cause = json!({"metadata": {"annotations": {"kubernetes.io/change-cause": "faster"}}});
    s.apply(&merged(s.agent(V2, &json!({})), cause));
    s.await_gate(1);

    let table = s.plugin(&["history", "agent"]).unwrap();
    let rows: Vec<Vec<_>> = table
        .lines()
        .skip(1)
        .take_while(|row| !row.is_empty())
        .map(|row| row.split_whitespace().collect())
        .collect();
    assert_eq!(rows.len(), 2, "{table}");
    assert_eq!(rows[0][..4], ["1", &stable, "stable", "2"]);
    assert_eq!(rows[1][..4], ["2", &s.revision(), "current", "1"]);
    assert!(
        rows[0][4].contains(V1) && rows[1][4].contains(V2),
        "{table}"
    );
    assert_eq!((rows[0][5], rows[1][5]), ("<none>", "faster"));

    let diff = s.plugin(&["history", "agent", "--revision", "2"]).unwrap();
    let changed: Vec<_> = diff
        .lines()
        .skip(2)
        .filter(|line| line.starts_with(['-', '+']))
        .collect();
    assert!(
        matches!(changed[..], [before, after] if before.contains(V1) && after.contains(V2)),
        "{diff}"
    );

    let error = s
        .plugin(&["history", "agent", "--revision", "9"])
        .unwrap_err();
    assert!(error.contains("no revision 9"), "{error}");
}

#[test]
fn undo_after_a_release_goes_to_the_previous_or_the_named_revision_in_steps() {
    let s = Scenario::new(2);
    s.install(&json!({}), canary_then_all());
    for next in [V2, V3] {
        s.set_image(next);
        finish(&s);
    }

    s.plugin(&["undo", "agent"]).unwrap();
    s.await_gate(1);
    assert_eq!((s.count(V2), s.count(V3)), (1, 1));

    s.plugin(&["undo", "agent", "--to-revision", "1"]).unwrap();
    finish(&s);
    assert_eq!(s.count(V1), 2);
}

#[test]
fn undo_during_a_release_goes_to_the_stable_revision_and_not_the_abandoned_one() {
    let s = Scenario::new(2);
    s.install(&json!({}), canary_then_all());
    for next in [V2, V3] {
        s.set_image(next);
        s.await_gate(1);
    }

    s.plugin(&["undo", "agent"]).unwrap();

    assert_eq!(s.await_healthy()["lastRelease"]["outcome"], "RolledBack");
    assert_eq!(s.count(V1), 2);
}

#[test]
fn with_nowhere_to_go_back_to_undo_and_abort_fail_and_change_nothing() {
    let s = Scenario::new(1);
    s.install(&json!({}), canary_then_all());

    for (args, words) in [
        (&["abort", "agent"][..], "no release in flight"),
        (&["undo", "agent"], "no earlier revision"),
        (&["undo", "agent", "--to-revision", "7"], "no revision 7"),
    ] {
        let error = s.plugin(args).unwrap_err();
        assert!(error.contains(words), "{error}");
    }

    assert_eq!(s.daemon_set()["metadata"]["generation"], 1);
}

/// The first manifest has a variable and a label that later ones drop, and each revert brings back.
fn the_next_apply_wins_over_a_revert(flags: &[&str]) {
    let s = Scenario::new(2);
    let apply = |manifest: &Value| {
        s.kubectl(&[&["apply", "-f", &s.file(manifest)], flags].concat())
            .unwrap();
    };
    let leftovers = || {
        s.daemon_set()["spec"]["template"]
            .to_string()
            .matches("legacy")
            .count()
    };
    let mut first = s.agent(
        V1,
        &json!({"template": {"metadata": {"labels": {"legacy": "yes"}}}}),
    );
    let env = &mut first["spec"]["template"]["spec"]["containers"][0]["env"];
    env.as_array_mut()
        .unwrap()
        .push(json!({"name": "MODE", "value": "legacy"}));
    apply(&first);
    s.protect(canary_then_all());
    apply(&s.agent(V2, &json!({})));
    s.await_gate(1);

    s.plugin(&["abort", "agent"]).unwrap();
    assert_eq!((image(&s), leftovers()), (json!(V1), 2));
    s.await_healthy();
    s.plugin(&["recheck", "agent"]).unwrap();
    apply(&s.agent(V2, &json!({})));
    assert_eq!((image(&s), leftovers()), (json!(V2), 0));
    finish(&s);

    s.plugin(&["undo", "agent"]).unwrap();
    assert_eq!((image(&s), leftovers()), (json!(V1), 2));
    s.await_gate(1);
    apply(&s.agent(V3, &json!({})));
    assert_eq!((image(&s), leftovers()), (json!(V3), 0));
    assert!(s.is_held());
}

#[test]
fn a_server_side_apply_after_a_revert_neither_conflicts_nor_keeps_what_it_brought_back() {
    the_next_apply_wins_over_a_revert(&["--server-side"]);
}

#[test]
fn a_client_side_apply_after_a_revert_does_not_keep_what_it_brought_back() {
    the_next_apply_wins_over_a_revert(&[]);
}
