//! The checks that read the workload's own pods, and compare the new ones with the stable ones.

use std::collections::BTreeMap;

#[cfg(feature = "crd")]
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use tranche_protocol::amount::IntOrString;

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "crd", derive(JsonSchema))]
#[serde(rename_all = "camelCase")]
pub struct PodMetric {
    /// The name of a counter or a gauge. Its series are added up.
    #[cfg_attr(
        feature = "crd",
        schemars(
            length(min = 1, max = 256),
            regex(pattern = r"^[a-zA-Z_:][a-zA-Z0-9_:]*$")
        )
    )]
    pub name: String,
    /// Only the series that have these labels count.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    #[cfg_attr(feature = "crd", schemars(extend("maxProperties" = 10)))]
    pub labels: BTreeMap<String, String>,
    /// The name or number of a port that the pods declare. The default is metrics.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub port: Option<IntOrString>,
    /// Where that port serves metrics over plain HTTP. The default is /metrics.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[cfg_attr(
        feature = "crd",
        schemars(length(max = 256), regex(pattern = r"^/[-_./a-zA-Z0-9]*$"))
    )]
    pub path: Option<String>,
    /// How many times the expected figure the new pods may have. The default is 1.5, or no limit if min is set.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[cfg_attr(feature = "crd", schemars(range(min = 1, max = 1_000_000)))]
    pub max_ratio: Option<f64>,
    /// The lowest figure that passes: a gauge's value, or a counter's rise in a second.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub min: Option<f64>,
    /// The highest figure that passes, whatever the stable pods have.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub max: Option<f64>,
}

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "crd", derive(JsonSchema))]
#[serde(rename_all = "camelCase")]
pub struct ResourceUsage {
    /// How many times the expected CPU or memory a new pod may use. The default is 2.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[cfg_attr(feature = "crd", schemars(range(min = 1, max = 1_000_000)))]
    pub max_ratio: Option<f64>,
    /// The most CPU that a new pod may use, such as 500m, whatever the stable pods use.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub max_cpu: Option<IntOrString>,
    /// The most memory that a new pod may use, such as 256Mi, whatever the stable pods use.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub max_memory: Option<IntOrString>,
}

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "crd", derive(JsonSchema))]
#[serde(rename_all = "camelCase")]
pub struct LogCheck {
    /// A regular expression for the lines to count. The default matches the error lines of common log formats.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[cfg_attr(feature = "crd", schemars(length(min = 1, max = 256)))]
    pub pattern: Option<String>,
    /// The container whose log is read. The default is the pod's first four.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[cfg_attr(
        feature = "crd",
        schemars(
            length(min = 1, max = 63),
            regex(pattern = r"^[a-z0-9]([-a-z0-9]*[a-z0-9])?$")
        )
    )]
    pub container: Option<String>,
    /// How many times the expected rate the new pods may have. The default is 1.5.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[cfg_attr(feature = "crd", schemars(range(min = 1, max = 1_000_000)))]
    pub max_ratio: Option<f64>,
    /// The most such lines in a second that pass, whatever the stable pods log.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[cfg_attr(feature = "crd", schemars(range(min = 0)))]
    pub max: Option<f64>,
}

/// What some of the old pods had before a release replaced any, by node or by pod name.
pub type Baseline = BTreeMap<String, Figure>;

#[derive(Debug, Clone, Copy, Default, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "crd", derive(JsonSchema))]
#[serde(default)]
pub struct Figure {
    /// A rate in a second, a gauge's value, or bytes of memory.
    pub value: f64,
    /// The cores of CPU that go with that memory.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub cpu: Option<f64>,
    /// For a rate, the seconds that it is the average of. Otherwise the pod's age in seconds.
    pub seconds: u64,
}
