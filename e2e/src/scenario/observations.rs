//! What a user can see. Each call reads the API server afresh.

use serde_json::Value;

use super::Scenario;
use crate::api::text;
use crate::workload::Workload;
use crate::{follow, wait};

impl Scenario {
    pub fn daemon_set(&self) -> Value {
        self.api()
            .get(&self.daemon_set_path())
            .expect("read the DaemonSet")
    }

    pub fn workload(&self) -> Value {
        self.api()
            .get(&self.workload_path())
            .expect("read the workload")
    }

    pub fn rollout(&self) -> Value {
        self.api()
            .get(&self.rollout_path(&self.rollout_name))
            .expect("read the Rollout")
    }

    /// The Rollout's status.
    pub fn status(&self) -> Value {
        self.rollout()["status"].take()
    }

    /// The image in the workload's template.
    pub fn image(&self) -> String {
        text(&self.workload()["spec"]["template"]["spec"]["containers"][0]["image"]).into()
    }

    /// The workload's stored strategy.
    pub fn strategy(&self) -> Value {
        let field = match self.kind {
            Workload::Deployment => "strategy",
            _ => "updateStrategy",
        };
        self.workload()["spec"][field].take()
    }

    /// Whether the workload is in the held form, with a saved strategy and the opt-in label.
    pub fn is_held(&self) -> bool {
        let workload = self.workload();
        self.kind.is_held_form(&workload["spec"])
            && workload["metadata"]["annotations"]["tranche.dev/hold"].is_string()
            && workload["metadata"]["labels"]["tranche.dev/rollout"].is_string()
    }

    /// The names of Tranche's annotations on the workload.
    pub fn our_annotations(&self) -> Vec<String> {
        let workload = self.workload();
        let annotations = workload["metadata"]["annotations"]
            .as_object()
            .into_iter()
            .flatten();
        annotations
            .map(|(name, _)| name.clone())
            .filter(|name| name.starts_with("tranche.dev/"))
            .collect()
    }

    /// The pods that are not terminating.
    pub fn pods(&self) -> Vec<Value> {
        let path = self.path("/api/v1", "pods?labelSelector=!tranche.dev/job");
        let mut pods = self.api().list(&path);
        pods.retain(|pod| pod["metadata"]["deletionTimestamp"].is_null());
        pods
    }

    pub fn pods_with(&self, image: &str) -> Vec<Value> {
        let mut pods = self.pods();
        pods.retain(|pod| pod["spec"]["containers"][0]["image"] == image);
        pods
    }

    /// How many pods have this image.
    pub fn count(&self, image: &str) -> usize {
        self.pods_with(image).len()
    }

    /// The events about objects of one kind, oldest first.
    pub fn events(&self, kind: &str) -> Vec<Value> {
        let path = format!("events?fieldSelector=regarding.kind%3D{kind}");
        let mut events = self.api().list(&self.path("/apis/events.k8s.io/v1", &path));
        events.sort_by_key(|event| (text(&event["eventTime"]).to_owned(), follow::version(event)));
        events
    }

    /// The controller's writes in the namespace so far, as verb and path.
    pub fn controller_writes(&self) -> Vec<String> {
        self.cluster.audit.writes(&self.namespace)
    }

    /// The status code of each of the controller's requests to create this resource.
    pub fn controller_creations(&self, resource: &str) -> Vec<u64> {
        self.cluster.audit.creations(&self.namespace, resource)
    }

    /// The hash of the workload's template, once it has been given one.
    pub fn revision(&self) -> String {
        wait::value("the template to be recorded", || {
            let workload = Some(self.workload())
                .filter(|it| it["status"]["observedGeneration"] == it["metadata"]["generation"])?;
            self.kind.current_hash(&workload, &self.revisions())
        })
    }
}
