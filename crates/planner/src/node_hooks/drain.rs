//! What to do about the pods on a node that is to be emptied. The rules are those of `kubectl drain --ignore-daemonsets`.

use jiff::Timestamp;
use tranche_api::{PrepareMode, PrepareNode};
use tranche_protocol::text::{excerpt, some_of};

use crate::checks::answer::CheckResult;
use crate::objects::Tenant;

#[derive(Debug, Clone, PartialEq)]
pub struct Drain {
    pub node: String,
    /// When the node was cordoned, if that is known.
    pub cordoned_at: Option<Timestamp>,
    /// Whether the agent that is to go may be what harms the pods. A rollback waits for none that is already down.
    pub goes_back: bool,
    pub settings: PrepareNode,
}

impl Drain {
    /// The pods to evict now, and the result. As with `kubectl drain`, no pod is evicted while any may not be. The result
    /// is `NotRun` if waiting would not help.
    pub fn review<'p>(&self, pods: &'p [Tenant], now: Timestamp) -> (Vec<&'p Tenant>, CheckResult) {
        let settings = &self.settings;
        let is_chosen = |pod: &&Tenant| {
            // Such a pod would come back to the emptiest node each time that it was evicted.
            let came_in_spite_of_the_cordon = pod.tolerates_a_cordon
                && self
                    .cordoned_at
                    .is_some_and(|it| it.as_second() <= pod.created.as_second());
            let is_down = pod.deletion_due.map_or(!pod.ready, |due| due < now);
            let stays = pod.stays || came_in_spite_of_the_cordon || self.goes_back && is_down;
            !stays
                && settings
                    .pod_selector
                    .as_ref()
                    .is_none_or(|it| it.matches(&pod.labels))
        };
        let chosen: Vec<_> = pods.iter().filter(is_chosen).collect();
        let Some(names) = some_of(chosen.iter().map(|it| name(it))) else {
            return (Vec::new(), CheckResult::Passed);
        };
        let running = || {
            chosen
                .iter()
                .copied()
                .filter(|pod| pod.deletion_due.is_none() && settings.mode == PrepareMode::Drain)
        };
        let refusal = |pod: &Tenant| match pod {
            _ if pod.has_no_controller && !settings.force => Some(format!(
                "pod {} has no controller; see prepareNode.force",
                name(pod)
            )),
            _ if pod.has_local_data && !settings.delete_empty_dir_data => Some(format!(
                "pod {} has an emptyDir; see prepareNode.deleteEmptyDirData",
                name(pod)
            )),
            _ => None,
        };
        let protection = |pod: &Tenant| {
            Some(format!(
                "pod {} has the annotation {}",
                name(pod),
                pod.protected_by.as_ref()?
            ))
        };
        match (running().find_map(refusal), running().find_map(protection)) {
            (Some(why), _) => (Vec::new(), CheckResult::NotRun(why)),
            (_, Some(why)) => (Vec::new(), CheckResult::Pending(why)),
            (None, None) => (
                running().collect(),
                CheckResult::Pending(format!("it still has {names}")),
            ),
        }
    }
}

/// The result while the API server refuses an eviction, as for a PodDisruptionBudget.
pub fn refused(pod: &Tenant, why: &str) -> CheckResult {
    CheckResult::Pending(format!(
        "pod {} cannot be evicted: {}",
        name(pod),
        excerpt(why)
    ))
}

fn name(pod: &Tenant) -> String {
    format!("{}/{}", pod.namespace, pod.name)
}
