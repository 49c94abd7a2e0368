//! Whether the PolicyServer may read what the policy looks up.

use anyhow::Result;
use serde::Deserialize;
use tranche_client::policy_account;
use tranche_planner::report::policy_account::{Account, REMEDY};

use super::access;
use super::finding::{Finding, fault};
use super::installation::{UPGRADE, deployments, variable};
use crate::session::Session;

/// The ClusterRoles that the chart binds to the PolicyServer's account. Each exists only if its feature is on.
const ROLES: [&str; 2] = ["tranche-pin-stable", "tranche-refuse-narrowing"];

#[derive(Deserialize)]
struct Role {
    rules: Option<Vec<Rule>>,
}

#[derive(Default, Deserialize)]
#[serde(rename_all = "camelCase", default)]
struct Rule {
    api_groups: Vec<String>,
    resources: Vec<String>,
    verbs: Vec<String>,
}

impl Rule {
    fn needs(&self) -> impl Iterator<Item = (&str, &str, &str)> {
        self.api_groups.iter().flat_map(move |group| {
            self.resources.iter().flat_map(move |resource| {
                self.verbs
                    .iter()
                    .map(move |verb| (&**group, &**resource, &**verb))
            })
        })
    }
}

pub async fn check(session: &Session) -> Result<Vec<Finding>> {
    let deployments = deployments(session).await?;
    let setting = |name| variable(deployments.first()?, name);
    let (Some(server), Some(assumed)) = (
        setting("TRANCHE_POLICY_SERVER"),
        setting("TRANCHE_POLICY_ACCOUNT"),
    ) else {
        return Ok(Vec::new());
    };
    let assumed: Account = assumed.parse().map_err(anyhow::Error::msg)?;
    if let Some(why) = policy_account::check(&session.client, server, &assumed).await? {
        return Ok(vec![fault(why, REMEDY)]);
    }
    let rules = rules(session).await?;
    let lacking = access::lacking(session, &assumed, rules.iter().flat_map(Rule::needs)).await?;
    Ok(vec![match lacking.is_empty() {
        true => Finding::Fine(format!("{assumed} may read what the policy looks up")),
        false => fault(
            format!(
                "{assumed} may not: {}. So the policy's lookups fail",
                lacking.join(", ")
            ),
            UPGRADE,
        ),
    }])
}

async fn rules(session: &Session) -> Result<Vec<Rule>> {
    let roles = session.collection(None, "rbac.authorization.k8s.io/v1", "ClusterRole");
    let mut rules = Vec::new();
    for name in ROLES {
        let role: Option<Role> = policy_account::find(&roles, name).await?;
        rules.extend(role.and_then(|it| it.rules).into_iter().flatten());
    }
    Ok(rules)
}
