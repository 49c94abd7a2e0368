//! A model of OpenKruise's CloneSet controller: it recreates pods down to the partition, within
//! `maxUnavailable`. It has no surge and no update in place.
//!
//! `TRANCHE_E2E_KRUISE` names a program to run in its place, which installs OpenKruise in the cluster
//! of `KUBECONFIG` and then runs its manager.

use std::hash::{DefaultHasher, Hash, Hasher};
use std::path::Path;
use std::time::Duration;

use http::Method;
use serde_json::{Value, json};

use crate::api::{Api, JSON, MERGE, condition, items, text};
use crate::chart;
use crate::control_plane::ControlPlane;
use crate::process::Process;
use crate::runtime::Task;

const ALL: &str = "/apis/apps.kruise.io/v1alpha1/clonesets";
const REVISION: &str = "controller-revision-hash";

pub struct CloneSets {
    _model: Option<Task>,
    _real: Option<Process>,
}

impl CloneSets {
    pub fn start(plane: &ControlPlane) -> Self {
        let api = plane.api.clone();
        if let Ok(program) = std::env::var("TRANCHE_E2E_KRUISE") {
            let mut real = Process::start(
                &plane.command(Path::new(&program)),
                &plane.scratch.path("kruise.log"),
            );
            real.await_ready(|| api.get("/api/v1/namespaces/kruise-is-ready").is_ok());
            return Self {
                _model: None,
                _real: Some(real),
            };
        }
        let crd = serde_saphyr::from_str(include_str!("../fixtures/clone-set.yaml"));
        chart::store(&api, &crd.expect("read the CloneSet's CRD"));
        let model = Task::spawn(async move {
            loop {
                let all = api
                    .send(Method::GET, ALL, JSON, &Value::Null)
                    .await
                    .unwrap_or_default();
                for set in items(&all["items"]) {
                    let _retried = Sync { api: &api, set }.run().await;
                }
                tokio::time::sleep(Duration::from_millis(200)).await;
            }
        });
        Self {
            _model: Some(model),
            _real: None,
        }
    }
}

struct Sync<'a> {
    api: &'a Api,
    set: &'a Value,
}

/// A count, or a percentage that is rounded up.
fn resolve(amount: &Value, total: usize) -> usize {
    let percent = text(amount).trim_end_matches('%').parse::<usize>();
    percent.map_or(amount.as_u64().unwrap_or(0) as usize, |percent| {
        (percent * total).div_ceil(100)
    })
}

impl Sync<'_> {
    async fn send(
        &self,
        method: Method,
        group: &str,
        rest: &str,
        body: Value,
    ) -> kube::Result<Value> {
        let path = format!(
            "{group}/namespaces/{}/{rest}",
            text(&self.set["metadata"]["namespace"])
        );
        let content_type = if method == Method::PATCH { MERGE } else { JSON };
        self.api.send(method, &path, content_type, &body).await
    }

    async fn owned(&self, group: &str, resource: &str) -> kube::Result<Vec<Value>> {
        let all = self.send(Method::GET, group, resource, Value::Null).await?;
        let is_own = |it: &&Value| {
            let metadata = &it["metadata"];
            metadata["ownerReferences"][0]["uid"] == self.set["metadata"]["uid"]
                && metadata["deletionTimestamp"].is_null()
        };
        Ok(items(&all["items"])
            .iter()
            .filter(is_own)
            .cloned()
            .collect())
    }

    /// The metadata of something that is made from `template`.
    fn child(&self, template: &Value, [key, value]: [&str; 2]) -> Value {
        let (mut metadata, own) = (template["metadata"].clone(), &self.set["metadata"]);
        metadata["labels"][key] = value.into();
        metadata["ownerReferences"] = json!([{"apiVersion": self.set["apiVersion"], "kind": "CloneSet", "name": own["name"], "uid": own["uid"], "controller": true}]);
        metadata
    }

    /// Makes the template's revision the newest, and gives its name.
    async fn record(&self, revisions: &[Value]) -> kube::Result<String> {
        let (template, mut hasher) = (&self.set["spec"]["template"], DefaultHasher::new());
        template.to_string().hash(&mut hasher);
        let hash = format!("{:x}", hasher.finish() >> 24);
        let name = format!("{}-{hash}", text(&self.set["metadata"]["name"]));
        let newest = revisions
            .iter()
            .filter_map(|it| it["revision"].as_u64())
            .max()
            .unwrap_or(0);
        match revisions.iter().find(|it| it["metadata"]["name"] == name) {
            Some(known) if known["revision"] == newest => Value::Null,
            Some(_) => {
                self.send(
                    Method::PATCH,
                    "/apis/apps/v1",
                    &format!("controllerrevisions/{name}"),
                    json!({"revision": newest + 1}),
                )
                .await?
            }
            None => {
                let mut metadata = self.child(template, ["controller.kubernetes.io/hash", &hash]);
                metadata["name"] = name.as_str().into();
                let revision = json!({"metadata": metadata, "revision": newest + 1, "data": {"spec": {"template": template}}});
                self.send(
                    Method::POST,
                    "/apis/apps/v1",
                    "controllerrevisions",
                    revision,
                )
                .await?
            }
        };
        Ok(name)
    }

    async fn run(&self) -> kube::Result<()> {
        let (spec, name) = (&self.set["spec"], text(&self.set["metadata"]["name"]));
        let revisions = self.owned("/apis/apps/v1", "controllerrevisions").await?;
        let update = self.record(&revisions).await?;
        let stored = revisions
            .iter()
            .find(|it| it["metadata"]["name"] == self.set["status"]["currentRevision"]);
        let (current, current_template) =
            stored.map_or((update.as_str(), &spec["template"]), |it| {
                (
                    text(&it["metadata"]["name"]),
                    &it["data"]["spec"]["template"],
                )
            });

        let is_ready = |pod: &&Value| condition(pod, "Ready")["status"] == "True";
        let mut pods = self.owned("/api/v1", "pods").await?;
        pods.sort_by_key(|pod| is_ready(&pod));
        let (new, old): (Vec<_>, Vec<_>) = pods
            .iter()
            .partition(|pod| pod["metadata"]["labels"][REVISION] == update);
        let (total, strategy) = (resolve(&spec["replicas"], 0), &spec["updateStrategy"]);
        let lets_one_go = total > 1
            && strategy["partition"]
                .as_str()
                .is_some_and(|it| it != "100%");
        let partition =
            resolve(&strategy["partition"], total).min(total - usize::from(lets_one_go));

        for index in 0..total.saturating_sub(pods.len()) {
            let (revision, template) = match old.len() + index < partition {
                true => (current, current_template),
                false => (update.as_str(), &spec["template"]),
            };
            let mut metadata = self.child(template, [REVISION, revision]);
            metadata["generateName"] = format!("{name}-").into();
            self.send(
                Method::POST,
                "/api/v1",
                "pods",
                json!({"metadata": metadata, "spec": template["spec"]}),
            )
            .await?;
        }
        let (beyond_partition, unready) = (
            old.iter().take(old.len().saturating_sub(partition)),
            |pods: &[&Value]| pods.iter().filter(|pod| !is_ready(pod)).count(),
        );
        let doomed: Vec<_> = if pods.len() != total {
            beyond_partition
                .chain(&new)
                .take(pods.len().saturating_sub(total))
                .collect()
        } else {
            let room = resolve(&strategy["maxUnavailable"], total).saturating_sub(unready(&new));
            beyond_partition
                .take(if strategy["paused"] == true { 0 } else { room })
                .collect()
        };
        for pod in doomed {
            self.send(
                Method::DELETE,
                "/api/v1",
                &format!("pods/{}", text(&pod["metadata"]["name"])),
                Value::Null,
            )
            .await?;
        }

        let status = json!({
            "observedGeneration": self.set["metadata"]["generation"],
            "replicas": pods.len(),
            "updatedReplicas": new.len(),
            "availableReplicas": pods.iter().filter(is_ready).count(),
            "updateRevision": update,
            "currentRevision": if old.is_empty() && new.len() == total { &update } else { current },
        });
        if status != self.set["status"] {
            let patch = json!({"metadata": {"resourceVersion": self.set["metadata"]["resourceVersion"]}, "status": status});
            self.send(
                Method::PATCH,
                "/apis/apps.kruise.io/v1alpha1",
                &format!("clonesets/{name}/status"),
                patch,
            )
            .await?;
        }
        Ok(())
    }
}
