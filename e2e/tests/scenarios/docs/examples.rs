//! The manual's examples, run as they are written.

use serde_json::{Value, json};
use tranche_e2e::api::text;
use tranche_e2e::manifests::{V1, V2, canary_then_all};
use tranche_e2e::manual::Page;
use tranche_e2e::{Scenario, paths, process};

#[test]
fn the_readmes_example_is_what_init_prints() {
    let s = Scenario::new(20);
    s.apply(&s.agent(V1, &json!({})));
    s.await_rolled_out();

    let printed = s.tranche("init daemonset/agent").ok();

    let examples = Page::open("README.md").blocks("yaml");
    assert_eq!(
        printed.replace(&s.namespace, "default").trim(),
        examples[0].trim()
    );
}

#[test]
fn the_policy_in_the_reference_is_what_init_prints() {
    let mut init = std::process::Command::new(paths::product("kubectl-tranche"));
    let printed = process::run(
        init.args(["init", "--cluster"])
            .env("KUBECONFIG", "/dev/null")
            .env_remove("KUBERNETES_SERVICE_HOST"),
    )
    .unwrap();

    let examples = Page::open("docs/reference/cluster-policy.md").blocks("yaml");
    assert_eq!(printed.trim(), examples[0].trim());
}

#[test]
fn the_first_release_goes_as_its_page_says() {
    let s = Scenario::new(4);
    s.apply(&s.agent(V1, &json!({})));
    s.await_rolled_out();

    let output = s
        .shell(
            &Page::open("docs/guides/first-release.md")
                .blocks("sh")
                .concat(),
        )
        .unwrap();

    assert!(output.contains("1/4 updated"), "{output}");
    s.await_healthy();
    assert_eq!(s.count(V2), 4);
}

#[test]
fn the_runbooks_marker_ends_a_hold_that_has_no_rollout() {
    let s = Scenario::new(2);
    s.install(&json!({}), canary_then_all());
    s.set_image(V2);
    s.await_gate(1);
    s.delete_rollout();
    s.excuse_release();

    let commands = Page::open("docs/runbook.md").blocks("sh");
    s.shell(
        commands
            .iter()
            .find(|block| block.contains("tranche.dev/release"))
            .unwrap(),
    )
    .unwrap();

    s.await_rolled_out();
    assert_eq!((s.count(V2), s.our_annotations()), (2, vec![]));
}

#[test]
fn the_api_server_accepts_every_rollout_in_the_docs() {
    let s = Scenario::new(0);
    let examples = Page::all().into_iter().flat_map(|page| page.blocks("yaml"));
    let objects = examples
        .flat_map(|example| serde_saphyr::from_multiple::<Value>(&example).expect(&example));
    let rollouts: Vec<_> = objects
        .filter(|object| object["kind"] == "Rollout")
        .collect();
    assert!(rollouts.len() >= 4);
    for mut rollout in rollouts {
        rollout["metadata"]["namespace"] = s.namespace.as_str().into();
        s.kubectl(&[
            "create",
            "--dry-run=server",
            "--validate=strict",
            "-f",
            &s.file(&rollout),
        ])
        .unwrap();
    }
}

#[test]
fn the_plugin_knows_every_verb_and_flag_in_the_docs() {
    let scripts = Page::all()
        .into_iter()
        .flat_map(|page| [page.blocks("sh"), page.blocks("console")].concat());
    let lines: Vec<_> = scripts
        .flat_map(|script| script.lines().map(String::from).collect::<Vec<_>>())
        .collect();
    let calls: Vec<_> = lines
        .iter()
        .filter_map(|line| {
            line.trim_start_matches("$ ")
                .strip_prefix("kubectl tranche ")
        })
        .collect();
    assert!(calls.len() >= 10);
    for call in calls {
        let words = call
            .split_whitespace()
            .take_while(|word| !["|", "#", ">"].contains(word));
        // Arguments are checked from left to right, so an unknown one fails before --help is reached.
        process::run(
            std::process::Command::new(paths::product("kubectl-tranche"))
                .args(words)
                .arg("--help"),
        )
        .expect(call);
    }
}

/// The path of each field that a schema describes, and of each that it holds. OpenKruise's refused fields are left out.
fn described(schema: &Value, path: &str) -> Vec<String> {
    let fields = schema["properties"].as_object().into_iter().flatten();
    let mut paths: Vec<_> = fields
        .filter(|(_, field)| !text(&field["description"]).starts_with("An OpenKruise field"))
        .flat_map(|(name, field)| {
            let path = format!("{path}/{name}");
            [described(field, &path), vec![path]].concat()
        })
        .collect();
    paths.extend(
        schema
            .get("items")
            .into_iter()
            .flat_map(|items| described(items, path)),
    );
    paths
}

/// Whether `value` has the field at `path`, in any item of the lists on the way.
fn has(value: &Value, path: &[&str]) -> bool {
    match (value, path) {
        (_, []) => true,
        (Value::Array(items), _) => items.iter().any(|item| has(item, path)),
        (_, [name, rest @ ..]) => value.get(name).is_some_and(|inner| has(inner, rest)),
    }
}

#[test]
fn the_annotated_rollouts_show_every_field() {
    let examples = Page::open("docs/reference/rollout.md").blocks("yaml");
    let examples: Value = examples
        .iter()
        .map(|it| serde_saphyr::from_str::<Value>(it).unwrap())
        .collect();

    let mut fields = described(&super::rollout_schema()["properties"]["spec"], "spec");

    assert!(fields.len() > 50);
    fields.retain(|field| !has(&examples, &field.split('/').collect::<Vec<_>>()));
    assert_eq!(fields, [""; 0]);
}
