//! Writes a Rollout's cordon of a node.

use kube::api::{ListParams, Patch};
use kube::{Client, Result};
use serde::de::IgnoredAny;
use tranche_planner::objects::{Cordon, Node};

use crate::collection::{Collection, managed_by};

/// Applies the cordon, or takes it back.
pub async fn write(client: &Client, node: &str, cordon: &Cordon, cordons: bool) -> Result<()> {
    let (nodes, manifest) = (
        Collection::new(client, None, "v1", "Node"),
        Patch::Apply(cordon.manifest(node, cordons)),
    );
    let params = managed_by(&cordon.manager()).force();
    nodes
        .patch_with::<IgnoredAny>(node, params, &manifest)
        .await
        .map(drop)
}

/// Takes back each cordon that passes `test`, and returns the names of those nodes.
pub async fn give_back(client: &Client, test: impl Fn(&Cordon) -> bool) -> Result<Vec<String>> {
    let nodes = Collection::new(client, None, "v1", "Node");
    let mut names = Vec::new();
    for node in nodes.list::<Node>(ListParams::default()).await? {
        for cordon in node.cordons.iter().filter(|it| test(it)) {
            write(client, &node.name, cordon, false).await?;
            names.push(node.name.clone());
        }
    }
    Ok(names)
}
