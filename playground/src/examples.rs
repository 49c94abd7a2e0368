//! The rehearsals that a visitor can pick.

use serde::Serialize;

use crate::request::{Act, Fault, Intervention};

#[derive(Debug, Serialize)]
pub struct Example {
    /// Its name in a link.
    pub id: &'static str,
    pub title: &'static str,
    pub story: &'static str,
    pub workload: &'static str,
    pub rollout: &'static str,
    pub image: &'static str,
    /// If the change is a second rendering: some text of the first, and what replaces it.
    pub edit: Option<[&'static str; 2]>,
    pub fault: Fault,
    pub nodes: u32,
    pub pinning: bool,
    pub reloads: bool,
    pub interventions: &'static [Intervention],
}

const BROKEN: Example = Example {
    id: "broken-image",
    title: "A broken image stops at one node",
    story: "The new image passes its readiness probe, and crashes three minutes later. Tranche tries it on one node for five minutes first, and then rolls it back.",
    workload: include_str!("../samples/agent.yaml"),
    rollout: include_str!("../samples/soak.yaml"),
    image: "registry.example/agent:2",
    edit: None,
    fault: Fault::CrashesLater,
    nodes: 60,
    pinning: true,
    reloads: false,
    interventions: &[],
};

pub const EXAMPLES: [Example; 9] = [
    BROKEN,
    Example {
        id: "zones",
        title: "A good image, zone by zone",
        story: "One node, then zone a, then the rest. The release waits for your approval after each of the first two steps.",
        rollout: include_str!("../samples/zones.yaml"),
        fault: Fault::None,
        ..BROKEN
    },
    Example {
        id: "check",
        title: "A metric check rolls a release back",
        story: "The new pods are ready, and serve errors. A check sees that, and Tranche puts the old image back.",
        rollout: include_str!("../samples/checked.yaml"),
        fault: Fault::Errs,
        ..BROKEN
    },
    Example {
        id: "large-fleet",
        title: "5,000 nodes",
        story: "A good image goes to one node, then a fifth of the fleet, then the rest.",
        fault: Fault::None,
        nodes: 5000,
        ..BROKEN
    },
    Example {
        id: "deployment",
        title: "A Deployment",
        story: "The policy pauses a Deployment as its template changes. Tranche then sizes its ReplicaSets: one pod, and after your approval the rest.",
        workload: include_str!("../samples/web.yaml"),
        rollout: include_str!("../samples/web-rollout.yaml"),
        image: "registry.example/web:2",
        fault: Fault::None,
        ..BROKEN
    },
    Example {
        id: "stateful-set",
        title: "A StatefulSet",
        story: "The new image crashes after three minutes. By then a native update has replaced every member, and Tranche only the last, which it then rolls back.",
        workload: include_str!("../samples/db.yaml"),
        rollout: include_str!("../samples/db-rollout.yaml"),
        image: "registry.example/db:2",
        ..BROKEN
    },
    Example {
        id: "bad-config",
        title: "A bad ConfigMap stops at one node",
        story: "Only the ConfigMap changes, and the agent crashes when it reloads it. Switch staged config off, and Tranche has nothing to hold.",
        workload: include_str!("../samples/logs.yaml"),
        rollout: include_str!("../samples/logs-rollout.yaml"),
        image: "registry.example/logs:2",
        edit: Some(["output = forward", "output = froward"]),
        fault: Fault::Crashes,
        reloads: true,
        ..BROKEN
    },
    Example {
        id: "burst",
        title: "An autoscaler burst gets the old image",
        story: "Six nodes join while a broken image is on trial. Switch pinning off, and Kubernetes gives them the broken one.",
        interventions: &[Intervention {
            at: 60,
            act: Act::Burst,
        }],
        ..BROKEN
    },
    Example {
        id: "mistyped-image",
        title: "A mistyped image replaces no pod",
        story: "Pre-flight tries to pull the image before the first old pod goes. Switch it off, and one node loses its agent.",
        image: "registry.example/agnet:2",
        fault: Fault::NeverPulls,
        ..BROKEN
    },
];
