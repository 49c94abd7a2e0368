//! Whether the PolicyServer runs as the ServiceAccount to which the chart gives the policy's read access.
//! Pinning fails open, so under any other account it would do nothing, and nobody would know.

use std::fmt;
use std::str::FromStr;

pub const REMEDY: &str = "Set the chart value pinStable.serviceAccount to the name and the namespace of the PolicyServer's account.";
const CONSEQUENCE: &str = "So the policy can neither pin new nodes to the stable revision, nor check a change of a DaemonSet's placement.";

/// A ServiceAccount, which is written as `NAMESPACE/NAME`.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Account {
    pub namespace: String,
    pub name: String,
}

impl Account {
    /// What the API server's authorizer calls it.
    pub fn user_name(&self) -> String {
        format!("system:serviceaccount:{}:{}", self.namespace, self.name)
    }
}

impl FromStr for Account {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        match text.split_once('/') {
            Some((namespace, name)) if !namespace.is_empty() && !name.is_empty() => Ok(Self {
                namespace: namespace.into(),
                name: name.into(),
            }),
            _ => Err("write it as NAMESPACE/NAME"),
        }
    }
}

impl fmt::Display for Account {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}/{}", self.namespace, self.name)
    }
}

/// What the cluster shows of the account that the chart assumes.
#[derive(Debug, Clone)]
pub struct Observed {
    pub exists: bool,
    /// The name of the PolicyServer's own account, if that PolicyServer exists. It does not say in
    /// which namespace, so a wrong namespace shows only as an account that does not exist.
    pub in_use: Option<String>,
}

/// Why `assumed` is not the account of the PolicyServer `server`, if it is not.
pub fn why_wrong(server: &str, assumed: &Account, observed: &Observed) -> Option<String> {
    let fault = match &observed.in_use {
        Some(name) if *name != assumed.name => format!("the PolicyServer {server} runs as {name}"),
        _ if !observed.exists => "there is no such account".into(),
        _ => return None,
    };
    Some(format!(
        "The chart gives read access to the ServiceAccount {assumed}, but {fault}. {CONSEQUENCE}"
    ))
}
