use jiff::Timestamp;
use serde::Deserialize;
use serde_json::{Map, Value};

use crate::meta::Meta;
use crate::names;
use crate::stamp::{self, Stamp};
use crate::store::Object;
use crate::text::digest;

/// The fields by which Kubernetes merges the lists of a template. The first that an item has is its key.
const MERGE_KEYS: [&str; 6] = [
    "mountPath",
    "devicePath",
    "containerPort",
    "ip",
    "topologyKey",
    "name",
];

/// A pod template as canonical JSON: equal templates have equal text, whatever fields they use.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct Template(pub String);

impl Template {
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
        // A copy has no spare capacity, and one is kept for each revision.
        Self(template.to_string().as_str().into())
    }

    /// The same with another stamp.
    pub fn stamped(&self, stamp: &Stamp) -> Option<Self> {
        Some(Self::new(stamp::put(self.to_value().ok()?, stamp)))
    }

    /// The same without what no manifest has: the stamp, and the note of a restart.
    pub fn as_authored(&self) -> Option<Self> {
        let mut template = self.to_value().ok()?;
        if let Some(Value::Object(annotations)) = template.pointer_mut("/metadata/annotations") {
            annotations.remove(names::RESTARTED_AT);
        }
        Some(Self::new(stamp::put(template, &Stamp::new())))
    }

    pub fn digest(&self) -> String {
        digest(&self.0)
    }

    /// The images of its containers, and then of its init containers.
    pub fn images(&self) -> Vec<String> {
        let template = self.to_value().unwrap_or_default();
        let lists = ["containers", "initContainers"].map(|list| template["spec"][list].as_array());
        let containers = lists.into_iter().flatten().flatten();
        containers
            .filter_map(|container| Some(container["image"].as_str()?.into()))
            .collect()
    }

    /// Each value by its path, in which an item of a list that Kubernetes merges goes by its key.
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

    pub fn to_value(&self) -> serde_json::Result<Value> {
        serde_json::from_str(&self.0)
    }
}

/// One template in a workload's history: a ControllerRevision or a ReplicaSet.
#[derive(Debug, Clone, Default, PartialEq, Deserialize)]
#[serde(from = "Wire")]
pub struct Revision {
    pub name: String,
    pub uid: String,
    pub version: u64,
    pub created: Timestamp,
    /// The UID of its workload.
    pub owner: Option<String>,
    /// The hash that its pods are labelled with.
    pub hash: String,
    pub number: i64,
    pub template: Template,
    pub stamp: Stamp,
    pub change_cause: Option<String>,
    pub size: Option<Size>,
}

/// A ReplicaSet's counts.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct Size {
    pub replicas: usize,
    pub available: usize,
    /// The Deployment's replicas when it was last sized.
    pub of_total: Option<usize>,
}

impl Object for Revision {
    fn name(&self) -> &str {
        &self.name
    }

    fn version(&self) -> u64 {
        self.version
    }
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Wire {
    metadata: Meta,
    revision: i64,
    data: Value,
    spec: Value,
    status: Value,
}

impl From<Wire> for Revision {
    fn from(
        Wire {
            metadata,
            revision,
            mut data,
            mut spec,
            status,
        }: Wire,
    ) -> Self {
        let count = |value: &Value| usize::deserialize(value).ok();
        let size = count(&spec["replicas"]).map(|replicas| Size {
            replicas,
            available: count(&status["availableReplicas"]).unwrap_or(0),
            of_total: metadata
                .annotation(names::DESIRED_REPLICAS)
                .and_then(|total| total.parse().ok()),
        });
        let template = data
            .pointer_mut("/spec/template")
            .or(spec.get_mut("template"));
        Self {
            owner: metadata.controller().map(String::from),
            hash: metadata.revision(),
            number: metadata
                .annotation("deployment.kubernetes.io/revision")
                .filter(|_| size.is_some())
                .and_then(|number| number.parse().ok())
                .unwrap_or(revision),
            change_cause: metadata
                .annotation("kubernetes.io/change-cause")
                .map(String::from),
            name: metadata.name,
            uid: metadata.uid,
            version: metadata.resource_version,
            created: metadata.creation_timestamp.unwrap_or_default(),
            stamp: template.as_deref().map(stamp::read).unwrap_or_default(),
            template: Template::new(template.map(Value::take).unwrap_or_default()),
            size,
        }
    }
}
