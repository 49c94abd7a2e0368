//! The Rollout's fields that the page switches on and off. A switch edits the text, so what is copied is what was rehearsed.

use serde::{Deserialize, Serialize};
use serde_json::{Value, json};
use tranche_api::Spec;
use tranche_manifest::line_of;

use crate::chart;
use crate::request::{Field, Problem};

#[derive(Debug, Clone, Copy, Deserialize)]
#[serde(rename_all = "camelCase")]
pub enum Switch {
    StageConfig,
    Preflight,
}

#[derive(Debug, PartialEq, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Switches {
    pub stage_config: bool,
    pub preflight: bool,
    /// Whether pinning and pre-flight apply.
    pub per_node: bool,
}

impl Switches {
    pub(crate) fn of(spec: &Spec) -> Self {
        Self {
            stage_config: spec.stage_config.is_some(),
            preflight: spec.strategy.canary.preflight,
            per_node: spec.workload_ref.kind.has_a_pod_per_node(),
        }
    }
}

impl Switch {
    /// The field's parents, its name, its value when it is on, and a field that always stands beside it.
    fn field(self) -> (&'static [&'static str], &'static str, Value, &'static str) {
        match self {
            Self::StageConfig => (&["spec"], "stageConfig", json!({}), "strategy"),
            Self::Preflight => (
                &["spec", "strategy", "canary"],
                "preflight",
                json!(true),
                "steps",
            ),
        }
    }

    /// The Rollout with this switched on or off. Its lines become comments and come back as they were.
    /// Where that cannot be done, as in JSON, the Rollout is written anew.
    pub fn set(self, text: &str, on: bool) -> Result<String, Problem> {
        let (parents, name, value, sibling) = self.field();
        // The rest of a Rollout, and whether this is on in it.
        let split = |text: &str| -> Result<_, Problem> {
            let (_, mut rest) = chart::read_rollout(text)?;
            let fields = at(&mut rest, parents).as_object_mut();
            let setting = fields.and_then(|fields| fields.remove(name));
            Ok((rest, setting.is_some_and(|it| it != false)))
        };
        let (mut rest, is_on) = split(text)?;
        if on == is_on {
            return Ok(text.into());
        }
        let setting = format!("{name}: {value}");
        let line = |field| line_of(text, &[parents, &[field]].concat());
        let edits = match on {
            true => vec![
                uncomment(text, name),
                text.replacen(&format!("{name}: false"), &setting, 1),
                insert_before(text, line(sibling), &setting),
            ],
            false => vec![comment_out(text, line(name))],
        };
        let is_right = |edited: &String| split(edited).is_ok_and(|it| it.0 == rest && it.1 == on);
        if let Some(edited) = edits.into_iter().find(is_right) {
            return Ok(edited);
        }
        if on {
            at(&mut rest, parents)[name] = value;
        }
        serde_saphyr::to_string(&rest).map_err(|it| Field::Rollout.problem(it.to_string()))
    }
}

fn at<'a>(object: &'a mut Value, path: &[&str]) -> &'a mut Value {
    path.iter().fold(object, |it, field| &mut it[field])
}

fn indent(line: &str) -> &str {
    &line[..line.len() - line.trim_start_matches(' ').len()]
}

/// The text before a line, and from it on.
fn split_at_line(text: &str, line: Option<u64>) -> (&str, &str) {
    let earlier = line.map_or(usize::MAX, |line| line.saturating_sub(1) as usize);
    text.split_at(text.split_inclusive('\n').take(earlier).map(str::len).sum())
}

fn insert_before(text: &str, line: Option<u64>, addition: &str) -> String {
    let (before, after) = split_at_line(text, line);
    format!("{before}{}{addition}\n{after}", indent(after))
}

/// Edits the first line of a text, and those after it for as long as they are under it.
fn edit_field(
    text: &str,
    is_under: impl Fn(&str) -> bool,
    edit: impl Fn(&str) -> String,
) -> String {
    let mut lines = text.split_inclusive('\n').peekable();
    let mut edited = lines.next().map(&edit).unwrap_or_default();
    while let Some(line) = lines.next_if(|line| is_under(line)) {
        edited += &edit(line);
    }
    edited.extend(lines);
    edited
}

/// Makes comments of a field's line, and of those that are indented under it.
fn comment_out(text: &str, line: Option<u64>) -> String {
    let (before, after) = split_at_line(text, line);
    let margin = indent(after);
    let is_under = |line: &str| indent(line).len() > margin.len();
    let comment = |line: &str| format!("{margin}# {}", &line[margin.len()..]);
    before.to_owned() + &edit_field(after, is_under, comment)
}

/// The reverse, for the first comment that begins with this field.
fn uncomment(text: &str, name: &str) -> String {
    let start = format!("# {name}:");
    let line = (1..)
        .zip(text.lines())
        .find(|(_, it)| it.trim_start().starts_with(&start));
    let (before, after) = split_at_line(text, line.map(|(number, _)| number));
    let under = format!("{}#  ", indent(after));
    let is_under = |line: &str| line.starts_with(&under);
    before.to_owned() + &edit_field(after, is_under, |line| line.replacen("# ", "", 1))
}
