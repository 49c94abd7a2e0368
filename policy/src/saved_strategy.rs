//! The user's values for the fields that a hold overrides.

use serde_json::{Map, Value};
use tranche_protocol::hold::{Hold, HoldError};

use crate::decision::Refusal;
use crate::history_limit::SavedHistoryLimit;
use crate::workload::Workload;

/// A field's path from the top of the object. It begins with `spec`.
pub type Path = &'static [&'static str];

pub struct SavedStrategy {
    /// A value for each of a kind's overridden fields, where `None` is an absent field.
    fields: Vec<(Path, Option<Value>)>,
    pub history_limit: SavedHistoryLimit,
    pub first_install: bool,
}

impl SavedStrategy {
    /// The values that `workload` has.
    pub fn read(paths: impl Iterator<Item = Path>, workload: &Workload) -> Result<Self, Refusal> {
        let fields = paths.map(|path| Ok((path, workload.get(path)?)));
        Ok(Self {
            fields: fields.collect::<Result<_, Refusal>>()?,
            history_limit: SavedHistoryLimit::read(workload)?,
            first_install: false,
        })
    }

    /// The values that a hold annotation saved. Anything else in it is ignored, so an annotation
    /// cannot be used to write other fields.
    pub fn parse(paths: impl Iterator<Item = Path>, annotation: &str) -> Result<Self, HoldError> {
        let Hold {
            saved,
            first_install,
            ..
        } = Hold::parse(annotation)?;
        let history_limit = SavedHistoryLimit::parse(&saved)?;
        let spec = Value::Object(saved);
        let fields = paths.map(|path| {
            let value = under_spec(path).try_fold(&spec, |parent, key| match parent {
                Value::Object(_) | Value::Null => Ok(&parent[key]),
                _ => Err(HoldError::Malformed),
            })?;
            Ok((path, Some(value.clone()).filter(|value| !value.is_null())))
        });
        Ok(Self {
            fields: fields.collect::<Result<_, HoldError>>()?,
            history_limit,
            first_install,
        })
    }

    /// The hold annotation that saves these values.
    pub fn annotation(&self) -> String {
        let mut spec = Value::Null;
        for (path, value) in &self.fields {
            if let Some(value) = value {
                *under_spec(path).fold(&mut spec, |parent, key| &mut parent[key]) = value.clone();
            }
        }
        let mut saved = if let Value::Object(saved) = spec {
            saved
        } else {
            Map::new()
        };
        self.history_limit.add_to(&mut saved);
        let mut hold = Hold::new(saved);
        hold.first_install = self.first_install;
        hold.annotation()
    }

    pub fn get(&self, path: Path) -> Option<&Value> {
        let (_, value) = self.fields.iter().find(|(field, _)| *field == path)?;
        value.as_ref()
    }

    /// Saves each of the kind's own fields as absent. The history limit stays.
    pub fn clear_fields(&mut self) {
        self.fields.iter_mut().for_each(|(_, value)| *value = None);
    }

    /// Takes in each field that a write changes. A field equal to its stored value is not saved:
    /// the writer may only be sending back what it read.
    pub fn update(&mut self, old: &Workload, new: &Workload) -> Result<(), Refusal> {
        for (path, saved) in &mut self.fields {
            let requested = new.get(path)?;
            if requested != old.get(path)? {
                *saved = requested;
            }
        }
        self.history_limit.update(old, new)
    }

    pub fn restore(self, workload: &mut Workload) -> Result<(), Refusal> {
        for (path, value) in self.fields {
            workload.set(path, value)?;
        }
        self.history_limit.restore(workload)
    }
}

fn under_spec(path: Path) -> impl Iterator<Item = &'static str> {
    path.iter().skip(1).copied()
}
