//! Only this policy writes a template's stamp. So no new stamp goes unheld, and nobody owns it.

use tranche_protocol::names::REVERT_MANAGER;
use tranche_protocol::stamp::{self, PLACES, Stamp};

use crate::decision::Refusal;
use crate::markers::Markers;
use crate::request::Request;
use crate::workload::Workload;

/// Settles the stamp, before the templates are compared. Returns whether the write had dropped the stored one.
pub fn apply(request: &mut Request, markers: &Markers) -> Result<bool, Refusal> {
    let new = &mut request.new;
    let Some(old) = &request.old else {
        // Its snapshots belong to the workload that it was copied from.
        return write(new, &Stamp::new()).map(|()| false);
    };
    // A revert may be to a template from before the first stamp.
    let was_dropped = request.manager.as_deref() != Some(REVERT_MANAGER) && keep(old, new)?;
    if let Some(stamp) = markers.stamp(old)
        && new.same_template(old)?
    {
        write(new, &stamp)?;
    }
    Ok(was_dropped)
}

fn path([map, key]: [&'static str; 2]) -> [&'static str; 5] {
    ["spec", "template", "metadata", map, key]
}

/// A manifest has no stamp, so a write that sends all of it drops the stored one.
fn keep(old: &Workload, new: &mut Workload) -> Result<bool, Refusal> {
    let [label, annotation] = PLACES.map(path);
    let Some(stored) = old.get::<String>(&annotation)? else {
        return Ok(false);
    };
    let written = new.get::<String>(&annotation)?;
    // An undo brings a stamp of its own.
    if written.as_ref().is_none_or(|it| *it == stored) {
        new.set(&annotation, Some(stored.into()))?;
        if new.get::<String>(&label)?.is_none() {
            new.set(&label, old.get(&label)?)?;
        }
    }
    Ok(written.is_none())
}

fn write(new: &mut Workload, stamp: &Stamp) -> Result<(), Refusal> {
    let paths = PLACES.map(path);
    let has_label = new.get::<String>(&paths[0])?.is_some();
    let mut fields = paths.into_iter().zip(stamp::parts(stamp, has_label));
    fields.try_for_each(|(path, value)| new.set(&path, value.map(Into::into)))
}
