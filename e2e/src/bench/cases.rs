//! What is measured, and the target of each.

use std::time::Duration;

use clap::ValueEnum;
use serde_json::json;

use super::kruise::Kruise;
use super::report::Measured;
use super::rig::Layout;
use super::speed::Targets;
use super::{
    admission, at_a_gate, commands, config, coverage, features, footprint, memory, reach,
    real_nodes, requests, rest, speed,
};
use crate::real::Sandbox;

/// How long a pod takes to start in the slow cases.
const STARTUP: Duration = Duration::from_secs(5);

#[derive(Debug, Clone, Copy, PartialEq, Eq, ValueEnum)]
pub enum Case {
    Reach,
    Policy,
    OneAtATime,
    Unavailable,
    Deployment,
    Surge,
    Many,
    Crowded,
    SlowUnavailable,
    SlowSurge,
    SlowMany,
    SlowCrowded,
    Connections,
    Idle,
    Growth,
    Requests,
    Reaction,
    Joining,
    Footprint,
    OtherPods,
    EveryFeature,
    Config,
    Coverage,
    Commands,
    Features,
    Largest,
    KruiseMemory,
    RealNodes,
}

impl Case {
    pub(super) fn name(self) -> String {
        let value = self.to_possible_value().expect("a case's name");
        value.get_name().into()
    }

    pub(super) fn has_a_side_for_kruise(self) -> bool {
        use Case::*;
        matches!(
            self,
            Reach | OneAtATime | Unavailable | Deployment | SlowUnavailable | KruiseMemory
        )
    }

    pub(super) fn measure(
        self,
        rounds: usize,
        sandbox: Option<&Sandbox>,
        kruise: Option<&Kruise>,
    ) -> Measured {
        let tenth = |nodes| Layout::daemon_set(nodes, json!({"maxUnavailable": "10%"}));
        let against_both = |kruise| Targets {
            native: Some(1.05),
            kruise: Some(kruise),
        };
        let against_native = |native| Targets {
            native: Some(native),
            kruise: None,
        };
        let (name, layout, targets) = match self {
            Self::Reach => return Measured::Table(reach::measure(kruise)),
            Self::Policy => return admission::measure(rounds).into(),
            Self::Config => return config::measure(rounds).into(),
            Self::Coverage => return coverage::measure(rounds).into(),
            Self::Commands => return Measured::Table(commands::measure(rounds)),
            Self::Features => return Measured::Table(features::measure(rounds)),
            Self::Largest => return at_a_gate::largest().into(),
            Self::Idle => return rest::requests().into(),
            Self::Growth => return rest::growth().into(),
            Self::Requests => return requests::measure(rounds).into(),
            Self::Reaction => return at_a_gate::reaction(rounds).into(),
            Self::Joining => return at_a_gate::joining(rounds).into(),
            Self::Footprint => return footprint::measure(rounds).into(),
            Self::OtherPods => return vec![memory::with_other_pods()].into(),
            Self::EveryFeature => return vec![memory::with_every_feature()].into(),
            Self::Connections => return memory::connections().into(),
            Self::KruiseMemory => {
                let kruise = kruise.expect("--kruise-manager and --kruise-manifests");
                return vec![memory::against_kruise(kruise, rounds)].into();
            }
            Self::RealNodes => {
                return real_nodes::measure(sandbox.expect("a sandbox"), rounds).into();
            }
            Self::OneAtATime => (
                "DaemonSet, 100 nodes, one at a time",
                Layout::daemon_set(100, json!({"maxUnavailable": 1})),
                against_both(0.2),
            ),
            Self::Unavailable | Self::SlowUnavailable => (
                "DaemonSet, 1,000 nodes, maxUnavailable 10%",
                tenth(1000),
                against_both(0.25),
            ),
            Self::Deployment => (
                "Deployment, 1,000 replicas",
                Layout {
                    kind: "Deployment",
                    replicas: 1000,
                    ..Layout::daemon_set(50, json!({}))
                },
                against_both(0.35),
            ),
            Self::Surge | Self::SlowSurge => (
                "DaemonSet, 1,000 nodes, maxSurge 10%",
                Layout::daemon_set(1000, json!({"maxUnavailable": 0, "maxSurge": "10%"})),
                against_native(1.25),
            ),
            Self::Many | Self::SlowMany => (
                "200 DaemonSets of 20 pods, in 20 namespaces",
                Layout {
                    workloads: 200,
                    namespaces: 20,
                    ..tenth(20)
                },
                against_native(1.2),
            ),
            Self::Crowded | Self::SlowCrowded => (
                "200 DaemonSets of 5 pods, in one namespace",
                Layout {
                    workloads: 200,
                    ..tenth(5)
                },
                against_native(1.3),
            ),
        };
        let targets = match self {
            Self::SlowUnavailable => Targets::default(),
            Self::SlowSurge | Self::SlowMany | Self::SlowCrowded => against_native(1.05),
            _ => return speed::measure(name, layout, targets, kruise, rounds).into(),
        };
        let layout = Layout {
            startup: STARTUP,
            ..layout
        };
        speed::measure(
            &format!("{name}, 5 s to start"),
            layout,
            targets,
            kruise,
            rounds,
        )
        .into()
    }
}
