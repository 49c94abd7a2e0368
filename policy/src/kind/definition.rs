//! What the hold table needs to know about a kind of workload.

use serde_json::Value;
use tranche_protocol::amount::Amount;

use crate::decision::Refusal;
use crate::saved_strategy::{Path, SavedStrategy};
use crate::workload::Workload;

pub struct Kind {
    /// The fields that a hold overrides. None lies inside another.
    pub overrides: &'static [Override],
    /// Whether a workload that came from elsewhere has a hold's values, and not its user's.
    pub looks_held: fn(&Workload) -> bool,
    /// Refuses saved values that Kubernetes would refuse once they are restored into this workload, and
    /// drops those that no longer apply to it.
    pub check: fn(&mut SavedStrategy, &Workload) -> Result<(), Refusal>,
    /// Whether its template gets its defaults only after the policy has seen the write.
    pub is_defaulted_later: bool,
    /// Says what part of a template change, from old to new, takes effect despite a hold.
    pub warning: fn(&Workload, &Workload) -> Option<String>,
}

pub struct Override {
    pub path: Path,
    /// Its value while the workload is held, or `None` if it is then absent.
    pub held: fn(&HeldWrite) -> Option<Value>,
}

/// A write that starts or keeps a hold.
pub struct HeldWrite<'w, 'a> {
    pub new: &'w Workload<'a>,
    /// The stored object, if the write leaves its release going: held, with the same template.
    pub ongoing: Option<&'w Workload<'a>>,
    /// The partition that a valid marker asks for.
    pub partition: Option<Amount>,
    /// The user's values, unless the hold annotation is unreadable.
    pub saved: Option<&'w SavedStrategy>,
}

impl Kind {
    pub fn overridden_paths(&self) -> impl Iterator<Item = Path> + use<> {
        self.overrides.iter().map(|field| field.path)
    }

    /// The value of each overridden field that holds the workload.
    pub fn held_values(&self, write: &HeldWrite) -> Vec<(Path, Option<Value>)> {
        self.overrides
            .iter()
            .map(|field| (field.path, (field.held)(write)))
            .collect()
    }
}
