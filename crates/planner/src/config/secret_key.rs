//! A Secret's snapshot is named by a keyed digest, so that a name tells nothing of the content, however weak a password is.
//!
//! The key is a Secret of random bytes beside the snapshots. Each workload has its own, and owns it.

use hmac::{Hmac, Mac};
use sha2::{Digest, Sha256};
use tranche_api::WorkloadRef;

use super::compare::snapshot_name;

/// The key's name. It has the form of a snapshot's, and a workload that is created again gets another.
pub fn name(subject: &WorkloadRef, workload_uid: &str) -> String {
    snapshot_name(subject, &format!("{:.32x}", Sha256::digest(workload_uid)))
}

/// A digest that may be shown, from the plain digests of the key's content and of a Secret's.
pub fn keyed(key: &str, digest: &str) -> Option<String> {
    let mac = Hmac::<Sha256>::new_from_slice(key.as_bytes()).ok()?;
    Some(format!(
        "{:.32x}",
        mac.chain_update(digest).finalize().into_bytes()
    ))
}
