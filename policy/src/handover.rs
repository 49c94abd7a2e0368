//! Gives a revert's fields back to their owners within the revert's own write, so that no apply can come in between.

use tranche_protocol::names::{HOLD, OWNERS, PROBE_MARKER, REVERT_MANAGER, UNDO_MANAGER};

use crate::decision::Refusal;
use crate::request::Request;

#[derive(PartialEq)]
pub enum Handover {
    /// The write is a rollback under a hold, which must come out the same whether or not the policy answers.
    IsAll,
    /// The write goes on to the guard and the hold table.
    GoesOn,
}

pub fn apply(request: &mut Request) -> Result<Handover, Refusal> {
    let (manager, new) = (request.manager.as_deref(), &mut request.new);
    let (Some(old), Some(REVERT_MANAGER | UNDO_MANAGER)) = (&request.old, manager) else {
        return Ok(Handover::GoesOn);
    };
    let Some(note) = new.take_annotation(OWNERS)? else {
        return Ok(Handover::GoesOn);
    };
    new.hand_over(&note)?;
    let is_all = manager == Some(REVERT_MANAGER)
        && old.annotation(HOLD)?.is_some()
        && new.annotation(PROBE_MARKER)?.is_none();
    Ok(if is_all {
        Handover::IsAll
    } else {
        Handover::GoesOn
    })
}
