//! The definition of the Rollout.

use serde_json::{Value, json};
use tranche_protocol::names;

use super::schema::{SPAN_PATTERN, SPAN_RULE, add_rule, at, column, schema};
use crate::spec::{Spec, WRITE_REPLICAS, WRITE_WORKLOAD_REF};
use crate::status::Status;

const STRATEGY: &str = "/properties/strategy";
const CANARY: &str = "/properties/strategy/properties/canary";
const STEP: &str = "/properties/strategy/properties/canary/properties/steps/items";
const ROUTING: &str = "/properties/strategy/properties/canary/properties/trafficRoutings/items";
const MATCH: &str =
    "/properties/strategy/properties/canary/properties/steps/items/properties/matches/items";

/// The schema of a Rollout's spec, with the rules that hold whatever its workload is.
pub(super) fn spec() -> Value {
    let mut spec = schema::<Spec>();
    for (place, rule, message) in rules() {
        add_rule(&mut spec, &place, rule, message);
    }
    for (place, pattern) in patterns() {
        at(&mut spec, &place)["pattern"] = pattern.into();
    }
    refuse_kruise_fields(&mut spec);
    spec
}

/// The definition, ready to be written as YAML.
pub fn definition() -> Value {
    let mut spec = spec();
    for (rule, message) in RULES_ACROSS_FIELDS {
        let rule = format!("!has(self.workloadRef) || !has(self.strategy.canary) || {rule}");
        add_rule(&mut spec, "", &rule, message);
    }
    add_rule(&mut spec, "", "has(self.workloadRef)", "add workloadRef");
    let wide =
        |name, kind, path| json!({"name": name, "type": kind, "jsonPath": path, "priority": 1});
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
                    column("Workload", "string", ".spec.workloadRef.name"),
                    column("State", "string", ".status.overview.state"),
                    column("Since", "date", ".status.overview.since"),
                    column("Desired", "integer", ".status.replicas"),
                    column("Ready", "integer", ".status.readyReplicas"),
                    column("Updated", "integer", ".status.updatedReplicas"),
                    column("Step", "integer", ".status.release.step"),
                    column("Notes", "string", ".status.overview.notes"),
                    wide("Kind", "string", ".spec.workloadRef.kind"),
                    wide("Phase", "string", ".status.phase"),
                    wide("Protected", "string", ".status.conditions[?(@.type==\"Protected\")].status"),
                    wide("Age", "date", ".metadata.creationTimestamp"),
                    wide("Message", "string", ".status.message"),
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
fn patterns() -> [(String, &'static str); 11] {
    const SHARE: &str = "^([1-9][0-9]?|100)%$";
    const SHARE_OR_NONE: &str = "^([1-9]?[0-9]|100)%$";
    const QUANTITY: &str = r"^[0-9]+(\.[0-9]+)?(m|k|[MGT]|[KMGT]i)?$";
    let check = |field| format!("{CANARY}/properties/checks/items/properties/{field}");
    [
        (check("podMetric/properties/port"), "^[-a-z0-9]{1,15}$"),
        (check("resourceUsage/properties/maxCpu"), QUANTITY),
        (check("resourceUsage/properties/maxMemory"), QUANTITY),
        (format!("{STEP}/properties/replicas"), SHARE),
        (format!("{STEP}/properties/maxUnavailable"), SHARE),
        (
            format!("{STEP}/properties/pause/properties/duration"),
            SPAN_PATTERN,
        ),
        (format!("{CANARY}/properties/rollbackWindow"), SPAN_PATTERN),
        (check("interval"), SPAN_PATTERN),
        (
            format!("{CANARY}/properties/prepareNode/properties/timeout"),
            SPAN_PATTERN,
        ),
        (
            format!("{CANARY}/properties/failureThreshold"),
            SHARE_OR_NONE,
        ),
        (check("otherPods/properties/maxFailing"), SHARE_OR_NONE),
    ]
}

/// The rules of the whole spec, for one that has a workload and a canary, each with what it tells the user.
const RULES_ACROSS_FIELDS: [(&str, &str); 9] = [
    (
        "self.workloadRef.kind == 'DaemonSet' || self.strategy.canary.steps.all(step, !has(step.nodeSelector))",
        "remove nodeSelector: only a DaemonSet's pods belong to nodes",
    ),
    (
        "self.workloadRef.kind == 'DaemonSet' || !has(self.strategy.canary.spreadBy)",
        "remove spreadBy: only a DaemonSet's pods belong to nodes",
    ),
    (
        "self.workloadRef.kind == 'DaemonSet' || !self.strategy.canary.?preflight.orValue(false)",
        "remove preflight: only a DaemonSet's pods belong to nodes",
    ),
    (
        "self.workloadRef.kind == 'DaemonSet' || !has(self.strategy.canary.prepareNode)",
        "remove prepareNode: only a DaemonSet's pods belong to nodes",
    ),
    (
        "self.workloadRef.kind == 'Deployment' || !self.strategy.canary.?enableExtraWorkloadForCanary.orValue(false)",
        "remove enableExtraWorkloadForCanary: only a Deployment can have extra pods",
    ),
    (
        "self.workloadRef.kind != 'DaemonSet' || size(self.strategy.canary.?trafficRoutings.orValue([])) == 0",
        "remove trafficRoutings: Tranche routes no traffic to a DaemonSet",
    ),
    (
        "self.workloadRef.kind != 'CloneSet' || !has(self.stageConfig)",
        "remove stageConfig: a CloneSet may update a pod in place, and leave it its old config",
    ),
    (
        "size(self.strategy.canary.?trafficRoutings.orValue([])) > 0 || self.strategy.canary.steps.all(step, !has(step.traffic) && (!has(step.matches) || size(step.matches) == 0))",
        "add trafficRoutings, or remove each step's traffic and matches",
    ),
    (
        "!has(self.strategy.canary.trafficRoutings) || !self.strategy.canary.trafficRoutings.exists(routing, has(routing.ingress)) || self.strategy.canary.steps.all(step, !has(step.matches) || step.matches.all(it, has(it.headers) && size(it.headers) == 1) && (size(step.matches) < 2 || size(step.matches) == 2 && step.matches.exists_one(it, it.headers[0].name == 'canary-by-cookie')))",
        "an Ingress takes one header and one canary-by-cookie: give each in a match of its own",
    ),
];

/// The rule for one of a selector's `matchExpressions`, and what it tells the user.
pub(super) const REQUIREMENT_RULE: (&str, &str) = (
    "(self.operator in ['In', 'NotIn']) == (has(self.values) && size(self.values) > 0)",
    "give values with In and NotIn, and none with Exists and DoesNotExist",
);

/// Where each CEL rule goes, the rule, and what it tells the user.
fn rules() -> Vec<(String, &'static str, &'static str)> {
    const SHARE: &str = "type(self) in [int] ? self >= 1 && self <= 1000000 : self.endsWith('%')";
    const SHARE_OR_NONE: &str =
        "type(self) in [int] ? self >= 0 && self <= 1000000 : self.endsWith('%')";
    const POSITIVE: &str = "type(self) in [int] ? self >= 1 : true";
    let step = |field| format!("{STEP}/properties/{field}");
    let check = |field| format!("{CANARY}/properties/checks/items/properties/{field}");
    vec![
        (
            "/properties/workloadRef".into(),
            "self == oldSelf",
            "create another Rollout for another workload: workloadRef cannot be changed",
        ),
        (
            "/properties/workloadRef".into(),
            "(self.kind == 'CloneSet') == (self.apiVersion != 'apps/v1')",
            "write workloadRef.apiVersion as apps/v1, or as apps.kruise.io/v1alpha1 for a CloneSet",
        ),
        (
            ROUTING.into(),
            "has(self.ingress) || has(self.gateway)",
            "give trafficRoutings an ingress, a gateway or both",
        ),
        (
            format!("{ROUTING}/properties/ingress/properties/classType"),
            "self in ['', 'nginx']",
            "write classType as nginx: Tranche has no Lua providers",
        ),
        (
            format!("{CANARY}/properties/checks/items"),
            "[has(self.prometheus), has(self.otherPods), has(self.nodeConditions), has(self.job), has(self.http), has(self.podMetric), has(self.resourceUsage), has(self.logs)].exists_one(given, given)",
            "give each check exactly one of prometheus, otherPods, nodeConditions, job, http, podMetric, resourceUsage and logs",
        ),
        (
            check("otherPods/properties/maxFailing"),
            SHARE_OR_NONE,
            "write maxFailing as a count, such as 0 or 3, or a percentage from 0% to 100%",
        ),
        (
            "/properties/stageConfig".into(),
            "!has(self.include) || !has(self.except) || self.include.all(name, !(name in self.except))",
            "list a ConfigMap in include or in except, and not in both",
        ),
        (
            format!("{CANARY}/properties/prepareNode/properties/timeout"),
            SPAN_RULE,
            "write timeout as a number of seconds, or as 90s, 10m or 1h30m",
        ),
        (
            format!(
                "{CANARY}/properties/prepareNode/properties/podSelector/properties/matchExpressions/items"
            ),
            REQUIREMENT_RULE.0,
            REQUIREMENT_RULE.1,
        ),
        (
            check("podMetric"),
            "!has(self.min) || !has(self.max) || self.min <= self.max",
            "give a min that is at most max",
        ),
        (
            check("podMetric/properties/port"),
            "type(self) in [int] ? self >= 1 && self <= 65535 : true",
            "write port as the name of a port, or as a number from 1 to 65535",
        ),
        (
            check("resourceUsage/properties/maxCpu"),
            POSITIVE,
            "write maxCpu as a quantity, such as 500m",
        ),
        (
            check("resourceUsage/properties/maxMemory"),
            POSITIVE,
            "write maxMemory as a quantity, such as 256Mi",
        ),
        (
            check("logs/properties/pattern"),
            "!''.matches(self)",
            "write pattern as a regular expression that does not match an empty line",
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
            SPAN_RULE,
            "write duration as a number of seconds, or as 90s, 10m or 1h30m",
        ),
        (
            step("nodeSelector/properties/matchExpressions/items"),
            REQUIREMENT_RULE.0,
            REQUIREMENT_RULE.1,
        ),
        (
            format!("{CANARY}/properties/failureThreshold"),
            SHARE_OR_NONE,
            "write failureThreshold as a count, such as 0 or 3, or a percentage from 0% to 100%",
        ),
        (
            format!("{CANARY}/properties/rollbackWindow"),
            SPAN_RULE,
            "write rollbackWindow as a number of seconds, or as 90s, 10m or 1h30m",
        ),
        (
            format!("{STRATEGY}/properties/windows/items/properties/timeZone"),
            "timestamp('2030-01-01T00:00:00Z').getHours(self) >= 0",
            "write timeZone as an IANA name, such as Europe/Berlin",
        ),
        (
            check("interval"),
            SPAN_RULE,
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
    let (number, headers_only) = (
        json!({"type": "integer"}),
        "a step's matches take headers only",
    );
    let remove = |field, why| (field, format!("remove {field}: {why}"));
    for (parent, shape, harmless, (field, message)) in [
        ("", &object, never, ("objectRef", WRITE_WORKLOAD_REF.into())),
        (STEP, &number, never, ("weight", WRITE_REPLICAS.into())),
        (
            STRATEGY,
            &object,
            never,
            remove(
                "blueGreen",
                "the nearest is a canary with enableExtraWorkloadForCanary",
            ),
        ),
        (
            CANARY,
            &object,
            never,
            remove(
                "patchPodTemplateMetadata",
                "the new pods have the workload's own template",
            ),
        ),
        (
            CANARY,
            &text,
            empty,
            remove(
                "trafficRoutingRef",
                "there is no TrafficRouting object; use trafficRoutings",
            ),
        ),
        (
            CANARY,
            &flag,
            off,
            remove(
                "disableGenerateCanaryService",
                "traffic always goes through Services that the release adds",
            ),
        ),
        (
            ROUTING,
            &list,
            empty,
            remove("customNetworkRefs", "Tranche has no mesh or Lua providers"),
        ),
        (
            STEP,
            &object,
            never,
            remove("requestHeaderModifier", "Tranche does not change requests"),
        ),
        (MATCH, &object, never, remove("path", headers_only)),
        (MATCH, &list, empty, remove("queryParams", headers_only)),
    ] {
        let place = format!("{parent}/properties");
        at(spec, &place)[field] = shape.clone();
        at(spec, &place)[field]["description"] = "An OpenKruise field. Tranche refuses it.".into();
        add_rule(spec, &format!("{place}/{field}"), harmless, &message);
    }
    // Such a Rollout lacks a field of ours, and a missing required field would hide the rules above.
    make_optional(spec, "workloadRef");
    for (parent, field, message) in [
        (STRATEGY, "canary", "add canary, with its steps"),
        (STEP, "replicas", "give each step its replicas"),
        (MATCH, "headers", "give each of a step's matches a header"),
    ] {
        make_optional(at(spec, parent), field);
        add_rule(spec, parent, &format!("has(self.{field})"), message);
    }
}

fn make_optional(parent: &mut Value, field: &str) {
    if let Value::Array(required) = &mut parent["required"] {
        required.retain(|name| name != field);
    }
}
