//! The kinds of bad change: what each needs beforehand, and how it is made.

use std::time::Duration;

use serde_json::{Value, json};

use super::side::Side;
use super::trial::{BAD_IMAGE, Trial};
use crate::cluster::Cluster;
use crate::kubelet::{Behaviour, SETTINGS_KEY};
use crate::manifests::{self, V1, V2, merged};
use crate::scenario::config::settings;

const NODES: usize = 20;
/// How many nodes join, or newly match.
const MORE_NODES: usize = 10;
/// The label of the nodes that the agent runs on before its selector is widened.
const POOL: &str = "example.com/pool";

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Change {
    BadImage,
    MissingImage,
    NodesJoin,
    EmptyPool,
    BadConfigMap,
    MistypedSelector,
    Flapping,
    LaterWebhook,
    BadSecret,
    FirstInstall,
    WiderSelector,
    EveryPodDeleted,
    Recreated,
}

impl Change {
    pub const ALL: [Self; 13] = [
        Self::BadImage,
        Self::MissingImage,
        Self::NodesJoin,
        Self::EmptyPool,
        Self::BadConfigMap,
        Self::MistypedSelector,
        Self::Flapping,
        Self::LaterWebhook,
        Self::BadSecret,
        Self::FirstInstall,
        Self::WiderSelector,
        Self::EveryPodDeleted,
        Self::Recreated,
    ];

    pub fn title(self) -> &'static str {
        match self {
            Self::BadImage => "A bad image",
            Self::MissingImage => "A missing image",
            Self::NodesJoin => "A bad image, while ten nodes join",
            Self::EmptyPool => "A bad image for an empty pool, which ten nodes then join",
            Self::BadConfigMap => "A bad ConfigMap",
            Self::MistypedSelector => "A mistyped `nodeSelector`",
            Self::Flapping => "An image that is ready for one second in four",
            Self::LaterWebhook => "A later webhook swaps in a bad image",
            Self::BadSecret => "A bad Secret",
            Self::FirstInstall => "A first install of a bad image",
            Self::WiderSelector => {
                "A wider selector, which takes in ten nodes where the agent crashes"
            }
            Self::EveryPodDeleted => "A bad image, from an operator that then deletes every pod",
            Self::Recreated => "A bad image, by deleting and re-creating the DaemonSet",
        }
    }

    /// Installs the agent, protects it, and makes one good release. A first install has only its nodes.
    pub fn prepare<'a>(self, cluster: &'a Cluster, side: &'a Side) -> Trial<'a> {
        let mut trial = Trial::new(cluster, side, format!("{self:?}").to_lowercase());
        trial.kubelets.image(BAD_IMAGE, self.behaviour());
        let nodes = trial.nodes.join(NODES);
        match self {
            Self::WiderSelector => {
                let in_pool = json!({"metadata": {"labels": {POOL: "first"}}});
                nodes
                    .iter()
                    .for_each(|node| trial.nodes.patch(node, in_pool.clone()));
                trial.join_unfit_nodes(MORE_NODES, self.behaviour());
            }
            Self::LaterWebhook => {
                let own = json!({"namespaceSelector": {"matchLabels": {"kubernetes.io/metadata.name": trial.namespace}}});
                trial.injector = Some(cluster.start_injector("zz-last", &own));
            }
            _ => {}
        }
        trial.apply(self.settings("good"));
        if self == Self::FirstInstall {
            return trial;
        }
        trial.apply(self.agent(&trial, V1));
        trial.await_only(NODES, V1);
        trial.protect();
        trial.apply(self.agent(&trial, V2));
        trial.await_only(NODES, V2);
        trial.await_released();
        if self == Self::EmptyPool {
            nodes.iter().for_each(|node| trial.nodes.leave(node));
            trial.await_only(0, V2);
        }
        trial
    }

    pub fn make(self, trial: &mut Trial<'_>) {
        let (good, bad) = (self.agent(trial, V2), self.agent(trial, BAD_IMAGE));
        let selecting = |agent, labels: Value| {
            merged(
                agent,
                json!({"spec": {"template": {"spec": {"nodeSelector": labels}}}}),
            )
        };
        match self {
            Self::BadImage | Self::MissingImage | Self::Flapping => trial.apply(bad),
            Self::NodesJoin => {
                trial.apply(bad);
                trial.await_first_bad_pod();
                trial.nodes.join(MORE_NODES);
            }
            Self::EmptyPool => {
                trial.apply(bad);
                trial.await_quiet();
                trial.nodes.join(MORE_NODES);
                trial.await_first_bad_pod();
            }
            Self::BadConfigMap | Self::BadSecret => {
                trial.apply(self.settings("bad"));
                trial.kubelets.reload_settings();
            }
            Self::MistypedSelector => {
                trial.apply(selecting(good, json!({"kubernetes.io/os": "linus"})))
            }
            Self::LaterWebhook => {
                trial
                    .injector
                    .as_ref()
                    .expect("a webhook")
                    .swap_image(BAD_IMAGE);
                trial.apply(merged(
                    good,
                    json!({"metadata": {"labels": {"team": "network"}}}),
                ));
            }
            Self::FirstInstall => {
                let is_protected = trial.protect_in_advance();
                trial.apply(bad);
                if !is_protected {
                    trial.protect();
                }
            }
            Self::WiderSelector => trial.apply(selecting(good, json!({POOL: null}))),
            Self::EveryPodDeleted => {
                trial.apply(bad);
                trial.try_to_delete_every_pod();
            }
            Self::Recreated => {
                trial.delete("/apis/apps/v1", "daemonsets/agent");
                trial.apply(bad);
            }
        }
    }

    fn behaviour(self) -> Behaviour {
        match self {
            Self::MissingImage => Behaviour::ImagePullBackOff,
            Self::Flapping => Behaviour::Flapping,
            _ => Behaviour::CrashAfter(Duration::from_secs(3)),
        }
    }

    /// The ConfigMap or the Secret that the agent mounts.
    fn settings(self, value: &str) -> Value {
        match self {
            Self::BadSecret => {
                json!({"apiVersion": "v1", "kind": "Secret", "metadata": {"name": "settings"}, "stringData": {SETTINGS_KEY: value}})
            }
            _ => settings("settings", value),
        }
    }

    /// The agent's manifest, with Kubernetes' default strategy of one node at a time.
    fn agent(self, trial: &Trial<'_>, image: &str) -> Value {
        let mut agent = manifests::agent(&trial.namespace, image, &json!({}));
        let pod = &mut agent["spec"]["template"]["spec"];
        let source = match self {
            Self::BadSecret => json!({"secret": {"secretName": "settings"}}),
            _ => json!({"configMap": {"name": "settings"}}),
        };
        manifests::mount_settings(pod, source);
        if self == Self::WiderSelector {
            pod["nodeSelector"][POOL] = "first".into();
        }
        agent
    }
}
