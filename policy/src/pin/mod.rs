//! Pinning: while a DaemonSet is held, a node that the release has not reached gets the stable pod. If the node has no
//! stable pod to get, its new pod waits behind a scheduling gate.
//!
//! A node needs its agent more than it needs the right revision. So whatever cannot be read or
//! understood leaves the pod as Kubernetes made it.

mod merge;

use serde::Deserialize;
use serde_json::{Value, json};
use tranche_protocol::hold::Hold;
use tranche_protocol::names::{
    API_VERSION, HOLD, REVISION_LABEL, ROLLOUT_LABEL, SCHEDULING_GATE, TEMPLATE_GENERATION,
};
use tranche_protocol::placement::{Fit, Placement};
use tranche_protocol::selection;

use crate::json::{Json, Outline};
use crate::lookup::{self, Reader};
use crate::node::Node;
use crate::pod_revision::{self, Instead};

/// What every pod's DaemonSet is read for.
const METADATA: Outline = Outline(&[("metadata", Outline(&[("annotations", Outline::SHALLOW)]))]);

/// The stable or the gated pod to create in place of `pod`. Most pods stay as they are, and that answer is found without
/// parsing the whole of the pod or its DaemonSet.
pub fn pod_instead(pod: &Json<'_>, namespace: &str, read: Reader) -> Option<Value> {
    // Never from the cache: a node that was chosen a moment ago would get the stable pod again,
    // and the controller would delete it again.
    let get =
        |api_version, kind, name: &str| lookup::get(read, [api_version, kind], namespace, name);
    let owners: Vec<Value> = pod.get(&["metadata", "ownerReferences"]).ok()??;
    let owner = owners
        .iter()
        .find(|owner| owner["controller"] == true && owner["kind"] == "DaemonSet")?;
    let name = owner["name"].as_str()?;
    let daemon_set = lookup::get_text(read, ["apps/v1", "DaemonSet"], namespace, name)?;
    let daemon_set = Json::parse(&daemon_set, METADATA)?;
    let field = |path: &[&str]| {
        daemon_set
            .get::<Value>(path)
            .ok()
            .flatten()
            .unwrap_or_default()
    };
    if field(&["metadata", "uid"]) != owner["uid"] {
        return None;
    }
    let hold = field(&["metadata", "annotations", HOLD]);
    let first_install = Hold::parse(hold.as_str()?).is_ok_and(|it| it.first_install);
    let rollout = field(&["metadata", "labels", ROLLOUT_LABEL]);
    let rollout = rollout.as_str()?;
    // A label that the user keeps in Git may name a Rollout that a policy's has since replaced.
    let kept = selection::rollout_name("DaemonSet", name);
    let rollout = get(API_VERSION, "Rollout", rollout)
        .or_else(|| (rollout != kept).then(|| get(API_VERSION, "Rollout", &kept))?)
        .unwrap_or_default();

    let labels: Value = pod.get(&["metadata", "labels"]).ok()??;
    let affinity: Value = pod.get(&["spec", "affinity"]).ok()??;
    let (asked, node) = (labels[REVISION_LABEL].as_str()?, node(&affinity)?);
    let instead = pod_revision::instead(&rollout, &owner["uid"], first_install, asked, node)?;

    let pod = &pod.get::<Value>(&[]).ok()??;
    let read_node = || lookup::get(read, ["v1", "Node"], "", node);
    // A node whose kubelet reports NotReady may be waiting for this very pod, unless a step chose the node and the pod
    // has failed. And a Rollout that is being deleted would never remove a gate.
    let gated_on = |found: &Value| {
        let mut conditions = found["status"]["conditions"]
            .as_array()
            .into_iter()
            .flatten();
        let complains = conditions.any(|it| it["type"] == "Ready" && it["status"] == "False");
        let has_failed_there =
            pod_revision::has_failed(&rollout, asked) && pod_revision::has_chosen(&rollout, node);
        let can_wait =
            (!complains || has_failed_there) && rollout["metadata"]["deletionTimestamp"].is_null();
        can_wait.then(|| gated(pod))?
    };
    let stable = match instead {
        Instead::Stable(stable) => stable,
        Instead::Nothing => return gated_on(&read_node()?),
    };
    // Only from an object that the DaemonSet owns: whoever may write a Rollout's status must not
    // get to choose what a pod runs.
    let template_of = |hash: &str| {
        let mut revision = get("apps/v1", "ControllerRevision", &format!("{name}-{hash}"))?;
        let owners = revision["metadata"]["ownerReferences"].as_array()?;
        owners.iter().find(|found| found["uid"] == owner["uid"])?;
        revision.pointer_mut("/data/spec/template").map(Value::take)
    };
    // Kubernetes may have made the pod from a template that has just been replaced, as by a rollback.
    // Merged against the new template, the old one's image would pass for another webhook's edit.
    let made_from = match field(&["metadata", "annotations", TEMPLATE_GENERATION])
        == labels[merge::GENERATION_LABEL]
    {
        true => field(&["spec", "template"]),
        false => template_of(asked)?,
    };
    let template = template_of(stable)?;
    let [before, now] =
        [&template, &made_from].map(|it| Placement::deserialize(&it["spec"]).unwrap_or_default());
    let is_added = |it: &Value| before.fit(&Node::new(&it["metadata"], &it["spec"])) != Fit::Wanted;
    match (before != now).then(read_node).flatten().filter(is_added) {
        Some(added) => gated_on(&added),
        None => merge::pod_from(&template, &made_from, pod, stable),
    }
}

/// The pod with Tranche's scheduling gate. Kubernetes refuses a gate on a pod that is already bound to its node.
fn gated(pod: &Value) -> Option<Value> {
    let (mut pod, gate) = (pod.clone(), json!({"name": SCHEDULING_GATE}));
    let spec = pod["spec"]
        .as_object_mut()
        .filter(|it| !it.contains_key("nodeName"))?;
    let gates = spec
        .entry("schedulingGates")
        .or_insert(json!([]))
        .as_array_mut()?;
    gates.extend((!gates.contains(&gate)).then_some(gate));
    Some(pod)
}

/// The node that the DaemonSet controller has tied the pod to.
fn node(affinity: &Value) -> Option<&str> {
    let terms = &affinity["nodeAffinity"]["requiredDuringSchedulingIgnoredDuringExecution"];
    terms["nodeSelectorTerms"][0]["matchFields"][0]["values"][0].as_str()
}
