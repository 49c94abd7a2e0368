//! A first Rollout for a workload, with steps that suit its size.

use crate::api::Kind;
use crate::cluster::Workload;
use crate::names;

/// A Rollout's name becomes a label, which is shorter than a workload's name may be.
pub fn name(workload: &Workload) -> String {
    let name: String = workload.name.chars().take(63).collect();
    name.trim_end_matches(['-', '.']).into()
}

/// Its YAML, with comments on what else could be switched on.
pub fn manifest(namespace: Option<&str>, kind: Kind, workload: &Workload) -> String {
    let shares: &[u32] = match workload.desired {
        0..4 => &[],
        4..20 => &[50],
        20..500 => &[10, 50],
        _ => &[1, 10, 50],
    };
    let soaks: String = shares
        .iter()
        .map(|share| format!("        - replicas: {share}%\n          pause: {{duration: 10m}}\n"))
        .collect();
    let spread = match kind {
        Kind::DaemonSet => format!(
            "      spreadBy: [kubernetes.io/arch, {}]\n",
            names::ZONE_LABEL
        ),
        _ => String::new(),
    };
    let checks = match kind {
        Kind::DaemonSet => {
            "      checks:\n        - name: other-pods\n          otherPods: {maxFailing: 1}\n      # preflight: true # pulls the images before a pod is replaced; needs the chart's jobs.enabled\n"
        }
        _ => "",
    };
    let config = match workload
        .config_maps
        .keys()
        .any(|name| name != names::ROOT_CA && kind != Kind::CloneSet)
    {
        true => {
            "  # stageConfig: {} # releases changes to its ConfigMaps in steps; needs the chart's stageConfig.enabled\n"
        }
        false => "",
    };
    let namespace = namespace.map_or_else(String::new, |it| format!("  namespace: {it:?}\n"));
    format!(
        "apiVersion: {}
kind: Rollout
metadata:
  name: {:?}
{namespace}spec:
  workloadRef: {{apiVersion: {}, kind: {}, name: {:?}}}
{config}  strategy:
    canary:
      steps:
        - replicas: 1 # then waits for an approval
{soaks}        - replicas: 100%
{spread}{checks}      onFailure: Pause # or Rollback
",
        names::API_VERSION,
        name(workload),
        kind.api_version(),
        kind.name(),
        workload.name,
    )
}
