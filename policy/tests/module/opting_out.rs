//! Which writes may drop the opt-in label of a workload that is not held.

use serde_json::{Value, json};

use crate::support::*;

fn owned_by(manager: &str) -> Value {
    let label = json!({"f:metadata": {"f:labels": {"f:tranche.dev/rollout": {}}}});
    let owners = json!([
        {"manager": manager, "fieldsV1": label},
        {"manager": "operator", "fieldsV1": {"f:metadata": {"f:labels": {"f:app": {}}}}},
    ]);
    idle().with(MANAGED, owners)
}

fn dropping_the_label(old: Value) -> Value {
    let new = old.clone().with(MANAGED, json!([]));
    update(&old, &new.without(MANAGED).without(LABEL))
}

cases!(leaves_alone {
    the_controller_opts_out: by("tranche", dropping_the_label(idle()));
    kubectl_label_opts_out: by("kubectl-label", dropping_the_label(idle()));
    kubectl_edit_opts_out: by("kubectl-edit", dropping_the_label(idle()));
    kubectl_patch_opts_out: by("kubectl-patch", dropping_the_label(idle()));
    the_labels_owner_opts_out: by("helm", dropping_the_label(owned_by("helm")));
    anyone_may_name_another_rollout: update(&idle(), &idle().with(LABEL, "other"));
    a_workload_that_never_had_the_label_gets_none:
        update(&idle().without(LABEL), &idle().without(LABEL));
});

fn keeps_the_label(request: Value) {
    let response = review(&request);
    let expected = request["object"].clone().with(LABEL, "agent");
    assert_eq!(response.mutated_object, Some(expected));
    assert!(response.warnings.concat().contains("kubectl label"));
}

cases!(keeps_the_label {
    kubectl_replace_keeps_it: by("kubectl-replace", dropping_the_label(owned_by("tranche")));
    a_write_with_no_manager_keeps_it: dropping_the_label(idle());
    the_owner_of_another_label_keeps_it: by("operator", dropping_the_label(owned_by("helm")));
    a_deployment_keeps_it: dropping_the_label(idle_deployment());
    a_stateful_set_keeps_it: dropping_the_label(idle_stateful_set());
    unreadable_owners_keep_it: by("helm", dropping_the_label(idle().with(MANAGED, 3)));
});

#[test]
fn an_opt_out_beside_a_new_template_is_still_held() {
    let new = idle().with(IMAGE, "agent:2").without(LABEL);
    stores(by("kubectl-edit", update(&idle(), &new)), held());
}
