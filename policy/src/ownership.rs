//! Keeps `metadata.managedFields` true after the policy's edits.
//!
//! The API server records who owns what before it calls the policy. A manager left owning a value
//! that it did not write would conflict with the next server-side apply.

use serde_json::{Map, Value};
use tranche_protocol::owners::{is_same_owner, share};

use crate::json::{Json, Outline, WrongType};

pub const MANAGED_FIELDS: &[&str] = &["metadata", "managedFields"];
const FIELDS: &str = "fieldsV1";

/// Opens an entry far enough to edit it without another scan of its large `f:template`.
pub const OUTLINE: Outline = Outline(&[(FIELDS, Outline(&[("f:spec", Outline::SHALLOW)]))]);

pub fn entries(object: &Json) -> Vec<Value> {
    match object.get(MANAGED_FIELDS) {
        Ok(Some(Value::Array(entries))) => entries,
        _ => Vec::new(),
    }
}

pub fn entry(object: &Json, manager: &str, operation: &str) -> Option<Value> {
    let mut entries = entries(object).into_iter();
    entries.find(|entry| entry["manager"] == manager && entry["operation"] == operation)
}

/// Gives the template's fields the owners that they have in `old`, and leaves all others as written.
/// The entries keep their order, or a write that changes nothing else would still be stored.
pub fn keep_for_template(old: &Json, new: &mut Json) -> Result<(), WrongType> {
    let (mut written, mut kept) = (entries(new), Vec::new());
    for mut stored in entries(old) {
        let template = stored[FIELDS]["f:spec"].get("f:template").cloned();
        let entry = match written.iter().position(|it| is_same_owner(it, &stored)) {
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

/// Whether `manager` has come to own more of the template by applying it. Admission is not told what kind of write it
/// sees, but no other kind adds to such an entry.
pub fn has_applied_more(old: &Json, new: &Json, manager: &str) -> bool {
    fn has_more(new: &Value, old: &Value) -> bool {
        let mut members = new.as_object().into_iter().flatten();
        members.any(|(key, inner)| old.get(key).is_none_or(|it| has_more(inner, it)))
    }
    let [old, new] = [old, new].map(|it| entry(it, manager, "Apply").unwrap_or_default());
    has_more(share(&new), share(&old))
}

/// Removes from `template` what `manager` alone owns, as the API server does with the fields that an applier has dropped.
pub fn remove_fields_of(object: &Json, manager: &str, template: &mut Value) {
    let entries = entries(object);
    let (own, others): (Vec<_>, Vec<_>) = entries.iter().partition(|it| it["manager"] == manager);
    let others = Vec::from_iter(others.into_iter().map(share));
    own.into_iter()
        .for_each(|entry| remove(template, share(entry), &others));
}

/// Removes the members of `value` that are in the set of fields `own`, and in none of the `others`.
fn remove(value: &mut Value, own: &Value, others: &[&Value]) {
    for (key, inner) in own.as_object().into_iter().flatten() {
        let others = Vec::from_iter(others.iter().filter_map(|it| it.get(key)));
        // `.` stands for a map or an item itself. Without it, only the members that are listed are owned.
        let is_whole = is_empty(inner) || inner.get(".").is_some();
        let stays = |member: &mut Value| {
            remove(member, inner, &others);
            !others.is_empty() || !is_whole && !is_empty(member)
        };
        match (&mut *value, key.split_once(':')) {
            (Value::Object(members), Some(("f", name))) => {
                members.retain(|it, member| it != name || stays(member))
            }
            (Value::Array(items), Some(("k", keys))) => {
                let Ok(keys) = serde_json::from_str::<Map<String, Value>>(keys) else {
                    continue;
                };
                items.retain_mut(|item| {
                    keys.iter().any(|(key, it)| item[key] != *it) || stays(item)
                });
            }
            _ => {}
        }
    }
}

fn is_empty(value: &Value) -> bool {
    value.as_object().is_some_and(Map::is_empty)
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
