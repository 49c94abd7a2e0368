//! Reads a page in Prometheus' text format.

use std::collections::BTreeMap;

use prometheus_parse::{Scrape, Value};
use tranche_planner::checks::readings::series::Reading;

/// One series of a counter or a gauge.
pub struct Sample {
    pub name: String,
    pub labels: BTreeMap<String, String>,
    pub reading: Reading,
}

/// A series with no type is a counter if its name ends as one does, as a histogram's `_count` and `_sum` do.
pub fn samples(page: &str) -> Vec<Sample> {
    let scrape = Scrape::parse(page.lines().map(|line| Ok(line.into())));
    let read = |sample: prometheus_parse::Sample| {
        let counts = ["_total", "_count", "_sum"]
            .iter()
            .any(|it| sample.metric.ends_with(it));
        Some(Sample {
            reading: match sample.value {
                Value::Counter(value) => Reading::Total(value),
                Value::Untyped(value) if counts => Reading::Total(value),
                Value::Gauge(value) | Value::Untyped(value) => Reading::Gauge(value),
                Value::Histogram(_) | Value::Summary(_) => return None,
            },
            labels: sample
                .labels
                .iter()
                .map(|(key, value)| (key.clone(), value.clone()))
                .collect(),
            name: sample.metric,
        })
    };
    scrape
        .into_iter()
        .flat_map(|it| it.samples)
        .filter_map(read)
        .collect()
}

/// The sum of the series of `name` that have `labels`. A counter's series appears with its first count, so one that is
/// absent is zero, provided that the page has some other series of that name.
pub fn sum(page: &str, name: &str, labels: &BTreeMap<String, String>) -> Result<Reading, String> {
    let mut all = samples(page);
    all.retain(|it| it.name == name);
    let first = all
        .first()
        .ok_or_else(|| format!("its page has no counter or gauge {name}"))?;
    let has_labels = |sample: &&Sample| {
        labels
            .iter()
            .all(|(key, value)| sample.labels.get(key) == Some(value))
    };
    let values = all
        .iter()
        .filter(has_labels)
        .filter_map(|it| match it.reading {
            Reading::Total(value) | Reading::Gauge(value) => Some(value),
            _ => None,
        });
    match (first.reading, values.reduce(|sum, it| sum + it)) {
        (_, Some(sum)) if !sum.is_finite() => Err(format!("its {name} is {sum}")),
        (Reading::Total(_), sum) => Ok(Reading::Total(sum.unwrap_or(0.0))),
        (_, Some(sum)) => Ok(Reading::Gauge(sum)),
        (_, None) => Err(format!("its gauge {name} has no series with those labels")),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_metric_is_the_sum_of_its_series_and_an_absent_one_is_no_reading() {
        let page = r#"# TYPE replies counter
replies{code="200"} 7 1700000000000
replies{code="500",path="a\"} 9"} 2
replies_more 100
# TYPE queue_total gauge
queue_total{of="a"} -1.5e1
# TYPE delay histogram
delay_bucket{le="+Inf"} 4
delay_count 4
ratio NaN
<html>
"#;
        for (name, label, expected) in [
            ("replies", None, Some(Reading::Total(9.0))),
            ("replies", Some(("code", "500")), Some(Reading::Total(2.0))),
            ("replies", Some(("code", "503")), Some(Reading::Total(0.0))),
            ("queue_total", None, Some(Reading::Gauge(-15.0))),
            ("queue_total", Some(("of", "b")), None),
            ("delay_count", None, Some(Reading::Total(4.0))),
            ("delay", None, None),
            ("ratio", None, None),
            ("repl", None, None),
        ] {
            let labels = label
                .iter()
                .map(|(key, value)| (key.to_string(), value.to_string()));
            assert_eq!(
                sum(page, name, &labels.collect()).ok(),
                expected,
                "{name} {label:?}"
            );
        }
    }
}
