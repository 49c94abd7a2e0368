//! Reading the cluster through Kubewarden.

use serde_json::{Value, json};
use tranche_protocol::selector::Labels;

/// Calls one of Kubewarden's `kubernetes` operations with a request. It gives the reply, or `None` if
/// the call failed.
pub type Reader<'a> = &'a dyn Fn(&str, &Value) -> Option<Vec<u8>>;

/// One object, read afresh and not from Kubewarden's cache. `namespace` is empty for a kind that has none.
///
/// That cache has one lock for all objects, and keeps it while it asks the API server. One slow read would make every
/// new pod's policy time out, and so fail open.
pub fn get(read: Reader, resource: [&str; 2], namespace: &str, name: &str) -> Option<Value> {
    serde_json::from_str(&get_text(read, resource, namespace, name)?).ok()
}

/// Likewise, as JSON.
pub fn get_text(
    read: Reader,
    [api_version, kind]: [&str; 2],
    namespace: &str,
    name: &str,
) -> Option<String> {
    let namespace = Some(namespace).filter(|it| !it.is_empty());
    let request = json!({"api_version": api_version, "kind": kind, "name": name, "namespace": namespace, "disable_cache": true});
    String::from_utf8(read("get_resource", &request)?).ok()
}

/// The list of a kind that has no namespace, as JSON. Kubewarden keeps the metadata of each object, and these fields.
pub fn list(read: Reader, [api_version, kind]: [&str; 2], fields: &[&str]) -> Option<String> {
    let request = json!({"api_version": api_version, "kind": kind, "field_masks": fields});
    String::from_utf8(read("list_resources_all", &request)?).ok()
}

/// The labels in an object's `metadata`.
pub fn labels(metadata: &Value) -> Labels {
    let labels = metadata["labels"].as_object().into_iter().flatten();
    labels
        .map(|(key, value)| (key, value.as_str().unwrap_or_default()))
        .collect()
}
