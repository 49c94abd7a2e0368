//! The CRD, the controller and its permissions.

use anyhow::Result;
use jiff::Timestamp;
use kube::api::ListParams;
use serde::Deserialize;
use serde_json::{Value, json};
use tranche_rollout::api::{Kind, Span};
use tranche_rollout::names;

use super::finding::{Finding, fault};
use crate::session::{Session, is_status};

const CONTROLLER: &str = "tranche-controller";
const UPGRADE: &str = "helm upgrade --install the chart again, with your values";

pub async fn crd(session: &Session) -> Result<Vec<Finding>> {
    match session
        .client
        .list_api_group_resources(names::API_VERSION)
        .await
    {
        Ok(_) => Ok(vec![Finding::Fine(format!(
            "{} is served",
            names::API_VERSION
        ))]),
        Err(error) if is_status(&error, 404) => Ok(vec![fault(
            "rollouts.tranche.dev is not installed",
            "helm show crds CHART | kubectl apply --server-side -f -",
        )]),
        Err(error) => Err(error.into()),
    }
}

async fn find(session: &Session, api_version: &str, kind: &str) -> Result<Vec<Value>> {
    Ok(session
        .collection(None, api_version, kind)
        .list(ListParams::default().fields(&format!("metadata.name={CONTROLLER}")))
        .await?)
}

pub async fn controller(session: &Session) -> Result<Vec<Finding>> {
    let expiry = |lease: &Value| {
        let renewed = Timestamp::deserialize(&lease["spec"]["renewTime"]).ok()?;
        Some(Span::seconds(lease["spec"]["leaseDurationSeconds"].as_u64()?).after(renewed))
    };
    let leases = find(session, "coordination.k8s.io/v1", "Lease").await?;
    let leaders: Vec<_> = leases
        .iter()
        // A leader that resigns leaves the Lease fresh, and names nobody.
        .filter(|lease| lease["spec"]["holderIdentity"] != "")
        .filter(|lease| expiry(lease) > Some(Timestamp::now()))
        .collect();
    let text = |value: &Value| value.as_str().unwrap_or_default().to_owned();
    Ok(vec![match (
        leaders.as_slice(),
        find(session, "apps/v1", "Deployment").await?.first(),
    ) {
        ([lease], _) => Finding::Fine(format!("{} leads", text(&lease["spec"]["holderIdentity"]))),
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
    }])
}

/// What a release cannot do without, as group, resource and verbs.
fn needs(kinds: &[Kind]) -> Vec<(&'static str, &'static str, &'static str)> {
    let mut needs = vec![
        (names::GROUP, "rollouts", "list watch patch"),
        (names::GROUP, "rollouts/status", "patch"),
        ("", "pods", "list watch"),
        ("events.k8s.io", "events", "create"),
    ];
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
    let deployments = find(session, "apps/v1", "Deployment").await?;
    let Some(deployment) = deployments.first() else {
        return Ok(Vec::new());
    };
    let pod = &deployment["spec"]["template"]["spec"];
    let account = format!(
        "system:serviceaccount:{}:{}",
        deployment["metadata"]["namespace"]
            .as_str()
            .unwrap_or_default(),
        pod["serviceAccountName"].as_str().unwrap_or("default")
    );
    let mut variables = pod["containers"][0]["env"].as_array().into_iter().flatten();
    let listed = variables
        .find(|variable| variable["name"] == "TRANCHE_KINDS")
        .and_then(|variable| variable["value"].as_str());
    let kinds: Vec<Kind> = listed.map_or(Kind::ALL.to_vec(), |listed| {
        listed
            .split(',')
            .filter_map(|kind| kind.parse().ok())
            .collect()
    });
    let reviews = session.collection(None, "authorization.k8s.io/v1", "SubjectAccessReview");
    let mut missing = std::collections::BTreeSet::new();
    for (group, path, verbs) in needs(&kinds) {
        let (resource, subresource) = path.split_once('/').unwrap_or((path, ""));
        for verb in verbs.split(' ') {
            let attributes = json!({"group": group, "resource": resource, "subresource": subresource, "verb": verb});
            let review: Value = reviews
                .create(&json!({"spec": {"user": account, "resourceAttributes": attributes}}))
                .await?;
            if review["status"]["allowed"] != true {
                missing.insert(format!("{verb} {path}"));
            }
        }
    }
    Ok(vec![match missing.is_empty() {
        true => Finding::Fine("the controller may do what it needs to".into()),
        false => fault(
            format!("{account} may not: {}", Vec::from_iter(missing).join(", ")),
            UPGRADE,
        ),
    }])
}
