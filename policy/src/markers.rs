//! Annotations that ask the policy for something. None is ever stored, valid or not.

use tranche_protocol::amount::Amount;
use tranche_protocol::hold::marker;
use tranche_protocol::names::{
    PARTITION_MARKER, PROBE_ANSWER, PROBE_MARKER, RELEASE_MARKER, STAMP_MARKER, VERSION_PROBE,
};
use tranche_protocol::stamp::Stamp;

use crate::decision::Refusal;
use crate::workload::Workload;

/// The markers that a write carried.
pub struct Markers {
    pub release: Option<String>,
    partition: Option<String>,
    stamp: Option<String>,
}

impl Markers {
    pub fn take(new: &mut Workload) -> Result<Self, Refusal> {
        Ok(Self {
            release: new.take_annotation(RELEASE_MARKER)?,
            partition: new.take_annotation(PARTITION_MARKER)?,
            stamp: new.take_annotation(STAMP_MARKER)?,
        })
    }

    /// The stamp that is asked for, if the marker names this stored object.
    pub fn stamp(&self, old: &Workload) -> Option<Stamp> {
        let text = self
            .stamp
            .as_ref()?
            .strip_prefix(&valid_release(old).ok()?)?;
        serde_json::from_str(text.strip_prefix('/')?).ok()
    }

    /// The partition that is asked for, if the marker names this stored object.
    pub fn partition(&self, old: &Workload) -> Option<Amount> {
        let (state, partition) = self.partition.as_ref()?.rsplit_once('/')?;
        let amount = match partition.strip_suffix('%') {
            Some(percent) => percent.parse().map(Amount::Percent),
            None => partition.parse().map(Amount::Count),
        };
        amount
            .ok()
            .filter(|_| valid_release(old).is_ok_and(|valid| valid == state))
    }
}

/// The only release marker that ends the hold of this stored object.
pub fn valid_release(old: &Workload) -> Result<String, Refusal> {
    let uid: String = old
        .get(&["metadata", "uid"])?
        .ok_or(Refusal::Missing("metadata.uid"))?;
    let generation = old
        .get(&["metadata", "generation"])?
        .ok_or(Refusal::Missing("metadata.generation"))?;
    Ok(marker(&uid, generation))
}

/// Strips the probe, and in a dry run answers it with its nonce, or with the version that it asks for.
pub fn answer_probe(new: &mut Workload, dry_run: bool) -> Result<(), Refusal> {
    let nonce = new.take_annotation(PROBE_MARKER)?;
    let answer = nonce
        .filter(|_| dry_run)
        .map(|nonce| match nonce == VERSION_PROBE {
            true => env!("CARGO_PKG_VERSION").into(),
            false => nonce,
        });
    new.set_annotation(PROBE_ANSWER, answer)
}
