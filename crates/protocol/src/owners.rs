//! Gives the fields that a revert wrote back to the field managers that had them.
//!
//! The API server gives a field to whoever changes it. Left with the revert, a field would conflict with the next
//! server-side apply. Left with nobody, no later apply could remove it.

use serde_json::{Map, Value, json};

use crate::names::{REVERT_MANAGER, UNDO_MANAGER};
use crate::stamp;

/// A longer note is left out, so that a revert cannot fail on the limit for annotations.
const LONGEST_NOTE: usize = 64 * 1024;

const FIELDS: &str = "fieldsV1";

pub fn is_revert(entry: &Value) -> bool {
    entry["manager"] == REVERT_MANAGER || entry["manager"] == UNDO_MANAGER
}

/// Whether two entries of `managedFields` are those of one owner.
pub fn is_same_owner(one: &Value, other: &Value) -> bool {
    let keys = ["manager", "operation", "subresource"];
    keys.iter().all(|key| one[key] == other[key])
}

/// The fields of the pod template that an entry owns.
pub fn share(entry: &Value) -> &Value {
    &entry[FIELDS]["f:spec"]["f:template"]
}

/// Whether this entry is that of a tool which applies the whole manifest server-side. One that applies a few fields has
/// no selector.
pub fn applies_the_manifest(entry: &Value) -> bool {
    entry["operation"] == "Apply"
        && entry[FIELDS]["f:spec"].get("f:selector").is_some()
        && share(entry)["f:spec"].get("f:containers").is_some()
}

/// The place of the entry whose manager applies the template: one that applies the containers server-side, or else the
/// one with the most fields.
fn applier(entries: &[Value]) -> Option<usize> {
    let rank = |entry: &Value| {
        let has_containers = share(entry)["f:spec"].get("f:containers").is_some();
        (
            entry["operation"] == "Apply" && has_containers,
            size(share(entry)),
        )
    };
    let owners = entries.iter().enumerate().filter(|(_, it)| owns_some(it));
    owners
        .max_by_key(|(_, it)| rank(it))
        .map(|(place, _)| place)
}

fn owns_some(entry: &Value) -> bool {
    !is_revert(entry) && size(share(entry)) > 0
}

/// What a revert has to remember of the `entries` that it finds: who, other than the applier, owns a part of the template.
pub fn note(entries: &[Value]) -> String {
    let applier = applier(entries);
    let others = entries.iter().enumerate();
    let others = others.filter(|(place, it)| Some(*place) != applier && owns_some(it));
    let note =
        Value::from_iter(others.map(|(_, it)| with_share(it, share(it).clone()))).to_string();
    match note.len() <= LONGEST_NOTE {
        true => note,
        false => "[]".into(),
    }
}

/// The entries with the revert's fields handed over. Each goes to its owners in the `note`, or else to the applier.
pub fn hand_over(mut entries: Vec<Value>, note: Option<&str>) -> Vec<Value> {
    let mut written = json!({});
    for revert in entries.extract_if(.., |it| is_revert(it)) {
        unite(&mut written, share(&revert));
    }
    // An applier that owned the stamp would remove it with its next apply.
    let written = without_stamp(written);
    let (applier, mut returned) = (applier(&entries), json!({}));
    let noted = note.and_then(|note| serde_json::from_str::<Vec<Value>>(note).ok());
    for owner in noted.into_iter().flatten() {
        let Some(fields) = select(&written, share(&owner), true) else {
            continue;
        };
        unite(&mut returned, &fields);
        match entries.iter_mut().find(|it| is_same_owner(it, &owner)) {
            Some(entry) => give(entry, fields),
            None => entries.push(with_share(&owner, fields)),
        }
    }
    let applier = applier.and_then(|place| entries.get_mut(place));
    if let Some((entry, rest)) = applier.zip(select(&written, &returned, false)) {
        give(entry, rest);
    }
    entries
}

fn in_template(fields: Value) -> Value {
    json!({"f:spec": {"f:template": fields}})
}

fn with_share(entry: &Value, fields: Value) -> Value {
    let mut entry = entry.as_object().cloned().unwrap_or_default();
    entry.insert(FIELDS.into(), in_template(fields));
    entry.into()
}

fn give(entry: &mut Value, fields: Value) {
    if let Some(owned) = entry.get_mut(FIELDS) {
        unite(owned, &in_template(fields));
    }
}

/// The part of `fields` that is in the set `other` if `inside`, and otherwise the part that is not. `None` if it is empty.
fn select(fields: &Value, other: &Value, inside: bool) -> Option<Value> {
    let mut selected = Map::new();
    for (key, inner) in fields.as_object()? {
        let part = match size(inner) {
            0 => (other.get(key).is_some() == inside).then(|| inner.clone()),
            _ => select(inner, &other[key], inside),
        };
        selected.extend(part.map(|part| (key.clone(), part)));
    }
    (!selected.is_empty()).then(|| selected.into())
}

fn without_stamp(mut template: Value) -> Value {
    if let Some(Value::Object(metadata)) = template.get_mut("f:metadata") {
        for [map, key] in stamp::PLACES {
            let map = format!("f:{map}");
            if let Some(Value::Object(fields)) = metadata.get_mut(&map)
                && fields.remove(&format!("f:{key}")).is_some()
                && fields.keys().all(|field| field == ".")
            {
                metadata.remove(&map);
            }
        }
        if metadata.is_empty()
            && let Some(template) = template.as_object_mut()
        {
            template.remove("f:metadata");
        }
    }
    template
}

fn size(fields: &Value) -> usize {
    let members = fields.as_object().into_iter().flatten();
    members.map(|(_, inner)| 1 + size(inner)).sum()
}

fn unite(into: &mut Value, fields: &Value) {
    if let (Some(into), Some(fields)) = (into.as_object_mut(), fields.as_object()) {
        for (key, inner) in fields {
            unite(into.entry(key).or_insert_with(|| json!({})), inner);
        }
    }
}
