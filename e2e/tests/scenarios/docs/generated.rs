//! The parts of the manual that come from the product. `make docs` writes them.

use std::fmt::Write;
use std::process::Command;
use std::{env, fs};

use serde_json::Value;
use tranche_e2e::api::text;
use tranche_e2e::manual::Page;
use tranche_e2e::{paths, process};

use super::{read, rollout_schema};

fn status_fields() -> String {
    let mut table = "| Field | Meaning |\n|---|---|\n".to_owned();
    for (name, field) in rollout_schema()["properties"]["status"]["properties"]
        .as_object()
        .unwrap()
    {
        writeln!(
            table,
            "| `{name}` | {} |",
            text(&field["description"]).replace('\n', " ")
        )
        .unwrap();
    }
    table
}

fn alerts() -> String {
    let rules: Value = serde_saphyr::from_str(&read("operations/prometheus/alerts.yaml")).unwrap();
    let mut table = "| Alert | Severity | Fires after | Meaning |\n|---|---|---|---|\n".to_owned();
    for rule in rules["groups"][0]["rules"].as_array().unwrap() {
        let [name, severity, summary] = [
            &rule["alert"],
            &rule["labels"]["severity"],
            &rule["annotations"]["summary"],
        ]
        .map(text);
        let wait = rule["for"].as_str().unwrap_or("no wait");
        writeln!(table, "| `{name}` | {severity} | {wait} | {summary} |").unwrap();
    }
    table
}

/// The plugin's help, and that of each verb less the flags that every verb has.
fn help() -> String {
    let help = |verb: &[&str]| {
        process::run(
            Command::new(paths::product("kubectl-tranche"))
                .args(verb)
                .arg("-h"),
        )
        .unwrap()
    };
    let overview = help(&[]);
    let (verbs, common) = overview
        .split_once("Commands:\n")
        .unwrap()
        .1
        .split_once("\n\n")
        .unwrap();
    let mut page = format!(
        "Every verb takes these flags.\n\n```text\n{}\n```\n",
        common.trim_end()
    );
    let is_common = |line: &str| {
        let own = line.split_whitespace();
        common
            .lines()
            .any(|it| it.split_whitespace().eq(own.clone()))
    };
    for verb in verbs
        .lines()
        .filter_map(|it| it.split_whitespace().next())
        .filter(|verb| *verb != "help")
    {
        let own = help(&[verb]);
        let own: Vec<_> = own
            .lines()
            .filter(|line| !line.starts_with(' ') || !is_common(line))
            .collect();
        let own = own.join("\n");
        write!(
            page,
            "\n### {verb}\n\n```text\n{}\n```\n",
            own.trim_end_matches("Options:").trim_end()
        )
        .unwrap();
    }
    page
}

#[test]
fn the_generated_parts_are_current() {
    let parts = [
        ("status", status_fields()),
        ("metrics", alerts()),
        ("plugin", help()),
        (
            "chart",
            format!("```yaml\n{}```\n", read("charts/tranche/values.yaml")),
        ),
    ];
    for (name, part) in parts {
        let page = Page::open(format!("docs/reference/{name}.md"));
        let (start, end) = ("<!-- make docs writes this part. -->\n", "<!-- end -->");
        let (before, rest) = page.text.split_once(start).unwrap();
        let current = format!(
            "{before}{start}\n{part}\n{end}{}",
            rest.split_once(end).unwrap().1
        );
        if env::var_os("TRANCHE_WRITE_DOCS").is_some() {
            fs::write(&page.path, current).unwrap();
        } else {
            assert!(
                page.text == current,
                "{name}.md is out of date. Run make docs."
            );
        }
    }
}
