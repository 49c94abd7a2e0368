//! How many more ready pods the PodDisruptionBudgets allow to be deleted.
//!
//! A budget's status lags behind this release's deletions, so `disruptionsAllowed` is never trusted alone.
//! It also lags behind another release's deletions, so releases that share a budget take turns.

use tranche_api::Span;
use tranche_protocol::selector::Selector;

use crate::objects::{DisruptionBudget, Pod, Store, Workload};

#[derive(Debug, Clone, Default)]
pub(crate) struct DisruptionBudgets<'a> {
    /// Whether the budgets have yet to be listed. Until they are, no ready pod may be deleted.
    unknown: bool,
    budgets: Vec<Left<'a>>,
}

#[derive(Debug, Clone)]
struct Left<'a> {
    name: &'a str,
    selector: &'a Selector,
    disruptions: usize,
    is_used_by_another_release: bool,
    /// Whether Kubernetes cannot work the budget out, while a pod of this workload is down or missing.
    has_uncounted_disruptions: bool,
}

/// How often a Rollout looks whether another has finished with a budget that they share.
pub(crate) const TURN_INTERVAL: Span = Span::seconds(2);

impl<'a> DisruptionBudgets<'a> {
    /// `pods` are the workload's pods that are not terminating. `in_flight` counts the replacements that are not
    /// ready yet, or do not exist yet. `uncounted` says how many other pods are down or
    /// terminating that a budget's status may take for healthy. `budgets` is `None` until they have been listed.
    pub fn new(
        budgets: Option<&'a Store<DisruptionBudget>>,
        workload: &Workload,
        pods: &[&Pod],
        in_flight: usize,
        uncounted: impl Fn(&DisruptionBudget) -> usize,
        is_used_by_another_release: impl Fn(&str) -> bool,
    ) -> Self {
        let is_ready = |pod: &&&Pod| pod.ready_since.is_some();
        let left = |budget: &'a DisruptionBudget| {
            let selector = budget.selector.as_ref()?;
            let covered: Vec<_> = pods
                .iter()
                .filter(|pod| selector.matches(&pod.labels))
                .collect();
            if covered.is_empty() {
                return None;
            }
            let is_used_by_another_release = is_used_by_another_release(&budget.name);
            let disruptions = if is_used_by_another_release {
                0
            } else if selector.implies(&workload.selector) || budget.is_unworkable {
                // Count from the workload's own pods. If the budget covers only some of them, a replacement's labels
                // may or may not match, so each replacement in flight counts as a disruption.
                let (expected, in_doubt) = match covered.len() == pods.len() {
                    true => (covered.len().max(workload.desired), 0),
                    false => (covered.len(), in_flight),
                };
                let needed = match (budget.min_available, budget.max_unavailable) {
                    (Some(least), _) => least.ceil(expected),
                    (_, most) => {
                        most.map_or(0, |most| expected.saturating_sub(most.ceil(expected)))
                    }
                };
                let spare = covered
                    .into_iter()
                    .filter(is_ready)
                    .count()
                    .saturating_sub(needed + in_doubt);
                spare.min(budget.allowed.unwrap_or(usize::MAX))
            } else {
                // The budget may also cover other workloads' pods, which are not watched, so use its status.
                // That may not reflect this release's replacements yet: 3 allowed with 2 in flight leaves 1.
                budget
                    .allowed
                    .unwrap_or(0)
                    .saturating_sub(in_flight + uncounted(budget))
            };
            Some(Left {
                name: &budget.name,
                selector,
                disruptions,
                is_used_by_another_release,
                has_uncounted_disruptions: budget.is_unworkable && in_flight > 0,
            })
        };
        Self {
            unknown: budgets.is_none(),
            budgets: budgets
                .into_iter()
                .flat_map(Store::iter)
                .filter_map(left)
                .collect(),
        }
    }

    /// Why the budgets forbid deleting this pod, as text for the status. An unready pod may always be deleted.
    pub fn obstacle(&self, pod: &Pod) -> Option<String> {
        pod.ready_since?;
        let spent = self
            .budgets
            .iter()
            .find(|it| it.disruptions == 0 && it.selector.matches(&pod.labels));
        let spent = spent.map(|it| match it.is_used_by_another_release {
            true => format!(
                "another release is replacing pods under the PodDisruptionBudget {}",
                it.name
            ),
            false => format!("the PodDisruptionBudget {} allows no disruption", it.name),
        });
        spent.or_else(|| {
            self.unknown
                .then(|| "the PodDisruptionBudgets have not been listed".into())
        })
    }

    /// The names of the budgets that cover a pod of the workload.
    pub fn names(&self) -> Vec<String> {
        self.budgets.iter().map(|it| it.name.into()).collect()
    }

    /// The names of the budgets whose status would not tell another release that a new pod of this one is down.
    pub fn names_with_uncounted_disruptions(&self) -> Vec<String> {
        let budgets = self
            .budgets
            .iter()
            .filter(|it| it.has_uncounted_disruptions);
        budgets.map(|it| it.name.into()).collect()
    }

    /// Whether a budget allows no disruption, although no other release is using it.
    pub fn are_spent(&self) -> bool {
        self.budgets
            .iter()
            .any(|it| it.disruptions == 0 && !it.is_used_by_another_release)
    }

    pub fn are_used_by_another_release(&self) -> bool {
        self.budgets.iter().any(|it| it.is_used_by_another_release)
    }

    /// Whether this pod may be deleted. If it may and is ready, it uses one disruption of each budget that covers it.
    pub fn take(&mut self, pod: &Pod) -> bool {
        if self.obstacle(pod).is_some() {
            return false;
        }
        let covers =
            |it: &&mut Left<'_>| pod.ready_since.is_some() && it.selector.matches(&pod.labels);
        self.budgets
            .iter_mut()
            .filter(covers)
            .for_each(|it| it.disruptions -= 1);
        true
    }

    /// How many ready pods may be removed when Tranche cannot choose which: the fewest that any budget allows.
    /// `None` means that no budget applies.
    pub fn of_any(&self) -> Option<usize> {
        let each = self.budgets.iter().map(|it| it.disruptions);
        each.chain(self.unknown.then_some(0)).min()
    }
}
