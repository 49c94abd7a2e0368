//! Addresses a resource by its `apiVersion` and kind, so that no generated type is needed for it.

use kube::api::{ApiResource, GroupVersionKind};
use kube::core::DynamicResourceScope;
use kube::{Api, Client, Resource};

/// A resource by its `apiVersion` and kind.
pub fn resource(api_version: &str, kind: &str) -> ApiResource {
    let (group, version) = api_version.split_once('/').unwrap_or(("", api_version));
    ApiResource::from_gvk(&GroupVersionKind::gvk(group, version, kind))
}

/// The objects of one resource, in a namespace or in all of them.
pub fn api<K>(client: &Client, namespace: Option<&str>, api_version: &str, kind: &str) -> Api<K>
where
    K: Resource<DynamicType = ApiResource, Scope = DynamicResourceScope>,
{
    let resource = resource(api_version, kind);
    match namespace {
        Some(namespace) => Api::namespaced_with(client.clone(), namespace, &resource),
        None => Api::all_with(client.clone(), &resource),
    }
}
