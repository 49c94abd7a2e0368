//! What happens on a node: pods start, fail and terminate, and the node itself can go down.

use std::collections::BTreeSet;

use tranche_rollout::cluster::{Pod, Taint};

use super::{Api, Behaviour, Second, timestamp};

/// A real crash loop never ends. This one does, so that the world can come to rest.
const MOST_RESTARTS: u32 = 4;
const RESTART_BACKOFF: Second = 10;

#[derive(Default)]
pub(super) struct Kubelets {
    /// The nodes on which every pod crash-loops, whatever its image.
    pub sick: BTreeSet<String>,
}

impl Kubelets {
    /// Brings one pod up to date, and says when to look at it again.
    pub fn tend(&self, api: &mut Api, node: &str, uid: &str, skew: Second) -> Option<Second> {
        // A pod with no node needs no kubelet to end.
        if !node.is_empty() {
            api.nodes.get(node).filter(|node| node.ready)?;
        }
        let mut pod = api.pod(node, uid)?.clone();
        if pod.terminating {
            api.remove_pod(pod);
            return None;
        }
        let age = timestamp(api.now).as_second() - pod.created.as_second();
        let behaviour = match self.sick.contains(node) {
            _ if node.is_empty() => Behaviour::Unschedulable,
            true => Behaviour::CrashLoops,
            false => api.images.get(&pod.revision)?.behaviour,
        };
        let lifetime = match behaviour {
            Behaviour::Healthy | Behaviour::Errs => None,
            Behaviour::FailsAfter(life) | Behaviour::KillsNodeAfter(life) if age < life => {
                Some(api.now + life - age)
            }
            Behaviour::KillsNodeAfter(_) => {
                api.edit_node(node, |node| node.ready = false);
                return None;
            }
            Behaviour::NeverPulls => {
                if pod.trouble.replace("ImagePullBackOff".into()).is_none() {
                    api.put_pod(pod);
                }
                return None;
            }
            Behaviour::Unschedulable => {
                if pod.trouble.replace("Unschedulable".into()).is_none() {
                    api.put_pod(pod);
                }
                return None;
            }
            Behaviour::CrashLoops | Behaviour::FailsAfter(_) => return crash_loop(api, pod),
        };
        if pod.ready_since.is_none() {
            pod.ready_since = Some(timestamp(api.now + skew));
            pod.trouble = None;
            api.put_pod(pod);
        }
        lifetime
    }
}

fn crash_loop(api: &mut Api, mut pod: Pod) -> Option<Second> {
    if pod.restarts >= MOST_RESTARTS && pod.trouble.is_some() {
        return None;
    }
    pod.restarts += 1;
    pod.ready_since = None;
    pod.trouble = Some("CrashLoopBackOff".into());
    api.put_pod(pod);
    Some(api.now + RESTART_BACKOFF)
}

/// Kubernetes' node controller taints a node that is down, and marks its pods unready.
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
    if api.nodes.get(name).is_some_and(|node| !node.ready) {
        for mut pod in api.pods_on(name).to_vec() {
            if pod.ready_since.take().is_some() {
                api.put_pod(pod);
            }
        }
    }
}
