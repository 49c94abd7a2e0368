//! Workloads in known states, and calls to the module that check what holds for every answer.

use std::sync::LazyLock;

use serde::Deserialize;
use serde_json::{Value, json};
use tranche_policy_host::{Policy, module_path};

pub const LABEL: &str = "/metadata/labels/tranche.dev~1rollout";
pub const HOLD: &str = "/metadata/annotations/tranche.dev~1hold";
pub const RELEASE: &str = "/metadata/annotations/tranche.dev~1release";
pub const LOWER: &str = "/metadata/annotations/tranche.dev~1partition";
pub const STAMP: &str = "/metadata/annotations/tranche.dev~1stamp";
pub const OWNERS: &str = "/metadata/annotations/tranche.dev~1owners";
pub const DIGEST: &str = "/spec/template/metadata/labels/tranche.dev~1config";
pub const SNAPSHOTS: &str = "/spec/template/metadata/annotations/tranche.dev~1snapshots";
pub const PROBE: &str = "/metadata/annotations/tranche.dev~1probe";
pub const ANSWER: &str = "/metadata/annotations/tranche.dev~1probe-answer";
pub const ALLOW_NARROWING: &str = "/metadata/annotations/tranche.dev~1allow-narrowing";
pub const MANAGED: &str = "/metadata/managedFields";
pub const STRATEGY: &str = "/spec/updateStrategy";
pub const TYPE: &str = "/spec/updateStrategy/type";
pub const LIMITS: &str = "/spec/updateStrategy/rollingUpdate";
pub const PARTITION: &str = "/spec/updateStrategy/rollingUpdate/partition";
pub const KEPT: &str = "/spec/updateStrategy/partition";
pub const RULES: &str = "/spec/rules";
pub const SHARES: &str = "/metadata/annotations/tranche.dev~1traffic";
pub const PAUSED: &str = "/spec/paused";
pub const DEPLOYMENT_STRATEGY: &str = "/spec/strategy";
pub const HISTORY_LIMIT: &str = "/spec/revisionHistoryLimit";
pub const HELD_LIMIT: i32 = i32::MAX;
pub const IMAGE: &str = "/spec/template/spec/containers/0/image";
/// The valid release marker of [`idle`] and [`held`].
pub const MARKER: &str = "6f1c/4";

pub static POLICY: LazyLock<Policy> = LazyLock::new(|| Policy::load(module_path()).unwrap());

/// An opted-in DaemonSet between releases.
pub fn idle() -> Value {
    json!({
        "apiVersion": "apps/v1",
        "kind": "DaemonSet",
        "metadata": {
            "name": "agent",
            "uid": "6f1c",
            "generation": 4,
            "labels": {"app": "agent", "tranche.dev/rollout": "agent"},
            "annotations": {"team": "nodes"},
        },
        "spec": {
            "selector": {"matchLabels": {"app": "agent"}},
            "updateStrategy": {
                "type": "RollingUpdate",
                "rollingUpdate": {"maxUnavailable": 1, "maxSurge": 0},
            },
            "template": {
                "metadata": {"labels": {"app": "agent"}},
                "spec": {"hostNetwork": true, "containers": [{"name": "agent", "image": "agent:1"}]},
            },
        },
        "status": {"numberReady": 30},
    })
}

/// [`idle`] in the middle of a release.
pub fn held() -> Value {
    idle().with(IMAGE, "agent:2").holding("RollingUpdate")
}

/// An opted-in Deployment between releases.
pub fn idle_deployment() -> Value {
    idle()
        .with("/kind", "Deployment")
        .with("/spec/replicas", 10)
        .without(STRATEGY)
        .with(DEPLOYMENT_STRATEGY, rolling("25%", "25%"))
}

/// A Deployment's strategy.
pub fn rolling(surge: impl Into<Value>, unavailable: impl Into<Value>) -> Value {
    let limits = json!({"maxSurge": surge.into(), "maxUnavailable": unavailable.into()});
    json!({"type": "RollingUpdate", "rollingUpdate": limits})
}

/// An opted-in StatefulSet between releases.
pub fn idle_stateful_set() -> Value {
    idle()
        .with("/kind", "StatefulSet")
        .with("/spec/replicas", 10)
        .with(LIMITS, json!({"partition": 0}))
}

pub fn held_stateful_set() -> Value {
    stored(&update(
        &idle_stateful_set(),
        &idle_stateful_set().with(IMAGE, "agent:2"),
    ))
}

/// The hold annotation that saves these fields of `spec`.
pub fn saving(spec: Value) -> String {
    let mut hold = json!({"saved": spec, "version": 1});
    hold.sort_all_objects();
    hold.to_string()
}

/// The hold annotation that saves a strategy type.
pub fn saved(strategy: &str) -> String {
    format!(r#"{{"saved":{{"updateStrategy":{{"type":"{strategy}"}}}},"version":1}}"#)
}

/// Edits by JSON pointer.
pub trait Edit: Sized {
    fn with(self, pointer: &str, value: impl Into<Value>) -> Self;
    fn without(self, pointer: &str) -> Self;

    fn holding(self, strategy: &str) -> Self {
        self.with(TYPE, "OnDelete").with(HOLD, saved(strategy))
    }
}

impl Edit for Value {
    fn with(self, pointer: &str, value: impl Into<Value>) -> Self {
        patched(
            self,
            json!({"op": "add", "path": pointer, "value": value.into()}),
        )
    }

    fn without(self, pointer: &str) -> Self {
        patched(self, json!({"op": "remove", "path": pointer}))
    }
}

fn patched(mut object: Value, operation: Value) -> Value {
    json_patch::patch(&mut object, &[serde_json::from_value(operation).unwrap()]).unwrap();
    object
}

pub fn create(new: &Value) -> Value {
    let (group, version) = new["apiVersion"]
        .as_str()
        .and_then(|it| it.split_once('/'))
        .unwrap_or(("apps", "v1"));
    json!({
        "kind": {"group": group, "version": version, "kind": new["kind"].as_str().unwrap_or("DaemonSet")},
        "operation": "CREATE",
        "object": new,
        "oldObject": null,
        "dryRun": false,
    })
}

pub fn update(old: &Value, new: &Value) -> Value {
    create(new)
        .with("/operation", "UPDATE")
        .with("/oldObject", old.clone())
}

/// `request` as a field manager sends it.
pub fn by(manager: &str, request: Value) -> Value {
    request.with("/options", json!({"fieldManager": manager}))
}

/// The write that asks for the end of a hold.
pub fn release(old: &Value) -> Value {
    update(old, &old.clone().with(RELEASE, MARKER))
}

#[derive(Debug, Deserialize)]
pub struct Response {
    pub accepted: bool,
    pub message: Option<String>,
    pub mutated_object: Option<Value>,
    #[serde(default)]
    pub warnings: Vec<String>,
}

pub fn call(payload: &[u8]) -> Response {
    serde_json::from_slice(&POLICY.call("validate", payload).unwrap()).unwrap()
}

pub fn payload(request: &Value) -> String {
    json!({"request": request, "settings": {}}).to_string()
}

/// Calls the module, and fails if its patch touches a field that is not Tranche's.
#[track_caller]
pub fn review(request: &Value) -> Response {
    let response = call(payload(request).as_bytes());
    if let Some(mutated) = &response.mutated_object {
        assert_eq!(users_part(mutated), users_part(&request["object"]));
    }
    response
}

fn users_part(object: &Value) -> Value {
    let mut object = object.clone();
    let overridden: &[&str] = match object["kind"].as_str() {
        Some("Deployment") => &[PAUSED, DEPLOYMENT_STRATEGY],
        Some("StatefulSet") => &[PARTITION],
        Some("CloneSet") => &[KEPT],
        Some("HTTPRoute") => &[RULES, SHARES],
        _ => &[TYPE],
    };
    for pointer in [
        &[LABEL, HOLD, RELEASE, LOWER, PROBE, ANSWER, MANAGED],
        &[HISTORY_LIMIT, STAMP, DIGEST, SNAPSHOTS, OWNERS][..],
        overridden,
    ]
    .concat()
    {
        if object.pointer(pointer).is_some() {
            object = object.without(pointer);
        }
    }
    for pointer in [
        "/metadata/labels",
        "/metadata/annotations",
        "/spec/template/metadata/annotations",
        LIMITS,
        STRATEGY,
    ] {
        if object
            .pointer(pointer)
            .is_some_and(|map| map.is_null() || *map == json!({}))
        {
            object = object.without(pointer);
        }
    }
    object
}

/// The object that the API server would store.
#[track_caller]
pub fn stored(request: &Value) -> Value {
    let response = review(request);
    assert!(response.accepted, "refused: {:?}", response.message);
    response
        .mutated_object
        .unwrap_or_else(|| request["object"].clone())
}

#[track_caller]
pub fn leaves_alone(request: Value) {
    let response = review(&request);
    assert!(
        response.accepted && response.mutated_object.is_none(),
        "{response:?}"
    );
    assert_eq!(response.warnings, [""; 0]);
}

#[track_caller]
pub fn assert_refused(response: Response, cause: &str) {
    assert!(
        !response.accepted && response.mutated_object.is_none(),
        "{response:?}"
    );
    let message = response.message.unwrap();
    assert!(message.contains(cause), "{message}");
    assert!(
        message.len() < 256 && !message.contains("s3cret"),
        "{message}"
    );
}

/// A table of `name: arguments…;` rows, each a test that calls `check` with its arguments.
macro_rules! cases {
    ($check:path { $($name:ident: $($argument:expr),+;)+ }) => {
        $(#[test] fn $name() { $check($($argument),+) })+
    };
}
pub(crate) use cases;

#[track_caller]
pub fn stores(request: Value, expected: Value) {
    assert_eq!(stored(&request), expected);
}
