//! The stamp on a pod template, which says from which snapshot its pods read each ConfigMap and Secret.

use std::collections::BTreeMap;

use serde_json::{Value, json};

use crate::names::{CONFIG_LABEL, SNAPSHOTS};
use crate::text::digest;

/// The name of each snapshot, by the [key](crate::config_source::ConfigSource) of what it copies. An empty one is no stamp.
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

/// The keys that two stamps treat differently.
pub fn differences(one: &Stamp, other: &Stamp) -> Vec<String> {
    let mut names: Vec<_> = one.keys().chain(other.keys()).cloned().collect();
    names.retain(|name| one.get(name) != other.get(name));
    names.sort();
    names.dedup();
    names
}
