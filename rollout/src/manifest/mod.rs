//! Reading the files that people keep: YAML or JSON, with any number of documents and lists.
//!
//! No input takes more than 1 GB. `size` limits what is parsed at once, and `memory` what is kept.

mod config;
mod error;
mod file;
mod json;
pub mod kruise;
mod memory;
mod rollout;
mod size;

use serde_json::Value;

pub use self::config::ConfigObject;
pub use self::error::Error;
use self::error::{Fault, typed};
use self::file::File;
use self::memory::Memory;
pub use self::size::LARGEST_FILE;
use crate::api::{Kind, Rollout, WorkloadRef};
use crate::cluster::{Node, Workload, excerpt};
use crate::names;

/// The objects in some files that concern Tranche. Any others are passed over.
#[derive(Debug, Default)]
pub struct Manifests {
    /// Each Rollout, and the document that it was read from.
    pub rollouts: Vec<(Rollout, Value)>,
    pub workloads: Vec<(Workload, Value)>,
    pub nodes: Vec<Node>,
    pub config: Vec<ConfigObject>,
    /// If this is `Some`, OpenKruise's Rollouts go here. Otherwise they are refused.
    pub kruise: Option<Vec<Value>>,
    memory: Memory,
}

/// An object's `apiVersion` and `kind`.
#[derive(Clone, Copy, Default)]
struct TypeMeta<'a> {
    api_version: &'a str,
    kind: Option<&'a str>,
}

impl Manifests {
    /// Adds the objects in one file.
    pub fn read(&mut self, file: &[u8]) -> Result<(), Error> {
        let mut lines_before = 0;
        for part in file::split(&file::decode(file)?)? {
            self.read_yaml(part).map_err(|error| Error {
                line: error.line.map(|line| line + lines_before),
                ..error
            })?;
            lines_before += part.matches('\n').count() as u64;
        }
        Ok(())
    }

    fn read_yaml(&mut self, text: &str) -> Result<(), Error> {
        let file = File::new(text)?;
        let added = file.documents()?.into_iter().try_for_each(|document| {
            self.add(&document.value.0, TypeMeta::default())
                .map_err(|fault| (fault, document.referenced.line()))
        });
        added.map_err(|(fault, start)| {
            let (message, exact) = match fault {
                Fault::Type(message) => (message, file.line_of_mistyped_canary()),
                Fault::Rule(message) => (message, None),
            };
            Error {
                line: exact.max(Some(start)),
                message: excerpt(&message),
            }
        })
    }

    /// The workload that a Rollout names, if the files have it.
    pub fn workload(&self, subject: &WorkloadRef) -> Option<&(Workload, Value)> {
        self.workloads.iter().find(|(workload, object)| {
            workload.name == subject.name && object["kind"] == subject.kind.name()
        })
    }

    /// `implied` is what the list around a document says of its items.
    fn add(&mut self, document: &[u8], implied: TypeMeta<'_>) -> Result<(), Fault> {
        let no_kind = || Fault::Rule("this is not a Kubernetes object: it has no kind".into());
        let (object, items) = json::split(document).map_err(|_| no_kind())?;
        let written = |field| object[field].as_str().map(String::from);
        let (api_version, kind) = (written("apiVersion"), written("kind"));
        let api_version = api_version.as_deref().unwrap_or(implied.api_version);
        let kind = kind.as_deref().or(implied.kind).ok_or_else(no_kind)?;
        let Some((kind, items)) = kind.strip_suffix("List").zip(items) else {
            return self.add_object(api_version, kind, object);
        };
        drop(object);
        let implied = TypeMeta {
            api_version,
            kind: Some(kind),
        };
        items
            .into_iter()
            .try_for_each(|item| self.add(item.get().as_bytes(), implied))
    }

    fn add_object(
        &mut self,
        api_version: &str,
        kind: &str,
        mut object: Value,
    ) -> Result<(), Fault> {
        if let Some(kind) = ["ConfigMap", "Secret"]
            .into_iter()
            .find(|known| api_version == "v1" && *known == kind)
        {
            self.memory.keep_names(&object)?;
            self.config.push(ConfigObject::read(kind, &object));
            return Ok(());
        }
        // Go writes `creationTimestamp: null`, and people leave `annotations:` empty.
        drop_nulls(&mut object);
        let with_type = |mut object: Value| {
            (object["apiVersion"], object["kind"]) = (api_version.into(), kind.into());
            object
        };
        match (api_version, kind) {
            (names::API_VERSION, "Rollout") => {
                let object = with_type(object);
                self.memory.keep_whole(&object)?;
                self.rollouts.push((rollout::read(&object)?, object));
            }
            (names::API_VERSION, kind) => {
                return Err(Fault::Rule(format!(
                    "{api_version} has no kind {kind:?}; write Rollout"
                )));
            }
            (_, "Rollout") if kruise::API_VERSIONS.contains(&api_version) => {
                let object = with_type(object);
                self.memory.keep_whole(&object)?;
                let advice = || {
                    Fault::Rule(format!(
                        "this Rollout's apiVersion is {api_version:?}; write {}, or have kubectl tranche convert -f do it",
                        names::API_VERSION
                    ))
                };
                self.kruise.as_mut().ok_or_else(advice)?.push(object);
            }
            (_, "Rollout") => {
                return Err(Fault::Rule(format!(
                    "this Rollout's apiVersion is {api_version:?}; write {}",
                    names::API_VERSION
                )));
            }
            ("v1", "Node") => {
                self.memory.keep_node(&object)?;
                self.nodes.push(typed(&object)?);
            }
            _ if Kind::KNOWN
                .iter()
                .any(|known| (known.api_version(), known.name()) == (api_version, kind)) =>
            {
                if !object["spec"]["template"]["spec"]["containers"].is_array() {
                    return Err(Fault::Rule(format!(
                        "this {kind} has no spec.template.spec.containers"
                    )));
                }
                if !object["spec"].get("replicas").is_none_or(Value::is_u64) {
                    return Err(Fault::Rule(format!(
                        "this {kind}'s spec.replicas must be a count"
                    )));
                }
                let object = with_type(object);
                self.memory.keep_whole(&object)?;
                self.workloads.push((typed(&object)?, object));
            }
            _ => {}
        }
        Ok(())
    }
}

fn drop_nulls(value: &mut Value) {
    match value {
        Value::Object(fields) => {
            fields.retain(|_, field| !field.is_null());
            fields.values_mut().for_each(drop_nulls);
        }
        Value::Array(items) => items.iter_mut().for_each(drop_nulls),
        _ => {}
    }
}
