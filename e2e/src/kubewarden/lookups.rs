//! The host call by which a policy reads the cluster.

use anyhow::{Context, Result, ensure};
use serde::Deserialize;
use serde_json::Value;

use crate::api::{Api, items, text};

/// What one policy may read: the kinds that it lists, with the rights of the policy server.
#[derive(Clone)]
pub struct Lookups {
    api: Api,
    allowed: Vec<Value>,
}

/// The payload of `get_resource` or `list_resources_all`. Nothing is cached here, and no field is masked.
#[derive(Deserialize)]
struct Wanted {
    api_version: String,
    kind: String,
    namespace: Option<String>,
    name: Option<String>,
}

impl Lookups {
    pub fn new(api: &Api, spec: &Value) -> Self {
        Self {
            api: api.clone(),
            allowed: items(&spec["contextAwareResources"]).to_vec(),
        }
    }

    /// Answers the host call `[binding, namespace, operation]`. It blocks.
    pub fn answer(&self, call: [&str; 3], payload: &[u8]) -> Result<Vec<u8>> {
        ensure!(
            matches!(
                call,
                [
                    "kubewarden",
                    "kubernetes",
                    "get_resource" | "list_resources_all"
                ]
            ),
            "this host does not offer {}",
            call.join("/")
        );
        let Wanted {
            api_version,
            kind,
            namespace,
            name,
        } = serde_json::from_slice(payload)?;
        self.allowed
            .iter()
            .find(|allowed| {
                text(&allowed["apiVersion"]) == api_version && text(&allowed["kind"]) == kind
            })
            .with_context(|| {
                format!("{api_version} {kind} is not among the contextAwareResources")
            })?;
        let plural =
            kube::api::ApiResource::from_gvk(&kube::api::GroupVersionKind::gvk("", "", &kind))
                .plural;
        let root = if api_version == "v1" { "api" } else { "apis" };
        let path = match (namespace, name) {
            (Some(namespace), Some(name)) => {
                format!("/{root}/{api_version}/namespaces/{namespace}/{plural}/{name}")
            }
            (None, Some(name)) => format!("/{root}/{api_version}/{plural}/{name}"),
            (_, None) => format!("/{root}/{api_version}/{plural}"),
        };
        Ok(serde_json::to_vec(&self.api.get(&path)?)?)
    }
}
