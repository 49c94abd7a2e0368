//! Reading the files that people keep: YAML or JSON, with any number of documents and lists.

mod built_in;
mod config;
mod error;
mod file;
pub mod first_rollout;
mod helm;
mod json;
pub mod kruise;
mod path;
mod rollout;
mod rule;
mod schema;
mod spelling;

use serde_json::Value;
use tranche_api::{Kind, Rollout, WorkloadRef};
use tranche_planner::objects::{Node, Workload};
use tranche_protocol::config_source::ConfigKind;
use tranche_protocol::names;

use crate::error::{ObjectError, typed};
use crate::file::File;
use crate::json::{drop_nulls, drop_zero_fractions};
use crate::path::Segment;

pub use self::config::ConfigObject;
pub use self::error::Error;
pub use self::file::{LARGEST_FILE, decode};
pub use self::path::{line_in, line_of};

/// Finding the line of each takes a pass over its file.
const MOST_WARNINGS: usize = 5;

/// The objects in some files that concern Tranche. Any others are passed over.
#[derive(Debug, Default)]
pub struct Manifests {
    /// Each Rollout, and the document that it was read from.
    pub rollouts: Vec<(Rollout, Value)>,
    pub workloads: Vec<(Workload, Value)>,
    /// The line of its file on which each workload's document begins.
    pub workload_lines: Vec<u64>,
    pub nodes: Vec<Node>,
    pub config: Vec<ConfigObject>,
    /// If this is `Some`, OpenKruise's Rollouts go here. Otherwise they are refused.
    pub kruise: Option<Vec<Value>>,
    /// Whether to hold Kubernetes' own kinds to their field names and types, as `kubectl apply` does.
    pub strict: bool,
    /// Whether to keep each ConfigMap's data, and not only its digest.
    pub keeps_config: bool,
    /// With `strict`, the first few fields of workloads that are not known.
    pub warnings: Vec<Error>,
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
        for part in file::split(&helm::objects_only(&decode(file)?))? {
            let in_file = |error: Error| Error {
                line: error.line.map(|line| line + lines_before),
                ..error
            };
            let mut file = File::new(part);
            for document in file.documents().map_err(in_file)? {
                let start = document.referenced.line();
                let place = |fault: ObjectError| in_file(file.place(&fault, start));
                let added = self.add(document.value, TypeMeta::default());
                let warning = added.map_err(place)?;
                self.workload_lines
                    .resize(self.workloads.len(), start + lines_before);
                let warning = warning.filter(|_| self.warnings.len() < MOST_WARNINGS);
                self.warnings.extend(warning.map(place));
            }
            lines_before += part.matches('\n').count() as u64;
        }
        Ok(())
    }

    /// The workload of this kind and name in any namespace, if the files have it.
    pub fn workload(&self, subject: &WorkloadRef) -> Option<&(Workload, Value)> {
        self.workloads.iter().find(|it| is_named(it, subject))
    }

    /// The workload that a Rollout would find. An object with no namespace can be applied in any.
    pub fn workload_of(&self, rollout: &Rollout) -> Option<&(Workload, Value)> {
        let ours = &rollout.metadata.namespace;
        self.workloads.iter().find(|found| {
            is_named(found, &rollout.spec.workload_ref)
                && namespace_of(&found.1).is_none_or(|its| ours.is_empty() || its == ours)
        })
    }

    /// Why a Rollout would not find its workload, if the files have that only in another namespace.
    pub fn namespace_fault(&self, rollout: &Rollout) -> Option<String> {
        let subject = &rollout.spec.workload_ref;
        let (_, object) =
            (self.workload(subject)).filter(|_| self.workload_of(rollout).is_none())?;
        Some(format!(
            "the Rollout is in the namespace {}, and would not find {subject}, which is in {:?}",
            rollout.metadata.namespace,
            namespace_of(object)?
        ))
    }

    /// `implied` is what the list around a document says of its items. Gives the first warning.
    fn add(
        &mut self,
        mut object: Value,
        implied: TypeMeta<'_>,
    ) -> Result<Option<ObjectError>, ObjectError> {
        let no_kind = || ObjectError::new("this is not a Kubernetes object: it has no kind");
        let items = object.as_object_mut().ok_or_else(no_kind)?.remove("items");
        let written = |field| object[field].as_str().map(String::from);
        let (api_version, kind) = (written("apiVersion"), written("kind"));
        let api_version = api_version.as_deref().unwrap_or(implied.api_version);
        let kind = kind.as_deref().or(implied.kind).ok_or_else(no_kind)?;
        let Some((kind, Value::Array(items))) = kind.strip_suffix("List").zip(items) else {
            drop_zero_fractions(&mut object);
            return self.add_object(api_version, kind, object);
        };

        let implied = TypeMeta {
            api_version,
            kind: Some(kind),
        };
        let mut first = None;
        for (index, item) in items.into_iter().enumerate() {
            let in_list = |fault: ObjectError| fault.under(["items".into(), Segment::Item(index)]);
            let warning = self.add(item, implied).map_err(in_list)?;
            first = first.or(warning.map(in_list));
        }
        Ok(first)
    }

    fn add_object(
        &mut self,
        api_version: &str,
        kind: &str,
        mut object: Value,
    ) -> Result<Option<ObjectError>, ObjectError> {
        (object["apiVersion"], object["kind"]) = (api_version.into(), kind.into());
        let is_workload = |it: &Kind| (it.api_version(), it.name()) == (api_version, kind);
        let other_api = |advice: &str| {
            let ours = names::API_VERSION;
            let message = format!("this Rollout's is {api_version:?}; write {ours}{advice}");
            ObjectError::new(message).at(&["apiVersion"])
        };
        match (api_version, kind) {
            ("v1", "ConfigMap") => self.config.push(ConfigObject::read(
                ConfigKind::ConfigMap,
                &object,
                self.keeps_config,
            )),
            ("v1", "Secret") => {
                self.config
                    .push(ConfigObject::read(ConfigKind::Secret, &object, false))
            }
            ("v1", "Node") => {
                drop_nulls(&mut object);
                self.nodes.push(typed(&object)?);
            }
            (names::API_VERSION, "Rollout") => {
                self.rollouts.push((rollout::read(&mut object)?, object));
            }
            (names::API_VERSION, _) => {
                let message = format!("{api_version} has no kind {kind:?}; write Rollout");
                return Err(ObjectError::new(message).at(&["kind"]));
            }
            (_, "Rollout") if kruise::API_VERSIONS.contains(&api_version) => {
                drop_nulls(&mut object);
                let advice = || other_api(", or have kubectl tranche convert -f do it");
                self.kruise.as_mut().ok_or_else(advice)?.push(object);
            }
            ("argoproj.io/v1alpha1", "Rollout") => {}
            (_, "Rollout") => return Err(other_api("")),
            _ if Kind::KNOWN.iter().any(is_workload) => {
                let fields = self.strict.then(|| built_in::check_fields(kind, &object));
                let warning = fields.transpose()?.flatten();
                built_in::check_workload(kind, &object)?;
                drop_nulls(&mut object);
                self.workloads.push((typed(&object)?, object));
                return Ok(warning);
            }
            _ if self.strict => built_in::check_type(api_version, kind)?,
            _ => {}
        }
        Ok(None)
    }
}

/// The namespace that an object names, if it does.
pub fn namespace_of(object: &Value) -> Option<&str> {
    let namespace = object["metadata"]["namespace"].as_str();
    namespace.filter(|it| !it.is_empty())
}

fn is_named((workload, object): &(Workload, Value), subject: &WorkloadRef) -> bool {
    workload.name == subject.name && object["kind"] == subject.kind.name()
}
