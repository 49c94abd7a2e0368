//! The CustomResourceDefinition: the schema of the Rust types, and the rules that types cannot say.

use std::borrow::Cow;

use schemars::generate::SchemaSettings;
use schemars::transform::RecursiveTransform;
use schemars::{JsonSchema, Schema, SchemaGenerator, json_schema};
use serde_json::{Value, json};

use super::span::Span;
use super::spec::Spec;
use super::status::Status;
use crate::amount::Amount;
use crate::names;

const STRATEGY: &str = "/properties/strategy";
const CANARY: &str = "/properties/strategy/properties/canary";
const STEP: &str = "/properties/strategy/properties/canary/properties/steps/items";

/// The definition, ready to be written as YAML.
pub fn definition() -> Value {
    let mut spec = schema::<Spec>();
    for (place, rule, message) in rules() {
        add_rule(&mut spec, &place, rule, message);
    }
    for (place, pattern) in patterns() {
        at(&mut spec, &place)["pattern"] = pattern.into();
    }
    refuse_kruise_fields(&mut spec);
    let column = |name, kind, path| json!({"name": name, "type": kind, "jsonPath": path});
    json!({
        "apiVersion": "apiextensions.k8s.io/v1",
        "kind": "CustomResourceDefinition",
        "metadata": {"name": format!("rollouts.{}", names::GROUP)},
        "spec": {
            "group": names::GROUP,
            "scope": "Namespaced",
            "names": {"kind": "Rollout", "plural": "rollouts", "singular": "rollout", "shortNames": ["tranche"]},
            "versions": [{
                "name": names::VERSION,
                "served": true,
                "storage": true,
                "subresources": {"status": {}},
                "additionalPrinterColumns": [
                    column("Kind", "string", ".spec.workloadRef.kind"),
                    column("Workload", "string", ".spec.workloadRef.name"),
                    column("Phase", "string", ".status.phase"),
                    column("Step", "integer", ".status.release.step"),
                    column("Updated", "integer", ".status.updatedReplicas"),
                    column("Desired", "integer", ".status.replicas"),
                    column("Protected", "string", ".status.conditions[?(@.type==\"Protected\")].status"),
                    column("Age", "date", ".metadata.creationTimestamp"),
                    {"name": "Message", "type": "string", "jsonPath": ".status.message", "priority": 1},
                ],
                "schema": {"openAPIV3Schema": {
                    "description": "Releases changes to one workload's pod template in steps.",
                    "type": "object",
                    "required": ["spec"],
                    "properties": {"metadata": {"type": "object"}, "spec": spec, "status": schema::<Status>()},
                    "x-kubernetes-validations": [{
                        "rule": "size(self.metadata.name) <= 63",
                        "message": "use a name of at most 63 characters: it becomes a label on the workload",
                    }],
                }},
            }],
        },
    })
}

/// The text that each field of type int-or-string may have. Before 1.34, Kubernetes takes such a string
/// to be megabytes long, and refuses a CEL rule with `matches` or `==` on it. So those only give the hint.
fn patterns() -> [(String, &'static str); 7] {
    const SHARE: &str = "^([1-9][0-9]?|100)%$";
    const SHARE_OR_NONE: &str = "^([1-9]?[0-9]|100)%$";
    const SPAN: &str = "^([0-9]{1,5}h)?([0-9]{1,6}m)?([0-9]{1,8}s)?$";
    [
        (format!("{STEP}/properties/replicas"), SHARE),
        (format!("{STEP}/properties/maxUnavailable"), SHARE),
        (format!("{STEP}/properties/pause/properties/duration"), SPAN),
        (format!("{CANARY}/properties/rollbackWindow"), SPAN),
        (
            format!("{CANARY}/properties/checks/items/properties/interval"),
            SPAN,
        ),
        (
            format!("{CANARY}/properties/failureThreshold"),
            SHARE_OR_NONE,
        ),
        (
            format!("{CANARY}/properties/checks/items/properties/otherPods/properties/maxFailing"),
            SHARE_OR_NONE,
        ),
    ]
}

/// Where each CEL rule goes, the rule, and what it tells the user.
fn rules() -> Vec<(String, &'static str, &'static str)> {
    const SHARE: &str = "type(self) in [int] ? self >= 1 && self <= 1000000 : self.endsWith('%')";
    const SPAN: &str = "type(self) in [int] ? self >= 0 && self <= 2147483647 : self.endsWith('s') || self.endsWith('m') || self.endsWith('h')";
    const SHARE_OR_NONE: &str =
        "type(self) in [int] ? self >= 0 && self <= 1000000 : self.endsWith('%')";
    let step = |field| format!("{STEP}/properties/{field}");
    let check = |field| format!("{CANARY}/properties/checks/items/properties/{field}");
    vec![
        (
            "/properties/workloadRef".into(),
            "self == oldSelf",
            "create another Rollout for another workload: workloadRef cannot be changed",
        ),
        (
            String::new(),
            "self.workloadRef.kind == 'DaemonSet' || !has(self.strategy.canary) || self.strategy.canary.steps.all(step, !has(step.nodeSelector))",
            "remove nodeSelector: only a DaemonSet's pods belong to nodes",
        ),
        (
            String::new(),
            "self.workloadRef.kind == 'DaemonSet' || !has(self.strategy.canary) || !has(self.strategy.canary.spreadBy)",
            "remove spreadBy: only a DaemonSet's pods belong to nodes",
        ),
        (
            String::new(),
            "self.workloadRef.kind == 'DaemonSet' || !has(self.strategy.canary) || !has(self.strategy.canary.preflight) || !self.strategy.canary.preflight",
            "remove preflight: only a DaemonSet's pods belong to nodes",
        ),
        (
            format!("{CANARY}/properties/checks/items"),
            "[has(self.prometheus), has(self.otherPods), has(self.nodeConditions), has(self.job), has(self.http)].exists_one(given, given)",
            "give each check exactly one of prometheus, otherPods, nodeConditions, job and http",
        ),
        (
            check("otherPods/properties/maxFailing"),
            SHARE_OR_NONE,
            "write maxFailing as a count, such as 0 or 3, or a percentage from 0% to 100%",
        ),
        (
            check("nodeConditions/items"),
            "self != 'Ready'",
            "remove Ready: name conditions that are True when something is wrong",
        ),
        (
            step("replicas"),
            SHARE,
            "write replicas as a count from 1, such as 3, or a percentage from 1% to 100%",
        ),
        (
            step("maxUnavailable"),
            SHARE,
            "write maxUnavailable as a count from 1, such as 3, or a percentage from 1% to 100%",
        ),
        (
            step("pause/properties/duration"),
            SPAN,
            "write duration as a number of seconds, or as 90s, 10m or 1h30m",
        ),
        (
            step("nodeSelector/properties/matchExpressions/items"),
            "(self.operator in ['In', 'NotIn']) == (has(self.values) && size(self.values) > 0)",
            "give values with In and NotIn, and none with Exists and DoesNotExist",
        ),
        (
            format!("{CANARY}/properties/failureThreshold"),
            SHARE_OR_NONE,
            "write failureThreshold as a count, such as 0 or 3, or a percentage from 0% to 100%",
        ),
        (
            format!("{CANARY}/properties/rollbackWindow"),
            SPAN,
            "write rollbackWindow as a number of seconds, or as 90s, 10m or 1h30m",
        ),
        (
            format!("{STRATEGY}/properties/windows/items/properties/timeZone"),
            "timestamp('2030-01-01T00:00:00Z').getHours(self) >= 0",
            "write timeZone as an IANA name, such as Europe/Berlin",
        ),
        (
            check("interval"),
            SPAN,
            "write interval as a number of seconds, or as 90s, 10m or 1h30m",
        ),
        (
            check("prometheus"),
            "has(self.min) || has(self.max)",
            "give min, max or both, or the check could never fail",
        ),
        (
            check("prometheus"),
            "!has(self.min) || !has(self.max) || self.min <= self.max",
            "give a min that is at most max",
        ),
        (
            check("prometheus/properties/query"),
            "!self.replace('{{namespace}}', '').replace('{{revision}}', '').replace('{{updatedNodes}}', '').replace('{{otherNodes}}', '').replace('{{updatedPods}}', '').replace('{{otherPods}}', '').replace('{{updatedRevisions}}', '').replace('{{otherRevisions}}', '').contains('{{')",
            "use only {{namespace}}, {{revision}}, {{updatedNodes}}, {{otherNodes}}, {{updatedPods}}, {{otherPods}}, {{updatedRevisions}} and {{otherRevisions}}, with no spaces",
        ),
    ]
}

/// Declares the OpenKruise fields that Tranche has no counterpart for. Undeclared, the API server
/// would drop them in silence, and the release would do something other than what was asked.
fn refuse_kruise_fields(spec: &mut Value) {
    let object = json!({"type": "object", "x-kubernetes-preserve-unknown-fields": true});
    let (list, flag, text) = (
        json!({"type": "array", "items": object}),
        json!({"type": "boolean"}),
        json!({"type": "string"}),
    );
    let (never, empty, off) = ("false", "size(self) == 0", "!self");
    let (traffic, in_place) = (
        "Tranche does not route traffic",
        "Tranche replaces the workload's own pods",
    );
    for (parent, field, shape, harmless, why) in [
        (STRATEGY, "blueGreen", &object, never, in_place),
        (CANARY, "enableExtraWorkloadForCanary", &flag, off, in_place),
        (CANARY, "patchPodTemplateMetadata", &object, never, in_place),
        (CANARY, "trafficRoutings", &list, empty, traffic),
        (CANARY, "trafficRoutingRef", &text, empty, traffic),
        (CANARY, "disableGenerateCanaryService", &flag, off, traffic),
        (STEP, "traffic", &text, never, traffic),
        (STEP, "matches", &list, empty, traffic),
        (STEP, "requestHeaderModifier", &object, never, traffic),
    ] {
        let place = format!("{parent}/properties");
        at(spec, &place)[field] = shape.clone();
        at(spec, &place)[field]["description"] =
            format!("An OpenKruise field that is refused: {why}.").into();
        add_rule(
            spec,
            &format!("{place}/{field}"),
            harmless,
            &format!("remove {field}: {why}"),
        );
    }
    // A blue-green Rollout has no canary, and a missing required field would hide the rule above.
    at(spec, STRATEGY)["required"] = json!([]);
    add_rule(
        spec,
        STRATEGY,
        "has(self.canary)",
        "add canary, with its steps",
    );
}

fn add_rule(schema: &mut Value, place: &str, rule: &str, message: &str) {
    let rules = &mut at(schema, place)["x-kubernetes-validations"];
    let mut all = rules.as_array().cloned().unwrap_or_default();
    all.push(json!({"rule": rule, "message": message}));
    *rules = all.into();
}

fn at<'a>(schema: &'a mut Value, place: &str) -> &'a mut Value {
    schema
        .pointer_mut(place)
        .unwrap_or_else(|| panic!("the Rollout has no field at {place}"))
}

/// The schema of `T` in the structural form that the API server wants.
fn schema<T: JsonSchema>() -> Value {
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

macro_rules! int_or_string {
    ($($kind:ty),*) => {$(
        impl JsonSchema for $kind {
            fn schema_name() -> Cow<'static, str> {
                stringify!($kind).into()
            }

            fn json_schema(_: &mut SchemaGenerator) -> Schema {
                json_schema!({"x-kubernetes-int-or-string": true, "maxLength": 24})
            }
        }
    )*};
}
int_or_string!(Amount, Span);
