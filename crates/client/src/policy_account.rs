//! Checks which ServiceAccount the PolicyServer runs as, with one GET of each object.

use kube::Client;
use serde::de::DeserializeOwned;
use serde_json::Value;
use tranche_planner::report::policy_account::{Account, Observed, why_wrong};

use crate::collection::{Collection, is_status};

/// Explains why `assumed` is not the ServiceAccount of the PolicyServer `server`. `None` if nothing
/// shows it to be wrong.
pub async fn check(
    client: &Client,
    server: &str,
    assumed: &Account,
) -> kube::Result<Option<String>> {
    let servers = Collection::new(client, None, "policies.kubewarden.io/v1", "PolicyServer");
    let accounts = Collection::new(client, Some(&assumed.namespace), "v1", "ServiceAccount");
    let account_of = |server: Value| {
        let name = server["spec"]["serviceAccountName"].as_str();
        // A pod that names no ServiceAccount runs as `default`.
        name.filter(|name| !name.is_empty())
            .unwrap_or("default")
            .to_owned()
    };
    let observed = Observed {
        in_use: find(&servers, server).await?.map(account_of),
        exists: find::<Value>(&accounts, &assumed.name).await?.is_some(),
    };
    Ok(why_wrong(server, assumed, &observed))
}

/// The object of this name, if there is one.
pub async fn find<T: DeserializeOwned>(
    collection: &Collection,
    name: &str,
) -> kube::Result<Option<T>> {
    match collection.get(name).await {
        Err(error) if is_status(&error, 404) => Ok(None),
        found => found.map(Some),
    }
}
