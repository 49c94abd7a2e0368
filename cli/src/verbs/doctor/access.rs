//! Asks the API server what a ServiceAccount may do.

use std::collections::BTreeSet;

use anyhow::Result;
use futures::{StreamExt, TryStreamExt, stream};
use serde_json::{Value, json};
use tranche_planner::report::policy_account::Account;

use super::AT_ONCE;
use crate::session::Session;

/// Those of `needs` that `account` may not do in every namespace, each as a verb and a resource.
/// A need is an API group, a resource with any subresource, and verbs with spaces between them.
pub async fn lacking<'a>(
    session: &Session,
    account: &Account,
    needs: impl IntoIterator<Item = (&'a str, &'a str, &'a str)>,
) -> Result<Vec<String>> {
    let reviews = session.collection(None, "authorization.k8s.io/v1", "SubjectAccessReview");
    let user = account.user_name();
    let each_verb = needs
        .into_iter()
        .flat_map(|(group, path, verbs)| verbs.split(' ').map(move |verb| (group, path, verb)));
    let asked = each_verb.map(async |(group, path, verb)| {
        let (resource, subresource) = path.split_once('/').unwrap_or((path, ""));
        let attributes =
            json!({"group": group, "resource": resource, "subresource": subresource, "verb": verb});
        let review: Value = reviews
            .create(&json!({"spec": {"user": user, "resourceAttributes": attributes}}))
            .await?;
        anyhow::Ok((review["status"]["allowed"] != true).then(|| format!("{verb} {path}")))
    });
    let lacking: BTreeSet<_> = stream::iter(asked)
        .buffer_unordered(AT_ONCE)
        .try_collect()
        .await?;
    Ok(lacking.into_iter().flatten().collect())
}
