//! A workload of any kind, which remembers the fields that the policy changed in it.

use serde::de::DeserializeOwned;
use serde_json::Value;
use tranche_protocol::names::{ALLOW_NARROWING, ROLLOUT_LABEL};
use tranche_protocol::placement::Placement;
use tranche_protocol::{owners, stamp};

use crate::decision::Refusal;
use crate::json::{Json, Outline};
use crate::ownership;

const METADATA: Outline = Outline(&[
    ("annotations", Outline::SHALLOW),
    ("labels", Outline::SHALLOW),
    ("managedFields", ownership::OUTLINE),
]);
const POD_SPEC: Outline = Outline(&[("containers", Outline::SHALLOW)]);
const SPEC: Outline = Outline(&[("template", Outline(&[("spec", POD_SPEC)]))]);
/// The parts of a workload that most requests look into.
pub const OUTLINE: Outline = Outline(&[("metadata", METADATA), ("spec", SPEC)]);

pub const TEMPLATE: &[&str] = &["spec", "template"];
const LABEL: &[&str] = &["metadata", "labels", ROLLOUT_LABEL];

pub struct Workload<'a> {
    object: Json<'a>,
    changed: Vec<Vec<&'static str>>,
    overwritten: bool,
}

impl<'a> Workload<'a> {
    pub fn new(object: Json<'a>) -> Self {
        Self {
            object,
            changed: Vec::new(),
            overwritten: false,
        }
    }

    pub fn get<T: DeserializeOwned>(&self, path: &[&str]) -> Result<Option<T>, Refusal> {
        Ok(self.object.get(path)?)
    }

    pub fn has(&self, path: &[&str], value: impl Into<Value>) -> bool {
        self.get::<Value>(path)
            .is_ok_and(|found| found == Some(value.into()))
    }

    /// Writes a field or, given `None`, removes it along with the maps that this empties.
    /// A field that already has the value does not count as changed.
    pub fn set(&mut self, path: &[&'static str], value: Option<Value>) -> Result<(), Refusal> {
        if self.get::<Value>(path)? == value {
            return Ok(());
        }
        let depth = match value {
            Some(value) => self.object.set(path, value).map(|()| path.len())?,
            None => self.object.prune(path).map_or(path.len(), <[_]>::len),
        };
        self.changed.push(path[..depth].to_vec());
        Ok(())
    }

    /// Writes a field, which keeps its owners.
    pub fn overwrite(&mut self, path: &[&str], value: Value) -> Result<(), Refusal> {
        self.overwritten = true;
        Ok(self.object.set(path, value)?)
    }

    /// Puts the stored template back, with the owners that its fields had.
    pub fn keep_template(&mut self, old: &Self) -> Result<(), Refusal> {
        self.overwrite(TEMPLATE, old.get(TEMPLATE)?.unwrap_or_default())?;
        self.changed.retain(|path| !path.starts_with(TEMPLATE));
        Ok(ownership::keep_for_template(&old.object, &mut self.object)?)
    }

    /// The template without the fields that nobody but `manager` owns, if it has any. The stamp stays.
    pub fn template_without_fields_of(&self, manager: &str) -> Result<Option<Value>, Refusal> {
        let written: Value = self.get(TEMPLATE)?.unwrap_or_default();
        let mut template = written.clone();
        ownership::remove_fields_of(&self.object, manager, &mut template);
        Ok(Some(stamp::put(template, &stamp::read(&written))).filter(|it| *it != written))
    }

    /// Whether this write is surely a server-side apply of the whole manifest, and takes fields of the template.
    pub fn takes_template_from(&self, old: &Self, manager: &str) -> bool {
        self.applies_template(manager)
            && ownership::has_applied_more(&old.object, &self.object, manager)
    }

    /// Whether `manager` applies the whole manifest server-side.
    pub fn applies_template(&self, manager: &str) -> bool {
        let entry = ownership::entry(&self.object, manager, "Apply");
        entry.is_some_and(|it| owners::applies_the_manifest(&it))
    }

    pub fn is_applied_server_side(&self) -> bool {
        ownership::entries(&self.object)
            .iter()
            .any(owners::applies_the_manifest)
    }

    /// When `manager` last changed a field other than by a server-side apply, by the API server's clock.
    pub fn updated_at(&self, manager: &str) -> Option<String> {
        Some(
            ownership::entry(&self.object, manager, "Update")?["time"]
                .as_str()?
                .into(),
        )
    }

    /// Gives the fields that a revert has written to their earlier owners, as its `note` has them.
    pub fn hand_over(&mut self, note: &str) -> Result<(), Refusal> {
        let entries = owners::hand_over(ownership::entries(&self.object), Some(note));
        self.overwritten = true;
        Ok(self.object.set(ownership::MANAGED_FIELDS, entries.into())?)
    }

    pub fn has_writer(&self, manager: &str, operation: &str) -> bool {
        ownership::entry(&self.object, manager, operation).is_some()
    }

    pub fn annotation(&self, key: &str) -> Result<Option<String>, Refusal> {
        self.get(&["metadata", "annotations", key])
    }

    pub fn set_annotation(
        &mut self,
        key: &'static str,
        text: Option<String>,
    ) -> Result<(), Refusal> {
        self.set(&["metadata", "annotations", key], text.map(Value::String))
    }

    pub fn take_annotation(&mut self, key: &'static str) -> Result<Option<String>, Refusal> {
        let text = self.annotation(key)?;
        self.set_annotation(key, None)?;
        Ok(text)
    }

    pub fn has_label(&self) -> Result<bool, Refusal> {
        Ok(self.get::<String>(LABEL)?.is_some())
    }

    pub fn is_label_owned_by(&self, manager: &str) -> bool {
        ownership::owns(&self.object, manager, LABEL)
    }

    /// Puts the opt-in label back if the write drops it. The write may name another Rollout.
    pub fn keep_label(&mut self, old: &Self) -> Result<(), Refusal> {
        if self.has_label()? {
            Ok(())
        } else {
            self.set(LABEL, old.get(LABEL)?)
        }
    }

    pub fn same_template(&self, other: &Self) -> Result<bool, Refusal> {
        Ok(self.template()?.same(other.template()?))
    }

    fn template(&self) -> Result<&Json<'a>, Refusal> {
        self.object
            .object(&["spec", "template"])
            .ok_or(Refusal::Missing("spec.template"))
    }

    /// Where its pods may run. It is `None` if that cannot be read, which the API server refuses by itself.
    pub fn placement(&self) -> Option<Placement> {
        self.get(&["spec", "template", "spec"]).ok()?
    }

    /// Whether its user has said that a write may take its pod off nodes.
    pub fn allows_narrowing(&self) -> bool {
        self.has(&["metadata", "annotations", ALLOW_NARROWING], "true")
    }

    pub fn to_json(&self) -> Result<String, Refusal> {
        serde_json::to_string(&self.object).map_err(|_| Refusal::NotJson)
    }

    /// The object with its changed fields owned by nobody, or `None` if nothing changed.
    pub fn into_edited(mut self) -> Option<Json<'a>> {
        if self.changed.is_empty() && !self.overwritten {
            return None;
        }
        ownership::disown(&mut self.object, &self.changed);
        Some(self.object)
    }
}
