//! The writes that route traffic. Each create or patch records when it was sent, and the grace period runs from then.

use jiff::Timestamp;
use serde_json::{Value, json};
use tranche_protocol::names;
use tranche_protocol::route_rules::{self, Shares};

use super::manifests;
use super::objects::{NetworkKind, NetworkWatch};
use super::split::Side;
use crate::objects::NetworkObject;

#[derive(Debug, Clone, PartialEq)]
pub struct Write {
    pub target: NetworkWatch,
    pub change: Change,
}

#[derive(Debug, Clone, PartialEq)]
pub enum Change {
    Create(Value),
    /// A merge patch.
    Patch(Value),
    /// Have the policy rewrite the user's route, with this share for `service`. Null restores it.
    Share {
        route: NetworkObject,
        service: String,
        share: Value,
    },
    Delete {
        uid: String,
        version: u64,
    },
}

impl Write {
    /// The name under which a failed write backs off. Routes and Services have different names, as a write to a route
    /// may wait for the policy and must not hold up a write to a Service.
    pub fn name(&self) -> &'static str {
        match self.target.kind {
            NetworkKind::Service => "service",
            _ => "route",
        }
    }

    pub(crate) fn is_deletion(&self) -> bool {
        matches!(self.change, Change::Delete { .. })
    }

    pub(super) fn patch(target: NetworkWatch, live: &NetworkObject, mut patch: Value) -> Self {
        patch["metadata"]["resourceVersion"] = live.version.to_string().into();
        Self {
            target,
            change: Change::Patch(patch),
        }
    }

    /// What this writes, apart from the time and the version.
    pub(crate) fn essence(&self) -> Value {
        match &self.change {
            Change::Share { route, share, .. } => json!([route.undivided(), share]),
            Change::Create(body) | Change::Patch(body) => {
                json!([body["metadata"]["annotations"], body["spec"]])
            }
            Change::Delete { uid, .. } => json!(uid),
        }
    }

    /// The object to create, or the merge patch.
    pub fn body(&self, now: Timestamp) -> Value {
        match &self.change {
            Change::Create(body) | Change::Patch(body) => {
                let mut body = body.clone();
                body["metadata"]["annotations"][names::ROUTED_AT] = json!(now);
                body
            }
            Change::Share {
                route,
                service,
                share,
            } => {
                let (mut shares, mut share) = (route.shares(), share.clone());
                if let Value::Object(fields) = &mut share {
                    fields.insert("since".into(), json!(now));
                }
                shares.insert(service.clone(), share);
                let annotations = json!({names::TRAFFIC: json!(shares).to_string()});
                json!({"metadata": {"resourceVersion": route.version.to_string(), "annotations": annotations}})
            }
            Change::Delete { .. } => Value::Null,
        }
    }
}

/// The merge patch that makes a stable or canary Service select the pods of every revision, as the user's Service does.
pub fn unpin(service: &NetworkObject) -> Option<Value> {
    manifests::service(service, &Side::default()).patch_of(service)
}

impl NetworkObject {
    pub(super) fn shares(&self) -> Shares {
        route_rules::shares(self.annotations.get(names::TRAFFIC).map(String::as_str))
    }

    /// The rules as their user wrote them.
    pub(super) fn undivided(&self) -> Vec<Value> {
        let mut rules = self.rules().to_vec();
        route_rules::rewrite(&mut rules, "", &self.shares(), &mut Shares::new());
        rules
    }

    /// Whether this route has `share` for `service`, both in its annotation and in its rules.
    pub fn has_share(&self, namespace: &str, service: &str, share: &Value) -> bool {
        let (shares, mut expected) = (self.shares(), self.rules().to_vec());
        let Some(stored) = shares.get(service) else {
            return share.is_null() && !route_rules::lead_to_own(self.rules(), service);
        };
        route_rules::rewrite(&mut expected, namespace, &shares, &mut shares.clone());
        let is_same = ["weight", "matches"]
            .iter()
            .all(|field| stored[field] == share[field]);
        !share.is_null() && is_same && expected == self.rules()
    }
}
