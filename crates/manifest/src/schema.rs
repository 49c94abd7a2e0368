//! Checking an object against a schema, in the part of OpenAPI that Kubernetes uses.

use std::collections::BTreeMap;

use regex_lite::Regex;
use serde::Deserialize;
use serde_json::Value;

use crate::error::ObjectError;
use crate::path::Segment;
use crate::rule::{self, Rule};
use crate::spelling;

/// A keyword that is not known here is an error, so the CRD cannot gain a check that files escape.
#[derive(Default, Deserialize)]
#[serde(rename_all = "camelCase", default, deny_unknown_fields)]
pub struct Schema {
    #[serde(rename = "$ref")]
    reference: Option<String>,
    #[serde(rename = "description")]
    _description: Option<serde::de::IgnoredAny>,
    #[serde(rename = "type")]
    kind: Option<Type>,
    one_of: Vec<Schema>,
    #[serde(rename = "x-kubernetes-int-or-string")]
    int_or_string: bool,
    #[serde(rename = "enum")]
    choices: Vec<String>,
    pattern: Option<Pattern>,
    #[serde(alias = "minLength", alias = "minItems")]
    minimum: Option<f64>,
    #[serde(alias = "maxLength", alias = "maxItems", alias = "maxProperties")]
    maximum: Option<f64>,
    items: Option<Box<Schema>>,
    #[serde(rename = "x-kubernetes-list-type")]
    _list_type: Option<ListType>,
    #[serde(rename = "x-kubernetes-list-map-keys")]
    keys: Vec<String>,
    required: Vec<String>,
    properties: BTreeMap<String, Schema>,
    property_names: Option<Box<Schema>>,
    additional_properties: Option<Box<Schema>>,
    #[serde(rename = "x-kubernetes-preserve-unknown-fields")]
    _preserves_unknown_fields: bool,
    #[serde(rename = "x-kubernetes-validations")]
    rules: Vec<Rule>,
}

#[derive(Clone, Copy, Deserialize)]
#[serde(rename_all = "camelCase")]
enum Type {
    Object,
    Array,
    String,
    Integer,
    Number,
    Boolean,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
enum ListType {
    Map,
}

#[derive(Deserialize)]
#[serde(try_from = "String")]
struct Pattern(Regex);

impl TryFrom<String> for Pattern {
    type Error = regex_lite::Error;

    fn try_from(text: String) -> Result<Self, Self::Error> {
        Regex::new(&text).map(Self)
    }
}

impl Type {
    fn admits(self, value: &Value) -> bool {
        match self {
            Self::Object => value.is_object(),
            Self::Array => value.is_array(),
            Self::String => value.is_string(),
            Self::Integer => value.is_i64(),
            Self::Number => value.is_number(),
            Self::Boolean => value.is_boolean(),
        }
    }

    fn name(self) -> &'static str {
        match self {
            Self::Object => "a map",
            Self::Array => "a list",
            Self::String => "a string",
            Self::Integer => "a whole number",
            Self::Number => "a number",
            Self::Boolean => "true or false",
        }
    }
}

/// The path to the first field of this name, at any depth.
fn path_to(value: &Value, name: &str) -> Option<Vec<Segment>> {
    if value.get(name).is_some() {
        return Some(vec![name.into()]);
    }
    let fields = value
        .as_object()
        .into_iter()
        .flatten()
        .map(|(key, it)| (key.as_str().into(), it));
    let items = value
        .as_array()
        .into_iter()
        .flatten()
        .enumerate()
        .map(|(index, it)| (Segment::Item(index), it));
    fields
        .chain(items)
        .find_map(|(segment, inner)| Some([vec![segment], path_to(inner, name)?].concat()))
}

/// One pass over an object.
pub struct Validation<'a> {
    definitions: &'a BTreeMap<String, Schema>,
    /// Whether the schema may be older than the cluster. A field that resembles none is then let through.
    may_be_outdated: bool,
    path: Vec<Segment>,
    first_unknown: Option<ObjectError>,
}

impl<'a> Validation<'a> {
    pub fn new(definitions: &'a BTreeMap<String, Schema>, may_be_outdated: bool) -> Self {
        Self {
            definitions,
            may_be_outdated,
            path: Vec::new(),
            first_unknown: None,
        }
    }

    /// Gives the first unknown field that was let through.
    pub fn run(
        mut self,
        schema: &Schema,
        object: &Value,
    ) -> Result<Option<ObjectError>, ObjectError> {
        self.check(schema, object)?;
        Ok(self.first_unknown)
    }

    /// The innermost fault comes first, as it says the most.
    fn check(&mut self, schema: &Schema, value: &Value) -> Result<(), ObjectError> {
        if let Some(named) = (schema.reference.as_ref()).and_then(|it| self.definitions.get(it)) {
            return self.check(named, value);
        }
        if value.is_null() {
            return Ok(());
        }
        if let Some(fault) = schema.fault_in(value) {
            // Such a field's rule says in words what its pattern does.
            let hint = schema.rules.first().filter(|_| schema.int_or_string);
            return Err(self.fault(hint.map_or(fault, |rule| rule.message.clone())));
        }
        for (name, field) in value.as_object().into_iter().flatten() {
            self.path.push(name.as_str().into());
            self.check_field(schema, name, field)?;
            self.path.pop();
        }
        if let Some((items, of_items)) = value.as_array().zip(schema.items.as_deref()) {
            for (index, item) in items.iter().enumerate() {
                self.path.push(Segment::Item(index));
                self.check(of_items, item)?;
                let is_twin = |other: &Value| schema.keys.iter().all(|key| other[key] == item[key]);
                if !schema.keys.is_empty() && items[..index].iter().any(is_twin) {
                    let keys = schema.keys.join(" and ");
                    return Err(self.fault(format!("an earlier item has the same {keys}")));
                }
                self.path.pop();
            }
        }
        if let Some(missing) = schema.required.iter().find(|name| value[name].is_null()) {
            return Err(self.fault(format!("add {missing}")));
        }
        let Some(broken) = rule::first_broken(&schema.rules, value) else {
            return Ok(());
        };
        // A rule across fields sits on an object around them, and its message names the field that has to go.
        let removed = broken
            .message
            .split_once("remove ")
            .map(|(_, rest)| rest.split(':').next().unwrap_or(rest));
        let mut names = removed.iter().flat_map(|it| it.split(' '));
        self.path.extend(
            names
                .find_map(|name| path_to(value, name))
                .unwrap_or_default(),
        );
        Err(self.fault(&broken.message))
    }

    fn check_field(
        &mut self,
        parent: &Schema,
        name: &str,
        field: &Value,
    ) -> Result<(), ObjectError> {
        if let Some(of_names) = &parent.property_names {
            self.check(of_names, &name.into())?;
        }
        let known = parent.properties.get(name);
        if let Some(schema) = known.or(parent.additional_properties.as_deref()) {
            return self.check(schema, field);
        }
        match spelling::nearest(name, parent.properties.keys().map(String::as_str)) {
            _ if parent.properties.is_empty() => Ok(()),
            Some(meant) => Err(self.fault(format!("there is no such field; write {meant}"))),
            None if !self.may_be_outdated => Err(self.fault("there is no such field")),
            None if self.first_unknown.is_some() => Ok(()),
            None => {
                self.first_unknown = Some(
                    self.fault("a cluster refuses this field, unless it is a recent addition"),
                );
                Ok(())
            }
        }
    }

    fn fault(&self, message: impl Into<String>) -> ObjectError {
        ObjectError::new(message).under(self.path.iter().cloned())
    }
}

impl Schema {
    /// What is wrong with the value itself, whatever it holds.
    fn fault_in(&self, value: &Value) -> Option<String> {
        let types: Vec<_> = match self.int_or_string {
            true => vec![Type::Integer, Type::String],
            false => (self.one_of.iter().chain([self]).filter_map(|it| it.kind)).collect(),
        };
        if !types.is_empty() && !types.iter().any(|kind| kind.admits(value)) {
            let names: Vec<_> = types.iter().map(|kind| kind.name()).collect();
            let found = match value {
                Value::Object(_) => Type::Object.name().into(),
                Value::Array(_) => Type::Array.name().into(),
                scalar => scalar.to_string(),
            };
            return Some(format!("expected {}, not {found}", names.join(" or ")));
        }
        let (size, unit) = match value {
            Value::String(text) => (Some(text.chars().count() as f64), " character(s)"),
            Value::Array(items) => (Some(items.len() as f64), " item(s)"),
            Value::Object(fields) => (Some(fields.len() as f64), " field(s)"),
            // The length of an int-or-string does not bound its number.
            number => (number.as_f64().filter(|_| !self.int_or_string), ""),
        };
        match (size, self.minimum, self.maximum) {
            (Some(size), Some(least), _) if size < least => {
                return Some(format!("give at least {least}{unit}"));
            }
            (Some(size), _, Some(most)) if size > most => {
                return Some(format!("give at most {most}{unit}"));
            }
            _ => {}
        }
        let text = value.as_str()?;
        if !self.choices.is_empty() && !self.choices.iter().any(|choice| choice == text) {
            return Some(format!("{value} is not one of {}", self.choices.join(", ")));
        }
        let Pattern(pattern) = self.pattern.as_ref()?;
        (!pattern.is_match(text)).then(|| format!("{value} does not match {pattern}"))
    }
}
