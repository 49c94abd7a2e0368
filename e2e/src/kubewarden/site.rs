//! Where a policy server runs, and what it calls its policies.

use std::net::SocketAddr;
use std::path::PathBuf;

use serde_json::Value;

use crate::api::text;
use crate::pki::Pki;

/// Where Kubewarden's own chart puts the policy server, and the ServiceAccount that it gives it.
pub const NAMESPACE: &str = "kubewarden";
pub const ACCOUNT: &str = "policy-server";

/// Where a policy server runs.
pub struct Site {
    pub address: SocketAddr,
    pub pki: Pki,
    pub folder: PathBuf,
    /// With the rights of [`ACCOUNT`], which has only those that Tranche's chart gives it.
    pub kubeconfig: PathBuf,
}

/// The name by which a policy server knows a ClusterAdmissionPolicy.
pub fn id(policy: &Value) -> String {
    format!("clusterwide-{}", text(&policy["metadata"]["name"]))
}
