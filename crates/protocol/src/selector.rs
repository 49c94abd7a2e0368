//! Labels, and the selectors that match them.

use std::collections::BTreeMap;
use std::fmt;

#[cfg(feature = "crd")]
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

/// Labels, as `key=value` lines. They share one allocation because thousands of nodes and revisions stay in memory.
#[derive(Debug, Clone, Default, PartialEq, Eq, Deserialize)]
#[serde(from = "BTreeMap<String, String>")]
pub struct Labels(Box<str>);

impl Labels {
    pub fn iter(&self) -> impl Iterator<Item = (&str, &str)> {
        self.0.lines().filter_map(|line| line.split_once('='))
    }

    pub fn get(&self, key: &str) -> Option<&str> {
        self.0
            .lines()
            .find_map(|line| line.strip_prefix(key)?.strip_prefix('='))
    }
}

impl From<BTreeMap<String, String>> for Labels {
    fn from(labels: BTreeMap<String, String>) -> Self {
        labels.into_iter().collect()
    }
}

impl<K: AsRef<str>, V: AsRef<str>> FromIterator<(K, V)> for Labels {
    fn from_iter<I: IntoIterator<Item = (K, V)>>(pairs: I) -> Self {
        let mut lines = String::new();
        for (key, value) in pairs {
            lines.extend([key.as_ref(), "=", value.as_ref(), "\n"]);
        }
        Self(lines.into())
    }
}

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "crd", derive(JsonSchema))]
#[serde(rename_all = "camelCase", default)]
pub struct Selector {
    /// Labels that must have exactly these values.
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    pub match_labels: BTreeMap<String, String>,
    /// Requirements that must all hold.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    #[cfg_attr(feature = "crd", schemars(length(max = 32)))]
    pub match_expressions: Vec<Requirement>,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "crd", derive(JsonSchema))]
pub struct Requirement {
    /// The label's key.
    pub key: String,
    /// How the label relates to the values.
    #[cfg_attr(feature = "crd", schemars(extend("enum" = ["In", "NotIn", "Exists", "DoesNotExist"])))]
    pub operator: Operator,
    /// The values for In and NotIn.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub values: Vec<String>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(feature = "crd", derive(JsonSchema))]
pub enum Operator {
    In,
    NotIn,
    Exists,
    DoesNotExist,
    // `Gt` and `Lt` occur only in a pod's node affinity.
    Gt,
    Lt,
}

impl Selector {
    pub fn matches(&self, labels: &Labels) -> bool {
        self.match_labels
            .iter()
            .all(|(key, value)| labels.get(key) == Some(value))
            && self
                .match_expressions
                .iter()
                .all(|rule| rule.admits(labels.get(&rule.key)))
    }

    /// Whether this selector has every requirement of `other`, and so matches nothing that `other` does not.
    pub fn implies(&self, other: &Self) -> bool {
        other
            .match_labels
            .iter()
            .all(|(key, value)| self.match_labels.get(key) == Some(value))
            && other
                .match_expressions
                .iter()
                .all(|rule| self.match_expressions.contains(rule))
    }
}

/// Whether `text` has the form in which a [`Selector`] is displayed, so that a list request would accept it.
pub fn is_well_formed(text: &str) -> bool {
    let word = |word: &str, most| {
        let alphanumeric = |c: char| c.is_ascii_alphanumeric();
        word.len() <= most
            && word.starts_with(alphanumeric)
            && word.ends_with(alphanumeric)
            && word.chars().all(|c| alphanumeric(c) || "-_.".contains(c))
    };
    let key = |key: &str| match key.split_once('/') {
        Some((prefix, name)) => word(prefix, 253) && word(name, 63),
        None => word(key, 63),
    };
    let value = |value: &str| value.is_empty() || word(value, 63);
    let mut in_brackets = false;
    let mut rules = text.split(|c| {
        in_brackets = c == '(' || in_brackets && c != ')';
        c == ',' && !in_brackets
    });
    text.is_empty()
        || rules.all(|rule| {
            let listing = || rule.split_once(" in (").or(rule.split_once(" notin ("));
            match (rule.split_once('='), listing()) {
                (Some((name, equal)), _) => key(name) && value(equal),
                (_, Some((name, list))) => {
                    key(name)
                        && list
                            .strip_suffix(')')
                            .is_some_and(|list| list.split(',').all(value))
                }
                _ => key(rule.strip_prefix('!').unwrap_or(rule)),
            }
        })
}

impl Requirement {
    /// Whether the requirement holds for a label with this value, or for a missing one.
    pub fn admits(&self, value: Option<&str>) -> bool {
        let listed = || {
            self.values
                .iter()
                .any(|listed| Some(listed.as_str()) == value)
        };
        let numbers = || {
            Some((
                value?.parse::<i64>().ok()?,
                self.values.first()?.parse::<i64>().ok()?,
            ))
        };
        match self.operator {
            Operator::In => listed(),
            Operator::NotIn => !listed(),
            Operator::Exists => value.is_some(),
            Operator::DoesNotExist => value.is_none(),
            Operator::Gt => numbers().is_some_and(|(value, bound)| value > bound),
            Operator::Lt => numbers().is_some_and(|(value, bound)| value < bound),
        }
    }
}

/// The form that a list request takes as its `labelSelector`.
impl fmt::Display for Selector {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let labels = self
            .match_labels
            .iter()
            .map(|(key, value)| format!("{key}={value}"));
        let rules = self.match_expressions.iter().map(|rule| {
            let (key, values) = (&rule.key, rule.values.join(","));
            match rule.operator {
                Operator::In => format!("{key} in ({values})"),
                Operator::NotIn => format!("{key} notin ({values})"),
                Operator::Exists => key.clone(),
                Operator::DoesNotExist => format!("!{key}"),
                Operator::Gt => format!("{key}>{values}"),
                Operator::Lt => format!("{key}<{values}"),
            }
        });
        f.write_str(&labels.chain(rules).collect::<Vec<_>>().join(","))
    }
}

#[cfg(test)]
mod tests {
    #[test]
    fn only_what_a_selector_displays_is_well_formed() {
        for good in [
            "",
            "a=b",
            "a=",
            "app.kubernetes.io/name=x,tier in (a,b),zone notin (c),gpu,!spot",
        ] {
            assert!(super::is_well_formed(good), "{good}");
        }
        for bad in ["!!", "a=b,", "a in (b", "a b", "=b", "a=b=c", "a/b/c", "-a"] {
            assert!(!super::is_well_formed(bad), "{bad}");
        }
    }
}
