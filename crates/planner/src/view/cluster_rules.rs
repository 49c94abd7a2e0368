//! The rules that apply to many Rollouts at once.

use std::collections::BTreeMap;

use tranche_api::{FreezeSpec, Rollout};

#[derive(Debug, Clone, Default, PartialEq)]
pub struct ClusterRules {
    pub freeze: FreezeState,
    /// The `maxConcurrentReleases` of each ClusterRolloutPolicy that has one, by the policy's name.
    pub limits: BTreeMap<String, usize>,
}

impl ClusterRules {
    pub const NONE: &Self = &Self {
        freeze: FreezeState::Off,
        limits: BTreeMap::new(),
    };

    pub fn limit_of(&self, rollout: &Rollout) -> Option<usize> {
        self.limits.get(rollout.policy()?).copied()
    }
}

#[derive(Debug, Clone, Default, PartialEq)]
pub enum FreezeState {
    #[default]
    Off,
    /// This controller process has never been able to read it.
    Unknown,
    Frozen(FreezeSpec),
}

impl Default for &FreezeState {
    fn default() -> Self {
        &FreezeState::Off
    }
}
