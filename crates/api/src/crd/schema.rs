//! Turns Rust types into the schemas that the API server takes.

use std::borrow::Cow;

use schemars::generate::SchemaSettings;
use schemars::transform::RecursiveTransform;
use schemars::{JsonSchema, Schema, SchemaGenerator};
use serde_json::{Value, json};
use tranche_protocol::amount::Amount;

use crate::span::Span;

pub(super) const SPAN_PATTERN: &str = "^([0-9]{1,5}h)?([0-9]{1,6}m)?([0-9]{1,8}s)?$";
pub(super) const SPAN_RULE: &str = "type(self) in [int] ? self >= 0 && self <= 2147483647 : self.endsWith('s') || self.endsWith('m') || self.endsWith('h')";

/// A column of `kubectl get`.
pub(super) fn column(name: &str, kind: &str, path: &str) -> Value {
    json!({"name": name, "type": kind, "jsonPath": path})
}

pub(super) fn add_rule(schema: &mut Value, place: &str, rule: &str, message: &str) {
    let rules = &mut at(schema, place)["x-kubernetes-validations"];
    let mut all = rules.as_array().cloned().unwrap_or_default();
    all.push(json!({"rule": rule, "message": message}));
    *rules = all.into();
}

pub(super) fn at<'a>(schema: &'a mut Value, place: &str) -> &'a mut Value {
    schema
        .pointer_mut(place)
        .unwrap_or_else(|| panic!("the schema has no field at {place}"))
}

/// The schema of `T` in the structural form that the API server wants.
pub(super) fn schema<T: JsonSchema>() -> Value {
    let structural = RecursiveTransform(|schema: &mut Schema| {
        // A default in the schema would be written into the user's object, and read as drift.
        for keyword in [
            "title",
            "format",
            "default",
            "writeOnly",
            "nullable",
            "uniqueItems",
        ] {
            schema.remove(keyword);
        }
        if let Some(Value::Array(values)) = schema.get_mut("enum") {
            values.retain(|value| !value.is_null());
        }
        if let Some(Value::String(text)) = schema.get_mut("description") {
            *text = text.replace('\n', " ");
        }
    });
    let settings = SchemaSettings::openapi3().with(|settings| {
        settings.inline_subschemas = true;
        settings.meta_schema = None;
    });
    settings
        .with_transform(structural)
        .into_generator()
        .into_root_schema_for::<T>()
        .to_value()
}

impl JsonSchema for Span {
    fn schema_name() -> Cow<'static, str> {
        "Span".into()
    }

    fn json_schema(generator: &mut SchemaGenerator) -> Schema {
        Amount::json_schema(generator)
    }
}
