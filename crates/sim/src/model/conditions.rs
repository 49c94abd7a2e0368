//! Everything that a real cluster leaves to chance.

use super::clock::Second;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Watch {
    Pods,
    Nodes,
    Workload,
    Revisions,
    Rollout,
    /// Those of ConfigMaps, routes and PodDisruptionBudgets.
    Optional,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Delay {
    /// From a write to its event. Events of one watch still arrive in order.
    Watch(Watch),
    /// Before each of the controller's requests.
    Request,
    /// From the controller's death to its next start.
    Restart,
    /// Before the workload's own controller reacts.
    Native,
    Collect,
    /// From a change in a node's readiness to the change in its taints.
    Taint,
    PodStart,
    PodStop,
}

/// What becomes of one of the controller's requests.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Reply {
    Given,
    /// It has no effect, and the controller is told so.
    Refused,
    /// It has no effect, and the controller is not told.
    NeverArrived,
    /// It has its effect, and the controller is not told.
    Lost,
    /// It has its effect, and the controller dies.
    Crash,
}

pub trait Conditions {
    fn delay(&mut self, delay: Delay) -> Second;
    fn reply(&mut self) -> Reply;
    /// How far ahead a clock is. Asked of the controller at each start, and of a kubelet each time.
    fn skew(&mut self) -> Second;
    /// Whether other Rollouts use up the rate at which a status that decides nothing is stored.
    fn has_many_releases(&self) -> bool {
        false
    }
}

/// A cluster in which no watch lags and no request fails.
#[derive(Debug, Clone, Copy)]
pub struct Steady {
    pub pod_start: Second,
    pub pod_stop: Second,
}

impl Conditions for Steady {
    fn delay(&mut self, delay: Delay) -> Second {
        match delay {
            Delay::PodStart => self.pod_start,
            Delay::PodStop => self.pod_stop,
            // One pass over the fleet then answers all the writes of a second.
            Delay::Native => 1,
            _ => 0,
        }
    }

    fn reply(&mut self) -> Reply {
        Reply::Given
    }

    fn skew(&mut self) -> Second {
        0
    }
}
