//! Simulated kubelets, with the scheduler's part too: they bind pods, run them and remove them.

mod behaviour;
mod kubelets;
mod pod;
mod settings;
mod status;

use std::collections::HashMap;

use tokio::sync::watch;

use crate::api;
use crate::follow::Change;
use crate::runtime::Task;

pub use behaviour::Behaviour;
pub use kubelets::Kubelets;
pub use settings::{SETTINGS_KEY, SETTINGS_VOLUME};
pub(crate) use status::now;

impl Kubelets {
    /// What to feed the pod watch to. It keeps one task for each pod.
    pub(crate) fn driver(&self) -> impl FnMut(&Change) + Send + use<> {
        let kubelets = self.clone();
        let mut running: HashMap<String, (watch::Sender<bool>, Task)> = HashMap::new();
        move |change| {
            let Some(object) = change.object else {
                running.remove(change.uid);
                return;
            };
            let deleted = object["metadata"]["deletionTimestamp"].is_string();
            if let Some((terminating, _)) = running.get(change.uid) {
                terminating.send_if_modified(|was| std::mem::replace(was, deleted) != deleted);
            } else if !api::is_gated(object) {
                let (terminating, receiver) = watch::channel(deleted);
                let task = Task::spawn(pod::Pod::new(&kubelets, object).run(receiver));
                running.insert(change.uid.into(), (terminating, task));
            }
        }
    }
}
