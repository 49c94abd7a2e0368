//! The watches and the writes of a release's Services and routes.

use jiff::Timestamp;
use kube::Client;
use kube::api::{ListParams, Patch};
use kube::runtime::watcher::Config;
use serde_json::Value;
use tranche_api::Rollout;
use tranche_client::collection::{is_status, managed_by};
use tranche_client::lean::api;
use tranche_client::reflector::Changes;
use tranche_client::routes;
use tranche_client::writer::Error;
use tranche_planner::objects::NetworkObject;
use tranche_planner::traffic::objects::{NetworkKind, NetworkWatch, RoutingObjects};
use tranche_planner::traffic::write::{Change, Write};
use tranche_planner::worker::Reply;
use tranche_protocol::{names, route_rules};

use crate::watches::{by_name, follow};

pub fn watch(client: &Client, rollout: &Rollout, watch: &NetworkWatch) -> Changes<NetworkObject> {
    let (api_version, kind) = watch.kind.type_meta();
    let config = watch.labels().map_or_else(
        || by_name(&watch.name),
        |labels| Config::default().labels(&labels),
    );
    match watch.kind {
        NetworkKind::HttpRoute => Changes::optional(
            api(client, Some(&rollout.metadata.namespace), api_version, kind),
            config,
        ),
        _ => follow(client, rollout, api_version, kind, config),
    }
}

pub async fn write(client: &Client, rollout: &Rollout, write: &Write) -> Result<Reply, Error> {
    let (namespace, Write { target, change }) = (&rollout.metadata.namespace, write);
    let collection = |kind| routes::collection(client, namespace, kind);
    let (objects, patch) = (collection(target.kind), || {
        Patch::Merge(write.body(Timestamp::now()))
    });
    let written = match change {
        Change::Create(_) => objects.create(&write.body(Timestamp::now())).await?,
        Change::Patch(_) => {
            objects
                .patch(&target.name, names::MANAGER, &patch())
                .await?
        }
        Change::Share { .. } => {
            dry_run(client, namespace, write, write.body(Timestamp::now())).await?;
            objects
                .patch(&target.name, names::MANAGER, &patch())
                .await?
        }
        Change::Delete { uid, version } => {
            // A silent watch could hide that a route still leads to the Service.
            let routing = rollout
                .status
                .traffic
                .iter()
                .filter(|_| target.kind == NetworkKind::Service);
            for (service, route) in routing
                .flat_map(|it| {
                    it.routing
                        .routes()
                        .map(|route| (&it.routing.service, route))
                })
                .collect::<Vec<_>>()
            {
                let named = ListParams::default().fields(&format!("metadata.name={}", route.name));
                let live: Vec<NetworkObject> =
                    match collection(route.kind).list_at_once(&named).await {
                        Err(error) if is_status(&error, 404) => Vec::new(),
                        listed => listed?,
                    };
                if live
                    .iter()
                    .any(|it| route_rules::lead_to_own(it.rules(), service))
                {
                    return Err(Error::Changed);
                }
            }
            objects.delete_version(&target.name, uid, *version).await?;
            return Ok(Reply::Confirmed);
        }
    };
    Ok(Reply::Network(target.clone(), Box::new(written)))
}

pub async fn dry_run(
    client: &Client,
    namespace: &str,
    write: &Write,
    body: Value,
) -> Result<(), Error> {
    let objects = routes::collection(client, namespace, write.target.kind);
    let Change::Share { service, share, .. } = &write.change else {
        return match objects.create_with::<NetworkObject>(&body, true).await {
            Err(error) if !is_status(&error, 409) => Err(error.into()),
            _ => Ok(()),
        };
    };
    let params = managed_by(names::MANAGER).dry_run();
    let rehearsed: NetworkObject = objects
        .patch_with(&write.target.name, params, &Patch::Merge(body))
        .await?;
    // With no policy to follow it, the annotation would be stored and do nothing.
    rehearsed
        .has_share(namespace, service, share)
        .then_some(())
        .ok_or(Error::NotRouted)
}
