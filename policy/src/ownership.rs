//! Keeps `metadata.managedFields` true after the policy's edits.
//!
//! The API server records who owns what before it calls the policy. A manager left owning a value
//! that it did not write would conflict with the next server-side apply.

use serde_json::Value;

use crate::json::{Json, Outline};

const MANAGED_FIELDS: &[&str] = &["metadata", "managedFields"];
const FIELDS: &str = "fieldsV1";

/// Opens an entry far enough to edit it without another scan of its large `f:template`.
pub const OUTLINE: Outline = Outline(&[(FIELDS, Outline(&[("f:spec", Outline::SHALLOW)]))]);

/// Whether `manager` owns the field at `path`. Entries that cannot be read own nothing.
pub fn owns(object: &Json, manager: &str, path: &[&str]) -> bool {
    let Ok(Some(Value::Array(entries))) = object.get(MANAGED_FIELDS) else {
        return false;
    };
    entries.iter().any(|entry| {
        let field = path
            .iter()
            .try_fold(&entry[FIELDS], |parent, key| parent.get(format!("f:{key}")));
        entry["manager"] == manager && field.is_some()
    })
}

/// Drops the fields at `paths` from every entry, with the parents and entries that this empties.
pub fn disown(object: &mut Json, paths: &[Vec<&str>]) {
    let Some(Json::Array(entries)) = object.get_mut(MANAGED_FIELDS) else {
        return;
    };
    for path in paths {
        let keys: Vec<String> = path.iter().map(|key| format!("f:{key}")).collect();
        let path: Vec<&str> = [FIELDS]
            .into_iter()
            .chain(keys.iter().map(String::as_str))
            .collect();
        entries.retain_mut(|entry| entry.prune(&path) != Some(&[FIELDS]));
    }
}
