//! What must hold before any action takes a release forward.

use super::knowledge::Knowledge;
use super::record::Record;
use super::rule::{Checked, require};
use super::{order, verdicts, windows};

/// For anything that makes an old pod new.
pub(super) fn check(known: Knowledge<'_>, record: &Record) -> Checked {
    let (pass, release) = (known.pass, &record.release);
    require!(
        Step,
        pass.workload.hold.is_some()
            && !pass.workload.rolls_natively
            && release.revision == pass.target,
        "a pod is taken for {}, which is not the held template",
        release.revision
    );
    require!(
        Step,
        !pass.rollout.spec.disabled,
        "a pod is taken while disabled"
    );
    if release.rollback {
        return Ok(());
    }
    require!(Step, !known.is_paused(), "a pod is taken while paused");
    require!(
        Step,
        record.goes_back || !pass.frozen,
        "a pod is taken during a freeze"
    );
    require!(
        Window,
        record.goes_back || windows::may_be(true, &pass.rollout, pass.at, known.slack),
        "a pod is taken outside the windows"
    );
    order::check(known, record)?;
    verdicts::check_not_failed(known, record)
}
