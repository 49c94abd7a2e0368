//! Each change of a ReplicaSet's size: within the step, the surge and the budget.

use tranche_planner::decision::action::Resize;

use super::exemptions::Exemption;
use super::knowledge::{Knowledge, share};
use super::ledger::{Life, Set};
use super::record::Record;
use super::rule::{Checked, require};
use super::running;

pub(super) fn check(known: Knowledge<'_>, record: &Record, resize: &Resize) -> Checked {
    let sets = known.ledger.sets.iter();
    let (this, others): (Vec<_>, Vec<_>) = sets
        .filter(|(_, set)| set.owner == known.pass.seen.uid)
        .partition(|(name, _)| **name == resize.name);
    let others: Vec<_> = others.into_iter().map(|(_, set)| set).collect();
    for (_, set) in this {
        let before = set.size.truth().copied().unwrap_or(0);
        if resize.replicas > before {
            check_surge(known, record, &others, before, resize.replicas)?;
            if set.revision == record.release.revision {
                check_bound(known, record, &others, resize.replicas)?;
            }
        } else if resize.replicas < before {
            let serves = known
                .replicas()
                .any(|it| it.revision == set.revision && known.is_surely_available(it));
            let is_stable = serves
                && record.stable.as_ref() == Some(&set.revision)
                && set.revision != record.release.revision;
            require!(
                Step,
                !(is_stable && adds_pods(known, record))
                    || resize.replicas >= known.pass.seen.desired,
                "the stable set serves, and shrinks to {} before the last gate",
                resize.replicas
            );
            check_budget(known, record, set, &others, resize.replicas)?;
        }
    }
    Ok(())
}

fn adds_pods(known: Knowledge<'_>, record: &Record) -> bool {
    !record.release.rollback && known.adds_pods(record.release.step)
}

/// The most new pods that the steps so far allow.
fn most_new(known: Knowledge<'_>, record: &Record) -> usize {
    let (new, of) = record.head_start;
    let head_start = (new * known.pass.seen.desired).checked_div(of).unwrap_or(0);
    let passed = (1..record.release.step).map(|number| known.quota(known.step(number)));
    passed.fold(known.quota(record.step(known)).max(head_start), usize::max)
}

fn check_surge(
    known: Knowledge<'_>,
    record: &Record,
    others: &[&Set],
    before: usize,
    after: usize,
) -> Checked {
    let workload = &known.pass.seen;
    let surge = share(workload.budget.max_surge, workload.desired);
    let first = Exemption::FirstPodAboveReplicas.applies(before == 0 && after == 1);
    let added = if adds_pods(known, record) {
        most_new(known, record)
    } else {
        0
    };
    let most = workload.desired + (surge + added).max(first.into());
    // Extra new pods may also join those of an abandoned revision, if stable ones that are down cannot take their place.
    let is_stable = |revision: &String| record.stable.as_ref() == Some(revision);
    let is_down =
        |life: &Life| is_stable(&life.revision) && life.timeline.may(|it| it.ready_at.is_none());
    let is_curing =
        Exemption::AlreadyDown.applies(adds_pods(known, record) && known.replicas().any(is_down));
    let counted = others.iter().filter(|set| {
        !is_curing || is_stable(&set.revision) || set.revision == record.release.revision
    });
    let asked = after + counted.map(|set| set.least()).sum::<usize>();
    require!(
        Budget,
        asked <= most,
        "{asked} pods are asked for, and {most} are allowed"
    );
    Ok(())
}

fn check_bound(known: Knowledge<'_>, record: &Record, old: &[&Set], after: usize) -> Checked {
    let stable = known.pass.rollout.status.stable_revision.as_ref();
    let can_carry =
        |set: &&Set| set.least() > 0 || stable == Some(&set.revision) && set.size.surely(|_| true);
    if Exemption::NoOldReplicaSet.applies(!old.iter().any(can_carry)) {
        return Ok(());
    }
    // A rollback goes on while a newer template waits for its config.
    let pass = known.pass;
    let is_behind_a_draft = record.release.rollback
        && pass.target != record.release.revision
        && pass.workload.hold.is_some()
        && !pass.rollout.spec.disabled
        && pass.rollout.status.config.is_some();
    if !is_behind_a_draft {
        running::check(known, record)?;
    }
    let most = most_new(known, record);
    require!(
        Step,
        after <= most,
        "the new set grows to {after}, and step {} allows {most}",
        record.release.step
    );
    Ok(())
}

fn check_budget(
    known: Knowledge<'_>,
    record: &Record,
    set: &Set,
    others: &[&Set],
    after: usize,
) -> Checked {
    let pods = |revision: String| known.replicas().filter(move |it| it.revision == revision);
    let serving = pods(set.revision.clone()).filter(|life| known.is_surely_available(life));
    if serving.count() <= after {
        return Ok(());
    }
    let kept = others.iter().map(|set| {
        let serving = pods(set.revision.clone()).filter(|life| known.may_be_available(life));
        serving.count().min(set.most())
    });
    let left = after + kept.sum::<usize>();
    let (total, step) = (known.pass.seen.desired, record.step(known));
    let needed = total.saturating_sub(known.most_unavailable(step));
    require!(
        Budget,
        left >= needed,
        "shrinking {} to {after} leaves {left} pods available, and {needed} are needed",
        set.revision
    );
    Ok(())
}
