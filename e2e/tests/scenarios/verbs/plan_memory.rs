//! `plan -f` reads the largest real input, and stops early in a file that is past its limits.

use std::process::Command;

use serde_json::json;
use tranche_e2e::manifests::{self, V1, canary_then_all};
use tranche_e2e::paths;
use tranche_e2e::terminal::{Ran, assert_says};

/// Plans a DaemonSet with these further files, in 1 GB of address space.
fn plan(files: &[&str]) -> Ran {
    let folder = tempfile::tempdir().unwrap();
    let (agent, rollout) = (
        manifests::agent("fleet", V1, &json!({})),
        manifests::rollout(canary_then_all()),
    );
    let subject = format!("{agent}\n---\n{rollout}");
    let mut shell = Command::new("/bin/sh");
    shell
        .env_clear()
        .current_dir(&folder)
        .args(["-c", r#"ulimit -v 976562 && "$0" plan "$@""#])
        .arg(paths::product("kubectl-tranche"));
    for (index, contents) in [&[subject.as_str()], files].concat().iter().enumerate() {
        let name = format!("{index}.yaml");
        std::fs::write(folder.path().join(&name), contents).unwrap();
        shell.args(["-f", &name]);
    }
    Ran::of(&mut shell)
}

/// A flow sequence of so many copies of a value.
fn many(value: &str, count: usize) -> String {
    format!("[{}{value}]", format!("{value},").repeat(count - 1))
}

/// A Node that the DaemonSet runs on, and whose status lists so many images.
fn node(index: usize, images: usize) -> String {
    let labels = json!({"example.com/fleet": "fleet", "kubernetes.io/os": "linux"});
    let names = [
        format!("registry.example/team/app@sha256:{index:064}"),
        "registry.example/team/app:1.2.3".into(),
    ];
    let image = json!({"names": names, "sizeBytes": 123_456_789});
    // Indented about as deep as kubectl prints it.
    let image = format!("\n{image:#}").replace('\n', &format!("\n{:22}", ""));
    format!(
        r#"{{"apiVersion": "v1", "kind": "Node", "metadata": {{"name": "node-{index}", "labels": {labels}}},
        "status": {{"conditions": [{{"type": "Ready", "status": "True"}}], "images": {}}}}}"#,
        many(&image, images)
    )
}

#[test]
fn a_hundred_mebibytes_of_nodes_are_planned() {
    let nodes: Vec<_> = (0..5000).map(|index| node(index, 66)).collect();
    let list = format!(
        r#"{{"apiVersion": "v1", "items": [{}], "kind": "List"}}"#,
        nodes.join(",\n")
    );
    assert!(list.len() > 100 << 20, "{}", list.len());

    assert_says(&plan(&[&list]).ok(), &["100%: 4999 more"]);
}

#[test]
fn nested_lists_are_not_copied_at_each_level() {
    let filler = format!("{{kind: Other, data: {}}}", many("{a: 0}", 70_000));
    let innermost = format!("{},{filler},{filler},{filler}", node(0, 1));
    let nested = (0..28).fold(innermost, |items, _| {
        format!("{{kind: List, items: [{items}]}}")
    });

    assert_says(&plan(&[&nested]).ok(), &["node-0"]);
}

#[test]
fn a_file_past_a_limit_is_refused_with_its_name_and_line() {
    let (numbers, long) = (many("0", 14_000_000), "x".repeat(1 << 20));
    let deep = format!("{}{}", "[".repeat(100), "]".repeat(100));
    let (values, text) = ("more than 5000000 keys and values", "aliases are expanded");
    for (template, filling, refusal) in [
        ("kind: Other\ndata: @", &numbers, values),
        ("kind: List\nitems: @", &numbers, values),
        ("kind: Other\ndata: @", &deep, "more than 64 levels"),
        (
            &format!("kind: &long {long}\ndata: @"),
            &many("*long", 999),
            text,
        ),
        (
            &format!("kind: &long {long}\nitems: @"),
            &many("{kind: *long}", 999),
            text,
        ),
    ] {
        let printed = plan(&[&template.replace('@', filling)]).failed(1);
        assert_says(&printed, &["1.yaml: line 2", refusal]);
    }
}
