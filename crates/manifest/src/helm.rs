//! What Helm prints around the objects of a chart.

use std::borrow::Cow;

fn is_separator(line: &str) -> bool {
    line.trim_end() == "---"
}

/// Takes away Helm's report before the first object, its headings and the chart's notes. Every line keeps its number.
pub fn objects_only(text: &str) -> Cow<'_, str> {
    let report = || text.lines().take_while(|line| !is_separator(line));
    let is_an_objects = |line: &str| line.contains("apiVersion") || line.starts_with("kind:");
    let has_report = text.contains("\n# Source: ")
        && report().any(|line| !line.is_empty() && !line.starts_with('#'))
        && (report().any(|line| line.starts_with("NAME: ")) || !report().any(is_an_objects));
    if !has_report {
        return text.into();
    }
    let mut kept = String::with_capacity(text.len());
    let mut lines = text.split_inclusive('\n');
    let (mut in_report, mut in_notes) = (true, false);
    while let Some(line) = lines.next() {
        if is_separator(line) {
            in_report = false;
            // The notes come last, unless the user has put more objects after them.
            let mut document = lines.clone().take_while(|line| !is_separator(line));
            in_notes = in_notes && !document.any(|line| line.starts_with("kind:"));
        }
        in_notes |= !in_report && line.trim_end() == "NOTES:";
        let is_helms = in_report || in_notes || line.trim_end() == "MANIFEST:";
        kept.push_str(if is_helms { "\n" } else { line });
    }
    kept.into()
}
