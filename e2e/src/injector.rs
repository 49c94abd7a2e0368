//! Someone else's mutating webhook, which edits the pod template of each workload.

use std::sync::{Arc, Mutex};

use anyhow::Result;
use http::Response;
use k8s_openapi::ByteString;
use serde_json::{Value, json};

use crate::control_plane::ControlPlane;
use crate::server::Server;
use crate::{chart, ports};

/// The template annotation that it sets.
pub const ANNOTATION: &str = "injected";

#[derive(Clone)]
enum Edit {
    Annotation(String),
    Image(String),
}

/// Serves until dropped. It fails open, so its configuration may outlive it.
pub struct Injector {
    edit: Arc<Mutex<Option<Edit>>>,
    _server: Server,
}

impl Injector {
    /// Registers the webhook `inject.example.com`, with `fields` merged in, as `configuration`.
    pub(crate) fn start(plane: &ControlPlane, configuration: &str, fields: &Value) -> Self {
        let (address, edit) = (ports::free(), Arc::new(Mutex::new(None)));
        let shared = edit.clone();
        let server = Server::start(address, Some(&plane.pki), move |request| {
            std::future::ready(answer(request.body(), shared.lock().unwrap().clone()))
        });
        let mut webhook = json!({
            "name": "inject.example.com",
            "clientConfig": {"url": format!("https://{address}/"), "caBundle": plane.pki.authority},
            "admissionReviewVersions": ["v1"],
            "sideEffects": "None",
            "failurePolicy": "Ignore",
            "rules": [{
                "apiGroups": ["apps"],
                "apiVersions": ["v1"],
                "resources": ["daemonsets", "deployments", "statefulsets"],
                "operations": ["CREATE", "UPDATE"],
            }],
        });
        json_patch::merge(&mut webhook, fields);
        let configuration = json!({
            "apiVersion": "admissionregistration.k8s.io/v1",
            "kind": "MutatingWebhookConfiguration",
            "metadata": {"name": configuration},
            "webhooks": [webhook],
        });
        chart::store(&plane.api, &configuration);
        Self {
            edit,
            _server: server.expect("serve the webhook"),
        }
    }

    /// Sets the annotation to `value` from now on. Until then, the webhook edits nothing.
    pub fn inject(&self, value: &str) {
        *self.edit.lock().unwrap() = Some(Edit::Annotation(value.into()));
    }

    /// Sets the first container's image from now on, in place of the annotation.
    pub fn swap_image(&self, image: &str) {
        *self.edit.lock().unwrap() = Some(Edit::Image(image.into()));
    }
}

fn answer(body: &[u8], edit: Option<Edit>) -> Result<Response<String>> {
    let review: Value = serde_json::from_slice(body)?;
    let request = &review["request"];
    let mut response = json!({"uid": request["uid"], "allowed": true});
    if let Some(edit) = edit {
        let mut edited = request["object"].clone();
        let template = &mut edited["spec"]["template"];
        match edit {
            Edit::Annotation(value) => {
                template["metadata"]["annotations"][ANNOTATION] = value.into()
            }
            Edit::Image(image) => template["spec"]["containers"][0]["image"] = image.into(),
        }
        let patch = json_patch::diff(&request["object"], &edited);
        response["patchType"] = json!("JSONPatch");
        response["patch"] = json!(ByteString(serde_json::to_vec(&patch)?));
    }
    let review = json!({"apiVersion": "admission.k8s.io/v1", "kind": "AdmissionReview", "response": response});
    Ok(Response::builder()
        .header("content-type", "application/json")
        .body(review.to_string())?)
}
