//! The stored form of a hold, which the policy writes and everything else reads.

use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};

/// The only format of the hold annotation so far.
const FORMAT: u32 = 1;

/// What the user wants in the fields that a hold overrides.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Hold {
    version: u32,
    /// The user's values of the overridden fields, laid out as under the workload's `spec`. A field that is absent here
    /// was absent from the `spec`. For a DaemonSet: `{"updateStrategy": {"type": "RollingUpdate"}}`.
    pub saved: Map<String, Value>,
    /// Whether the DaemonSet has been held since it was created, so that its pods wait for the steps.
    #[serde(default, rename = "firstInstall")]
    pub first_install: bool,
}

/// Why a hold annotation cannot be used.
#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
pub enum HoldError {
    #[error("the tranche.dev/hold annotation is not a saved strategy")]
    Malformed,
    #[error("the tranche.dev/hold annotation has format {0}, which needs a newer Tranche")]
    Format(u32),
}

impl Hold {
    pub fn new(saved: Map<String, Value>) -> Self {
        Self {
            version: FORMAT,
            saved,
            first_install: false,
        }
    }

    /// Reads the annotation's value.
    pub fn parse(annotation: &str) -> Result<Self, HoldError> {
        let hold: Self = serde_json::from_str(annotation).map_err(|_| HoldError::Malformed)?;
        match hold.version {
            FORMAT => Ok(hold),
            other => Err(HoldError::Format(other)),
        }
    }

    /// The annotation's value. Equal holds give equal text.
    pub fn annotation(&self) -> String {
        let mut hold = serde_json::json!({"version": self.version, "saved": self.saved});
        if self.first_install {
            hold["firstInstall"] = true.into();
        }
        hold.to_string()
    }
}

/// The value of a release marker. It names one generation of one workload, so a marker that is left in a
/// manifest, or that loses a race with a new template, does nothing.
pub fn marker(uid: &str, generation: i64) -> String {
    format!("{uid}/{generation}")
}
