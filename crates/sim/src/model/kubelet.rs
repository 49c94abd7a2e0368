//! What happens on a node: pods start, fail and terminate, and the node itself can go down.

use std::collections::{BTreeMap, BTreeSet};

use tranche_planner::objects::{Node, Pod};
use tranche_protocol::placement::Taint;

use super::api::Api;
use super::clock::{Second, timestamp};
use super::manifest::Behaviour;

/// A real crash loop never ends. This one does, so that the world can come to rest.
const MOST_RESTARTS: u32 = 4;
/// A pod that flaps does so this often, and then crash-loops.
const MOST_FLAPS: Second = 8;
const RESTART_BACKOFF: Second = 10;

pub const NO_SUCH_IMAGE: &str = "ErrImagePull: not found";
const REGISTRY_DOWN: &str = "ErrImagePull: connection refused";

#[derive(Default)]
pub(super) struct Kubelets {
    /// The nodes on which every pod crash-loops, whatever its image.
    pub sick: BTreeSet<String>,
    /// The nodes whose kubelet has died, and that still look Ready.
    pub dead: BTreeSet<String>,
    /// How many more pods each node turns away.
    pub full: BTreeMap<String, u32>,
}

impl Kubelets {
    /// Brings one pod up to date, and says when to look at it again.
    pub fn tend(&mut self, api: &mut Api, node: &str, uid: &str, skew: Second) -> Option<Second> {
        // A pod with no node needs no kubelet to end.
        if !node.is_empty() {
            let reports = |node: &&Node| node.ready || node.complaint.is_some();
            api.nodes
                .get(node)
                .filter(reports)
                .filter(|_| !self.dead.contains(node))?;
        }
        let mut pod = api.pod(node, uid)?.clone();
        if pod.terminating {
            api.remove_pod(pod);
            return None;
        }
        let (behaviour, age) = api.behaviour(&pod)?;
        let behaviour = match self.sick.contains(node) {
            _ if pod.finished => return None,
            _ if node.is_empty() => Behaviour::Unschedulable,
            true => Behaviour::CrashLoops,
            false => behaviour,
        };
        if behaviour == Behaviour::Unschedulable {
            return stall(api, pod, "Unschedulable");
        }
        let is_new_here = std::mem::take(&mut pod.unreported);
        if let Some(left @ 1..) = self.full.get_mut(node).filter(|_| is_new_here) {
            (*left, pod.finished) = (*left - 1, true);
            api.notes.push("pod turned away");
            return stall(api, pod, "Failed: OutOfcpu");
        }
        if pod.unstarted && api.registry_down {
            api.notes.push("pull in an outage");
            return stall(api, pod, REGISTRY_DOWN);
        }
        if behaviour == Behaviour::NeverPulls {
            return stall(api, pod, NO_SUCH_IMAGE);
        }
        if std::mem::take(&mut pod.unstarted) {
            pod.fault_reason = None;
        }
        run(api, pod, node, behaviour, age, skew)
    }
}

fn stall(api: &mut Api, mut pod: Pod, fault_reason: &str) -> Option<Second> {
    if pod.fault_reason.replace(fault_reason.into()).as_deref() != Some(fault_reason) {
        api.put_pod(pod);
    }
    None
}

fn run(
    api: &mut Api,
    mut pod: Pod,
    node: &str,
    behaviour: Behaviour,
    age: Second,
    skew: Second,
) -> Option<Second> {
    use Behaviour::*;
    let left = match behaviour {
        Healthy | Errs | NeverPulls | Unschedulable => None,
        FailsAfter(life) | KillsNodeAfter(life) | BreaksNetworkAfter(life) if age < life => {
            Some(life - age)
        }
        KillsNodeAfter(_) => {
            // A kubelet that is too slow to report the pod has not run it either.
            if api.pod(node, &pod.uid) != Some(&pod) {
                api.put_pod(pod);
            }
            api.edit_node(node, |node| (node.ready, node.complaint) = (false, None));
            return None;
        }
        BreaksNetworkAfter(_) => None,
        RestartsEvery(_) if pod.restarts >= MOST_RESTARTS => return crash_loop(api, pod),
        RestartsEvery(life) => {
            if age / life > pod.restarts.into() {
                (pod.restarts, pod.ready_since) = (pod.restarts + 1, None);
                api.put_pod(pod.clone());
            }
            Some(life - age % life)
        }
        Flaps(phase) if age < 2 * phase * MOST_FLAPS => {
            let left = phase - age % phase;
            if age / phase % 2 == 1 {
                pod.ready_since = None;
                if api.pod(node, &pod.uid) != Some(&pod) {
                    api.put_pod(pod);
                }
                return Some(api.now + left);
            }
            Some(left)
        }
        CrashLoops | FailsAfter(_) | Flaps(_) => return crash_loop(api, pod),
    };
    if pod.ready_since.is_none() {
        pod.ready_since = Some(timestamp(api.now + skew));
        pod.fault_reason = None;
        api.put_pod(pod);
    }
    match (behaviour, left) {
        (BreaksNetworkAfter(_), Some(_)) => {}
        (BreaksNetworkAfter(_), None) => api.edit_node(node, |node| {
            (node.ready, node.complaint) = (false, Some("cni plugin not initialized".into()));
        }),
        _ if api.nodes.get(node).is_some_and(|node| node.ready) => {}
        _ => api.edit_node(node, |node| (node.ready, node.complaint) = (true, None)),
    }
    left.map(|left| api.now + left)
}

fn crash_loop(api: &mut Api, mut pod: Pod) -> Option<Second> {
    if pod.restarts >= MOST_RESTARTS && pod.fault_reason.is_some() {
        return None;
    }
    pod.restarts += 1;
    pod.ready_since = None;
    pod.fault_reason = Some("CrashLoopBackOff".into());
    api.put_pod(pod);
    Some(api.now + RESTART_BACKOFF)
}

/// Kubernetes' node controller taints a node that is down, and marks a silent one's pods unready.
pub(super) fn taint(api: &mut Api, name: &str) {
    let tolerant = api.tolerant;
    api.edit_node(name, |node| {
        let effects = ["NoSchedule", "NoExecute"].into_iter();
        let taints = effects
            .filter(|_| !node.ready && !tolerant)
            .map(|effect| Taint {
                key: "node.kubernetes.io/unreachable".into(),
                value: String::new(),
                effect: effect.into(),
            });
        node.taints = taints.collect();
    });
    if api
        .nodes
        .get(name)
        .is_some_and(|node| !node.ready && node.complaint.is_none())
    {
        for mut pod in api.pods_on(name).to_vec() {
            if pod.ready_since.take().is_some() {
                api.put_pod(pod);
            }
        }
    }
}
