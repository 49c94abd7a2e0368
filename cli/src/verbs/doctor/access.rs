//! Asks the API server what a ServiceAccount may do.

use std::collections::BTreeSet;

use anyhow::Result;
use serde_json::{Value, json};
use tranche_planner::report::policy_account::Account;

use crate::session::Session;

/// Those of `needs` that `account` may not do in every namespace, each as a verb and a resource.
/// A need is an API group, a resource with any subresource, and verbs with spaces between them.
pub async fn lacking<'a>(
    session: &Session,
    account: &Account,
    needs: impl IntoIterator<Item = (&'a str, &'a str, &'a str)>,
) -> Result<Vec<String>> {
    let reviews = session.collection(None, "authorization.k8s.io/v1", "SubjectAccessReview");
    let (user, mut lacking) = (account.user_name(), BTreeSet::new());
    for (group, path, verbs) in needs {
        let (resource, subresource) = path.split_once('/').unwrap_or((path, ""));
        for verb in verbs.split(' ') {
            let attributes = json!({"group": group, "resource": resource, "subresource": subresource, "verb": verb});
            let review: Value = reviews
                .create(&json!({"spec": {"user": user, "resourceAttributes": attributes}}))
                .await?;
            if review["status"]["allowed"] != true {
                lacking.insert(format!("{verb} {path}"));
            }
        }
    }
    Ok(Vec::from_iter(lacking))
}
