//! The watches and the writes of a release's Services and routes.

use jiff::Timestamp;
use kube::Client;
use kube::api::{ListParams, Patch};
use kube::runtime::watcher::Config;
use tranche_api::Rollout;
use tranche_client::collection::{Collection, is_status, managed_by};
use tranche_client::lean::api;
use tranche_client::reflector::Changes;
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
    let collection = |kind: NetworkKind| {
        let (api_version, kind) = kind.type_meta();
        Collection::new(client, Some(namespace), api_version, kind)
    };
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
        Change::Share { service, share, .. } => {
            // With no policy to follow it, the annotation would be stored and do nothing.
            let rehearsed: NetworkObject = objects
                .patch_with(&target.name, managed_by(names::MANAGER).dry_run(), &patch())
                .await?;
            if !rehearsed.has_share(namespace, service, share) {
                return Err(Error::NotRouted);
            }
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
