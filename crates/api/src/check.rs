#[cfg(feature = "crd")]
use schemars::JsonSchema;

use serde::{Deserialize, Serialize};
use tranche_protocol::amount::Amount;

use crate::pod_checks::{LogCheck, PodMetric, ResourceUsage};
use crate::span::Span;

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "crd", derive(JsonSchema))]
#[serde(rename_all = "camelCase")]
pub struct Check {
    /// The check's name in status and events.
    #[cfg_attr(
        feature = "crd",
        schemars(
            length(min = 1, max = 63),
            regex(pattern = r"^[A-Za-z0-9][-_.A-Za-z0-9]*$")
        )
    )]
    pub name: String,
    /// A query for the Prometheus in the chart's values, and the answers that pass.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub prometheus: Option<Measure>,
    /// Fails the release if other workloads' pods fail more on the updated nodes than on the rest.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub other_pods: Option<OtherPods>,
    /// Conditions that must not turn True on an updated node, such as KernelDeadlock.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[cfg_attr(
        feature = "crd",
        schemars(length(min = 1, max = 20), inner(length(min = 1, max = 316)))
    )]
    pub node_conditions: Option<Vec<String>>,
    /// A Job that must succeed on updated nodes.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub job: Option<JobCheck>,
    /// An endpoint that is sent the release, and answers pass or fail.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub http: Option<HttpCheck>,
    /// A counter or a gauge on the pods' own metrics page, which must not be much higher on the new pods.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub pod_metric: Option<PodMetric>,
    /// Fails the release if the new pods use far more CPU or memory than the stable ones, or leak memory.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub resource_usage: Option<ResourceUsage>,
    /// Fails the release if the new pods log many more errors than the stable ones.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub logs: Option<LogCheck>,
    /// How often the check is run: seconds as a number, or 90s, 10m, 1h30m. The default is 30s.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub interval: Option<Span>,
    /// How many answers within one step may be out of bounds before the release fails. The default is 0.
    #[serde(default)]
    #[cfg_attr(feature = "crd", schemars(range(max = 1_000_000)))]
    pub failure_limit: u32,
}

impl Check {
    /// How many kinds of check it is. It must be one.
    pub fn kinds(&self) -> usize {
        let Self {
            prometheus,
            other_pods,
            node_conditions,
            job,
            http,
            pod_metric,
            resource_usage,
            logs,
            ..
        } = self;
        let given = [
            prometheus.is_some(),
            other_pods.is_some(),
            node_conditions.is_some(),
            job.is_some(),
            http.is_some(),
            pod_metric.is_some(),
            resource_usage.is_some(),
            logs.is_some(),
        ];
        given.into_iter().map(usize::from).sum()
    }
}

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "crd", derive(JsonSchema))]
#[serde(rename_all = "camelCase")]
pub struct OtherPods {
    /// How many more pods may fail on the updated nodes than the other nodes' rate predicts: a count, or a
    /// percentage. The default is 1.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub max_failing: Option<Amount>,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "crd", derive(JsonSchema))]
#[serde(rename_all = "camelCase")]
pub struct JobCheck {
    /// A suspended CronJob in this namespace, whose template is run.
    #[cfg_attr(
        feature = "crd",
        schemars(
            length(min = 1, max = 52),
            regex(pattern = r"^[a-z0-9]([-.a-z0-9]*[a-z0-9])?$")
        )
    )]
    pub cron_job: String,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "crd", derive(JsonSchema))]
pub struct HttpCheck {
    /// The endpoint's name, from the chart value endpoints.
    #[cfg_attr(
        feature = "crd",
        schemars(
            length(min = 1, max = 63),
            regex(pattern = r"^[a-z0-9]([-a-z0-9]*[a-z0-9])?$")
        )
    )]
    pub endpoint: String,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "crd", derive(JsonSchema))]
pub struct Measure {
    /// PromQL that gives one number. Inside double quotes it may use {{namespace}} and {{revision}},
    /// and as regular expressions {{updatedNodes}}, {{otherNodes}}, {{updatedPods}}, {{otherPods}},
    /// {{updatedRevisions}} and {{otherRevisions}}.
    #[cfg_attr(feature = "crd", schemars(length(min = 1, max = 8192)))]
    pub query: String,
    /// The lowest answer that passes.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub min: Option<f64>,
    /// The highest answer that passes.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub max: Option<f64>,
}

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "crd", derive(JsonSchema))]
#[serde(rename_all = "camelCase", default)]
pub struct CheckStatus {
    /// The check's name.
    pub name: String,
    /// The check's latest result.
    pub result: CheckState,
    /// Why the check has not passed.
    #[serde(skip_serializing_if = "String::is_empty")]
    pub message: String,
    /// Whether it is Pending only because it needs more readings. The progress deadline does not run meanwhile.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub measuring: bool,
    /// How many answers were out of bounds within this step.
    pub failures: u32,
    /// Names the check and the point of the release that the result is for. An older result does not count.
    pub round: String,
    /// When the check last failed. The controller keeps it so that it counts each failure once.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[cfg_attr(feature = "crd", schemars(with = "Option<String>"))]
    pub failed_at: Option<jiff::Timestamp>,
}

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(feature = "crd", derive(JsonSchema))]
pub enum CheckState {
    #[default]
    Pending,
    Passed,
    Failed,
    Error,
    Waived,
    NotRun,
}
