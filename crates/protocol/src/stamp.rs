//! The stamp on a pod template, which says from which snapshot its pods read each ConfigMap.

use std::collections::BTreeMap;

use serde_json::{Value, json};

use crate::names::{CONFIG_LABEL, SNAPSHOTS};
use crate::text::digest;

/// The name of each staged ConfigMap's snapshot, by its own. An empty one is no stamp.
pub type Stamp = BTreeMap<String, String>;

/// Where a stamp is in a template: its digest, if the template has [`CONFIG_LABEL`], and its text.
pub const PLACES: [[&str; 2]; 2] = [["labels", CONFIG_LABEL], ["annotations", SNAPSHOTS]];

/// The stamp of a template or a pod. One that cannot be read is none.
pub fn read(object: &Value) -> Stamp {
    let text = object["metadata"]["annotations"][SNAPSHOTS].as_str();
    text.and_then(|text| serde_json::from_str(text).ok())
        .unwrap_or_default()
}

/// The value of the annotation.
pub fn text(stamp: &Stamp) -> Option<String> {
    (!stamp.is_empty()).then(|| json!(stamp).to_string())
}

/// The values for [`PLACES`]. No template is given the label anew, as some operators rewrite one whose labels are not
/// their own.
pub fn parts(stamp: &Stamp, has_label: bool) -> [Option<String>; 2] {
    let text = text(stamp);
    [text.as_deref().filter(|_| has_label).map(digest), text]
}

/// The template with this stamp in place of its own.
pub fn put(mut template: Value, stamp: &Stamp) -> Value {
    let has_label = template["metadata"]["labels"].get(CONFIG_LABEL).is_some();
    let Some(metadata) = template.get_mut("metadata").and_then(Value::as_object_mut) else {
        return template;
    };
    for ([map, key], value) in PLACES.into_iter().zip(parts(stamp, has_label)) {
        let mut entries = match metadata.remove(map) {
            Some(Value::Object(entries)) => entries,
            _ => Default::default(),
        };
        match value {
            Some(value) => entries.insert(key.into(), value.into()),
            None => entries.remove(key),
        };
        if !entries.is_empty() {
            metadata.insert(map.into(), entries.into());
        }
    }
    template
}

/// The ConfigMaps that two stamps treat differently.
pub fn differences(one: &Stamp, other: &Stamp) -> Vec<String> {
    let mut names: Vec<_> = one.keys().chain(other.keys()).cloned().collect();
    names.retain(|name| one.get(name) != other.get(name));
    names.sort();
    names.dedup();
    names
}

/// The lists in a pod's spec whose items can refer to a ConfigMap.
pub const REFERRING_LISTS: [&str; 3] = ["volumes", "initContainers", "containers"];

/// Visits each reference in one of those lists: an object with `name`, and perhaps `optional`.
pub fn visit_references(list: &mut Value, visit: &mut dyn FnMut(&mut Value)) {
    visit_paths(list, CONFIG_MAP_PATHS, visit);
}

/// Where an item of those lists refers to an object of one kind.
type Paths = [&'static [&'static str]; 4];

const CONFIG_MAP_PATHS: Paths = [
    &["configMap"],
    &["projected", "sources", "configMap"],
    &["envFrom", "configMapRef"],
    &["env", "valueFrom", "configMapKeyRef"],
];

const SECRET_PATHS: Paths = [
    &["secret"],
    &["projected", "sources", "secret"],
    &["envFrom", "secretRef"],
    &["env", "valueFrom", "secretKeyRef"],
];

fn visit_paths(list: &mut Value, paths: Paths, visit: &mut dyn FnMut(&mut Value)) {
    fn follow(value: &mut Value, path: &[&str], visit: &mut dyn FnMut(&mut Value)) {
        match (value, path) {
            (Value::Array(items), _) => items.iter_mut().for_each(|item| follow(item, path, visit)),
            (reference @ Value::Object(_), []) => visit(reference),
            (Value::Object(fields), [field, rest @ ..]) => {
                if let Some(inner) = fields.get_mut(*field) {
                    follow(inner, rest, visit);
                }
            }
            _ => {}
        }
    }
    paths.into_iter().for_each(|path| follow(list, path, visit));
}

/// The ConfigMaps that a template refers to, and for each whether every reference is optional.
pub fn references(template: &Value) -> BTreeMap<String, bool> {
    names_at(template, CONFIG_MAP_PATHS)
}

/// The Secrets that a template's volumes and variables read, and for each whether every reference is optional.
pub fn secrets(template: &Value) -> BTreeMap<String, bool> {
    names_at(template, SECRET_PATHS)
}

fn names_at(template: &Value, paths: Paths) -> BTreeMap<String, bool> {
    let mut found = BTreeMap::new();
    for list in REFERRING_LISTS {
        visit_paths(
            &mut template["spec"][list].clone(),
            paths,
            &mut |reference| {
                let name = reference["name"]
                    .as_str()
                    .or(reference["secretName"].as_str());
                if let Some(name) = name.filter(|name| !name.is_empty()) {
                    *found.entry(name.into()).or_insert(true) &= reference["optional"] == true;
                }
            },
        );
    }
    found
}
