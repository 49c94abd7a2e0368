//! The chart's own CEL expressions, which decide whether the API server calls the policy or refuses a write.

use std::collections::HashMap;
use std::sync::{Arc, LazyLock};

use cel::common::types::{CelBool, CelInt, CelList, CelMap, CelMapKey, CelNull, CelString};
use cel::common::value::Val;
use cel::{Context, Env, Program};
use serde_json::Value;

macro_rules! template {
    ($name:literal) => {
        include_str!(concat!("../../../../charts/tranche/templates/", $name))
    };
}

static ENV: LazyLock<Arc<Env>> = LazyLock::new(|| Env::stdlib().into());

/// One expression of the chart.
pub(super) struct Expression(LazyLock<Program>);

macro_rules! expression {
    ($file:literal, $after:literal) => {
        Expression(LazyLock::new(|| compile(template!($file), $after)))
    };
}

/// The match conditions of the ClusterAdmissionPolicies.
pub(super) static HOLD: Expression = expression!("policy.yaml", "name: has-work");
pub(super) static KEEP_LABEL_AND_HISTORY: Expression =
    expression!("policy.yaml", "name: has-work-that-can-wait");
pub(super) static NARROWING: Expression =
    expression!("refuse-narrowing.yaml", "name: changes-placement");
pub(super) static ROUTES: Expression =
    expression!("route-policy.yaml", "name: changes-a-divided-route");

/// The validations of `tranche-refuse-unheld`.
pub(super) static LOSES_LABEL: Expression = expression!("refuse-unheld.yaml", "name: losesLabel");
pub(super) static LOOSENS_HOLD: Expression = expression!("refuse-unheld.yaml", "name: loosensHold");
pub(super) static IS_HELD: Expression = expression!("refuse-unheld.yaml", "validations:");

/// The text of the first `expression:` after `anchor`, with its continuation lines.
fn source(template: &str, anchor: &str) -> String {
    let indent = |line: &str| line.len() - line.trim_start_matches([' ', '-']).len();
    let mut lines = (template.lines())
        .skip_while(|line| !line.ends_with(anchor))
        .skip_while(|line| !line.contains("expression: "));
    let first = lines.next().expect("the chart has the expression");
    let rest = lines.take_while(|line| indent(line) > indent(first));
    let text = first
        .trim_start_matches([' ', '-'])
        .trim_start_matches("expression: ")
        .trim_start_matches(">-");
    Vec::from_iter([text].into_iter().chain(rest)).join("\n")
}

/// Puts in the variables and Helm's includes. The model's objects are far below the limit on size, so theirs is 0.
fn compile(template: &str, anchor: &str) -> Program {
    let mut text = source(template, anchor);
    while let Some((_, rest)) = text.split_once("variables.") {
        let name: String = rest.chars().take_while(char::is_ascii_alphabetic).collect();
        let variable = source(template, &format!("name: {name}"));
        text = text.replace(&format!("variables.{name}"), &format!("({variable})"));
    }
    text = text
        .replace(" | quote }}", " }}")
        .replace(r#"{{ include "tranche.jsonSize" "object" }}"#, "0");
    let helpers =
        Vec::from_iter(concat!(template!("_helpers.tpl"), template!("_writers.tpl")).lines());
    for (line, body) in helpers.iter().zip(helpers.iter().skip(1)) {
        if let Some(name) = line
            .strip_prefix("{{- define ")
            .and_then(|it| it.split(' ').next())
        {
            text = text.replace(&format!("{{{{ include {name} . }}}}"), body);
        }
    }
    ENV.compile(&text).expect("the chart's expression compiles")
}

/// A write, as an expression sees it.
pub(super) struct Request<'a>(Context<'a, 'a>);

fn map<'a>(members: impl IntoIterator<Item = (&'a str, Box<dyn Val + 'a>)>) -> Box<dyn Val + 'a> {
    let members = members
        .into_iter()
        .map(|(key, member)| (CelMapKey::from(key), member));
    Box::new(CelMap::from(HashMap::from_iter(members)))
}

/// This borrows the text, and leaves out the sets of managed fields. The library's own conversion would take a fifth of
/// the search's time.
fn to_cel(value: &Value) -> Box<dyn Val + '_> {
    match value {
        Value::Null => Box::new(CelNull),
        Value::Bool(flag) => Box::new(CelBool::from(*flag)),
        Value::Number(number) => Box::new(CelInt::from(number.as_i64().unwrap_or_default())),
        Value::String(text) => Box::new(CelString::from(text.as_str())),
        Value::Array(items) => Box::new(CelList::from(Vec::from_iter(items.iter().map(to_cel)))),
        Value::Object(members) => {
            let members = members.iter().filter(|(key, _)| *key != "fieldsV1");
            map(members.map(|(key, member)| (key.as_str(), to_cel(member))))
        }
    }
}

impl<'a> Request<'a> {
    pub fn new(old: Option<&'a Value>, new: &'a Value, manager: &'a str) -> Self {
        let options = map([("fieldManager", Box::new(CelString::from(manager)) as _)]);
        let request = map([
            ("kind", map([("kind", to_cel(&new["kind"]))])),
            ("options", options),
        ]);
        let mut context = Context::with_env(ENV.clone());
        context.add_variable_as_val("request", request);
        context.add_variable_as_val("oldObject", to_cel(old.unwrap_or(&Value::Null)));
        context.add_variable_as_val("object", to_cel(new));
        Self(context)
    }

    /// A policy that mutates the object changes what the next one sees.
    pub fn mutate(&mut self, new: &'a Value) {
        self.0.add_variable_as_val("object", to_cel(new));
    }

    pub fn satisfies(&self, expression: &Expression) -> bool {
        expression
            .0
            .execute(&self.0)
            .expect("the chart's expression has a result")
            == true.into()
    }
}
