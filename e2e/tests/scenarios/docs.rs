//! The manual's examples, run as they are written.

use std::fs;
use std::path::{Path, PathBuf};

use serde_json::{Value, json};
use tranche_e2e::manifests::{V1, V2, canary_then_all};
use tranche_e2e::{Scenario, paths, process};

fn pages() -> Vec<PathBuf> {
    let docs = fs::read_dir(paths::repository("docs"))
        .unwrap()
        .map(|entry| entry.unwrap().path());
    docs.filter(|path| path.extension().is_some_and(|extension| extension == "md"))
        .chain(["README.md", "CHANGELOG.md"].map(paths::repository))
        .collect()
}

/// A page's fenced blocks in one language.
pub fn blocks(page: &Path, language: &str) -> Vec<String> {
    let text = fs::read_to_string(page).unwrap();
    let fenced = text.split("```").skip(1).step_by(2);
    fenced
        .filter_map(|block| block.strip_prefix(language)?.strip_prefix('\n'))
        .map(String::from)
        .collect()
}

#[test]
fn the_readmes_example_is_what_init_prints() {
    let s = Scenario::new(20);
    s.apply(&s.agent(V1, &json!({})));
    s.await_rolled_out();

    let printed = s.tranche("init daemonset/agent").ok();

    let examples = blocks(&paths::repository("README.md"), "yaml");
    assert_eq!(
        printed.replace(&s.namespace, "default").trim(),
        examples[0].trim()
    );
}

#[test]
fn the_first_release_goes_as_its_page_says() {
    let s = Scenario::new(4);
    s.apply(&s.agent(V1, &json!({})));
    s.await_rolled_out();

    let output = s
        .shell(&blocks(&paths::repository("docs/first-release.md"), "sh").concat())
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

    let commands = blocks(&paths::repository("docs/runbook.md"), "sh");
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
    let examples = pages().into_iter().flat_map(|page| blocks(&page, "yaml"));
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
    let scripts = pages()
        .into_iter()
        .flat_map(|page| [blocks(&page, "sh"), blocks(&page, "console")].concat());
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

#[test]
fn every_link_between_pages_leads_somewhere() {
    for page in pages() {
        let text = fs::read_to_string(&page).unwrap();
        for link in text
            .split("](")
            .skip(1)
            .filter_map(|rest| rest.split(')').next())
            .filter(|link| !link.starts_with("https:"))
        {
            let (file, anchor) = link.split_once('#').unwrap_or((link, ""));
            let target = if file.is_empty() {
                page.clone()
            } else {
                page.with_file_name(file)
            };
            assert!(target.exists(), "{link} in {}", page.display());
            let is_heading = |line: &str| {
                line.starts_with('#')
                    && line
                        .trim_start_matches(['#', ' '])
                        .to_lowercase()
                        .replace(' ', "-")
                        == anchor
            };
            assert!(
                anchor.is_empty() || fs::read_to_string(target).unwrap().lines().any(is_heading),
                "{link} in {}",
                page.display()
            );
        }
    }
}
