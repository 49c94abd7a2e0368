//! What ends a hold, and what does not.

use serde_json::{Value, json};

use crate::support::*;

fn released() -> Value {
    idle().with(IMAGE, "agent:2")
}

cases!(stores {
    the_marker_restores_the_strategy: release(&held()), released();
    an_emptied_annotations_map_goes:
        release(&held().without("/metadata/annotations/team")),
        released().without("/metadata/annotations");
    a_strategy_beside_the_marker_wins:
        update(&held().holding("OnDelete"), &released().with(RELEASE, MARKER)), released();
    the_label_can_go_with_the_hold:
        update(&held(), &held().with(RELEASE, MARKER).without(LABEL)), released().without(LABEL);
    a_marker_on_an_idle_workload_is_stripped: release(&idle()), idle();
    a_marker_on_a_create_is_stripped: create(&idle().with(RELEASE, MARKER)), idle();
    a_marker_does_not_prevent_a_hold: update(&idle(), &released().with(RELEASE, MARKER)), held();
});

fn ignores_the_marker(new: Value, marker: &str, reason: &str) {
    let response = review(&update(&held(), &new.clone().with(RELEASE, marker)));
    assert_eq!(response.mutated_object, Some(new));
    assert!(
        response.warnings.concat().contains(reason),
        "{:?}",
        response.warnings
    );
}

cases!(ignores_the_marker {
    a_marker_for_an_earlier_generation: held(), "6f1c/3", "UID/GENERATION";
    a_marker_for_another_object: held(), "77aa/4", "UID/GENERATION";
    a_marker_that_names_nothing: held(), "true", "UID/GENERATION";
    a_marker_for_the_generation_that_the_request_claims:
        held().with("/metadata/generation", 9), "6f1c/9", "UID/GENERATION";
    a_marker_beside_a_new_template: held().with(IMAGE, "agent:3"), MARKER, "changes the template";
});

fn comes_back(strategy: Value) {
    let before = idle().with(STRATEGY, strategy);
    let wanted = before.clone().with(IMAGE, "agent:2");
    let held = stored(&update(&before, &wanted));
    assert_eq!(held.pointer(TYPE), Some(&json!("OnDelete")));
    assert_eq!(stored(&release(&held)), wanted);
}

cases!(comes_back {
    on_delete_comes_back: json!({"type": "OnDelete"});
    custom_limits_come_back:
        json!({"type": "RollingUpdate", "rollingUpdate": {"maxUnavailable": 0, "maxSurge": "30%"}});
    absent_limits_stay_absent: json!({"type": "RollingUpdate"});
    an_absent_type_stays_absent: json!({"rollingUpdate": {"maxUnavailable": 2}});
});

fn is_left_only_by_choice(annotation: &str, cause: &str) {
    let stuck = held().with(HOLD, annotation);

    let reapplied = review(&update(&stuck, &released()));
    assert_eq!(reapplied.mutated_object.as_ref(), Some(&stuck));
    assert!(
        reapplied.warnings.concat().contains(cause),
        "{:?}",
        reapplied.warnings
    );

    assert_refused(review(&release(&stuck)), cause);
    assert_refused(
        review(&release(&stuck)),
        "remove tranche.dev/hold and set tranche.dev/release",
    );

    for strategy in ["RollingUpdate", "OnDelete"] {
        let wanted = released().with(TYPE, strategy);
        stores(
            update(&stuck, &wanted.clone().with(RELEASE, MARKER)),
            wanted,
        );
    }
}

cases!(is_left_only_by_choice {
    a_hold_that_is_not_json: "s3cret", "not a saved strategy";
    a_hold_of_the_wrong_shape: r#"{"version":1,"saved":{"updateStrategy":7}}"#, "not a saved strategy";
    a_hold_of_a_newer_format: r#"{"version":2,"saved":{}}"#, "newer Tranche";
});
