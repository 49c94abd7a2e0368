//! The ConfigMap or the Secret that a pod mounts as its settings.

use http::Method;
use k8s_openapi::ByteString;
use serde_json::Value;

use crate::api::{self, Api, items, text};

pub struct Source {
    path: String,
    optional: bool,
}

impl Source {
    pub fn of(pod: &Value) -> Option<Self> {
        let mut volumes = items(&pod["spec"]["volumes"]).iter();
        let volume = volumes.find(|volume| volume["name"] == SETTINGS_VOLUME)?;
        let (resource, source, field) = match volume.get("secret") {
            Some(secret) => ("secrets", secret, "secretName"),
            None => ("configmaps", volume.get("configMap")?, "name"),
        };
        let (namespace, name) = (text(&pod["metadata"]["namespace"]), text(&source[field]));
        Some(Self {
            path: format!("/api/v1/namespaces/{namespace}/{resource}/{name}"),
            optional: source["optional"] == true,
        })
    }

    /// The setting, or `None` if the volume cannot be mounted.
    pub async fn read(&self, api: &Api) -> kube::Result<Option<String>> {
        let object = match api
            .send(Method::GET, &self.path, api::JSON, &Value::Null)
            .await
        {
            Err(error) if api::code(&error) == Some(404) => {
                return Ok(self.optional.then(String::new));
            }
            object => object?,
        };
        let value = &object["data"][SETTINGS_KEY];
        if object["kind"] != "Secret" {
            return Ok(Some(text(value).into()));
        }
        let bytes: ByteString = serde_json::from_value(value.clone()).unwrap_or_default();
        Ok(Some(String::from_utf8_lossy(&bytes.0).into()))
    }
}

/// A pod reads this key of the ConfigMap or the Secret in this volume as it starts. It crashes if the value is "bad".
pub const SETTINGS_VOLUME: &str = "settings";

pub const SETTINGS_KEY: &str = "level";
