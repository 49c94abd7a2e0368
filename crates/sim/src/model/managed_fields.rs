//! Which field manager owns each field of the workload, and server-side apply. A list other than the
//! containers counts as one field.

use std::collections::BTreeSet;

use serde_json::{Value, json};
use tranche_protocol::names;

use super::writer::Writer;

type Path = Vec<String>;

/// The model's pods have one container, whose fields count as this list's own.
const CONTAINERS: &str = "containers";

struct Entry {
    manager: String,
    operation: String,
    fields: BTreeSet<Path>,
}

/// Adds the path of each value in `value` that has no members.
fn collect_leaves(value: &Value, path: &mut Path, found: &mut BTreeSet<Path>) {
    let value = match value.get(0) {
        Some(container) if path.last().is_some_and(|it| it == CONTAINERS) => container,
        _ => value,
    };
    match value.as_object().filter(|members| !members.is_empty()) {
        None if path.is_empty() || value.is_null() => {}
        None => _ = found.insert(path.clone()),
        Some(members) => {
            for (key, member) in members {
                path.push(key.trim_start_matches("f:").into());
                collect_leaves(member, path, found);
                path.pop();
            }
        }
    }
}

fn leaves(value: &Value) -> BTreeSet<Path> {
    let mut found = BTreeSet::new();
    collect_leaves(value, &mut Path::new(), &mut found);
    found
}

/// The fields of a workload that can have an owner.
fn fields(object: &Value) -> BTreeSet<Path> {
    let mut all = leaves(object);
    all.retain(|path| path[0] == "spec" || path.len() == 3);
    all
}

fn get<'v>(object: &'v Value, path: &[String]) -> &'v Value {
    path.iter()
        .fold(object, |parent, key| match key == CONTAINERS {
            true => &parent[key][0],
            false => &parent[key],
        })
}

/// Removes a field, and each parent that is then empty.
fn remove(parent: &mut Value, path: &[String]) {
    if let (Some(members), [key, rest @ ..]) = (parent.as_object_mut(), path)
        && let Some(member) = members.get_mut(key)
    {
        remove(member, rest);
        if rest.is_empty() || *member == json!({}) {
            members.remove(key);
        }
    }
}

fn read(object: &Value) -> Vec<Entry> {
    let entry = |it: &Value| {
        Some(Entry {
            manager: it["manager"].as_str()?.into(),
            operation: it["operation"].as_str()?.into(),
            fields: leaves(&it["fieldsV1"]),
        })
    };
    let entries = object["metadata"]["managedFields"]
        .as_array()
        .into_iter()
        .flatten();
    entries.filter_map(entry).collect()
}

fn write(object: &mut Value, entries: Vec<Entry>) {
    let entry = |it: Entry| {
        let mut fields = Value::Null;
        for path in it.fields {
            *path
                .iter()
                .fold(&mut fields, |parent, key| &mut parent[format!("f:{key}")]) = json!({});
        }
        json!({"manager": it.manager, "operation": it.operation, "fieldsV1": fields})
    };
    let owning = entries.into_iter().filter(|it| !it.fields.is_empty());
    object["metadata"]["managedFields"] = owning.map(entry).collect();
}

/// The fields of this manager's entry, which is added if there is none.
fn own<'e>(entries: &'e mut Vec<Entry>, manager: &str, operation: &str) -> &'e mut BTreeSet<Path> {
    let found = entries
        .iter()
        .position(|it| it.manager == manager && it.operation == operation);
    let index = found.unwrap_or_else(|| {
        entries.push(Entry {
            manager: manager.into(),
            operation: operation.into(),
            fields: BTreeSet::new(),
        });
        entries.len() - 1
    });
    &mut entries[index].fields
}

/// Gives `manager` each field that `new` changes. Owners are tracked only from the first write that they matter to.
pub(super) fn update(old: &Value, new: &mut Value, manager: &str) {
    let mut entries = read(new);
    if entries.is_empty()
        && ![
            names::REVERT_MANAGER,
            names::UNDO_MANAGER,
            Writer::Helm.manager(),
        ]
        .contains(&manager)
    {
        return;
    }
    let (same, changed): (BTreeSet<_>, _) = fields(new)
        .into_iter()
        .partition(|path| get(old, path) == get(new, path));
    entries
        .iter_mut()
        .for_each(|it| it.fields.retain(|path| same.contains(path)));
    own(&mut entries, manager, "Update").extend(changed);
    write(new, entries);
}

/// Gives this manager's entry the time of its write. The model drops it with the next.
pub(super) fn note_time(object: &mut Value, manager: &str, time: jiff::Timestamp) {
    let entries = object["metadata"]["managedFields"].as_array_mut();
    for entry in entries
        .into_iter()
        .flatten()
        .filter(|it| it["manager"] == manager)
    {
        entry["time"] = time.to_string().into();
    }
}

/// A server-side apply with `--force-conflicts`. Returns the object, and the managers that it conflicted with.
pub(super) fn apply(old: &Value, applied: &Value, manager: &str) -> (Value, BTreeSet<String>) {
    let (mut entries, mut new, sent) = (read(old), old.clone(), fields(applied));
    // As kubectl does, the apply takes over what its manager has written in other ways.
    let mut earlier = std::mem::take(own(&mut entries, manager, "Apply"));
    earlier.extend(own(&mut entries, manager, "Update").extract_if(.., |path| path[0] == "spec"));
    let mut conflicts = BTreeSet::new();
    for entry in &mut entries {
        let is_changed = |path: &Path| sent.contains(path) && get(old, path) != get(applied, path);
        if entry.fields.extract_if(.., is_changed).count() > 0 {
            conflicts.insert(entry.manager.clone());
        }
    }
    let dropped = earlier.difference(&sent);
    for path in dropped.filter(|path| entries.iter().all(|it| !it.fields.contains(*path))) {
        remove(&mut new, path);
    }
    json_patch::merge(&mut new, applied);
    *own(&mut entries, manager, "Apply") = sent;
    write(&mut new, entries);
    (new, conflicts)
}
