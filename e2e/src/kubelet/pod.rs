//! One pod's life, from binding to removal.

use std::time::{Duration, Instant};

use http::Method;
use serde_json::{Value, json};
use tokio::sync::watch;

use super::behaviour::Behaviour;
use super::kubelets::Kubelets;
use super::settings::Source;
use super::status::{self, State};
use crate::api::{self, items, text};

const RESTART_EVERY: Duration = Duration::from_secs(1);
const RETRY_AFTER: Duration = Duration::from_millis(200);

pub struct Pod {
    kubelets: Kubelets,
    path: String,
    name: String,
    uid: String,
    containers: Vec<String>,
    images: Vec<String>,
    node: Option<String>,
    bound: bool,
    settings: Option<Source>,
    /// The script's count of reloads when it last read its settings.
    read_at: Option<u64>,
    misconfigured: bool,
    /// For the pod of a Job, its exit code if nothing goes wrong.
    exit: Option<u8>,
    created: Instant,
    reported: Option<(State, Instant)>,
}

impl Pod {
    pub fn new(kubelets: &Kubelets, pod: &Value) -> Self {
        let (metadata, containers) = (&pod["metadata"], items(&pod["spec"]["containers"]));
        let each = |field: &str| {
            containers
                .iter()
                .map(|container| text(&container[field]).into())
                .collect()
        };
        let name = text(&metadata["name"]);
        Self {
            settings: Source::of(pod),
            read_at: None,
            misconfigured: false,
            exit: (pod["spec"]["restartPolicy"] == "Never").then(|| {
                match pod["spec"]["containers"][0]["command"][0] == "/dev/null" {
                    true => status::NOT_A_PROGRAM,
                    false => 0,
                }
            }),
            kubelets: kubelets.clone(),
            path: format!(
                "/api/v1/namespaces/{}/pods/{name}",
                text(&metadata["namespace"])
            ),
            name: name.into(),
            uid: text(&metadata["uid"]).into(),
            containers: each("name"),
            images: each("image"),
            node: api::node_of(pod).map(Into::into),
            bound: pod["spec"]["nodeName"].is_string(),
            created: Instant::now(),
            reported: None,
        }
    }

    pub async fn run(mut self, mut terminating: watch::Receiver<bool>) {
        let mut script = self.kubelets.script.subscribe();
        loop {
            let deleted = *terminating.borrow_and_update();
            let again = self.sync(deleted).await.unwrap_or(Some(RETRY_AFTER));
            tokio::select! {
                Ok(()) = terminating.changed() => {}
                Ok(()) = script.changed() => {}
                () = tokio::time::sleep(again.unwrap_or_default()), if again.is_some() => {}
                else => return,
            }
        }
    }

    /// Does what the pod's behaviour asks for now, and says when to look again.
    async fn sync(&mut self, terminating: bool) -> kube::Result<Option<Duration>> {
        if self.node.is_none() {
            self.node = self.kubelets.script.borrow().any_node();
        }
        let Some(node) = self.node.clone() else {
            return Ok(None);
        };
        let behaviour = self
            .kubelets
            .script
            .borrow()
            .behaviour(&self.name, &node, &self.images);
        match behaviour {
            // Kubernetes collects the pods of a deleted node too, but only after a minute.
            None => self.remove().await?,
            Some(Behaviour::Silent) => self.bind(&node).await?,
            Some(Behaviour::StuckTerminating) if terminating => {}
            Some(behaviour) if terminating && behaviour != Behaviour::Dead => self.remove().await?,
            Some(Behaviour::Unschedulable) if !self.bound => {
                self.report(State::Unschedulable).await?
            }
            Some(behaviour) => {
                self.bind(&node).await?;
                let (state, again) = match self.read_settings().await? {
                    false => (State::Creating, Some(RETRY_AFTER)),
                    true if self.misconfigured => self.state(Behaviour::CrashLoop),
                    true => self.state(behaviour),
                };
                let state = match (self.exit, state) {
                    (Some(0), State::Crashed { .. }) => State::Exited(7),
                    (Some(code), State::Ready | State::Crashed { .. }) => State::Exited(code),
                    _ => state,
                };
                self.report(state).await?;
                return Ok(again);
            }
        }
        Ok(None)
    }

    /// Whether its volume could be mounted.
    async fn read_settings(&mut self) -> kube::Result<bool> {
        let reloads = Some(self.kubelets.script.borrow().reloads);
        let Some(source) = self.settings.as_ref().filter(|_| self.read_at != reloads) else {
            return Ok(true);
        };
        let Some(value) = source.read(&self.kubelets.api).await? else {
            return Ok(self.read_at.is_some());
        };
        (self.read_at, self.misconfigured) = (reloads, value == "bad");
        let mut readers = self.kubelets.readers.lock().unwrap();
        readers.entry(value).or_default().insert(self.uid.clone());
        Ok(true)
    }

    fn state(&self, behaviour: Behaviour) -> (State, Option<Duration>) {
        let age = self.created.elapsed();
        match (behaviour, self.reported) {
            (_, Some((ended @ (State::Rejected | State::Evicted | State::Exited(_)), _))) => {
                (ended, None)
            }
            (
                Behaviour::Slow(_)
                | Behaviour::ConfigMissing
                | Behaviour::RegistryDown
                | Behaviour::TurnedAway,
                Some((State::Ready, _)),
            ) => (State::Ready, None),
            (Behaviour::RegistryDown, _) => (State::RegistryDown, None),
            (Behaviour::TurnedAway, _) => (State::Rejected, None),
            (Behaviour::Disrupted, _) => (State::Evicted, None),
            (Behaviour::CrashAfter(life), _) => {
                let restarts = age.div_duration_f64(life) as u32;
                let state = match restarts.into() {
                    0 => State::Ready,
                    restarts => State::Restarted { restarts },
                };
                (state, Some((life * (restarts + 1)).saturating_sub(age)))
            }
            (Behaviour::Flapping, _) => {
                let state = match age.as_secs() % 4 {
                    0 => State::Ready,
                    _ => State::Unready,
                };
                (state, Some(Duration::from_secs(age.as_secs() + 1) - age))
            }
            (Behaviour::Slow(delay), _) if age < delay => (State::Creating, Some(delay - age)),
            (Behaviour::ConfigMissing, _) => (State::Unconfigured, None),
            (Behaviour::Unready, _) => (State::Unready, None),
            (Behaviour::ImagePullBackOff, _) => (State::PullFailing, None),
            (Behaviour::CrashLoop, Some((State::Crashed { restarts }, at))) => {
                let restarts = restarts + u64::from(at.elapsed() >= RESTART_EVERY);
                (State::Crashed { restarts }, Some(RESTART_EVERY))
            }
            (Behaviour::CrashLoop, _) => (State::Crashed { restarts: 1 }, Some(RESTART_EVERY)),
            (Behaviour::Dead, _) => (State::Lost, None),
            _ => (State::Ready, None),
        }
    }

    async fn bind(&mut self, node: &str) -> kube::Result<()> {
        if !self.bound {
            let binding = json!({"metadata": {"name": self.name, "uid": self.uid}, "target": {"kind": "Node", "name": node}});
            self.send(Method::POST, "/binding", api::JSON, binding)
                .await?;
            self.bound = true;
        }
        Ok(())
    }

    async fn report(&mut self, state: State) -> kube::Result<()> {
        if self.reported.is_none_or(|(reported, _)| reported != state) {
            let mut status = status::patch(state, &self.containers, &self.images);
            if let Some(ip) = self.kubelets.script.borrow().pod_ip {
                status["podIP"] = json!(ip);
            }
            let patch = json!({"metadata": {"uid": self.uid}, "status": status});
            self.send(Method::PATCH, "/status", api::STRATEGIC, patch)
                .await?;
            self.reported = Some((state, Instant::now()));
        }
        Ok(())
    }

    async fn remove(&self) -> kube::Result<()> {
        let options = json!({"gracePeriodSeconds": 0, "preconditions": {"uid": self.uid}});
        self.send(Method::DELETE, "", api::JSON, options).await
    }

    /// A pod that is gone, or that an earlier try already bound, is no failure.
    async fn send(
        &self,
        method: Method,
        subresource: &str,
        content_type: &str,
        body: Value,
    ) -> kube::Result<()> {
        let _turn = self.kubelets.requests.acquire().await;
        let path = format!("{}{subresource}", self.path);
        match self
            .kubelets
            .api
            .send(method, &path, content_type, &body)
            .await
        {
            Err(error) if !matches!(api::code(&error), Some(404 | 409)) => Err(error),
            _ => Ok(()),
        }
    }
}
