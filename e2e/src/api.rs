//! The Kubernetes API as paths and raw JSON, so that no type hides a field from a test.

use std::path::Path;

use http::{Method, Request, header};
use kube::config::{KubeConfigOptions, Kubeconfig};
use serde_json::Value;

use crate::runtime::block_on;
use crate::wait;

pub const MERGE: &str = "application/merge-patch+json";
pub const STRATEGIC: &str = "application/strategic-merge-patch+json";
pub const JSON: &str = "application/json";
pub const APPLY: &str = "application/apply-patch+yaml";

#[derive(Clone)]
pub struct Api {
    pub(crate) client: kube::Client,
}

impl Api {
    pub(crate) fn config(kubeconfig: &Path) -> kube::Config {
        let kubeconfig = Kubeconfig::read_from(kubeconfig).expect("read a kubeconfig");
        let config = block_on(kube::Config::from_custom_kubeconfig(
            kubeconfig,
            &KubeConfigOptions::default(),
        ));
        let mut config = config.expect("use a kubeconfig");
        config.proxy_url = None;
        config.default_retry = false;
        config
    }

    pub(crate) fn connect(kubeconfig: &Path) -> Self {
        let config = Self::config(kubeconfig);
        Self {
            client: block_on(async { config.try_into() }).expect("make a client"),
        }
    }

    /// Sends one request. A null `body` is none.
    pub async fn send(
        &self,
        method: Method,
        path: &str,
        content_type: &str,
        body: &Value,
    ) -> kube::Result<Value> {
        let body = if body.is_null() {
            String::new()
        } else {
            body.to_string()
        };
        let request = Request::builder()
            .method(method)
            .uri(path)
            .header(header::CONTENT_TYPE, content_type)
            .body(body.into_bytes())
            .map_err(kube::Error::HttpError)?;
        self.client.request(request).await
    }

    pub(crate) fn is_ready(&self) -> bool {
        self.text("/readyz").is_ok()
    }

    pub(crate) fn text(&self, path: &str) -> kube::Result<String> {
        let request = Request::get(path).body(vec![]).expect("a request");
        block_on(self.client.request_text(request))
    }

    pub fn get(&self, path: &str) -> kube::Result<Value> {
        block_on(self.send(Method::GET, path, JSON, &Value::Null))
    }

    #[track_caller]
    pub fn list(&self, path: &str) -> Vec<Value> {
        items(&self.get(path).expect(path)["items"]).to_vec()
    }

    pub fn post(&self, path: &str, body: &Value) -> kube::Result<Value> {
        block_on(self.send(Method::POST, path, JSON, body))
    }

    /// A server-side apply, which never forces a conflict.
    pub fn apply(&self, path: &str, manifest: &Value) -> kube::Result<Value> {
        let path = format!("{path}?fieldManager=gitops&fieldValidation=Strict");
        block_on(self.send(Method::PATCH, &path, APPLY, manifest))
    }

    pub fn put(&self, path: &str, object: &Value) -> kube::Result<Value> {
        block_on(self.send(Method::PUT, path, JSON, object))
    }

    pub fn patch(&self, path: &str, content_type: &str, patch: &Value) -> kube::Result<Value> {
        block_on(self.send(Method::PATCH, path, content_type, patch))
    }

    pub fn delete(&self, path: &str) -> kube::Result<Value> {
        block_on(self.send(Method::DELETE, path, JSON, &Value::Null))
    }
}

/// The HTTP status with which the API server refused a request.
pub fn code(error: &kube::Error) -> Option<u16> {
    match error {
        kube::Error::Api(status) => Some(status.code),
        _ => None,
    }
}

/// A JSON array's items. An absent array has none.
pub fn items(array: &Value) -> &[Value] {
    array.as_array().map_or(&[], Vec::as_slice)
}

/// A JSON string's text. An absent string is empty.
pub fn text(string: &Value) -> &str {
    string.as_str().unwrap_or_default()
}

/// An object's condition of one type, or null.
pub fn condition<'a>(object: &'a Value, kind: &str) -> &'a Value {
    let mut conditions = items(&object["status"]["conditions"]).iter();
    conditions
        .find(|condition| condition["type"] == kind)
        .unwrap_or(&Value::Null)
}

/// The node that a pod is on, or that the DaemonSet controller made it for.
pub fn node_of(pod: &Value) -> Option<&str> {
    let required =
        &pod["spec"]["affinity"]["nodeAffinity"]["requiredDuringSchedulingIgnoredDuringExecution"];
    let wanted = &required["nodeSelectorTerms"][0]["matchFields"][0]["values"][0];
    pod["spec"]["nodeName"].as_str().or(wanted.as_str())
}

/// Whether a Rollout is among a pod's owners.
pub fn is_lent(pod: &Value) -> bool {
    let mut owners = items(&pod["metadata"]["ownerReferences"]).iter();
    owners.any(|owner| owner["kind"] == "Rollout")
}

pub fn path_of(api: &Api, object: &Value) -> String {
    let group = match text(&object["apiVersion"]) {
        "v1" => "/api/v1".into(),
        other => format!("/apis/{other}"),
    };
    let resource = wait::value(&format!("{group} to serve {}", object["kind"]), || {
        let served = api.get(&group).ok()?;
        let mut resources = served["resources"].as_array()?.iter();
        resources
            .find(|resource| {
                resource["kind"] == object["kind"] && !text(&resource["name"]).contains('/')
            })
            .cloned()
    });
    let (plural, name) = (text(&resource["name"]), text(&object["metadata"]["name"]));
    match object["metadata"]["namespace"].as_str() {
        Some(namespace) => format!("{group}/namespaces/{namespace}/{plural}/{name}"),
        None => format!("{group}/{plural}/{name}"),
    }
}

/// Whether a pod has a scheduling gate, so that no scheduler may bind it.
pub fn is_gated(pod: &Value) -> bool {
    !items(&pod["spec"]["schedulingGates"]).is_empty()
}
