//! Counts the lines of a pod's log that match a pattern. Nothing but the count leaves this file.

use jiff::Timestamp;
use kube::Client;
use kube::api::LogParams;
use regex::bytes::{Regex, RegexBuilder};
use tranche_planner::checks::readings::series::Reading;
use tranche_planner::checks::readings::source::Log;
use tranche_planner::objects::ReadablePod;

use crate::saved_logs::read_log;

/// The most that is read of one container's log at a time. The rate of a longer log is that of the part that was read.
const MOST_BYTES: usize = 256 << 10;
const MOST_CONTAINERS: usize = 4;
const LARGEST_AUTOMATON: usize = 1 << 20;

/// Reads what was logged after `since`. With `None` it only finds out whether the log can be read.
pub async fn read(
    client: &Client,
    namespace: &str,
    pod: &ReadablePod,
    log: &Log,
    since: Option<Timestamp>,
) -> Result<Reading, String> {
    let pattern = compile(&log.pattern)?;
    let is_read = |name: &&String| log.container.as_ref().is_none_or(|it| it == *name);
    let containers: Vec<_> = pod
        .containers
        .iter()
        .filter(is_read)
        .take(MOST_CONTAINERS)
        .collect();
    if containers.is_empty() {
        return Err(format!(
            "it has no container {}",
            log.container.as_deref().unwrap_or_default()
        ));
    }
    // In seconds and not as a time, so that the node's clock need not agree with ours.
    let seconds = since.map_or(1.0, |it| {
        Timestamp::now()
            .duration_since(it)
            .as_secs_f64()
            .round()
            .max(1.0)
    });
    let mut tallies = Vec::new();
    for container in containers {
        let params = LogParams {
            container: Some(container.clone()),
            since_seconds: Some(seconds as i64),
            limit_bytes: Some(MOST_BYTES as i64),
            timestamps: true,
            ..LogParams::default()
        };
        let text = read_log(client, namespace, &pod.name, &params).await?;
        tallies.push(tally(&text, &pattern, seconds)?);
    }
    // Each container's rate counts in full, over the shortest time that any of them was read for.
    let seconds = tallies
        .iter()
        .map(|(_, seconds)| *seconds)
        .fold(seconds, f64::min);
    let events = tallies
        .iter()
        .map(|(events, own)| events * seconds / own)
        .sum();
    Ok(Reading::Count { events, seconds })
}

fn compile(pattern: &str) -> Result<Regex, String> {
    let mut builder = RegexBuilder::new(pattern);
    let builder = builder.unicode(false).size_limit(LARGEST_AUTOMATON);
    builder
        .build()
        .map_err(|_| "the pattern is too large, or needs Unicode classes".into())
}

/// The matching lines of `text`, and how many of the `seconds` that were asked for it covers.
fn tally(text: &[u8], pattern: &Regex, seconds: f64) -> Result<(f64, f64), String> {
    let lines = text.split(|byte| *byte == b'\n').filter_map(|line| {
        let space = line.iter().position(|byte| *byte == b' ')?;
        let time: Timestamp = str::from_utf8(&line[..space]).ok()?.parse().ok()?;
        Some((time, &line[space + 1..]))
    });
    let (mut span, mut all, mut matching) = (None, 0, 0.0);
    for (time, line) in lines {
        span = Some((span.map_or(time, |(first, _)| first), time));
        all += 1;
        matching += f64::from(pattern.is_match(line));
    }
    // A kubelet that cannot read the log says so in the body of a 200.
    let Some((first, last)) = span else {
        return match text.is_empty() {
            true => Ok((0.0, seconds)),
            false => Err("its kubelet cannot read its log".into()),
        };
    };
    // A busy log may have been cut at its end by the limit, or at its start by a rotation.
    let covered = last.duration_since(first).as_secs_f64();
    let is_cut = text.len() >= MOST_BYTES || all >= 1000;
    Ok((
        matching,
        if is_cut {
            covered.clamp(0.001, seconds)
        } else {
            seconds
        },
    ))
}

#[cfg(test)]
mod tests {
    use tranche_planner::checks::readings::source::ERROR_LINES;

    use super::*;

    #[test]
    fn the_default_pattern_matches_errors_and_not_talk_of_them() {
        let pattern = compile(ERROR_LINES).unwrap();
        for (line, is_an_error) in [
            ("ts=2027-01-01 caller=a.go:1 level=error msg=x", true),
            ("time=2027-01-01 level=ERROR source=a.go", true),
            (r#"{"level":"error","msg":"x"}"#, true),
            (r#"{"severity": "Critical"}"#, true),
            ("E0102 14:05:03.938 1 a.go:1] x", true),
            ("[2027/01/01 10:00:00] [error] [output:es] x", true),
            ("[ERROR] plugin/errors: 2 a.test. A", true),
            ("2027-01-01 UTC | CORE | ERROR | (a.go:1) | x", true),
            ("level=info msg=\"no error\" errors=0", false),
            ("I0102 14:05:03.938 1 a.go:1] error budget is fine", false),
            ("[INFO] 10.0.0.1 \"A IN a.test.\" NOERROR", false),
            ("level=errors_are_fine", false),
        ] {
            assert_eq!(pattern.is_match(line.as_bytes()), is_an_error, "{line}");
        }
    }

    #[test]
    fn a_log_that_was_cut_covers_only_the_time_of_its_lines() {
        let lines = |count: usize| -> Vec<u8> {
            let line = |index| {
                format!(
                    "2027-01-01T00:00:{:02}.0Z E0101 \u{1b}\n",
                    index * 4 / count
                )
            };
            (0..count).flat_map(|it| line(it).into_bytes()).collect()
        };
        let tally = |text: &[u8]| tally(text, &compile("^E0101").unwrap(), 30.0).ok();
        assert_eq!(tally(b""), Some((0.0, 30.0)));
        assert_eq!(tally(&lines(8)), Some((8.0, 30.0)));
        assert_eq!(tally(&lines(2000)), Some((2000.0, 3.0)));
        assert_eq!(
            tally(b"unable to retrieve container logs for containerd://1"),
            None
        );
    }
}
