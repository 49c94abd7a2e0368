//! The `prometheus` check: fills in the query's placeholders, and compares the answer with `min` and `max`.

use tranche_api::Measure;

use super::answer::CheckResult;
use crate::objects::Pod;
use crate::release::slot_states::SlotStates;

/// A regular expression that matches nothing, where an empty one would match a missing label.
const NOTHING: &str = r"[^\\s\\S]";

pub fn compare(Measure { min, max, .. }: &Measure, value: f64) -> CheckResult {
    match (
        min.filter(|min| value < *min),
        max.filter(|max| value > *max),
    ) {
        _ if value.is_nan() => CheckResult::Error("the answer is NaN".into()),
        (Some(min), _) => CheckResult::Failed(format!("{value} is below the minimum of {min}")),
        (_, Some(max)) => CheckResult::Failed(format!("{value} is above the maximum of {max}")),
        (None, None) => CheckResult::Passed,
    }
}

pub(super) fn render(
    query: &str,
    namespace: &str,
    revision: &str,
    states: &SlotStates<'_>,
    old: &[&Pod],
) -> String {
    let slots = states.all.iter().filter(|entry| entry.is_updated());
    let new: Vec<_> = slots.flat_map(|entry| entry.slot.running()).collect();
    let mut query = query
        .replace("{{namespace}}", &quote(namespace))
        .replace("{{revision}}", &quote(revision));
    for (side, pods) in [("updated", new.as_slice()), ("other", old)] {
        let [nodes, names, revisions] =
            ["Nodes", "Pods", "Revisions"].map(|of| format!("{{{{{side}{of}}}}}"));
        if query.contains(&revisions) {
            // On a StatefulSet's pod, the revision label has the StatefulSet's name before the hash, as
            // in `web-5d4f7c`.
            let hashes = any_of(pods.iter().map(|pod| pod.revision.as_str()));
            query = query.replace(&revisions, &format!("(.+-)?({hashes})"));
        }
        if query.contains(&nodes) {
            query = query.replace(
                &nodes,
                &any_of(pods.iter().filter_map(|pod| pod.node.as_deref())),
            );
        }
        if query.contains(&names) {
            query = query.replace(&names, &any_of(pods.iter().map(|pod| pod.name.as_str())));
        }
    }
    query
}

/// `text` as the inside of a double-quoted PromQL string.
fn quote(text: &str) -> String {
    text.replace('\\', r"\\")
        .replace('"', "\\\"")
        .replace('\n', r"\n")
}

/// A regular expression for exactly these names, as the inside of a double-quoted PromQL string.
fn any_of<'n>(names: impl Iterator<Item = &'n str>) -> String {
    let mut pattern = String::new();
    for name in names.collect::<std::collections::BTreeSet<_>>() {
        if !pattern.is_empty() {
            pattern.push('|');
        }
        for c in name.chars() {
            if c.is_ascii_punctuation() && !matches!(c, '-' | '_') {
                pattern.push('\\');
            }
            pattern.push(c);
        }
    }
    if pattern.is_empty() {
        NOTHING.into()
    } else {
        quote(&pattern)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn names_match_only_themselves_and_cannot_leave_their_string() {
        assert_eq!(any_of(["ip-10.ec2", "a"].into_iter()), r"a|ip-10\\.ec2");
        assert_eq!(any_of([r#""} or x{"#].into_iter()), r#"\\\"\\} or x\\{"#);
        assert_eq!(any_of([].into_iter()), NOTHING);
    }
}
