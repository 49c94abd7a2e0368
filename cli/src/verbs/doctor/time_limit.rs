//! Whether Kubewarden's own time limit can refuse a pod before the API server has stopped waiting.

use anyhow::Result;
use serde_json::Value;
use tranche_client::policy_account::find;

use super::finding::Finding;
use crate::session::Session;

const LIMIT: &str = "KUBEWARDEN_POLICY_TIMEOUT";
const DEFAULT_LIMIT: u64 = 2;

pub async fn check(session: &Session) -> Result<Vec<Finding>> {
    let of_kind = |kind| session.collection(None, "policies.kubewarden.io/v1", kind);
    let Some(policy) =
        find::<Value>(&of_kind("ClusterAdmissionPolicy"), "tranche-pin-stable").await?
    else {
        return Ok(Vec::new());
    };
    let name = policy["spec"]["policyServer"].as_str().unwrap_or("default");
    let server = find(&of_kind("PolicyServer"), name).await?;
    let timeout = policy["spec"]["timeoutSeconds"].as_u64().unwrap_or(0);
    // The limit can strike up to a second early.
    let limit = server
        .map(|it| limit_of(&it))
        .filter(|limit| *limit <= timeout);
    Ok(Vec::from_iter(limit.map(|limit| {
        Finding::Note(format!(
            "{name} ends an evaluation after {limit} s, so it can refuse a DaemonSet's pod while the API server is slow. Set {LIMIT} to {} or more in its env",
            timeout + 1
        ))
    })))
}

fn limit_of(server: &Value) -> u64 {
    let mut variables = server["spec"]["env"].as_array().into_iter().flatten();
    let value = variables.find(|it| it["name"] == LIMIT);
    value
        .and_then(|it| it["value"].as_str()?.parse().ok())
        .unwrap_or(DEFAULT_LIMIT)
}
