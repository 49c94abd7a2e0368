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
}

/// The Rollout as YAML, with steps that suit the workload's size.
pub fn manifest(kind: Kind, workload: &Workload, choices: &Choices<'_>) -> String {
    let namespace = choices.namespace.map(|it| format!("  namespace: {it:?}\n"));
    let on_nodes = kind.has_a_pod_per_node().then(on_nodes);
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
{}{}      onFailure: Rollback
",
        names::API_VERSION,
        name(workload),
        namespace.unwrap_or_default(),
        kind.api_version(),
        kind.name(),
        workload.name,
        stage_config(kind, &choices.live),
        steps(workload.desired, choices.approval),
        on_nodes.unwrap_or_default(),
    )
}

/// The ClusterRolloutPolicy as YAML. It protects every DaemonSet, with the steps of the largest: under a policy, a step
/// that adds no pod costs no pause.
pub fn cluster_policy(approval: bool) -> String {
    let (config, steps) = (
        stage_config(Kind::DaemonSet, &[]),
        steps(usize::MAX, approval),
    );
    let template = format!(
        "{config}  strategy:\n    canary:\n      steps:\n{steps}{}      onFailure: Rollback\n",
        on_nodes()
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

fn stage_config(kind: Kind, live: &[&str]) -> String {
    if kind == Kind::CloneSet {
        return String::new();
    }
    let live: Vec<_> = live.iter().filter(|it| **it != names::ROOT_CA).collect();
    let except = match live.is_empty() {
        true => String::new(),
        false => format!("    except: {live:?} # certificates and revocation lists stay live\n"),
    };
    format!(
        "  stageConfig:\n    activation: NextRelease # so that applying this restarts no pod\n{except}"
    )
}
