//! A file, the playground and a real API server must give the same answer about the same object.

use std::collections::BTreeMap;

use serde_json::{Map, Value, json};
use tranche_e2e::api::text;
use tranche_e2e::manifests::{V1, V2, canary_then_all, merged, rollout};
use tranche_e2e::{Scenario, paths};
use tranche_playground::{Fault, Field, Request, rehearse};

/// Where a value goes in a Rollout, the values that are accepted there, and those that are refused.
const ROLLOUT_CASES: &str = include_str!("../../fixtures/rollout-cases.yaml");

fn with(mut object: Value, path: &str, value: &Value) -> Value {
    let place = path
        .split('.')
        .fold(&mut object, |it, field| match field.parse::<usize>() {
            Ok(index) => &mut it[index],
            Err(_) => &mut it[field],
        });
    *place = value.clone();
    object
}

#[test]
fn the_cluster_plan_and_the_playground_accept_the_same_rollouts() {
    #[derive(serde::Deserialize)]
    struct Case {
        #[serde(default)]
        given: Map<String, Value>,
        at: String,
        good: Vec<Value>,
        bad: Vec<Value>,
    }
    let s = Scenario::new(0);
    let strict = "rollouts?dryRun=All&fieldValidation=Strict";
    let strict = s.path("/apis/tranche.dev/v1beta1", strict);
    let mut disagreements = Vec::new();
    for case in serde_saphyr::from_str::<Vec<Case>>(ROLLOUT_CASES).unwrap() {
        let base = merged(rollout(canary_then_all()), case.given.into());
        let at = case.at.replace("STEP", "CANARY.steps.0");
        let at = at.replace("CANARY", "spec.strategy.canary");
        let (good, bad) = (case.good.iter(), case.bad.iter());
        for (value, expected) in good.map(|it| (it, true)).chain(bad.map(|it| (it, false))) {
            let rollout = with(base.clone(), &at, value);
            let cluster = s.api().post(&strict, &rollout).map(drop);
            let cluster = cluster.map_err(|error| error.to_string());
            let answers = [cluster, plan(&s, &rollout), page(&s, &rollout)];
            if answers.iter().any(|answer| answer.is_ok() != expected) {
                disagreements.push(format!("{at}: {value}: {answers:?}"));
            }
        }
    }
    assert!(disagreements.is_empty(), "{}", disagreements.join("\n"));
}

/// A workload that the Rollout names, however oddly.
fn workload_of(s: &Scenario, rollout: &Value) -> Value {
    let named = &rollout["spec"]["workloadRef"];
    let kind = named["kind"]
        .as_str()
        .filter(|it| ["Deployment", "StatefulSet", "CloneSet"].contains(it));
    let group = if kind == Some("CloneSet") {
        "apps.kruise.io/v1alpha1"
    } else {
        "apps/v1"
    };
    let name = named["name"]
        .as_str()
        .filter(|it| !it.is_empty())
        .unwrap_or("agent");
    let identity = json!({"apiVersion": group, "kind": kind.unwrap_or("DaemonSet"), "metadata": {"name": name}});
    merged(s.agent(V1, &json!({})), identity)
}

fn plan(s: &Scenario, rollout: &Value) -> Result<(), String> {
    let node = json!({"apiVersion": "v1", "kind": "Node", "metadata": {"name": "one"}});
    let list = json!({"kind": "List", "items": [rollout, workload_of(s, rollout), node]});
    s.plugin(&["plan", "-f", &s.file(&list)]).map(drop)
}

fn page(s: &Scenario, rollout: &Value) -> Result<(), String> {
    let request = Request {
        workload: workload_of(s, rollout).to_string(),
        rollout: rollout.to_string(),
        image: V2.into(),
        fault: Fault::None,
        nodes: 1,
        zones: 1,
        pod_start: 1,
        interventions: Vec::new(),
    };
    rehearse(&request, None).map(drop).map_err(|problem| {
        assert_eq!(problem.field, Field::Rollout, "{problem:?}");
        problem.message
    })
}

#[test]
fn a_mistake_in_a_workload_is_refused_by_the_cluster_and_found_on_its_line() {
    const AGENT: &str = "\
apiVersion: apps/v1
kind: DaemonSet
metadata: {name: agent}
spec:
  selector:
    matchLabels: {app: agent}
  updateStrategy:
    rollingUpdate: {maxUnavailable: 2.0}
  template:
    metadata:
      creationTimestamp: null
      labels: {app: agent}
    spec:
      containers:
        - name: agent
          image: agent
          resources: {limits: {cpu: 0.5, memory: 1Gi}}
          ports:
            - containerPort: 80
          env:
            - name: DEBUG
              value: 'on'
      volumes:
        - name: config
          configMap: {name: agent, defaultMode: 0644}
";
    let s = Scenario::new(1);
    let rollout = s.write("rollout.json", &rollout(canary_then_all()).to_string());
    let answers = |agent: &str| {
        let file = s.write("agent.yaml", agent);
        let apply = format!(
            "kubectl apply --dry-run=server -n {} -f {file}",
            s.namespace
        );
        (
            s.sh(&apply),
            s.tranche(&format!("plan -f {rollout} -f {file}")),
        )
    };
    let (cluster, plan) = answers(AGENT);
    cluster.ok();
    assert!(!plan.ok().contains("agent.yaml"));

    for (right, wrong, code, words) in [
        (
            "Port: 80",
            "Port: http",
            1,
            "line 19: spec.template.spec.containers[0].ports[0].containerPort: expected a whole number",
        ),
        (
            "'on'",
            "on",
            1,
            "line 22: spec.template.spec.containers[0].env[0].value: expected a string",
        ),
        (
            "maxUnavailable",
            "maxUnavailble",
            1,
            "line 8: spec.updateStrategy.rollingUpdate.maxUnavailble: there is no such field; write maxUnavailable",
        ),
        (
            "DaemonSet",
            "Daemonset",
            1,
            "line 2: kind: there is no kind \"Daemonset\"; write DaemonSet",
        ),
        (
            "apps/v1",
            "extensions/v1beta1",
            1,
            "line 1: apiVersion: this DaemonSet's is",
        ),
        (
            "image: agent",
            "image: agent\n          replicas: 2",
            0,
            "agent.yaml: line 17: spec.template.spec.containers[0].replicas: a cluster refuses",
        ),
    ] {
        let (cluster, plan) = answers(&AGENT.replace(right, wrong));
        cluster.failed(1);
        let said = if code == 0 {
            plan.ok()
        } else {
            plan.failed(code)
        };
        tranche_e2e::terminal::assert_says(&said, &[words]);
    }
}

#[test]
fn what_kubectl_takes_in_another_object_of_a_chart_is_read() {
    let s = Scenario::new(1);
    let ours = [rollout(canary_then_all()), s.agent(V1, &json!({}))]
        .map(|it| serde_saphyr::to_string(&it).unwrap());
    for (before, data) in [
        ("", "{app: one, app: two}"),
        ("\u{feff}", "{}"),
        ("", "\n  port: \"80\"# http\n  other: 'é'# and another"),
        ("", "{hash: 12e45678}"),
    ] {
        let other =
            format!("apiVersion: v1\nkind: ConfigMap\nmetadata: {{name: other}}\ndata: {data}\n");
        let chart = format!("{other}---\n{before}{}---\n{before}{}", ours[0], ours[1]);
        let file = s.write("chart.yaml", &chart);

        s.sh(&format!("kubectl apply -n {} -f {file}", s.namespace))
            .ok();

        s.tranche(&format!("plan -f {file}")).ok();
        s.tranche(&format!("wait agent -f {file}")).ok();
    }
}

#[test]
fn only_plan_refuses_a_file_for_a_mistake_that_a_lenient_apply_lets_through() {
    let s = Scenario::new(1);
    let other = json!({"metadata": {"name": "other"}, "spec": {"minReadySecond": 1}});
    let items = [
        rollout(canary_then_all()),
        s.agent(V1, &json!({})),
        merged(s.agent(V1, &json!({})), other),
    ];
    let file = s.file(&json!({"apiVersion": "v1", "kind": "List", "items": items}));
    let namespace = &s.namespace;
    s.sh(&format!(
        "kubectl apply --validate=warn -n {namespace} -f {file}"
    ))
    .ok();

    s.tranche(&format!("wait agent -f {file}")).ok();
    let refusal = s.tranche(&format!("plan -f {file}")).failed(1);

    assert!(refusal.contains("write minReadySeconds"), "{refusal}");
}

#[test]
fn the_fields_of_a_workload_are_those_of_the_api_server() {
    const STORED: &str = "crates/manifest/src/built_in.json";
    let s = Scenario::new(0);
    let document = s.api().get("/openapi/v3/apis/apps/v1").unwrap();
    let kinds = ["DaemonSet", "Deployment", "StatefulSet"];
    let mut pending = Vec::from(kinds.map(|kind| format!("io.k8s.api.apps.v1.{kind}")));
    let mut lines = BTreeMap::new();
    while let Some(name) = pending.pop() {
        let mut schema = document["components"]["schemas"][&name].clone();
        if schema["x-kubernetes-group-version-kind"].is_array() {
            schema["properties"]["status"] = json!({});
        }
        lines
            .entry(short(&name).to_owned())
            .or_insert_with(|| names_and_types(&schema, &mut pending));
    }
    let lines: Vec<_> = lines
        .iter()
        .map(|(name, it)| format!("{name:?}:{it}"))
        .collect();
    let actual = format!("{{\n{}\n}}\n", lines.join(",\n"));

    let renewed = concat!(env!("CARGO_TARGET_TMPDIR"), "/built_in.json");
    std::fs::write(renewed, &actual).unwrap();
    let stored = std::fs::read_to_string(paths::repository(STORED)).unwrap();
    assert!(stored == actual, "copy {renewed} to {STORED}");
}

fn short(name: &str) -> &str {
    name.rsplit('.').next().unwrap()
}

/// A schema with nothing else. The definitions that it refers to are added to `pending`.
fn names_and_types(schema: &Value, pending: &mut Vec<String>) -> Value {
    let schema = schema["allOf"].get(0).unwrap_or(schema);
    let mut kept = Map::new();
    for (keyword, value) in schema.as_object().unwrap() {
        let value = match keyword.as_str() {
            "type" | "oneOf" => value.clone(),
            "items" | "additionalProperties" => names_and_types(value, pending),
            "properties" => {
                let fields = value.as_object().unwrap().iter();
                fields
                    .map(|(name, field)| (name, names_and_types(field, pending)))
                    .collect()
            }
            "$ref" => {
                pending.push(text(value).rsplit('/').next().unwrap().into());
                short(text(value)).into()
            }
            _ => continue,
        };
        kept.insert(keyword.clone(), value);
    }
    let mut kept = Value::Object(kept);
    kept.sort_all_objects();
    kept
}
