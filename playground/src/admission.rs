//! What the policy does to the update.

use std::collections::BTreeSet;

use serde::{Deserialize, Serialize};
use serde_json::{Value, json};
use similar::TextDiff;
use tranche_protocol::names;

use crate::change::Change;
use crate::request::{Field, Problem};
use crate::subject::Subject;

const CONTEXT_LINES: usize = 2;
const MOST_LINES: usize = 10_000;

#[derive(Debug, Serialize)]
pub struct Admission {
    /// The user's own change.
    pub change: Vec<Edit>,
    /// What the policy changes on top of it.
    pub edits: Vec<Edit>,
    #[serde(skip)]
    pub refusal: Option<String>,
    pub warnings: Vec<String>,
}

/// One field that differs.
#[derive(Debug, Serialize)]
pub struct Edit {
    pub path: String,
    /// Each line begins with `-`, `+`, or a space if it is only there to show the place.
    pub lines: Vec<String>,
    pub why: &'static str,
}

#[derive(Deserialize)]
struct Response {
    message: Option<String>,
    mutated_object: Option<Value>,
    #[serde(default)]
    warnings: Vec<String>,
}

pub fn admit(subject: &Subject, change: &Change) -> Result<Admission, Problem> {
    let [old, new] = [&subject.object, &change.object].map(|object| stored(object, subject));
    let (old, new) = (old.zip(new))
        .ok_or_else(|| Field::Workload.problem("metadata and its labels must be maps"))?;
    let payload = json!({"settings": {}, "request": {
        "operation": "UPDATE",
        "kind": {"group": "apps", "version": "v1", "kind": old["kind"]},
        "oldObject": old,
        "object": new,
    }})
    .to_string();
    let decision = tranche_policy::validate(payload.as_bytes(), &|_, _| None);
    let response: Response = serde_json::to_vec(&decision)
        .and_then(|text| serde_json::from_slice(&text))
        .map_err(|error| Field::Workload.problem(error.to_string()))?;
    let config = change.config_maps.iter().zip(&change.config_data).map(|(name, [before, after])| Edit {
        path: format!("ConfigMap {name}"),
        lines: lines(before, after),
        why: match change.is_staged {
            true => "The pods read a snapshot of it. The controller stamps a new one on the template, and the policy holds that.",
            false => "No policy sees this write. It takes effect at once.",
        },
    });
    Ok(Admission {
        change: config
            .chain(diff("", &old, &new).into_iter().map(by_user))
            .collect(),
        edits: diff("", &new, response.mutated_object.as_ref().unwrap_or(&new)),
        refusal: response.message,
        warnings: response.warnings,
    })
}

/// The workload once the API server has stored it and the controller has opted it in.
fn stored(written: &Value, subject: &Subject) -> Option<Value> {
    let mut object = written.clone();
    let metadata = object.get_mut("metadata")?.as_object_mut()?;
    metadata.entry("uid").or_insert(json!("rehearsal"));
    metadata.entry("generation").or_insert(json!(1));
    let labels = metadata.entry("labels").or_insert(json!({}));
    let name = json!(subject.rollout.metadata.name);
    labels
        .as_object_mut()?
        .insert(names::ROLLOUT_LABEL.into(), name);
    Some(object)
}

/// Of the user's own edits, only those to the template are Tranche's concern.
fn by_user(edit: Edit) -> Edit {
    match edit.path.starts_with("spec.template") {
        true => edit,
        false => Edit { why: "", ..edit },
    }
}

fn diff(path: &str, before: &Value, after: &Value) -> Vec<Edit> {
    match (before, after) {
        _ if before == after => Vec::new(),
        (Value::Object(_) | Value::Null, Value::Object(_) | Value::Null) => {
            let sides = [before, after].into_iter().filter_map(Value::as_object);
            let keys: BTreeSet<_> = sides.flat_map(|fields| fields.keys()).collect();
            keys.into_iter()
                .flat_map(|key| diff(&format!("{path}.{key}"), &before[key], &after[key]))
                .collect()
        }
        (Value::Array(old), Value::Array(new)) if old.len() == new.len() => (0..old.len())
            .flat_map(|index| diff(&format!("{path}[{index}]"), &old[index], &new[index]))
            .collect(),
        _ => {
            let path = path.trim_start_matches('.');
            vec![Edit {
                path: path.into(),
                lines: lines(before, after),
                why: why(path),
            }]
        }
    }
}

fn lines(before: &Value, after: &Value) -> Vec<String> {
    let text = |value: &Value| match value {
        Value::Null => String::new(),
        Value::String(text) => format!("{}\n", text.trim_end()),
        other => serde_saphyr::to_string(other).unwrap_or_else(|_| other.to_string()),
    };
    let (before, after) = (text(before), text(after));
    // A diff can take the square of its length.
    if before.lines().count() + after.lines().count() > MOST_LINES {
        return vec![format!(
            "  It has more than {MOST_LINES} lines, which are not compared."
        )];
    }
    let diff = TextDiff::from_lines(&before, &after);
    let hunks = diff.grouped_ops(CONTEXT_LINES).into_iter().map(|hunk| {
        let changes = hunk.iter().flat_map(|it| diff.iter_changes(it));
        Vec::from_iter(changes.map(|it| format!("{} {}", it.tag(), it.value().trim_end())))
    });
    Vec::from_iter(hunks).join(&"  ...".to_owned())
}

fn why(path: &str) -> &'static str {
    match path {
        _ if path.ends_with(names::HOLD) => {
            "Saves your own strategy, to put it back when the release ends."
        }
        _ if path.starts_with("metadata.managedFields") => {
            "Nobody owns a held field, so your next apply does not conflict."
        }
        _ if path.starts_with("spec.template") => "A new pod template starts a release.",
        _ if path.starts_with("spec.strategy") => {
            "Under Recreate, Kubernetes does not resize a paused Deployment's ReplicaSets."
        }
        "spec.updateStrategy.type" => {
            "Kubernetes now replaces no pod by itself. Tranche chooses which old pods go."
        }
        "spec.updateStrategy.rollingUpdate.partition" => {
            "No pod is at or above this partition. Each step lowers it."
        }
        "spec.paused" => {
            "Kubernetes now starts no new pod by itself. Tranche sizes the ReplicaSets."
        }
        _ => "The policy keeps the hold consistent with the stored object.",
    }
}
