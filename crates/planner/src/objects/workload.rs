use std::collections::BTreeMap;

use serde::Deserialize;
use serde_json::Value;
use tranche_api::{Meta, Span, Status};
use tranche_protocol::config_references::references;
use tranche_protocol::config_source::ConfigKind;
use tranche_protocol::guard::Guard;
use tranche_protocol::hold::{Hold, HoldError};
use tranche_protocol::names::{self, SAFE_HISTORY_LIMIT};
use tranche_protocol::owners;
use tranche_protocol::placement::Placement;
use tranche_protocol::progress::Progress;
use tranche_protocol::selector::Selector;
use tranche_protocol::stamp::{self, Stamp};
use tranche_protocol::template::Template;

use super::ownership;
use super::shape::{self, Budget, Reading, Shape};
use super::store::Object;

#[derive(Debug, Clone, Default, PartialEq, Deserialize)]
#[serde(try_from = "Value")]
pub struct Workload {
    pub name: String,
    pub uid: String,
    pub version: u64,
    pub generation: i64,
    pub created: jiff::Timestamp,
    pub deleting: bool,
    /// Whether Kubernetes' own controller has acted on this generation.
    pub observed: bool,
    /// The value of the opt-in label.
    pub label: Option<String>,
    /// Whether a field manager other than Tranche, such as the user's apply tool, owns the opt-in label.
    pub label_is_users: bool,
    /// Whether a revert has left template fields in Tranche's ownership.
    pub owes_handover: bool,
    pub hold: Option<Result<Hold, HoldError>>,
    pub guard: Option<Guard>,
    /// Whether a tool applies the whole manifest server-side.
    pub is_applied_server_side: bool,
    /// The conditions in its status, as they are written.
    pub conditions: Vec<Value>,
    pub pods_retried_at: Option<jiff::Timestamp>,
    /// The kind and name of the object that controls it, such as an operator's.
    pub controller: Option<String>,
    /// Whether the live spec lacks the settings of a hold: `OnDelete` for a DaemonSet, or `paused` with `Recreate` for
    /// a Deployment. Always false for a StatefulSet or a CloneSet, whose partition does not show who set it.
    pub rolls_natively: bool,
    pub selector: Selector,
    pub template: Template,
    pub stamp: Stamp,
    /// The ConfigMaps that the template refers to, and for each whether it is optional.
    pub config_maps: BTreeMap<String, bool>,
    /// The same for its Secrets.
    pub secrets: BTreeMap<String, bool>,
    pub shape: Shape,
    pub placement: Placement,
    /// Whether its user has allowed a write that takes its pod off nodes.
    pub allows_narrowing: bool,
    pub desired: usize,
    pub budget: Budget,
    pub min_ready: Span,
    /// Whether `revisionHistoryLimit` is so low that Kubernetes may prune the stable revision.
    pub may_prune_history: bool,
}

impl Workload {
    /// For a workload that has no hold, whether Kubernetes replaces its old pods.
    pub fn updates_by_itself(&self) -> bool {
        match &self.shape {
            Shape::DaemonSet => self.rolls_natively,
            Shape::Deployment { paused, .. } => !paused,
            Shape::StatefulSet(ordinals) => ordinals.partition.is_some(),
            Shape::CloneSet(set) => !set.paused,
        }
    }

    /// Whether a release would replace pods that their user, by choosing `OnDelete`, replaces by hand.
    pub fn is_replaced_by_hand(&self) -> bool {
        match (&self.shape, &self.hold) {
            (Shape::DaemonSet, None) => !self.rolls_natively,
            (Shape::DaemonSet, Some(hold)) => hold.as_ref().is_ok_and(|hold| {
                let strategy = hold.saved.get("updateStrategy");
                strategy.is_some_and(|it| it["type"] == "OnDelete")
            }),
            (Shape::StatefulSet(ordinals), _) => ordinals.partition.is_none(),
            // Such a CloneSet cannot be held, so no release replaces its pods either.
            (Shape::CloneSet(_) | Shape::Deployment { .. }, _) => false,
        }
    }

    /// Whether this is a new DaemonSet whose pods start in steps, given its Rollout's status.
    pub fn is_first_install(&self, status: &Status) -> bool {
        matches!(&self.hold, Some(Ok(hold)) if status.is_first_install(hold))
    }

    /// What Tranche's condition in the status says.
    pub fn progress(&self) -> Option<Progress> {
        self.conditions.iter().find_map(Progress::read)
    }

    /// Whether the live workload, which has this `uid` and `generation`, would make the same pods as this cached copy.
    /// `held` is compared too: if the user's own strategy is `OnDelete`, ending a hold leaves the generation as it was.
    pub fn is_at(&self, uid: &str, generation: i64, held: bool) -> bool {
        (self.uid.as_str(), self.generation, self.hold.is_some()) == (uid, generation, held)
    }
}

impl Object for Workload {
    fn name(&self) -> &str {
        &self.name
    }

    fn version(&self) -> u64 {
        self.version
    }

    fn repeats(&self, known: &Self) -> bool {
        *known
            == Self {
                version: known.version,
                conditions: known.conditions.clone(),
                ..self.clone()
            }
            && self.progress() == known.progress()
    }
}

impl TryFrom<Value> for Workload {
    type Error = serde_json::Error;

    fn try_from(object: Value) -> Result<Self, Self::Error> {
        let mut meta = Meta::deserialize(&object["metadata"])?;
        let (spec, status) = (&object["spec"], &object["status"]);
        let referred_to = |kind| {
            let found = references(&spec["template"], kind).into_iter();
            found.map(|(name, it)| (name, it.optional)).collect()
        };
        let hold = meta.annotation(names::HOLD).map(Hold::parse);
        let saved = hold
            .clone()
            .and_then(Result::ok)
            .map(|hold| Value::Object(hold.saved));
        let Reading {
            shape,
            budget,
            desired,
            rolls_natively,
        } = shape::read(&object, saved.as_ref().unwrap_or(spec));
        let mut owners = object["metadata"]["ownerReferences"]
            .as_array()
            .into_iter()
            .flatten();
        let controller = owners.find(|owner| owner["controller"] == true);
        Ok(Self {
            guard: meta.annotation(names::GUARD).and_then(Guard::parse),
            allows_narrowing: meta.annotation(names::ALLOW_NARROWING) == Some("true"),
            is_applied_server_side: ownership::entries(&object)
                .iter()
                .any(owners::applies_the_manifest),
            conditions: status["conditions"].as_array().cloned().unwrap_or_default(),
            pods_retried_at: meta
                .annotation(names::PODS_RETRIED_AT)
                .and_then(|it| it.parse().ok()),
            controller: controller.and_then(|owner| {
                Some(format!(
                    "{} {}",
                    owner["kind"].as_str()?,
                    owner["name"].as_str()?
                ))
            }),
            label: meta.labels.remove(names::ROLLOUT_LABEL),
            label_is_users: ownership::user_owns_label(&object),
            owes_handover: ownership::owes_handover(&object),
            name: meta.name,
            uid: meta.uid,
            version: meta.resource_version,
            generation: meta.generation,
            created: meta.creation_timestamp.unwrap_or_default(),
            deleting: meta.deletion_timestamp.is_some(),
            observed: status["observedGeneration"].as_i64().unwrap_or(0) >= meta.generation,
            hold,
            rolls_natively,
            shape,
            selector: Option::deserialize(&spec["selector"])?.unwrap_or_default(),
            template: Template::new(spec["template"].clone()),
            stamp: stamp::read(&spec["template"]),
            config_maps: referred_to(ConfigKind::ConfigMap),
            secrets: referred_to(ConfigKind::Secret),
            placement: Option::deserialize(&spec["template"]["spec"])?.unwrap_or_default(),
            desired,
            budget,
            may_prune_history: spec["revisionHistoryLimit"]
                .as_u64()
                .is_some_and(|limit| limit < SAFE_HISTORY_LIMIT),
            min_ready: Span::seconds(spec["minReadySeconds"].as_u64().unwrap_or(0)),
        })
    }
}
