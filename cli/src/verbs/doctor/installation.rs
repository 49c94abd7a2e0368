//! The CRD, the controller and its permissions.

use std::time::{Duration, Instant};

use anyhow::{Context, Result};
use serde_json::Value;
use tranche_api::Kind;
use tranche_planner::report::policy_account::Account;
use tranche_protocol::names::{self, CONTROLLER};

use super::finding::{Finding, fault};
use super::{access, version};
use crate::session::{Session, is_status};

/// The longest time between renewals: a fifth of the longest term.
const LONGEST_WAIT: Duration = Duration::from_secs(720);
pub const UPGRADE: &str = "helm upgrade --install the chart again, with your values";

const APPLY_CRDS: &str =
    "helm show crds CHART | kubectl apply --server-side --force-conflicts -f -";

pub async fn crd(session: &Session) -> Result<Vec<Finding>> {
    let is_served = match session
        .client
        .list_api_group_resources(names::API_VERSION)
        .await
    {
        Err(error) if is_status(&error, 404) => false,
        group => group?.resources.iter().any(|it| it.name == "rollouts"),
    };
    if !is_served {
        return Ok(vec![fault(
            "rollouts.tranche.dev is not installed",
            APPLY_CRDS,
        )]);
    }
    let lack = outdated(session)
        .await
        .context("it is served, but may be older than the controller")?;
    Ok(vec![match lack {
        None => Finding::Fine(format!("{} is served", names::API_VERSION)),
        Some(lack) => fault(lack, APPLY_CRDS),
    }])
}

/// What the installed CRDs lack, as after a `helm upgrade` alone. The plugin knows only the
/// fields of its own version.
async fn outdated(session: &Session) -> Result<Option<String>> {
    let crds = session.collection(None, "apiextensions.k8s.io/v1", "CustomResourceDefinition");
    let installed: Value = crds.get("rollouts.tranche.dev").await?;
    let is_ours = |deployment: &Value| {
        deployment["metadata"]["labels"]["app.kubernetes.io/version"] == env!("CARGO_PKG_VERSION")
    };
    let deployments = deployments(session).await?;
    if !deployments.iter().any(is_ours) {
        return Ok(None);
    }
    let has = |name| deployments.iter().any(|it| variable(it, name).is_some());
    let others = [
        (
            true,
            "releasefreezes.tranche.dev",
            "releases cannot be frozen",
        ),
        (
            has("TRANCHE_CLUSTER_POLICIES"),
            "clusterrolloutpolicies.tranche.dev",
            "no policy can be applied",
        ),
        (
            has("TRANCHE_SAVE_LOGS"),
            "savedlogs.logs.tranche.dev",
            "no log is saved",
        ),
    ];
    for (_, name, effect) in others.into_iter().filter(|it| it.0) {
        if crds
            .get::<Value>(name)
            .await
            .is_err_and(|error| is_status(&error, 404))
        {
            return Ok(Some(format!("{name} is not installed, so {effect}")));
        }
    }
    let own: Value = serde_saphyr::from_str(include_str!(
        "../../../../charts/tranche/crds/rollouts.yaml"
    ))?;
    let schema = |crd: &Value| crd["spec"]["versions"][0]["schema"]["openAPIV3Schema"].clone();
    let field = first_missing(&schema(&own), &schema(&installed));
    Ok(field.map(|field| {
        format!("rollouts.tranche.dev is older than the controller, and drops {field}")
    }))
}

fn first_missing(own: &Value, installed: &Value) -> Option<String> {
    if own["items"].is_object() {
        return first_missing(&own["items"], &installed["items"]);
    }
    own["properties"]
        .as_object()?
        .iter()
        .find_map(|(name, own)| match &installed["properties"][name] {
            Value::Null => Some(format!(".{name}")),
            installed => first_missing(own, installed).map(|path| format!(".{name}{path}")),
        })
}

pub async fn deployments(session: &Session) -> kube::Result<Vec<Value>> {
    session.of_controller("apps/v1", "Deployment").await
}

/// The value of one of the controller's environment variables.
pub fn variable<'a>(deployment: &'a Value, name: &str) -> Option<&'a str> {
    let variables = deployment["spec"]["template"]["spec"]["containers"][0]["env"].as_array()?;
    let variable = variables.iter().find(|variable| variable["name"] == name)?;
    Some(variable["value"].as_str().unwrap_or_default())
}

/// The Leases that are being renewed. Their times are by other machines' clocks, so this waits for a
/// renewal, for up to a term.
async fn live_leases(session: &Session) -> Result<Vec<Value>> {
    let (start, first) = (Instant::now(), session.leases().await?);
    let renewal = |lease: &Value| {
        (
            lease["metadata"]["uid"].clone(),
            lease["spec"]["renewTime"].clone(),
        )
    };
    let is_renewed = |lease: &Value| {
        !first
            .iter()
            .any(|earlier| renewal(earlier) == renewal(lease))
    };
    loop {
        let mut leases = session.leases().await?;
        leases.retain(|lease| {
            let term =
                Duration::from_secs(lease["spec"]["leaseDurationSeconds"].as_u64().unwrap_or(0));
            // A leader that resigns names nobody.
            lease["spec"]["holderIdentity"] != ""
                && (is_renewed(lease) || start.elapsed() < term.min(LONGEST_WAIT))
        });
        if leases.iter().all(is_renewed) {
            return Ok(leases);
        }
        tokio::time::sleep(Duration::from_millis(250)).await;
    }
}

pub async fn controller(session: &Session) -> Result<Vec<Finding>> {
    let leaders = live_leases(session).await?;
    let text = |value: &Value| value.as_str().unwrap_or_default().to_owned();
    Ok(vec![
        match (leaders.as_slice(), deployments(session).await?.first()) {
            ([lease], deployment) => {
                let holder = text(&lease["spec"]["holderIdentity"]);
                let mut findings = vec![Finding::Fine(format!("the replica {holder} leads"))];
                findings.extend(
                    deployment
                        .into_iter()
                        .flat_map(|it| version::compare(&holder, it)),
                );
                return Ok(findings);
            }
            ([], Some(deployment)) if deployment["spec"]["replicas"] == 0 => fault(
                "it is scaled to 0, so no release moves",
                format!(
                    "kubectl -n {} scale deployment/{CONTROLLER} --replicas=2",
                    text(&deployment["metadata"]["namespace"])
                ),
            ),
            ([], Some(deployment)) => fault(
                "no replica leads, so no release moves",
                format!(
                    "kubectl -n {} describe deployments,pods -l app.kubernetes.io/name=tranche",
                    text(&deployment["metadata"]["namespace"])
                ),
            ),
            ([], None) => fault("it is not installed, so no release moves", UPGRADE),
            (several, _) => {
                let namespaces: Vec<_> = several
                    .iter()
                    .map(|lease| text(&lease["metadata"]["namespace"]))
                    .collect();
                fault(
                    format!("one runs in each of {}", namespaces.join(", ")),
                    "uninstall all but one",
                )
            }
        },
    ])
}

/// What a release cannot do without, as group, resource and verbs.
fn needs(kinds: &[Kind], stages_config: bool) -> Vec<(&'static str, &'static str, &'static str)> {
    let mut needs = vec![
        (names::GROUP, "rollouts", "list watch patch"),
        (names::GROUP, "rollouts/status", "patch"),
        (names::GROUP, "releasefreezes", "list watch"),
        ("", "pods", "list watch"),
        ("events.k8s.io", "events", "create"),
    ];
    if stages_config {
        needs.extend([
            ("", "configmaps", "get list watch create patch delete"),
            ("", "pods", "delete"),
            ("apps", "controllerrevisions", "delete"),
        ]);
    }
    let revisions = ("apps", "controllerrevisions", "get list watch");
    for kind in kinds {
        needs.extend(match kind {
            Kind::DaemonSet => vec![
                ("apps", "daemonsets", "get list watch patch"),
                revisions,
                ("", "pods", "delete patch"),
                ("", "nodes", "list watch"),
            ],
            Kind::Deployment => vec![
                ("apps", "deployments", "get list watch patch"),
                ("apps", "replicasets", "get list watch create patch"),
            ],
            Kind::CloneSet => vec![
                ("apps.kruise.io", "clonesets", "get list watch patch"),
                ("apps.kruise.io", "clonesets/status", "patch"),
                revisions,
            ],
            Kind::StatefulSet => vec![
                ("apps", "statefulsets", "get list watch patch"),
                ("apps", "statefulsets/status", "patch"),
                revisions,
                ("", "pods", "delete"),
            ],
        });
    }
    needs
}

pub async fn rbac(session: &Session) -> Result<Vec<Finding>> {
    let deployments = deployments(session).await?;
    let Some(deployment) = deployments.first() else {
        return Ok(Vec::new());
    };
    let pod = &deployment["spec"]["template"]["spec"];
    let account = Account {
        namespace: deployment["metadata"]["namespace"]
            .as_str()
            .unwrap_or_default()
            .into(),
        name: pod["serviceAccountName"]
            .as_str()
            .unwrap_or("default")
            .into(),
    };
    let stages_config = variable(deployment, "TRANCHE_STAGE_CONFIG").is_some();
    let listed = variable(deployment, "TRANCHE_KINDS").filter(|kinds| !kinds.is_empty());
    let kinds: Vec<Kind> = listed.map_or(Kind::ALL.to_vec(), |listed| {
        listed
            .split(',')
            .filter_map(|kind| kind.parse().ok())
            .collect()
    });
    let of_jobs = variable(deployment, "TRANCHE_JOBS").map(|_| {
        [
            ("batch", "jobs", "list watch create delete"),
            ("batch", "cronjobs", "get"),
        ]
    });
    let of_traffic = variable(deployment, "TRANCHE_TRAFFIC").map(|_| {
        [
            ("", "services", "list watch create patch delete"),
            (
                "networking.k8s.io",
                "ingresses",
                "list watch create patch delete",
            ),
            (
                "gateway.networking.k8s.io",
                "httproutes",
                "list watch patch",
            ),
            ("discovery.k8s.io", "endpointslices", "list watch"),
        ]
    });
    let of_logs = variable(deployment, "TRANCHE_SAVE_LOGS").map(|_| {
        [
            ("", "pods/log", "get"),
            ("logs.tranche.dev", "savedlogs", "create patch"),
        ]
    });
    let of_policies = variable(deployment, "TRANCHE_CLUSTER_POLICIES").map(|_| {
        [
            (names::GROUP, "rollouts", "create delete"),
            (names::GROUP, "clusterrolloutpolicies", "list watch"),
            (names::GROUP, "clusterrolloutpolicies/status", "patch"),
            ("", "namespaces", "list watch"),
        ]
    });
    let needs = needs(&kinds, stages_config)
        .into_iter()
        .chain(of_jobs.into_iter().flatten())
        .chain(of_policies.into_iter().flatten())
        .chain(of_logs.into_iter().flatten())
        .chain(of_traffic.into_iter().flatten());
    let missing = access::lacking(session, &account, needs).await?;
    Ok(vec![match missing.is_empty() {
        true => Finding::Fine("the controller may do what it needs to".into()),
        false => fault(
            format!("{} may not: {}", account.user_name(), missing.join(", ")),
            UPGRADE,
        ),
    }])
}
