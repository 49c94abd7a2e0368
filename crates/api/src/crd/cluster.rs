//! The definitions of the two resources that belong to no namespace.

use serde_json::{Value, json};
use tranche_protocol::names;

use super::rollout;
use super::schema::{SPAN_PATTERN, SPAN_RULE, add_rule, at, column, schema};
use crate::{ClusterPolicy, ClusterPolicySpec, ClusterPolicyStatus, Freeze, FreezeSpec, Kind};

/// What a template may not have, because it makes sense only for one workload.
const TEMPLATE_RULES: [(&str, &str); 5] = [
    (
        "!self.?disabled.orValue(false)",
        "remove disabled: to leave a workload out, give it the label tranche.dev/opt-out=true",
    ),
    (
        "!self.strategy.?paused.orValue(false)",
        "remove paused: to stop every release, run kubectl tranche freeze",
    ),
    (
        "size(self.?after.orValue([])) == 0",
        "remove after: it names Rollouts of one namespace, so it needs a hand-written Rollout",
    ),
    (
        "size(self.strategy.?canary.?trafficRoutings.orValue([])) == 0",
        "remove trafficRoutings: it names one Service, so it needs a hand-written Rollout",
    ),
    (
        "!self.strategy.?canary.?steps.hasValue() || self.strategy.canary.steps.all(step, !has(step.traffic) && (!has(step.matches) || size(step.matches) == 0))",
        "remove each step's traffic and matches: they need a hand-written Rollout",
    ),
];

pub(super) fn policy() -> Value {
    let mut template = rollout::spec();
    at(&mut template, "/properties")
        .as_object_mut()
        .map(|fields| fields.remove("workloadRef"));
    for (rule, message) in TEMPLATE_RULES {
        add_rule(&mut template, "", rule, message);
    }
    let mut spec = schema::<ClusterPolicySpec>();
    template["description"] = spec["properties"]["template"]["description"].take();
    spec["properties"]["template"] = template;
    spec["properties"]["kinds"]["items"]["enum"] = json!(Kind::KNOWN);
    let age = "/properties/firstInstall/properties/minClusterAge";
    at(&mut spec, age)["pattern"] = SPAN_PATTERN.into();
    add_rule(
        &mut spec,
        age,
        SPAN_RULE,
        "write minClusterAge as a number of seconds, or as 90s, 10m or 1h30m",
    );
    for selector in ["selector", "namespaceSelector"] {
        let (rule, message) = rollout::REQUIREMENT_RULE;
        add_rule(
            &mut spec,
            &format!("/properties/{selector}/properties/matchExpressions/items"),
            rule,
            message,
        );
    }
    add_rule(
        &mut spec,
        "",
        "!has(self.kinds) || self.kinds.all(kind, kind == 'DaemonSet') || !self.template.strategy.?canary.?steps.hasValue() || self.template.strategy.canary.steps.all(step, !has(step.nodeSelector))",
        "remove nodeSelector, or select only DaemonSets: no other kind's pods belong to nodes",
    );
    let root = json!({
        "description": "Keeps a Rollout for each workload that it selects.",
        "properties": {"metadata": {"type": "object"}, "spec": spec, "status": schema::<ClusterPolicyStatus>()},
        "x-kubernetes-validations": [{
            "rule": "size(self.metadata.name) <= 63",
            "message": "use a name of at most 63 characters: it becomes a label on each Rollout",
        }],
    });
    let columns = [
        column(
            "Ready",
            "string",
            ".status.conditions[?(@.type==\"Ready\")].status",
        ),
        column("Protected", "integer", ".status.protected"),
        column("Unprotected", "integer", ".status.unprotectedCount"),
        column("First-installs", "boolean", ".status.stagesFirstInstalls"),
        column("Age", "date", ".metadata.creationTimestamp"),
    ];
    let mut definition = definition(
        ClusterPolicy::KIND,
        "clusterrolloutpolicies",
        root,
        &columns,
    );
    definition["spec"]["versions"][0]["subresources"] = json!({"status": {}});
    definition
}

pub(super) fn freeze() -> Value {
    let root = json!({
        "description": "While it exists, no release in the cluster goes forward. kubectl tranche freeze creates it.",
        "properties": {"metadata": {"type": "object"}, "spec": schema::<FreezeSpec>()},
        "x-kubernetes-validations": [{
            "rule": format!("self.metadata.name == '{}'", names::FREEZE),
            "message": format!("name it {}: there is only one freeze", names::FREEZE),
        }],
    });
    let columns = [
        column("By", "string", ".spec.by"),
        column("Reason", "string", ".spec.reason"),
        column("Age", "date", ".metadata.creationTimestamp"),
    ];
    definition(Freeze::KIND, "releasefreezes", root, &columns)
}

fn definition(kind: &str, plural: &str, mut root: Value, columns: &[Value]) -> Value {
    (root["type"], root["required"]) = ("object".into(), json!(["spec"]));
    json!({
        "apiVersion": "apiextensions.k8s.io/v1",
        "kind": "CustomResourceDefinition",
        "metadata": {"name": format!("{plural}.{}", names::GROUP)},
        "spec": {
            "group": names::GROUP,
            "scope": "Cluster",
            "names": {"kind": kind, "plural": plural, "singular": kind.to_lowercase()},
            "versions": [{
                "name": names::VERSION,
                "served": true,
                "storage": true,
                "additionalPrinterColumns": columns,
                "schema": {"openAPIV3Schema": root},
            }],
        },
    })
}
