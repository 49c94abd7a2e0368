//! A ready pod is taken away only if the PodDisruptionBudget allows it.

use tranche_api::Step;
use tranche_planner::decision::action::{Action, Resize};
use tranche_planner::objects::DisruptionBudget;

use super::exemptions::Exemption;
use super::knowledge::{Knowledge, share};
use super::ledger::{Life, Timeline};
use super::outage::slots;
use super::rule::{Checked, require};
use super::scheduling_gates;
use crate::model::{Api, BYSTANDERS, BudgetSpec, Change, Moment, Sight};

#[derive(Default)]
pub(super) struct Disruptions {
    budget: Timeline<(BudgetSpec, DisruptionBudget)>,
    /// For each ready pod that the controller has taken away, the version of the write that did it.
    taken: Vec<u64>,
}

impl Disruptions {
    pub fn note_pass(&mut self, sight: &Sight) {
        self.budget.forget_before(sight.budget);
    }

    pub fn absorb(&mut self, api: &Api, moment: &Moment) {
        let of_budget = moment
            .writes
            .iter()
            .rfind(|it| matches!(it.change, Change::Budget(_) | Change::BudgetGone));
        if let Some(write) = of_budget {
            self.budget
                .push(write.version, api.disruption_budget.clone());
        }
    }

    pub fn check(
        &mut self,
        known: Knowledge<'_>,
        api: &Api,
        action: &Action,
        is_rollback: bool,
    ) -> Checked {
        let (cost, left) = match action {
            Action::Delete(pod) | Action::ReplaceUnstaged(pod) if pod.lent_to.is_none() => {
                take(known, |life| life.uid == pod.uid)
            }
            Action::Partition(_)
                if Exemption::OrderedRollback.applies(is_rollback && !known.pass.form.parallel) =>
            {
                return Ok(());
            }
            Action::Partition(to) if Some(*to) < known.pass.seen.shape.partition() => {
                take(known, |life| {
                    life.revision != known.pass.target
                        && known.pass.form.index(&life.name) >= Some(*to)
                })
            }
            Action::Resize(resize) => shrink(known, resize),
            _ => return Ok(()),
        };
        let is_idle = api.rollout.iter().all(|it| it.status.release.is_none());
        let applies = known
            .pass
            .rollout
            .spec
            .strategy
            .canary
            .respect_disruption_budgets
            || is_idle && matches!(action, Action::ReplaceUnstaged(_));
        let applies = applies
            && !api
                .rollout
                .iter()
                .chain([&known.pass.rollout])
                .any(|it| scheduling_gates::is_first_install(api, &it.status));
        let desired = known.pass.seen.desired.min(known.wanted(&Step::REST));
        let is_settled = |life: &Life| {
            may_be_ready(life) || life.revision != known.pass.target && life.timeline.may(|_| true)
        };
        let in_flight =
            desired.saturating_sub(slots(known).filter(|(_, life, _)| is_settled(life)).count());
        let forbids = |(spec, budget): &(BudgetSpec, DisruptionBudget)| {
            let is_by_status = spec.is_shared && !budget.is_unworkable;
            let others = if is_by_status { BYSTANDERS } else { 0 };
            let amount = share(spec.amount, desired + others);
            let needed = if spec.is_minimum {
                amount
            } else {
                (desired + others).saturating_sub(amount)
            };
            // A status that has yet to count a pod that was taken is right again once that pod is replaced.
            let uncounted = self
                .taken
                .iter()
                .filter(|at| **at > budget.version)
                .count()
                .min(in_flight);
            left + others < needed
                && !Exemption::BudgetStatusLags
                    .applies(is_by_status && budget.allowed >= Some(uncounted + cost))
        };
        // A surge takes no pod away.
        require!(
            Disruption,
            !applies || cost == 0 || left >= desired || !self.budget.surely(forbids),
            "{} leaves {left} of {desired} pods ready, against {:?}",
            action.name(),
            self.budget.seen()
        );
        self.taken.extend(std::iter::repeat_n(api.version, cost));
        Ok(())
    }
}

fn may_be_ready(life: &Life) -> bool {
    life.timeline.may(|it| it.ready_at.is_some())
}

fn is_surely_ready(life: &Life) -> bool {
    life.timeline.surely(|it| it.ready_at.is_some())
}

/// How many ready pods surely go, and how many may be left.
fn take(known: Knowledge<'_>, goes: impl Fn(&Life) -> bool) -> (usize, usize) {
    let cost = slots(known)
        .filter(|(_, life, may_be_down)| goes(life) && !may_be_down && is_surely_ready(life));
    let all = known.ledger.places.values().flat_map(|place| &place.pods);
    (
        cost.count(),
        all.filter(|life| !goes(life) && may_be_ready(life)).count(),
    )
}

/// The same for a ReplicaSet's new size. It sheds its unready pods first.
fn shrink(known: Knowledge<'_>, resize: &Resize) -> (usize, usize) {
    let (mut cost, mut left) = (0, 0);
    for (name, set) in known
        .ledger
        .sets
        .iter()
        .filter(|(_, set)| set.owner == known.pass.seen.uid)
    {
        let pods = || {
            known
                .replicas()
                .filter(|life| life.revision == set.revision)
        };
        let size = if *name == resize.name {
            resize.replicas
        } else {
            set.most()
        };
        cost += pods()
            .filter(|life| is_surely_ready(life))
            .count()
            .min(set.least())
            .saturating_sub(size);
        left += pods().filter(|life| may_be_ready(life)).count().min(size);
    }
    (cost, left)
}
