//! A first Rollout for a workload. It needs nobody: its pauses are timed, and a failure rolls back.

use tranche_api::{ClusterPolicy, Kind};
use tranche_planner::objects::Workload;
use tranche_protocol::names;

/// A Rollout's name becomes a label, which is shorter than a workload's name may be.
pub fn name(workload: &Workload) -> String {
    let name: String = workload.name.chars().take(63).collect();
    name.trim_end_matches(['-', '.']).into()
}

/// What may differ between the first Rollouts of one workload.
#[derive(Default)]
pub struct Choices<'a> {
    pub namespace: Option<&'a str>,
    /// Whether the first step waits for a person.
    pub approval: bool,
    /// The ConfigMaps that stay live.
    pub live: Vec<&'a str>,
    /// The checks that read pods, of those that the workload and the cluster can answer.
    pub checks: Vec<PodCheck>,
}

pub enum PodCheck {
    Usage,
    Logs,
    Metric {
        name: String,
        port: String,
        path: Option<String>,
    },
}

impl PodCheck {
    fn yaml(&self) -> String {
        let (name, check) = match self {
            Self::Usage => (
                "usage".into(),
                "resourceUsage: {} # CPU, memory and leaks".into(),
            ),
            Self::Logs => (
                "log-errors".into(),
                "logs: {} # the rate of error lines".into(),
            ),
            Self::Metric { name, port, path } => {
                let path = path
                    .as_ref()
                    .map(|it| format!(", path: {it:?}"))
                    .unwrap_or_default();
                let port = port
                    .parse::<u16>()
                    .map_or_else(|_| format!("{port:?}"), |it| it.to_string());
                let title = name.replace('_', "-");
                (
                    title,
                    format!("podMetric: {{port: {port}{path}, name: {name:?}}}"),
                )
            }
        };
        format!("        - name: {name}\n          {check}\n")
    }
}

/// The Rollout as YAML, with steps that suit the workload's size.
pub fn manifest(kind: Kind, workload: &Workload, choices: &Choices<'_>) -> String {
    let namespace = choices.namespace.map(|it| format!("  namespace: {it:?}\n"));
    format!(
        "apiVersion: {}
kind: Rollout
metadata:
  name: {:?}
{}spec:
  workloadRef: {{apiVersion: {}, kind: {}, name: {:?}}}
{}  strategy:
    canary:
      steps:
{}{}{}      onFailure: Rollback
",
        names::API_VERSION,
        name(workload),
        namespace.unwrap_or_default(),
        kind.api_version(),
        kind.name(),
        workload.name,
        stage_config(kind, &choices.live, &read_through_the_api(workload)),
        steps(workload.desired, choices.approval),
        if drains(kind, workload) {
            PREPARE_NODE
        } else {
            ""
        },
        judging(kind, &choices.checks),
    )
}

const PREPARE_NODE: &str = "      prepareNode: # the DaemonSet is OnDelete, so each node is emptied first
        mode: Drain # needs the chart value prepareNode.enabled; WaitForDrain leaves the draining to you
";

/// Whether the first Rollout has `prepareNode`. Owners choose `OnDelete` where a restart harms the node's other pods.
pub fn drains(kind: Kind, workload: &Workload) -> bool {
    kind.has_a_pod_per_node() && workload.is_replaced_by_hand()
}

/// The ClusterRolloutPolicy as YAML. It protects every DaemonSet, with the steps of the largest: under a policy, a step
/// that adds no pod costs no pause.
pub fn cluster_policy(approval: bool, checks: &[PodCheck]) -> String {
    let (config, steps) = (
        stage_config(Kind::DaemonSet, &[], &[]),
        steps(usize::MAX, approval),
    );
    let template = format!(
        "{config}  strategy:\n    canary:\n      steps:\n{steps}{}      onFailure: Rollback\n",
        judging(Kind::DaemonSet, checks)
    );
    let template: String = template.lines().map(|line| format!("  {line}\n")).collect();
    format!(
        "apiVersion: {}
kind: {}
metadata:
  name: agents
spec:
  kinds: [DaemonSet]
  namespaceSelector: {{}}
  selector: {{}}
  maxConcurrentReleases: 3
  firstInstall: {{minClusterAge: 1h}} # in an older cluster, a new DaemonSet starts in steps too
  template:
{template}",
        names::API_VERSION,
        ClusterPolicy::KIND
    )
}

fn judging(kind: Kind, checks: &[PodCheck]) -> String {
    let heading = match kind.has_a_pod_per_node() {
        true => on_nodes(),
        false if checks.is_empty() => String::new(),
        false => "      checks:\n".into(),
    };
    checks
        .iter()
        .fold(heading, |yaml, check| yaml + &check.yaml())
}

/// Cilium's init container reads all of this ConfigMap through the API, and its template refers to only a few keys.
fn read_through_the_api(workload: &Workload) -> Vec<&'static str> {
    const CILIUM: &str = "cilium-config";
    let is_cilium = workload.config_maps.contains_key(CILIUM)
        && workload.template.text().contains("\"build-config\"");
    Vec::from_iter(is_cilium.then_some(CILIUM))
}

/// The settings that only a DaemonSet can have.
fn on_nodes() -> String {
    format!(
        "      spreadBy: [kubernetes.io/arch, {}]
      preflight: true # pulls the images on a node before its pod is replaced
      checks:
        - name: other-pods
          otherPods: {{maxFailing: 1}}
",
        names::ZONE_LABEL
    )
}

fn steps(pods: usize, approval: bool) -> String {
    const PAUSE: &str = "          pause: {duration: 10m}\n";
    // A workload that has no pod now may have many when it is next changed.
    let shares: &[u32] = match pods {
        1..4 => &[],
        4..20 => &[50],
        0 | 20..500 => &[10, 50],
        _ => &[1, 10, 50],
    };
    let mut steps = match approval {
        true => "        - replicas: 1 # then waits for an approval\n".into(),
        false => format!("        - replicas: 1\n{PAUSE}"),
    };
    for share in shares {
        steps += &format!("        - replicas: {share}%\n{PAUSE}");
    }
    steps + "        - replicas: 100%\n"
}

fn stage_config(kind: Kind, live: &[&str], included: &[&str]) -> String {
    if kind == Kind::CloneSet {
        return String::new();
    }
    let live: Vec<_> = live.iter().filter(|it| **it != names::ROOT_CA).collect();
    let except = match live.is_empty() {
        true => String::new(),
        false => format!("    except: {live:?} # certificates and revocation lists stay live\n"),
    };
    let include = match included.is_empty() {
        true => String::new(),
        false => format!("    include: {included:?} # the agent reads this through the API\n"),
    };
    format!(
        "  stageConfig:\n    activation: NextRelease # so that applying this restarts no pod\n{except}{include}"
    )
}
