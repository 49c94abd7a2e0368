//! Whether the controller that leads, the chart and this plugin are of one version.

use serde_json::Value;
use tranche_protocol::names;

use super::finding::{Finding, fault};

/// Compares the version in the Lease's `holder` with that of the chart which made `deployment`.
pub fn compare(holder: &str, deployment: &Value) -> Vec<Finding> {
    let metadata = &deployment["metadata"];
    let Some(chart) = metadata["labels"]["app.kubernetes.io/version"].as_str() else {
        return Vec::new();
    };
    // Version 0.1.0 is the only one whose name in the Lease has no version.
    let leader = holder
        .rsplit_once(names::LEADER_VERSION_SEPARATOR)
        .map_or("0.1.0", |(_, version)| version);
    let mut findings = Vec::new();
    if leader != chart {
        let image = &deployment["spec"]["template"]["spec"]["containers"][0]["image"];
        findings.push(fault(
            format!(
                "the chart is at {chart}, but a controller of {leader} leads. The Deployment's image is {}",
                image.as_str().unwrap_or_default()
            ),
            format!(
                "set controller.image.tag to the image of {chart}, and wait for it: kubectl -n {} rollout status deployment/tranche-controller",
                metadata["namespace"].as_str().unwrap_or_default()
            ),
        ));
    }
    let plugin = env!("CARGO_PKG_VERSION");
    if plugin != chart {
        findings.push(Finding::Note(format!(
            "the chart is at {chart}, and this plugin at {plugin}. Upgrade the older one"
        )));
    }
    findings
}
