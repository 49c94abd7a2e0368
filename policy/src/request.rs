//! The admission request, read in one pass over the payload.

use serde_json::Value;
use tranche_protocol::names::ROLLOUT_LABEL;
use tranche_protocol::template::Template;
use tranche_protocol::text::command;

use crate::decision::Refusal;
use crate::json::{Json, Outline};
use crate::kind;
use crate::kind::definition::Kind;
use crate::settings::{LEAVE_STATEFUL_SET_HISTORY, is_on};
use crate::workload::{self, Workload};

const PAYLOAD: Outline = Outline(&[(
    "request",
    Outline(&[
        ("object", workload::OUTLINE),
        ("oldObject", workload::OUTLINE),
    ]),
)]);

pub fn parse_payload(payload: &[u8]) -> Option<Json<'_>> {
    Json::parse(str::from_utf8(payload).ok()?, PAYLOAD)
}

/// A write to a workload of a kind that can be held.
pub struct Request<'a> {
    pub kind: &'static Kind,
    pub dry_run: bool,
    /// Whether the API server would refuse a change to `revisionHistoryLimit`.
    pub history_limit_is_fixed: bool,
    /// The field manager, if the writer names one.
    pub manager: Option<String>,
    pub user: Option<String>,
    /// The stored object. A create has none.
    pub old: Option<Workload<'a>>,
    pub new: Workload<'a>,
}

impl<'a> Request<'a> {
    /// The plugin's `verb` for the Rollout that the workload's label names.
    pub fn command(&self, verb: &str) -> String {
        let workload = self.old.as_ref().unwrap_or(&self.new);
        let text = |path: &[&str], placeholder: &str| {
            workload
                .get::<String>(path)
                .ok()
                .flatten()
                .unwrap_or_else(|| placeholder.into())
        };
        command(
            verb,
            &text(&["metadata", "labels", ROLLOUT_LABEL], "NAME"),
            &text(&["metadata", "namespace"], "NAMESPACE"),
        )
    }

    /// `None` for a request that is none of the policy's business.
    pub fn read(mut payload: Json<'a>) -> Result<Option<Self>, Refusal> {
        let operation: String = payload
            .get(&["request", "operation"])?
            .ok_or(Refusal::Missing("request.operation"))?;
        let subresource: String = payload
            .get(&["request", "subResource"])?
            .unwrap_or_default();
        if !matches!(operation.as_str(), "CREATE" | "UPDATE") || !subresource.is_empty() {
            return Ok(None);
        }

        let group: String = payload
            .get(&["request", "kind", "group"])?
            .unwrap_or_default();
        let name: String = payload
            .get(&["request", "kind", "kind"])?
            .ok_or(Refusal::Missing("request.kind"))?;
        let Some(kind) = kind::named(&group, &name) else {
            return Ok(None);
        };

        let dry_run = payload.get(&["request", "dryRun"])?.unwrap_or(false);
        let history_limit_is_fixed =
            name == "StatefulSet" && is_on(&payload, LEAVE_STATEFUL_SET_HISTORY);
        let new = take_workload(&mut payload, "object")?;
        let old = (operation == "UPDATE").then(|| take_workload(&mut payload, "oldObject"));
        Ok(Some(Self {
            kind,
            dry_run,
            history_limit_is_fixed,
            manager: payload.get(&["request", "options", "fieldManager"])?,
            user: payload.get(&["request", "userInfo", "username"])?,
            old: old.transpose()?,
            new,
        }))
    }

    /// Takes a template that lacks only its defaults for the stored one.
    pub fn restore_defaults(&mut self) -> Result<(), Refusal> {
        const TEMPLATE: &[&str] = &["spec", "template"];
        let Some(old) = self.old.as_ref().filter(|_| self.kind.is_defaulted_later) else {
            return Ok(());
        };
        let (stored, written) = (
            old.get(TEMPLATE)?.unwrap_or_default(),
            self.new.get(TEMPLATE)?.unwrap_or_default(),
        );
        let bare = |template: &Value| Template::new(template.clone()).without_defaults();
        if stored != written && bare(&stored).is_some_and(|stored| Some(stored) == bare(&written)) {
            self.new.overwrite(TEMPLATE, stored)?;
        }
        Ok(())
    }
}

pub fn take_workload<'a>(
    payload: &mut Json<'a>,
    key: &'static str,
) -> Result<Workload<'a>, Refusal> {
    match payload.take(&["request", key]) {
        Some(object @ Json::Object(_)) => Ok(Workload::new(object)),
        None | Some(Json::Leaf(serde_json::Value::Null)) => Err(Refusal::Missing(key)),
        Some(_) => Err(Refusal::WrongType(key.into())),
    }
}
