//! The connection to the cluster, and the reads and writes that verbs share.

use std::path::PathBuf;
use std::time::{Duration, Instant};

use anyhow::{Context, Result, ensure};
use kube::api::{ListParams, Patch};
use kube::config::Kubeconfig;
use kube::runtime::watcher;
use kube::{Client, Config};
use serde::de::{DeserializeOwned, IgnoredAny};
use serde_json::{Value, json};
use tranche_api::{Kind, Rollout, SignalKind, WorkloadRef};
use tranche_client::collection::Collection;
use tranche_client::connection;
use tranche_client::lean::api;
use tranche_client::reflector::{Reflector, Watched};
use tranche_planner::objects::{Node, Pod, Revision, Store, Workload};
use tranche_protocol::{names, selection};

pub use tranche_client::collection::is_status;

#[derive(Clone, clap::Args)]
pub struct Connection {
    /// The namespace [default: the context's]
    #[arg(short, long, global = true)]
    pub namespace: Option<String>,
    /// The kubeconfig context. For list, it can be repeated
    #[arg(long = "context", global = true, value_name = "CONTEXT")]
    pub contexts: Vec<String>,
    /// The kubeconfig file
    #[arg(long, global = true)]
    kubeconfig: Option<PathBuf>,
    /// The user to impersonate
    #[arg(long = "as", global = true, value_name = "USER")]
    as_user: Option<String>,
    /// A group to impersonate; it can be repeated
    #[arg(long, global = true, value_name = "GROUP", requires = "as_user")]
    as_group: Vec<String>,
}

impl Connection {
    /// The flags that chose the cluster, with their values.
    pub fn cluster_flags(&self) -> impl Iterator<Item = (&'static str, String)> {
        let context = self.contexts.first().filter(|_| self.contexts.len() == 1);
        let file = self
            .kubeconfig
            .iter()
            .map(|path| ("--kubeconfig", path.display().to_string()));
        file.chain(context.map(|name| ("--context", name.clone())))
    }

    /// The same connection, to this context alone.
    pub fn to(&self, context: &str) -> Self {
        Self {
            contexts: vec![context.into()],
            ..self.clone()
        }
    }

    /// The name of every context in the kubeconfig.
    pub fn all_contexts(&self) -> Result<Vec<String>> {
        let kubeconfig = self
            .kubeconfig
            .as_ref()
            .map_or_else(Kubeconfig::read, Kubeconfig::read_from)?;
        Ok(kubeconfig.contexts.into_iter().map(|it| it.name).collect())
    }

    pub async fn open(&self) -> Result<Session> {
        ensure!(
            self.contexts.len() <= 1,
            "only list takes several contexts; give --context once"
        );
        let mut config = self.configure().await?;
        if config
            .auth_info
            .auth_provider
            .as_ref()
            .is_some_and(|provider| provider.name == "oidc")
        {
            self.renew_login();
            config = self.configure().await?;
        }
        if self.as_user.is_some() {
            config.auth_info.impersonate.clone_from(&self.as_user);
            config.auth_info.impersonate_groups = Some(self.as_group.clone());
        }
        config.connect_timeout = Some(Duration::from_secs(10));
        let namespace = self
            .namespace
            .clone()
            .unwrap_or_else(|| config.default_namespace.clone());
        Ok(Session {
            client: config.try_into()?,
            namespace,
        })
    }

    async fn configure(&self) -> Result<Config> {
        let kubeconfig = self
            .kubeconfig
            .as_ref()
            .map(Kubeconfig::read_from)
            .transpose()?;
        Ok(connection::configure(kubeconfig, self.contexts.first().cloned()).await?)
    }

    /// Has `kubectl` refresh an expired OIDC token, and save it. `kube` would refresh it without
    /// saving, and an issuer that takes each refresh token once would then lock `kubectl` out.
    fn renew_login(&self) {
        let mut kubectl = std::process::Command::new("kubectl");
        kubectl.args(["get", "--raw=/version", "--request-timeout=10s"]);
        if let Some(path) = &self.kubeconfig {
            kubectl.arg("--kubeconfig").arg(path);
        }
        if let Some(context) = self.contexts.first() {
            kubectl.args(["--context", context]);
        }
        // If this fails, our own first request says why.
        kubectl.output().ok();
    }
}

/// How long a verb waits for the controller to answer a change.
pub const CONTROLLER_REPLY_TIMEOUT: Duration = Duration::from_secs(10);

pub struct Session {
    pub client: Client,
    pub namespace: String,
}

/// A workload with its own revisions and pods.
pub struct Family {
    pub workload: Workload,
    pub revisions: Store<Revision>,
    pub pods: Store<Pod>,
}

impl Session {
    /// The same connection, for another namespace.
    pub fn in_namespace(&self, namespace: &str) -> Self {
        Self {
            client: self.client.clone(),
            namespace: namespace.into(),
        }
    }

    pub fn collection(&self, namespace: Option<&str>, api_version: &str, kind: &str) -> Collection {
        Collection::new(&self.client, namespace, api_version, kind)
    }

    pub fn nodes(&self) -> Collection {
        self.collection(None, "v1", "Node")
    }

    /// The objects that are named for the controller, in each namespace that has one.
    pub async fn of_controller(&self, api_version: &str, kind: &str) -> kube::Result<Vec<Value>> {
        let named = ListParams::default().fields("metadata.name=tranche-controller");
        self.collection(None, api_version, kind).list(named).await
    }

    pub async fn leases(&self) -> kube::Result<Vec<Value>> {
        self.of_controller("coordination.k8s.io/v1", "Lease").await
    }

    /// Watches a resource in this session's namespace.
    pub fn reflector<T: Watched>(
        &self,
        api_version: &str,
        kind: &str,
        config: watcher::Config,
    ) -> Reflector<T> {
        Reflector::new(
            api(&self.client, Some(&self.namespace), api_version, kind),
            config,
        )
    }

    pub fn follow(&self, rollout: &str) -> Reflector<Rollout> {
        self.reflector(
            names::API_VERSION,
            "Rollout",
            watcher::Config::default().fields(&format!("metadata.name={rollout}")),
        )
    }

    pub fn follow_nodes(&self) -> Reflector<Node> {
        Reflector::new(
            api(&self.client, None, "v1", "Node"),
            watcher::Config::default(),
        )
    }

    /// A resource in this session's namespace.
    pub fn local(&self, api_version: &str, kind: &str) -> Collection {
        self.collection(Some(&self.namespace), api_version, kind)
    }

    pub fn rollouts(&self) -> Collection {
        self.rollouts_in(Some(&self.namespace))
    }

    /// The Rollouts of one namespace, or of all.
    pub fn rollouts_in(&self, namespace: Option<&str>) -> Collection {
        self.collection(namespace, names::API_VERSION, "Rollout")
    }

    pub fn workloads(&self, subject: &WorkloadRef) -> Collection {
        self.local(&subject.api_version, subject.kind.name())
    }

    /// The workloads of one kind. A custom one has none if it is not installed, or we may not list it.
    pub async fn all_of<T: DeserializeOwned>(
        &self,
        kind: Kind,
        namespace: Option<&str>,
        params: ListParams,
    ) -> kube::Result<Vec<T>> {
        match self
            .collection(namespace, kind.api_version(), kind.name())
            .list(params)
            .await
        {
            Err(error)
                if !Kind::ALL.contains(&kind)
                    && (is_status(&error, 404) || is_status(&error, 403)) =>
            {
                Ok(Vec::new())
            }
            listed => listed,
        }
    }

    pub fn revisions(&self, subject: &WorkloadRef) -> Collection {
        self.local("apps/v1", subject.kind.revisions())
    }

    pub async fn rollout(&self, name: &str) -> Result<Rollout> {
        self.rollouts().get(name).await.with_context(|| {
            format!(
                "cannot read the Rollout {name} in namespace {} (`kubectl tranche list -A` shows them all)",
                self.namespace
            )
        })
    }

    /// The name of the Rollout that a user means by `name`. If no Rollout has that name, it is the one that a policy keeps
    /// for the workload of that name.
    pub async fn resolve(&self, name: &str) -> String {
        let is_absent = !name.contains('/')
            && self
                .rollouts()
                .get::<IgnoredAny>(name)
                .await
                .is_err_and(|it| is_status(&it, 404));
        if !is_absent {
            return name.into();
        }
        // Any error is met again, and reported, when the Rollout is read.
        let listed: Vec<Rollout> = self
            .rollouts()
            .list(ListParams::default().labels(names::POLICY_LABEL))
            .await
            .unwrap_or_default();
        let mut kept = listed
            .into_iter()
            .filter(|it| it.spec.workload_ref.name == name);
        match (kept.next(), kept.next()) {
            (Some(only), None) => only.metadata.name,
            (None, _) => self
                .rollout_of_a_first_install(name)
                .await
                .unwrap_or(name.into()),
            _ => name.into(),
        }
    }

    /// A new DaemonSet is held a moment before its Rollout is written, so this waits for that.
    async fn rollout_of_a_first_install(&self, name: &str) -> Option<String> {
        let workload = self
            .workload(&WorkloadRef::new(Kind::DaemonSet, name))
            .await
            .ok()?;
        workload.hold?.ok().filter(|it| it.first_install)?;
        let (kept, deadline) = (
            selection::rollout_name("DaemonSet", name),
            Instant::now() + CONTROLLER_REPLY_TIMEOUT,
        );
        while self.rollouts().get::<IgnoredAny>(&kept).await.is_err() && Instant::now() < deadline {
            tokio::time::sleep(Duration::from_millis(200)).await;
        }
        Some(kept)
    }

    /// The caller's user name. A proxy in front of the cluster may not tell it.
    pub async fn user_name(&self) -> Option<String> {
        let reviews = self.collection(None, "authentication.k8s.io/v1", "SelfSubjectReview");
        let review: Value = reviews.create(&json!({})).await.ok()?;
        review["status"]["userInfo"]["username"]
            .as_str()
            .map(String::from)
    }

    /// The objects of one of Tranche's kinds that belong to no namespace. There are none for a user who may not list them.
    pub async fn cluster_wide<T: DeserializeOwned>(&self, kind: &str) -> kube::Result<Vec<T>> {
        match self
            .collection(None, names::API_VERSION, kind)
            .list(ListParams::default())
            .await
        {
            Err(error) if is_status(&error, 403) || is_status(&error, 404) => Ok(Vec::new()),
            listed => listed,
        }
    }

    /// The Rollout as soon as it `holds`, or as it is after `patience`.
    pub async fn rollout_once(
        &self,
        name: &str,
        patience: Duration,
        holds: impl Fn(&Rollout) -> bool,
    ) -> Result<Rollout> {
        let deadline = Instant::now() + patience;
        loop {
            let rollout = self.rollout(name).await?;
            if holds(&rollout) || Instant::now() > deadline {
                return Ok(rollout);
            }
            tokio::time::sleep(Duration::from_millis(200)).await;
        }
    }

    /// The annotations that give a signal for `target`, in the caller's name.
    pub async fn sign(&self, kind: SignalKind, target: &str) -> Value {
        let signed = self
            .user_name()
            .await
            .map(|user| format!("{target} {user}"));
        json!({kind.annotation(): target, kind.author_annotation(): signed})
    }

    /// Annotates a Rollout, in the caller's name. The value names what it is for, so it needs no precondition.
    pub async fn signal(&self, name: &str, kind: SignalKind, target: &str) -> Result<()> {
        let annotations = self.sign(kind, target).await;
        let patch = Patch::Merge(json!({"metadata": {"annotations": annotations}}));
        self.rollouts()
            .patch::<Value>(name, names::PLUGIN_MANAGER, &patch)
            .await?;
        Ok(())
    }

    pub async fn workload(&self, subject: &WorkloadRef) -> kube::Result<Workload> {
        self.workloads(subject).get(&subject.name).await
    }

    pub async fn family(&self, subject: &WorkloadRef) -> Result<Family> {
        let workload = self.workload(subject).await?;
        let selected = ListParams::default().labels(&workload.selector.to_string());
        let owned = |owner: &Option<String>| owner.as_ref() == Some(&workload.uid);
        let revisions: Vec<Revision> = self.revisions(subject).list(selected.clone()).await?;
        let pods: Vec<Pod> = self.local("v1", "Pod").list(selected).await?;
        let revisions: Store<_> = revisions
            .into_iter()
            .filter(|revision| owned(&revision.owner))
            .collect();
        let in_a_set = |pod: &Pod| {
            revisions
                .iter()
                .any(|revision| pod.owner.as_ref() == Some(&revision.uid))
        };
        let pods = pods
            .into_iter()
            .filter(|pod| owned(&pod.owner) || in_a_set(pod))
            .collect();
        Ok(Family {
            workload,
            revisions,
            pods,
        })
    }
}

/// Runs `attempt`, which reads and then writes with a precondition, until it meets no conflict.
pub async fn until_unconflicted<T>(attempt: impl AsyncFn() -> Result<T>) -> Result<T> {
    const RETRIES: usize = 30;
    for _ in 0..RETRIES {
        match attempt().await {
            Err(error) if is_status(error.as_ref(), 409) => {}
            outcome => return outcome,
        }
    }
    attempt().await
}
