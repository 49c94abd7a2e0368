//! A revert's fields go back to their owners within its own write.

use serde_json::{Value, json};
use tranche_protocol::owners;

use crate::support::*;

fn owning(manager: &str, operation: &str, fields: &[&str]) -> Value {
    let container = Value::from_iter(fields.iter().map(|it| (format!("f:{it}"), json!({}))));
    let template = json!({"f:spec": {"f:containers": {r#"k:{"name":"agent"}"#: container}}});
    json!({"manager": manager, "operation": operation, "fieldsV1": {"f:spec": {"f:template": template}}})
}

#[test]
fn each_field_goes_to_the_manager_that_had_it_and_one_that_comes_back_to_the_applier() {
    let before = [
        owning("gitops", "Apply", &["name", "image"]),
        owning("kubectl-set", "Update", &["env"]),
    ];
    let after = json!([
        owning("gitops", "Apply", &["name"]),
        owning("tranche-revert", "Update", &["image", "env", "args"])
    ]);
    // A StatefulSet's partition would be raised by any other new template.
    let lowered = held_stateful_set().with("/spec/updateStrategy/rollingUpdate/partition", 1);
    for old in [held(), lowered] {
        let reverted = old.clone().with(IMAGE, "agent:0");
        let written = reverted
            .clone()
            .with(MANAGED, after.clone())
            .with(OWNERS, owners::note(&before));

        let owners = json!([
            owning("gitops", "Apply", &["name", "image", "args"]),
            before[1]
        ]);
        stores(
            by("tranche-revert", update(&old, &written)),
            reverted.with(MANAGED, owners),
        );
    }
}
