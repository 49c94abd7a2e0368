use std::collections::BTreeSet;

use tranche_api::{Gap, Reason};

const RUNBOOK: &str = include_str!("../../../docs/runbook.md");

/// The names in the first column of each table with this heading.
fn explained(heading: &str) -> BTreeSet<String> {
    let tables = RUNBOOK
        .split("\n\n")
        .filter(|block| block.starts_with(&format!("| {heading} |")));
    let cells = tables
        .flat_map(str::lines)
        .filter_map(|row| row.split('|').nth(1));
    let names = cells.flat_map(|cell| cell.split('`').skip(1).step_by(2));
    names.map(String::from).collect()
}

#[test]
fn the_runbook_explains_every_reason_and_no_other() {
    let reasons: BTreeSet<_> = Reason::ALL.iter().map(Reason::to_string).collect();
    let explained = explained("Reason");
    let unmatched: Vec<_> = reasons.symmetric_difference(&explained).collect();
    assert!(unmatched.is_empty(), "only one side has {unmatched:?}");
}

#[test]
fn the_runbook_explains_each_reason_for_which_a_workload_is_not_protected() {
    let gaps: BTreeSet<_> = Gap::ALL.iter().map(|it| format!("{it:?}")).collect();
    assert_eq!(explained("Why not"), gaps);
}
