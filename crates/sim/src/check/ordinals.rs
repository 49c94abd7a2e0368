//! Each lowered partition and each deleted pod of a StatefulSet: within the step and the budget.

use tranche_planner::objects::{Pod, Shape};

use super::errors::grace;
use super::exemptions::Exemption;
use super::knowledge::Knowledge;
use super::ledger::{Life, Running};
use super::record::Record;
use super::rule::{Checked, require};
use super::running;

/// Kubernetes will replace every old pod from `partition` up, so this takes them all.
pub(super) fn check_partition(known: Knowledge<'_>, record: &Record, partition: usize) -> Checked {
    // Raising it takes no pod. It keeps a failed revision from the pods that are added, and a fix from
    // those that have recovered without it.
    if (record.condemned || !record.outage.is_empty())
        && Some(partition) > known.pass.seen.shape.partition()
    {
        return Ok(());
    }
    running::check(known, record)?;
    let exposed = |life: &&Life| {
        life.revision != record.release.revision
            && known.pass.form.index(&life.name) >= Some(partition)
            && life.timeline.may(|_| true)
    };
    let mut taken = known.replicas().filter(exposed).peekable();
    if partition >= known.floor()
        && taken.peek().is_some()
        && taken.all(|life| record.may_cure(known, life) || !life.timeline.surely(|_| true))
        && known.replicas().any(|life| record.may_cure(known, life))
    {
        return Ok(());
    }
    let (total, quota) = (known.pass.seen.desired, known.quota(record.step(known)));
    let past_grace = known.pass.at - record.began + known.slack >= grace(known);
    let lasts =
        |state: &Running| state.cannot_pull || state.restarts > 2 || state.stalled && past_grace;
    let running = |life: &&Life| life.timeline.surely(|_| true);
    let failing = |life: &Life| {
        known.pass.form.index(&life.name) == Some(0)
            && !known.pass.form.parallel
            && life.timeline.may(lasts)
    };
    let is_down = |life: &Life| {
        record.outage.is_total()
            && !known.pass.form.parallel
            && life.timeline.may(|state| state.ready_at.is_none())
    };
    let mut pods = known.replicas().filter(running);
    let stuck = pods.all(|life| failing(life) || is_down(life))
        && (known.pass.refused || known.replicas().any(failing));
    let from_the_bottom = Exemption::NoWorkingStablePod.applies(stuck);
    require!(
        Step,
        partition >= known.floor() && (partition + quota >= total || from_the_bottom),
        "the partition goes to {partition} of {total}, with a floor of {} and a step of {quota}",
        known.floor()
    );
    if Exemption::OrderedRollback.applies(record.release.rollback && !known.pass.form.parallel) {
        return Ok(());
    }
    let exposed = known.replicas().filter(|life| {
        life.revision != record.release.revision
            && known.pass.form.index(&life.name) >= Some(partition)
            && known.is_surely_available(life)
    });
    check_budget(known, record, exposed.count())
}

pub(super) fn check_delete(known: Knowledge<'_>, record: &mut Record, pod: &Pod) -> Checked {
    let running = |life: &&Life| life.uid == pod.uid && life.timeline.may(|_| true);
    let (Some(life), Shape::StatefulSet(ordinals)) =
        (known.replicas().find(running), &known.pass.seen.shape)
    else {
        return Ok(());
    };
    running::check(known, record)?;
    let (index, target) = (known.pass.form.index(&pod.name), &record.release.revision);
    require!(
        Step,
        life.revision != *target && index >= Some(known.floor()),
        "{} is updated already, or below the user's partition",
        pod.name
    );
    // Below the partition, a pod comes back on the current revision.
    let comes_back_new = index >= ordinals.partition || ordinals.current == *target;
    let ready = life.timeline.surely(|state| state.ready_at.is_some());
    require!(
        Step,
        comes_back_new || !ready && life.revision != ordinals.current,
        "{} is deleted below the partition, for nothing",
        pod.name
    );
    if record.may_cure(known, life) {
        return Ok(());
    }
    if ready || ordinals.partition.is_none() {
        let new = record.new_replicas(known);
        let new = new.filter(|life| life.timeline.surely(|_| true)).count();
        let quota = known.quota(record.step(known));
        require!(
            Step,
            new < quota,
            "{} is taken with {new} of {quota} pods already new",
            pod.name
        );
    }
    check_budget(known, record, known.is_surely_available(life).into())?;
    if ready {
        record.taken.insert(pod.name.clone());
    }
    Ok(())
}

/// `cost` is how many available pods are about to go.
fn check_budget(known: Knowledge<'_>, record: &Record, cost: usize) -> Checked {
    let is_served = |index: &usize| {
        let mut pods = known.replicas();
        pods.any(|it| known.pass.form.index(&it.name) == Some(*index) && known.may_be_available(it))
    };
    let out = (0..known.pass.seen.desired).filter(|index| !is_served(index));
    let (out, most) = (out.count(), known.most_unavailable(record.step(known)));
    require!(
        Budget,
        cost == 0 || out + cost <= most,
        "{cost} pods are taken while {out} are unavailable, with a budget of {most}"
    );
    Ok(())
}
