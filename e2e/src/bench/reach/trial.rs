//! One agent on its own fleet of nodes, and what a user can do to it.

use std::sync::{Arc, Mutex, MutexGuard};

use serde_json::{Value, json};

use super::census::{Census, Reach};
use super::side::{Side, TRIAL_TIMEOUT};
use crate::api::{self, code};
use crate::cluster::Cluster;
use crate::follow::follow;
use crate::injector::Injector;
use crate::kubelet::{Behaviour, Kubelets};
use crate::nodes::Nodes;
use crate::runtime::Task;
use crate::{chart, wait};

/// The image of every bad change that has one. Each kind of change says how it behaves.
pub const BAD_IMAGE: &str = "registry.example/agent:bad";

pub struct Trial<'a> {
    pub namespace: String,
    pub nodes: Nodes,
    pub kubelets: Kubelets,
    pub cluster: &'a Cluster,
    pub injector: Option<Injector>,
    side: &'a Side,
    census: Arc<Mutex<Census>>,
    refused: bool,
    _pods: Task,
    _awake: Option<Task>,
}

impl<'a> Trial<'a> {
    /// Makes the namespace, with no node yet.
    pub fn new(cluster: &'a Cluster, side: &'a Side, namespace: String) -> Self {
        let api = cluster.api();
        chart::store(
            api,
            &json!({"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": namespace}}),
        );
        let (kubelets, census) = (Kubelets::new(api), Arc::new(Mutex::new(Census::new())));
        let (mut drive, counting) = (kubelets.driver(), census.clone());
        let pods = follow(
            api,
            format!("/api/v1/namespaces/{namespace}/pods?"),
            move |change| {
                // A pod of pre-flight has the new image too, and never runs its program. Nor does a gated pod.
                let of_a_job = |pod: &Value| pod["metadata"]["ownerReferences"][0]["kind"] == "Job";
                if !change
                    .object
                    .is_some_and(|pod| of_a_job(pod) || api::is_gated(pod))
                {
                    counting.lock().unwrap().note(change.uid, change.object);
                }
                drive(change);
            },
        );
        Self {
            _awake: side.keep_awake(cluster, &namespace),
            nodes: Nodes::new(api, &kubelets, &namespace),
            namespace,
            kubelets,
            cluster,
            injector: None,
            side,
            census,
            refused: false,
            _pods: pods,
        }
    }

    fn census(&self) -> MutexGuard<'_, Census> {
        self.census.lock().unwrap()
    }

    /// Applies an object in the namespace, as a GitOps tool does. An admission check may refuse it.
    pub fn apply(&mut self, mut object: Value) {
        object["metadata"]["namespace"] = self.namespace.as_str().into();
        let api = self.cluster.api();
        match api.apply(&api::path_of(api, &object), &object) {
            Err(error) if matches!(code(&error), Some(400 | 403 | 422)) => {
                eprintln!("{}: {error}", self.namespace);
                self.refused = true;
            }
            outcome => drop(outcome.expect("apply a manifest")),
        }
    }

    /// Deletes something in the namespace, given the part of its path before and after that.
    pub fn delete(&self, group: &str, rest: &str) {
        let path = format!("{group}/namespaces/{}/{rest}", self.namespace);
        self.cluster.api().delete(&path).expect(&path);
    }

    /// Deletes the agent's pods as a collection, as an operator does. An admission check may refuse that.
    pub fn try_to_delete_every_pod(&self) {
        let path = format!(
            "/api/v1/namespaces/{}/pods?labelSelector=app.kubernetes.io/name%3Dagent",
            self.namespace
        );
        match self.cluster.api().delete(&path) {
            Err(error) if code(&error) == Some(403) => eprintln!("{}: {error}", self.namespace),
            outcome => drop(outcome.expect(&path)),
        }
    }

    /// Adds nodes that are not meant to have the agent, and on which any pod behaves like this.
    pub fn join_unfit_nodes(&self, count: usize, behaviour: Behaviour) {
        for node in self.nodes.join(count) {
            self.kubelets.node(&node, behaviour);
            self.census().unfit.insert(node);
        }
    }

    pub fn protect(&self) {
        self.side.protect(self.cluster, &self.namespace);
    }

    /// Protects the agent before it exists, if this side can. Says whether it can.
    pub fn protect_in_advance(&self) -> bool {
        self.side.protect_in_advance(self.cluster, &self.namespace)
    }

    /// Waits until so many nodes have a working pod of `image`, and there is no other pod.
    pub fn await_only(&self, nodes: usize, image: &str) {
        let what = format!("{nodes} pods of {image} in {}", self.namespace);
        wait::within(TRIAL_TIMEOUT, &what, || {
            assert!(!self.refused, "a good manifest was refused");
            (self.census().count(image) == (nodes, nodes)).then_some(())
        });
    }

    pub fn await_released(&self) {
        self.side.await_released(self.cluster, &self.namespace);
    }

    pub fn begin_counting(&self) {
        self.census().begin_again();
    }

    pub fn await_first_bad_pod(&self) {
        wait::until("a bad pod", || self.reach().ran > 0);
    }

    /// Waits until no pod has been created or removed for longer than a pause.
    pub fn await_quiet(&self) {
        self.await_quiet_and(|| true);
    }

    /// Waits until nothing more will happen unless a person acts.
    pub fn await_rest(&self) {
        self.await_quiet_and(|| !self.side.may_go_on(self.cluster, &self.namespace));
    }

    fn await_quiet_and(&self, holds: impl Fn() -> bool) {
        let is_quiet = || self.census().last_turnover.elapsed() > self.side.quiet();
        wait::within(
            TRIAL_TIMEOUT,
            &format!("{} to come to rest", self.namespace),
            || (is_quiet() && holds()).then_some(()),
        );
    }

    pub fn reach(&self) -> Reach {
        self.census()
            .reach(BAD_IMAGE, &self.kubelets.readers_of("bad"))
    }

    pub fn reach_of_removal(&self) -> Reach {
        self.census().reach_of_removal()
    }

    pub fn response(&self) -> &'static str {
        match self.refused {
            true => "refused the write",
            false => self.side.response(self.cluster, &self.namespace),
        }
    }
}
