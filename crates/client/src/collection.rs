//! Requests for the objects of one resource, each read as whatever type the caller needs.

use http::header::{ACCEPT, HeaderValue};
use kube::api::{
    DeleteParams, DynamicObject, ListParams, Patch, PatchParams, PostParams, Preconditions,
};
use kube::core::{ListMeta, Request, Resource};
use kube::{Client, Result};
use serde::Deserialize;
use serde::de::DeserializeOwned;
use serde_json::Value;
use tranche_protocol::names;

use crate::lean::resource;

const METADATA_ONLY: HeaderValue =
    HeaderValue::from_static("application/json;as=PartialObjectMetadata;g=meta.k8s.io;v=v1");

#[derive(Deserialize)]
struct Page<T> {
    items: Vec<T>,
    metadata: ListMeta,
}

/// A client for one resource, in which each call picks the type of its reply. `kube`'s own `Api` is tied
/// to one type, but most of Tranche's types hold only a part of an object.
#[derive(Clone)]
pub struct Collection {
    client: Client,
    requests: Request,
}

impl Collection {
    /// Addresses the objects of `kind` in `namespace`, or in all namespaces if that is `None`.
    pub fn new(client: &Client, namespace: Option<&str>, api_version: &str, kind: &str) -> Self {
        Self {
            client: client.clone(),
            requests: Request::new(DynamicObject::url_path(
                &resource(api_version, kind),
                namespace,
            )),
        }
    }

    pub async fn get<T: DeserializeOwned>(&self, name: &str) -> Result<T> {
        self.send(self.requests.get(name, &Default::default()))
            .await
    }

    pub async fn list<T: DeserializeOwned>(&self, params: ListParams) -> Result<Vec<T>> {
        let (mut params, mut objects) = (params.limit(500), Vec::new());
        loop {
            let page: Page<T> = self.send(self.requests.list(&params)).await?;
            objects.extend(page.items);
            params.continue_token = page.metadata.continue_.filter(|token| !token.is_empty());
            if params.continue_token.is_none() {
                return Ok(objects);
            }
        }
    }

    /// Lists without paging, for a result that is known to be short. Given a `limit`, some versions of
    /// Kubernetes bypass their cache and read the whole collection from etcd.
    pub async fn list_at_once<T: DeserializeOwned>(&self, params: &ListParams) -> Result<Vec<T>> {
        Ok(self
            .send::<Page<T>>(self.requests.list(params))
            .await?
            .items)
    }

    pub async fn create<T: DeserializeOwned>(&self, object: &Value) -> Result<T> {
        self.create_with(object, false).await
    }

    pub async fn create_with<T: DeserializeOwned>(
        &self,
        object: &Value,
        dry_run: bool,
    ) -> Result<T> {
        let params = PostParams {
            dry_run,
            field_manager: Some(names::MANAGER.into()),
        };
        self.send(
            self.requests
                .create(&params, object.to_string().into_bytes()),
        )
        .await
    }

    pub async fn patch<T: DeserializeOwned>(
        &self,
        name: &str,
        manager: &str,
        patch: &Patch<Value>,
    ) -> Result<T> {
        self.patch_with(name, managed_by(manager), patch).await
    }

    pub async fn patch_with<T: DeserializeOwned>(
        &self,
        name: &str,
        params: PatchParams,
        patch: &Patch<Value>,
    ) -> Result<T> {
        self.send(self.requests.patch(name, &params, patch)).await
    }

    pub async fn patch_status<T: DeserializeOwned>(
        &self,
        name: &str,
        patch: &Patch<Value>,
    ) -> Result<T> {
        let params = managed_by(names::MANAGER);
        self.send(
            self.requests
                .patch_subresource("status", name, &params, patch),
        )
        .await
    }

    /// Evicts the pod with this UID, if its PodDisruptionBudget allows.
    pub async fn evict(&self, name: &str, uid: &str) -> Result<()> {
        let eviction = serde_json::json!({
            "apiVersion": "policy/v1", "kind": "Eviction", "metadata": {"name": name},
            "deleteOptions": {"preconditions": {"uid": uid}},
        });
        let request = self.requests.create_subresource(
            "eviction",
            name,
            &PostParams::default(),
            eviction.to_string().into_bytes(),
        );
        self.send::<serde::de::IgnoredAny>(request).await.map(drop)
    }

    /// Deletes an object, and asks for only its metadata in the reply.
    pub async fn delete(&self, name: &str, params: &DeleteParams) -> Result<()> {
        let mut request = self
            .requests
            .delete(name, params)
            .map_err(kube::Error::BuildRequest)?;
        request.headers_mut().insert(ACCEPT, METADATA_ONLY);
        self.client.request_text(request).await.map(drop)
    }

    /// Deletes an object only if it still has this UID and `resourceVersion`.
    pub async fn delete_version(&self, name: &str, uid: &str, version: u64) -> Result<()> {
        let preconditions = Preconditions {
            uid: Some(uid.into()),
            resource_version: Some(version.to_string()),
        };
        self.delete(name, &DeleteParams::default().preconditions(preconditions))
            .await
    }

    async fn send<T: DeserializeOwned>(
        &self,
        request: Result<http::Request<Vec<u8>>, kube::core::request::Error>,
    ) -> Result<T> {
        self.client
            .request(request.map_err(kube::Error::BuildRequest)?)
            .await
    }
}

pub fn managed_by(manager: &str) -> PatchParams {
    PatchParams {
        field_manager: Some(manager.into()),
        ..PatchParams::default()
    }
}

/// Whether `error`, or one of its sources, is the API server's answer with this HTTP status.
pub fn is_status(error: &(dyn std::error::Error + 'static), code: u16) -> bool {
    std::iter::successors(Some(error), |error| error.source())
        .any(|error| matches!(error.downcast_ref(), Some(kube::Error::Api(status)) if status.code == code))
}
