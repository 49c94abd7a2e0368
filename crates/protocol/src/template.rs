//! A pod template, in a form that can be compared and digested.

use std::collections::BTreeSet;

use serde_json::{Map, Value, json};

use crate::names;
use crate::stamp::{self, Stamp};
use crate::text::{digest, digest_of_hash, hash};
use crate::writers::RELOADER_VARIABLES;

/// The fields by which Kubernetes merges the lists of a template. An item's key is the first of these that it has.
const MERGE_KEYS: [&str; 6] = [
    "mountPath",
    "devicePath",
    "containerPort",
    "ip",
    "topologyKey",
    "name",
];

/// A revision's template that has more bytes than this is [abridged](Template::abridged).
const LARGEST_KEPT_WHOLE: usize = 16 * 1024;
/// What an abridged template keeps of each container: enough for its image and its requests.
const KEPT_OF_A_CONTAINER: [&str; 3] = ["image", "resources", "restartPolicy"];

/// A pod template as canonical JSON: equal templates have equal text, whatever fields they use.
#[derive(Debug, Clone, Default, Eq)]
pub struct Template {
    text: String,
    /// The length and hash of the whole template, if `text` is only an [outline](Self::outline).
    abridged: Option<Fingerprint>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
struct Fingerprint {
    length: usize,
    hash: u64,
}

impl PartialEq for Template {
    fn eq(&self, other: &Self) -> bool {
        match self.abridged.or(other.abridged) {
            None => self.text == other.text,
            Some(_) => self.length() == other.length() && self.hash() == other.hash(),
        }
    }
}

impl Template {
    /// A template from JSON that is already canonical.
    pub fn from_text(text: String) -> Self {
        Self {
            text,
            abridged: None,
        }
    }

    pub fn new(mut template: Value) -> Self {
        for (parent, key) in [
            ("", "$patch"),
            ("/metadata", "creationTimestamp"),
            ("/metadata/labels", names::TEMPLATE_HASH_LABEL),
        ] {
            if let Some(Value::Object(fields)) = template.pointer_mut(parent) {
                fields.remove(key);
            }
        }
        template.sort_all_objects();
        // Copy the string to shed its spare capacity, because a template stays in memory for each revision.
        Self::from_text(template.to_string().as_str().into())
    }

    /// This template with `stamp` in place of its own stamp.
    pub fn stamped(&self, stamp: &Stamp) -> Option<Self> {
        Some(Self::new(stamp::put(self.to_value().ok()?, stamp)))
    }

    /// This template without the parts that no manifest has: the stamp, and the `restartedAt` annotation of a restart.
    pub fn as_authored(&self) -> Option<Self> {
        let mut template = self.to_value().ok()?;
        if let Some(Value::Object(annotations)) = template.pointer_mut("/metadata/annotations") {
            annotations.remove(names::RESTARTED_AT);
        }
        Some(Self::new(stamp::put(template, &Stamp::new())))
    }

    /// This template without what a restart, a nonce or a checksum changes: its annotations, a reloader's variables, and
    /// the stamp. Defaults are left out too.
    pub fn essence(&self) -> Option<Self> {
        let mut template = self.as_authored()?.without_defaults()?.to_value().ok()?;
        if let Some(Value::Object(metadata)) = template.get_mut("metadata") {
            metadata.remove("annotations");
        }
        if template["metadata"] == json!({}) {
            template.as_object_mut()?.remove("metadata");
        }
        let containers = template.pointer_mut("/spec/containers");
        let containers = containers
            .and_then(Value::as_array_mut)
            .into_iter()
            .flatten();
        for container in containers.filter_map(Value::as_object_mut) {
            if let Some(Value::Array(variables)) = container.get_mut("env") {
                variables.retain(|it| {
                    !it["name"]
                        .as_str()
                        .is_some_and(|name| name.starts_with(RELOADER_VARIABLES))
                });
                if variables.is_empty() {
                    container.remove("env");
                }
            }
        }
        Some(Self::new(template))
    }

    /// A digest of the template's [essence](Self::essence) and its config, by which a stopped change is known.
    pub fn change(&self) -> Option<String> {
        let stamp = stamp::text(&stamp::read(&self.outline())).unwrap_or_default();
        Some(digest(&(self.essence()?.text + &stamp)))
    }

    pub fn digest(&self) -> String {
        digest_of_hash(self.hash())
    }

    /// The canonical JSON. It is whole for a workload's template, but may be only an outline for a revision's.
    pub fn text(&self) -> &str {
        &self.text
    }

    fn length(&self) -> usize {
        self.abridged.map_or(self.text.len(), |whole| whole.length)
    }

    fn hash(&self) -> u64 {
        self.abridged
            .map_or_else(|| hash(&self.text), |whole| whole.hash)
    }

    /// The template as JSON. If the template is abridged, this still has its labels, the containers' images and the
    /// pod's resource requests.
    pub fn outline(&self) -> Value {
        serde_json::from_str(&self.text).unwrap_or_default()
    }

    /// Reduces a template of over `LARGEST_KEPT_WHOLE` bytes to an outline, which still compares and
    /// digests as the whole template does. A smaller template is returned unchanged.
    pub fn abridged(self) -> Self {
        if self.text.len() <= LARGEST_KEPT_WHOLE {
            return self;
        }
        let whole = self.outline();
        let mut spec = json!({"resources": whole["spec"]["resources"]});
        for list in ["containers", "initContainers"] {
            let containers = whole["spec"][list].as_array().into_iter().flatten();
            let kept = |it: &Value| {
                Value::from_iter(KEPT_OF_A_CONTAINER.map(|field| (field, it[field].clone())))
            };
            spec[list] = containers.map(kept).collect();
        }
        Self {
            abridged: Some(Fingerprint {
                length: self.length(),
                hash: self.hash(),
            }),
            ..Self::new(json!({"metadata": {"labels": whole["metadata"]["labels"]}, "spec": spec}))
        }
    }

    /// The images of the template's containers, and then of its init containers.
    pub fn images(&self) -> Vec<String> {
        let template = self.outline();
        let lists = ["containers", "initContainers"].map(|list| template["spec"][list].as_array());
        let containers = lists.into_iter().flatten().flatten();
        let mut seen = BTreeSet::new();
        let images = containers.filter_map(|container| container["image"].as_str());
        images
            .filter(|image| seen.insert(*image))
            .map(String::from)
            .collect()
    }

    /// Flattens the template into a map from each leaf's path to its value. In a list that Kubernetes merges, an item's
    /// path uses its merge key, such as a container's name. Any other list is one leaf.
    pub fn fields(&self) -> Map<String, Value> {
        let key = |item: &Value| {
            MERGE_KEYS
                .iter()
                .find_map(|key| item.get(key).map(Value::to_string))
        };
        let (root, mut fields) = (self.to_value().unwrap_or_default(), Map::new());
        let mut pending = vec![(String::new(), &root)];
        while let Some((path, value)) = pending.pop() {
            let below = |name: &str| format!("{path}\n{name}");
            match value {
                Value::Object(members) => {
                    pending.extend(members.iter().map(|(name, member)| (below(name), member)))
                }
                Value::Array(items) if items.iter().all(|item| key(item).is_some()) => {
                    pending.extend(
                        items
                            .iter()
                            .filter_map(|item| Some((below(&key(item)?), item))),
                    );
                }
                _ => _ = fields.insert(path, value.clone()),
            }
        }
        fields
    }

    /// The whole template as JSON. Fails for an abridged template, which must never be written anywhere.
    pub fn to_value(&self) -> serde_json::Result<Value> {
        match self.abridged {
            None => serde_json::from_str(&self.text),
            Some(_) => Err(serde::de::Error::custom(
                "only an outline of this template is known",
            )),
        }
    }
}
