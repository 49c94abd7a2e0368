//! Each write to a pod: within the step, within the budget, and safe for its node.

use tranche_api::{Rollout, Stage, Step};
use tranche_planner::decision::action::Action;
use tranche_planner::objects::Pod;

use super::exemptions::Exemption;
use super::knowledge::{Knowledge, is_up, selects, share};
use super::ledger::{Life, Place};
use super::record::Record;
use super::rule::{Checked, Rule, Violation, require};
use super::{ordinals, running, sizes};
use crate::model::Api;

/// A write to one pod.
#[derive(Clone, Copy)]
struct Move<'a> {
    known: Knowledge<'a>,
    node: &'a str,
    place: &'a Place,
    life: &'a Life,
}

pub(super) fn check(known: Knowledge<'_>, record: Option<&mut Record>, action: &Action) -> Checked {
    let Some(pod) = action.pod() else {
        return match action {
            Action::Finalize | Action::Restore => check_nothing_lent(known, action),
            Action::Resize(resize) => sizes::check(known, stored(record, action)?, resize),
            Action::Partition(to) => ordinals::check_partition(known, stored(record, action)?, *to),
            _ => Ok(()),
        };
    };
    require!(
        Quiet,
        !known.ledger.deleted.contains(&pod.uid),
        "{} is written to after it was deleted",
        pod.name
    );
    if let Action::ReplaceUnstaged(_) | Action::Withdraw(_) = action {
        return Ok(());
    }
    if !known.on_nodes() {
        return ordinals::check_delete(known, stored(record, action)?, pod);
    }
    // Deleting a pod that is already on its way out changes nothing.
    let Some(write) = Move::find(known, pod) else {
        return Ok(());
    };
    match action {
        Action::HandBack(_) => write.check_hand_back(),
        Action::Delete(_) if pod.lent_to.is_some() => write.check_end_of_surge(),
        _ => {
            let record = stored(record, action)?;
            write.check_take(record, matches!(action, Action::Lend(_)))?;
            // A rollback knows its own pods by their age alone.
            let early = record.release.rollback && known.pass.at - record.began < known.slack;
            if write.place.node.seen().is_some_and(|node| node.ready)
                && !Exemption::ClocksDiffer.applies(early)
            {
                record.taken.insert(write.node.into());
            } else if write
                .place
                .node
                .seen()
                .is_some_and(|node| node.complaint.is_some())
            {
                // Whatever an earlier attempt did there, it was down before this pod came.
                record.taken.remove(write.node);
                record.repaired.insert(write.node.into());
            }
            Ok(())
        }
    }
}

pub(super) fn check_rival(api: &Api, action: &Action, rival: &Rollout) -> Checked {
    let own_loan = |pod: &Pod| pod.lent_to.as_ref() == Some(&rival.metadata.uid);
    let on_no_node = |pod: &Pod| {
        pod.lent_to.is_some()
            && pod
                .node
                .as_ref()
                .is_none_or(|it| !api.nodes.contains_key(it))
    };
    require!(
        Rival,
        *action == Action::Finalize
            || matches!(action, Action::Uncordon(_, cordon) if cordon.uid == rival.metadata.uid)
            || action
                .pod()
                .is_some_and(|pod| own_loan(pod) || on_no_node(pod)),
        "{} by a Rollout that does not rule",
        action.name()
    );
    Ok(())
}

fn stored<'a>(
    record: Option<&'a mut Record>,
    action: &Action,
) -> Result<&'a mut Record, Violation> {
    record.ok_or_else(|| Violation {
        rule: Rule::Step,
        detail: format!("{} with no release stored", action.name()),
    })
}

fn check_nothing_lent(known: Knowledge<'_>, action: &Action) -> Checked {
    for (node, place) in &known.ledger.places {
        let lent = |life: &Life| life.timeline.surely(|state| state.lent);
        require!(
            Lending,
            !place.node.surely(|_| true) || !known.pods(place).any(lent),
            "{} while a pod on {node} is lent",
            action.name()
        );
    }
    Ok(())
}

impl<'a> Move<'a> {
    fn find(known: Knowledge<'a>, pod: &'a Pod) -> Option<Self> {
        let node = pod.node.as_ref()?;
        let place = known.ledger.places.get(node)?;
        let running = |life: &&Life| life.uid == pod.uid && life.timeline.may(|_| true);
        Some(Self {
            known,
            node,
            place,
            life: place.pods.iter().find(running)?,
        })
    }

    fn neighbours(self) -> impl Iterator<Item = &'a Life> {
        let pods = self.known.pods(self.place);
        pods.filter(move |life| life.uid != self.life.uid)
    }

    fn is_surely_ready(self) -> bool {
        self.place.node.surely(|node| node.ready)
            && self.life.timeline.surely(|state| state.ready_at.is_some())
    }

    /// Kubernetes will delete the newer pod of the two.
    fn check_hand_back(self) -> Checked {
        let dead = self.life.timeline.surely(|state| state.ready_at.is_none());
        let mut newer = self.neighbours();
        let replaced = newer.any(|life| self.known.is_surely_available(life));
        require!(
            Surge,
            !(dead && replaced && self.place.node.surely(is_up)),
            "handing back the unready {} evicts the available pod on {}",
            self.life.uid,
            self.node
        );
        Ok(())
    }

    fn check_end_of_surge(self) -> Checked {
        let wanted = self.life.creator == self.known.pass.workload.uid && self.is_surely_ready();
        require!(
            Surge,
            !wanted || self.neighbours().any(|it| self.known.may_be_available(it)),
            "the lent {} was the only ready pod on {}",
            self.life.uid,
            self.node
        );
        Ok(())
    }

    fn check_take(self, record: &Record, lends: bool) -> Checked {
        let (known, release, pod) = (self.known, &record.release, &self.life.uid);
        running::check(known, record)?;
        require!(
            Step,
            self.life.revision != known.pass.target,
            "{pod} is already updated"
        );
        if !lends && record.may_cure(known, self.life) {
            return Ok(());
        }
        if release.rollback {
            return match self.place.node.seen().is_some_and(|node| node.ready) {
                true => self.check_budget(record, &Step::REST, lends),
                false => Ok(()),
            };
        }
        let retried_without = ["PreflightFailed", "ProgressDeadlineExceeded"]
            .iter()
            .any(|cause| record.overridden.contains(*cause));
        let forewarned = known.pass.rollout.spec.strategy.canary.preflight
            && record.cannot_start
            && self.place.node.surely(|node| node.ready)
            && !retried_without
            && !record.goes_back;
        require!(
            Verdict,
            !forewarned,
            "{pod} is taken for a pod that pre-flight would have stopped"
        );
        let step = known.step(release.step);
        require!(
            Step,
            release.stage == Stage::Replacing || known.is_last(release.step),
            "{pod} is taken at the gate of step {}",
            release.step
        );
        self.check_bound(record, step)?;
        self.check_budget(record, step, lends)
    }

    fn check_bound(self, record: &Record, step: &'a Step) -> Checked {
        let known = self.known;
        require!(
            Step,
            self.place.node.may(|node| selects(step, node)),
            "the step does not select {}",
            self.node
        );
        let reached = known.places(step).filter(|(name, place)| {
            let in_repair = record.repaired.contains(*name)
                && (!record.release.slots.skipped.contains(*name) || record.overridden.is_empty())
                && place
                    .node
                    .surely(|node| node.taints.is_empty() && node.complaint.is_some());
            (place.node.surely(is_up) || in_repair)
                && !known.may_be_unreached(place, &known.pass.target)
        });
        let (reached, goal) = (reached.count(), share(step.replicas, known.wanted(step)));
        require!(
            Step,
            reached < goal,
            "{} is taken with {reached} of {goal} nodes already reached",
            self.node
        );
        Ok(())
    }

    fn check_budget(self, record: &Record, step: &Step, lends: bool) -> Checked {
        let (known, node) = (self.known, self.node);
        let (budget, total) = (known.pass.workload.budget, known.wanted(&Step::REST).max(1));
        let surge = match step.max_unavailable {
            Some(_) => 0,
            None if known
                .pass
                .rollout
                .spec
                .strategy
                .canary
                .prepare_node
                .is_some() =>
            {
                0
            }
            None => share(budget.max_surge, total),
        };
        let places = || known.places(&Step::REST);
        if lends {
            let cordoned = self.place.node.surely(|node| node.cordoned);
            require!(Lending, !cordoned, "a pod is lent on the cordoned {node}");
            let pods = places().flat_map(|(_, place)| known.pods(place));
            let lent = pods.filter(|life| life.timeline.surely(|state| state.lent));
            // A release fails on a node that goes down under its pod, and a rollback cannot.
            let down = places().filter(|(name, place)| {
                record.release.rollback
                    && record.awaits_node(known, name, place)
                    && place.node.surely(|node| !node.ready)
                    && !known.pods(place).any(|it| it.timeline.may(|it| it.lent))
            });
            let lent = lent.count() + down.count();
            require!(
                Budget,
                lent < surge,
                "{node} surges beside {lent} others, with maxSurge {surge}"
            );
            return Ok(());
        }
        require!(
            Surge,
            surge == 0 || !self.is_surely_ready(),
            "the ready pod on {node} is deleted before another has started"
        );
        let limit = match surge {
            0 => share(
                step.max_unavailable.unwrap_or(budget.max_unavailable),
                total,
            )
            .max(1),
            surge => surge,
        };
        // Deleting a pod that is not available costs nothing, but only so many may be in flight.
        let costs = self.is_surely_ready() && known.is_surely_available(self.life);
        let out = places().filter(|(name, place)| {
            let taken = record.taken.contains(*name);
            let in_flight = || taken && !known.may_be_unreached(place, &known.pass.target);
            let surging = || known.pods(place).any(|it| it.timeline.may(|it| it.lent));
            (costs || in_flight() && !surging()) && known.is_surely_out(place, taken)
        });
        let out: Vec<_> = out.map(|(name, _)| name).collect();
        require!(
            Budget,
            out.len() < limit,
            "{node} is taken while {out:?} are unavailable, with a budget of {limit}"
        );
        Ok(())
    }
}
