//! How a scenario tells its pods to behave.

use std::collections::{BTreeSet, HashMap};
use std::net::IpAddr;
use std::sync::{Arc, Mutex};

use tokio::sync::{Semaphore, watch};

use super::behaviour::{Behaviour, Script};
use crate::api::Api;

pub(super) const CONCURRENT_REQUESTS: usize = 32;

/// The kubelets of one scenario's nodes. A behaviour applies at once, to running pods too.
/// A pod's own comes before its node's, and that before its image's.
#[derive(Clone)]
pub struct Kubelets {
    pub(super) api: Api,
    pub(super) script: watch::Sender<Script>,
    pub(super) requests: Arc<Semaphore>,
    /// The UIDs of the pods that have read each value.
    pub(super) readers: Arc<Mutex<HashMap<String, BTreeSet<String>>>>,
}

impl Kubelets {
    pub(crate) fn new(api: &Api) -> Self {
        Self {
            api: api.clone(),
            script: watch::Sender::default(),
            readers: Arc::default(),
            requests: Arc::new(Semaphore::new(CONCURRENT_REQUESTS)),
        }
    }

    /// Sets how every pod with this image behaves.
    pub fn image(&self, image: &str, behaviour: Behaviour) {
        self.script.send_modify(|script| {
            script.images.insert(image.into(), behaviour);
        });
    }

    /// Sets how every pod on this node behaves.
    pub fn node(&self, node: &str, behaviour: Behaviour) {
        self.script.send_modify(|script| {
            script.nodes.insert(node.into(), behaviour);
        });
    }

    /// Sets how one pod behaves, and not its replacement.
    pub fn pod(&self, pod: &str, behaviour: Behaviour) {
        self.script.send_modify(|script| {
            script.pods.insert(pod.into(), behaviour);
        });
    }

    /// Gives every later pod this IP, so that one server can answer for them all.
    pub fn report_ip(&self, ip: IpAddr) {
        self.script.send_modify(|script| script.pod_ip = Some(ip));
    }

    /// Has every pod read its settings again, as an agent does that watches its files.
    pub fn reload_settings(&self) {
        self.script.send_modify(|script| script.reloads += 1);
    }

    /// The UID of each pod that has read this value as its setting.
    pub fn readers_of(&self, value: &str) -> BTreeSet<String> {
        self.readers
            .lock()
            .unwrap()
            .get(value)
            .cloned()
            .unwrap_or_default()
    }

    pub(crate) fn add_nodes(&self, nodes: &[String]) {
        let healthy = nodes.iter().map(|node| (node.clone(), Behaviour::Healthy));
        self.script
            .send_modify(|script| script.nodes.extend(healthy));
    }

    pub(crate) fn remove_node(&self, node: &str) {
        self.script.send_modify(|script| {
            script.nodes.remove(node);
        });
    }
}
