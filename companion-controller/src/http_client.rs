//! What the clients of servers other than the cluster's have in common.

use std::path::Path;

use anyhow::Context as _;
use tranche_rollout::cluster::excerpt;

/// The certificates in a PEM file.
pub fn authorities(path: &Path) -> anyhow::Result<Vec<Vec<u8>>> {
    let text = std::fs::read(path).with_context(|| format!("cannot read {}", path.display()))?;
    let certificates: Vec<_> = pem::parse_many(text)?
        .into_iter()
        .map(pem::Pem::into_contents)
        .collect();
    anyhow::ensure!(
        !certificates.is_empty(),
        "{} holds no certificate",
        path.display()
    );
    Ok(certificates)
}

/// Only the innermost error tells a refused connection from a bad name or certificate.
pub fn root_cause(mut error: &dyn std::error::Error) -> String {
    while let Some(source) = error.source() {
        error = source;
    }
    excerpt(&error.to_string())
}
