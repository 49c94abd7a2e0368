//! Only this policy writes a template's stamp. So no new stamp goes unheld, and nobody owns it.

use tranche_protocol::names::REVERT_MANAGER;
use tranche_protocol::stamp::{self, PLACES, Stamp};

use crate::decision::Refusal;
use crate::markers::Markers;
use crate::request::Request;
use crate::workload::Workload;

/// Settles the stamp, before the templates are compared.
pub fn apply(request: &mut Request, markers: &Markers) -> Result<(), Refusal> {
    let new = &mut request.new;
    let Some(old) = &request.old else {
        // Its snapshots belong to the workload that it was copied from.
        return write(new, stamp::parts(&Stamp::new()));
    };
    // A revert may be to a template from before the first stamp.
    if request.manager.as_deref() != Some(REVERT_MANAGER) {
        keep(old, new)?;
    }
    match markers.stamp(old) {
        Some(stamp) if new.same_template(old)? => write(new, stamp::parts(&stamp)),
        _ => Ok(()),
    }
}

fn path([map, key]: [&'static str; 2]) -> [&'static str; 5] {
    ["spec", "template", "metadata", map, key]
}

/// A manifest has no stamp, so a write that sends all of it drops the stored one.
fn keep(old: &Workload, new: &mut Workload) -> Result<(), Refusal> {
    for path in PLACES.map(path) {
        let Some(stored) = old.get(&path)? else {
            break;
        };
        if new.get::<String>(&path)?.is_none() {
            new.set(&path, Some(stored))?;
        }
    }
    Ok(())
}

fn write(new: &mut Workload, parts: [Option<String>; 2]) -> Result<(), Refusal> {
    let mut fields = PLACES.map(path).into_iter().zip(parts);
    fields.try_for_each(|(path, value)| new.set(&path, value.map(Into::into)))
}
