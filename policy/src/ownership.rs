//! Keeps `metadata.managedFields` true after the policy's edits.
//!
//! The API server records who owns what before it calls the policy. A manager left owning a value
//! that it did not write would conflict with the next server-side apply.

use serde_json::{Map, Value};

use crate::json::{Json, Outline, WrongType};

const MANAGED_FIELDS: &[&str] = &["metadata", "managedFields"];
const FIELDS: &str = "fieldsV1";

/// Opens an entry far enough to edit it without another scan of its large `f:template`.
pub const OUTLINE: Outline = Outline(&[(FIELDS, Outline(&[("f:spec", Outline::SHALLOW)]))]);

fn entries(object: &Json) -> Vec<Value> {
    match object.get(MANAGED_FIELDS) {
        Ok(Some(Value::Array(entries))) => entries,
        _ => Vec::new(),
    }
}

pub fn has_entry(object: &Json, manager: &str, operation: &str) -> bool {
    entries(object)
        .iter()
        .any(|entry| entry["manager"] == manager && entry["operation"] == operation)
}

/// Gives the template's fields the owners that they have in `old`, and leaves all others as written.
/// The entries keep their order, or a write that changes nothing else would still be stored.
pub fn keep_for_template(old: &Json, new: &mut Json) -> Result<(), WrongType> {
    let (mut written, mut kept) = (entries(new), Vec::new());
    for mut stored in entries(old) {
        let template = stored[FIELDS]["f:spec"].get("f:template").cloned();
        let same = |entry: &Value| {
            ["manager", "operation", "subresource"]
                .iter()
                .all(|key| entry[key] == stored[key])
        };
        let entry = match written.iter().position(same) {
            Some(index) => written.remove(index),
            None => {
                stored.get_mut(FIELDS).map(Value::take);
                stored
            }
        };
        kept.extend(with_template(entry, template));
    }
    kept.extend(
        written
            .into_iter()
            .filter_map(|entry| with_template(entry, None)),
    );
    match kept.is_empty() {
        true => Ok(()),
        false => new.set(MANAGED_FIELDS, kept.into()),
    }
}

/// The entry with this share of the template, unless it then owns nothing.
fn with_template(mut entry: Value, template: Option<Value>) -> Option<Value> {
    let members = |value: Option<Value>| match value {
        Some(Value::Object(members)) => members,
        _ => Map::new(),
    };
    let entry_members = entry.as_object_mut()?;
    let mut fields = members(entry_members.remove(FIELDS));
    let mut spec = members(fields.remove("f:spec"));
    match template {
        Some(template) => spec.insert("f:template".into(), template),
        None => spec.remove("f:template"),
    };
    if !spec.is_empty() {
        fields.insert("f:spec".into(), spec.into());
    }
    if fields.is_empty() {
        return None;
    }
    entry_members.insert(FIELDS.into(), fields.into());
    Some(entry)
}

/// Whether `manager` owns the field at `path`. Entries that cannot be read own nothing.
pub fn owns(object: &Json, manager: &str, path: &[&str]) -> bool {
    entries(object).iter().any(|entry| {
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
