//! Admission of a pod. The real policy pins it to the stable revision or gates it, and points it at its snapshots, and fails open.

use serde_json::{Value, json};
use tranche_api::Kind;
use tranche_planner::objects::{Pod, Workload};
use tranche_protocol::names;
use tranche_protocol::text::digest;

use super::admission;
use super::api::Api;

/// Gives the pod the revision and the stamp that it has after admission. Returns the ConfigMap that it mounts.
pub(super) fn admit(api: &Api, pod: &mut Pod) -> Option<String> {
    let workload = api.workload.as_ref()?;
    let may_pin = api.pinning && api.form.kind == Kind::DaemonSet && workload.hold.is_some();
    if !may_pin && !api.config.is_used {
        return None;
    }
    let mut asked = api.templates.get(&pod.revision)?.to_value().ok()?;
    if may_pin {
        asked["metadata"]["labels"][names::REVISION_LABEL] = json!(pod.revision);
        asked["metadata"]["ownerReferences"] = owners(api);
        let required = json!({"nodeSelectorTerms": [{"matchFields": [{"values": [pod.node]}]}]});
        asked["spec"]["affinity"] =
            json!({"nodeAffinity": {"requiredDuringSchedulingIgnoredDuringExecution": required}});
    }
    let request = json!({"operation": "CREATE", "kind": {"kind": "Pod"}, "namespace": api.names.namespace, "object": asked});
    let payload =
        json!({"settings": {"pinStable": may_pin, "stageConfig": true}, "request": request});
    let mutated = admission::call(api, &payload, &|_, query| {
        serde_json::to_vec(&read(api, query)?).ok()
    });
    let admitted = mutated.ok().flatten().unwrap_or(asked);

    let labels = &admitted["metadata"]["labels"];
    if let Some(revision) = labels[names::REVISION_LABEL].as_str() {
        pod.revision = revision.into();
    }
    // The model knows a pod's image by its revision alone, so that must be what it runs.
    assert_eq!(
        admitted["spec"]["containers"][0]["image"],
        api.image_of(&pod.revision)?.name,
        "the image of a pod of {}",
        pod.revision
    );
    pod.stamp = admitted["metadata"]["annotations"][names::SNAPSHOTS]
        .as_str()
        .map(digest);
    pod.gated = admitted["spec"]["schedulingGates"].is_array();
    pod.staged = labels.get(names::STAGED_LABEL).is_some();
    let volume = &admitted["spec"]["volumes"][0];
    let name = volume["configMap"]["name"].as_str();
    name.or(volume["secret"]["secretName"].as_str())
        .map(Into::into)
}

fn owners(api: &Api) -> Value {
    let owner = |it: &Workload| json!({"kind": "DaemonSet", "name": it.name, "uid": it.uid, "controller": true});
    api.workload.as_deref().map(owner).into_iter().collect()
}

/// Answers one of the policy's lookups.
fn read(api: &Api, query: &Value) -> Option<Value> {
    let (name, workload) = (query["name"].as_str()?, api.workload.as_ref()?);
    match query["kind"].as_str()? {
        "DaemonSet" => Some(api.object.clone()),
        "Rollout" => api
            .rollouts
            .get(name)
            .map(|it| json!({"metadata": {"deletionTimestamp": it.metadata.deletion_timestamp}, "spec": it.spec, "status": it.status})),
        "Node" => api.nodes.get(name).map(admission::node_json),
        _ => {
            let mut owned = api
                .revisions
                .iter()
                .filter(|it| it.owner.as_ref() == Some(&workload.uid));
            let revision = owned.find(|it| name == format!("{}-{}", workload.name, it.hash))?;
            let template = revision.template.to_value().ok()?;
            Some(
                json!({"metadata": {"ownerReferences": owners(api)}, "data": {"spec": {"template": template}}}),
            )
        }
    }
}
