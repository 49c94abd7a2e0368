//! Reads a namespace's routes.

use kube::api::ListParams;
use kube::{Client, Result};
use tranche_planner::objects::NetworkObject;
use tranche_planner::traffic::objects::NetworkKind;

use crate::collection::{Collection, is_status};

pub fn collection(client: &Client, namespace: &str, kind: NetworkKind) -> Collection {
    let (api_version, kind) = kind.type_meta();
    Collection::new(client, Some(namespace), api_version, kind)
}

/// The Ingresses and the HTTPRoutes, of whichever of those kinds the cluster has and the caller may list.
pub async fn list(client: &Client, namespace: &str) -> Result<Vec<(NetworkKind, NetworkObject)>> {
    let mut routes = Vec::new();
    for kind in [NetworkKind::HttpRoute, NetworkKind::Ingress] {
        match collection(client, namespace, kind)
            .list(ListParams::default())
            .await
        {
            Err(error) if is_status(&error, 404) || is_status(&error, 403) => {}
            listed => routes.extend(listed?.into_iter().map(|it| (kind, it))),
        }
    }
    Ok(routes)
}
