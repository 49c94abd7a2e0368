//! What the readings of new and stable pods come to.

use jiff::Timestamp;
use serde_json::{Value, json};
use tranche_api::{Check, Figure, Span};
use tranche_planner::checks::answer::CheckResult;
use tranche_planner::checks::readings::comparison::{Comparison, SampledPod};
use tranche_planner::checks::readings::judge::judge;
use tranche_planner::checks::readings::series::{Reading, Series, Usage, counter_baseline};
use tranche_planner::checks::readings::source::Source;

use crate::world::from;

const MIB: f64 = 1024.0 * 1024.0;

fn at(tick: i64) -> Timestamp {
    Timestamp::from_second(30 * tick).unwrap()
}

/// One canary and three stable pods, with these baselines.
fn comparison(check: Value, canary: Option<f64>, stable: f64) -> Comparison {
    let mut check = check;
    check["name"] = json!("check");
    let (source, bounds) = Source::of(&from::<Check>(check)).unwrap();
    let unit = if source == Source::Usage { MIB } else { 1.0 };
    let figure = |value| Figure {
        value: value * unit,
        cpu: Some(0.05),
        seconds: 9000,
    };
    let pod = |name: &str, before: Option<f64>| SampledPod {
        name: name.into(),
        uid: name.into(),
        slot: name.into(),
        began: at(0),
        before: before.map(figure),
    };
    Comparison {
        series: String::new(),
        source,
        bounds,
        interval: Span::seconds(30),
        new: vec![pod("canary", canary)],
        stable: ["b", "c", "d"].map(|name| pod(name, Some(stable))).into(),
        baseline: canary.into_iter().chain([stable]).map(figure).collect(),
        on_nodes: true,
        load: 1.0,
        awaits_pods_until: Timestamp::MAX,
    }
}

/// One letter for each of 21 ticks, up to the first failure: Measuring, Passed, Failed, Error or NotRun.
fn results(
    comparison: &Comparison,
    read: impl Fn(&str, i64) -> Option<Reading>,
) -> (String, String) {
    let (mut series, mut letters) = (Series::default(), String::new());
    for tick in 0..=20 {
        for pod in series.due(comparison, at(tick)) {
            series.record(
                comparison,
                pod,
                at(tick),
                read(&pod.name, tick).ok_or("silent".into()),
            );
        }
        let result = judge(comparison, &series, at(tick));
        letters.extend(format!("{result:?}").chars().next());
        if let CheckResult::Failed(verdict) = result {
            return (letters, verdict);
        }
    }
    (letters, String::new())
}

/// The letters with each run cut to one, and the tick of the failure if there is one.
fn outline((letters, _): (String, String)) -> String {
    let mut runs: Vec<_> = letters.chars().collect();
    runs.dedup();
    let failed = letters.find('F').map(|tick| tick.to_string());
    String::from_iter(runs) + &failed.unwrap_or_default()
}

fn count(rate: f64) -> Option<Reading> {
    Some(Reading::Count {
        events: 30.0 * rate,
        seconds: 30.0,
    })
}

#[test]
fn a_rate_fails_only_if_it_stays_above_both_its_nodes_past_and_the_fleets_present() {
    type Rate = fn(i64) -> f64;
    /// The canary's baseline, the stable pods', their rates, and the outline of the results.
    type Case = (&'static str, Option<f64>, f64, Rate, Rate, &'static str);
    #[rustfmt::skip]
    let cases: [Case; 16] = [
        ("no errors", Some(0.0), 0.0, |_| 0.0, |_| 0.0, "MP"),
        ("five a second", Some(0.0), 0.0, |_| 5.0, |_| 0.0, "MF3"),
        ("one at each reading", Some(0.0), 0.0, |_| 1.0 / 30.0, |_| 0.0, "MPMF18"),
        ("doubled, which one pod alone does not show", Some(1.0), 1.0, |_| 2.0, |_| 1.0, "MP"),
        ("tripled", Some(20.0), 20.0, |_| 60.0, |_| 20.0, "MF18"),
        ("tripled on a quiet node", Some(1.0), 5.0, |_| 3.0, |_| 5.0, "MF18"),
        ("tripled while the fleet triples", Some(1.0), 1.0, |_| 9.0, |_| 3.0, "MF18"),
        ("beginning late", Some(0.0), 0.0, |tick| if tick > 16 { 5.0 } else { 0.0 }, |_| 0.0, "MPMPF19"),
        ("a busy node", Some(9.0), 1.0, |_| 9.0, |_| 1.0, "MP"),
        ("a busy node in a fleet-wide incident", Some(9.0), 1.0, |_| 90.0, |_| 10.0, "MP"),
        ("an incident after none", Some(0.0), 0.0, |_| 5.0, |_| 5.0, "MP"),
        ("the stable pods' baseline is from an old incident", Some(0.3), 5.0, |_| 0.3, |_| 0.1, "MP"),
        ("errors for the first minute", Some(0.0), 0.0, |tick| if tick <= 2 { 5.0 } else { 0.0 }, |_| 0.0, "MP"),
        ("one burst", Some(1.0), 1.0, |tick| if tick == 12 { 99.0 } else { 1.0 }, |_| 1.0, "MPMP"),
        ("no baseline, on a node that may be busy", None, 1.0, |_| 2.5, |_| 1.0, "MP"),
        ("no baseline, and far higher", None, 1.0, |_| 50.0, |_| 1.0, "MF3"),
    ];
    for (name, canary, stable, new, old, expected) in cases {
        let comparison = comparison(json!({"logs": {}}), canary, stable);
        let read = |pod: &str, tick| {
            count(if pod == "canary" {
                new(tick)
            } else {
                old(tick)
            })
        };
        assert_eq!(outline(results(&comparison, read)), expected, "{name}");
    }
}

#[test]
fn a_fleet_whose_nodes_go_their_own_ways_raises_the_bar() {
    let rate = |pod: &str, _| {
        count(if pod == "canary" {
            6.0
        } else if pod == "b" {
            5.0
        } else {
            1.0
        })
    };
    assert_eq!(
        outline(results(
            &comparison(json!({"logs": {}}), Some(1.0), 1.0),
            rate
        )),
        "MP"
    );
}

#[test]
fn a_traffic_step_may_give_the_new_pod_more_errors_and_more_work() {
    let mut comparison = comparison(json!({"logs": {}}), Some(1.0), 1.0);
    let read = |pod: &str, _| count(if pod == "canary" { 5.0 } else { 0.5 });
    assert_eq!(outline(results(&comparison, read)), "MF18");
    comparison.load = 5.0;
    assert_eq!(outline(results(&comparison, read)), "MP");
}

#[test]
fn a_counter_is_judged_by_its_rise_whatever_it_began_at_and_across_a_reset() {
    let comparison = comparison(
        json!({"podMetric": {"name": "errors_total"}}),
        Some(0.0),
        0.0,
    );
    let total = |rise: f64| {
        move |pod: &str, tick: i64| {
            let total = if pod == "canary" {
                1e6 + rise * (tick % 10) as f64
            } else {
                7.0
            };
            Some(Reading::Total(total))
        }
    };
    assert_eq!(outline(results(&comparison, total(0.0))), "MP");
    assert_eq!(
        results(&comparison, total(150.0)).1,
        "errors_total rises by 5 a second on canary, against 0 on the stable pods and 0 before the release"
    );

    for (total, age, rise, expected) in [
        (0.0, 9e4, 0.0, 0.0),
        (9e3, 9e4, 1.0, 0.1),
        (9e9, 60.0, 0.0, 0.625),
        (9e3, 9e4, 100.0, 7.225),
    ] {
        assert_eq!(counter_baseline(total, age, rise, 10.0).value, expected);
    }
}

#[test]
fn a_gauge_is_compared_and_bounded() {
    let gauge = |bounds: Value| {
        let mut metric = bounds;
        metric["name"] = json!("broken");
        json!({"podMetric": metric})
    };
    for (bounds, before, new, stable, expected) in [
        (json!({}), 0.0, 0.0, 0.0, "MP"),
        (json!({}), 0.0, 1.0, 0.0, "MF2"),
        (json!({}), 1.0, 1.0, 0.0, "MP"),
        (json!({}), 0.0, 1.0, 1.0, "MP"),
        (json!({}), 10.0, 14.0, 10.0, "MP"),
        (json!({"maxRatio": 1.2}), 10.0, 14.0, 10.0, "MF2"),
        (json!({"max": 5}), 10.0, 10.0, 10.0, "MF2"),
        (json!({"min": 1}), 1.0, 0.0, 1.0, "MF2"),
        (json!({"min": 1}), 1.0, 9.0, 1.0, "MP"),
    ] {
        let comparison = comparison(gauge(bounds.clone()), Some(before), stable);
        let read = |pod: &str, _| Some(Reading::Gauge(if pod == "canary" { new } else { stable }));
        assert_eq!(
            outline(results(&comparison, read)),
            expected,
            "{bounds} {before} {new} {stable}"
        );
    }
}

fn usage(tick: i64, cpu: f64, mib: f64, limit: Option<f64>) -> Option<Reading> {
    Some(Reading::Usage(Usage {
        measured: at(tick),
        cpu,
        memory: mib * MIB,
        limit: limit.map(|it| it * MIB),
    }))
}

#[test]
fn memory_fails_on_a_far_higher_level_or_on_growth_that_would_reach_the_limit() {
    type Case = (&'static str, fn(f64) -> f64, Option<f64>, &'static str);
    #[rustfmt::skip]
    let cases: [Case; 10] = [
        ("the same", |_| 40.0, Some(200.0), "MP"),
        ("half as much again", |_| 60.0, Some(200.0), "MP"),
        ("three times as much", |_| 120.0, Some(200.0), "MF3"),
        ("a peak at the start", |tick| if tick < 3.0 { 150.0 } else { 40.0 }, Some(200.0), "MP"),
        ("warming up to the old size", |tick| 10.0 + (3.0 * tick).min(30.0), Some(200.0), "MPMP"),
        ("warming up to a larger size", |tick| 70.0 - 50.0 * 0.7_f64.powf(tick), Some(200.0), "MP"),
        ("one step up", |tick| if tick < 9.0 { 40.0 } else { 60.0 }, Some(200.0), "MP"),
        ("a leak under a saw tooth", |tick| 38.0 + 2.0 * tick + 3.0 * (tick % 2.0), Some(200.0), "MF9"),
        ("a leak with no limit", |tick| 38.0 + 2.0 * tick, None, "MF9"),
        ("growth that would take weeks", |tick| 38.0 + 1.2 * tick, Some(1e5), "MP"),
    ];
    let comparison = comparison(json!({"resourceUsage": {}}), Some(40.0), 40.0);
    for (name, memory, limit, expected) in cases {
        let read = |pod: &str, tick| {
            usage(
                tick,
                0.05,
                if pod == "canary" {
                    memory(tick as f64)
                } else {
                    40.0
                },
                limit,
            )
        };
        assert_eq!(outline(results(&comparison, read)), expected, "{name}");
    }
    let leak = |own: f64, fleet: f64| {
        move |pod: &str, tick| {
            usage(
                tick,
                0.05,
                40.0 + tick as f64 * if pod == "canary" { own } else { fleet },
                Some(200.0),
            )
        }
    };
    assert_eq!(
        results(&comparison, leak(2.0, 0.0)).1,
        "memory is 58Mi on canary, against at most 40Mi on the stable pods and 40Mi before the release. \
         It grows by 4Mi a minute, and would reach its limit of 200Mi in 36m"
    );
    assert!(
        results(&comparison, leak(2.0, 2.0)).1.is_empty(),
        "the whole fleet grows"
    );
}

#[test]
fn cpu_may_be_high_while_a_pod_starts() {
    for (bounds, until, cores, expected) in [
        (json!({}), 6, 1.0, "MP"),
        (json!({}), 99, 1.0, "MF7"),
        (json!({}), 99, 0.14, "MP"),
        (json!({"maxCpu": "120m"}), 99, 0.14, "MF2"),
    ] {
        let comparison = comparison(json!({"resourceUsage": bounds}), Some(40.0), 40.0);
        let read = |pod: &str, tick| {
            usage(
                tick,
                if pod == "canary" && tick < until {
                    cores
                } else {
                    0.05
                },
                40.0,
                None,
            )
        };
        assert_eq!(
            outline(results(&comparison, read)),
            expected,
            "{bounds} {until} {cores}"
        );
    }
}

#[test]
fn no_answer_is_never_a_pass_and_is_held_against_the_revision_only_if_others_answer() {
    let logs = |before| comparison(json!({"logs": {}}), before, 0.0);
    let canary_is_silent = |pod: &str, _| count(0.0).filter(|_| pod != "canary");
    assert_eq!(outline(results(&logs(Some(0.0)), canary_is_silent)), "E");
    assert_eq!(
        outline(results(&logs(None), canary_is_silent)),
        "N",
        "its old pod was silent too"
    );
    assert_eq!(outline(results(&logs(Some(0.0)), |_, _| None)), "N");
    assert_eq!(
        outline(results(&logs(Some(0.0)), |pod, _| count(0.0)
            .filter(|_| pod == "canary"))),
        "N"
    );
    assert_eq!(
        outline(results(&logs(Some(0.0)), |pod, _| count(0.0).filter(|_| pod != "b"))),
        "MP"
    );
    assert_eq!(
        outline(results(&logs(Some(0.0)), |_, tick| count(0.0).filter(|_| tick < 5))),
        "MPN"
    );

    let comparison = comparison(json!({"resourceUsage": {}}), Some(40.0), 40.0);
    let known_from = |first: i64| {
        move |pod: &str, tick| {
            usage(tick, 0.05, 40.0, None).filter(|_| pod != "canary" || tick >= first)
        }
    };
    assert_eq!(outline(results(&comparison, known_from(4))), "MP");
    assert_eq!(outline(results(&comparison, known_from(99))), "ME");
    assert_eq!(
        outline(results(&comparison, |_, _| usage(0, 0.05, 40.0, None))),
        "MN",
        "one measurement for ever"
    );
}

#[test]
fn a_pod_may_grow_to_the_stable_pods_size_if_its_nodes_old_pod_was_fresh_too() {
    let read = |pod: &str, tick| {
        usage(
            tick,
            0.05,
            if pod == "canary" {
                40.0 + 2.0 * tick as f64
            } else {
                120.0
            },
            Some(256.0),
        )
    };
    for (age, expected) in [(9000, "MF9"), (180, "MP")] {
        let mut comparison = comparison(json!({"resourceUsage": {}}), Some(40.0), 120.0);
        comparison.new[0].before.as_mut().unwrap().seconds = age;
        assert_eq!(outline(results(&comparison, read)), expected);
    }
}

#[test]
fn a_workloads_only_pod_is_judged_by_its_baseline_and_does_not_pass_without_one() {
    for (before, rate, expected) in [
        (Some(0.0), 0.0, "MP"),
        (Some(0.0), 5.0, "MF3"),
        (None, 0.0, "N"),
    ] {
        let mut comparison = comparison(json!({"logs": {}}), before, 0.0);
        (comparison.stable, comparison.baseline) =
            (vec![], Vec::from_iter(comparison.new[0].before));
        assert_eq!(outline(results(&comparison, |_, _| count(rate))), expected);
    }
}

#[test]
fn a_doubled_rate_is_stopped_once_a_few_new_pods_have_it() {
    let mut comparison = comparison(json!({"logs": {}}), Some(1.0), 1.0);
    let like = |name: &str| SampledPod {
        name: name.into(),
        uid: name.into(),
        ..comparison.new[0].clone()
    };
    comparison.new = ["new-1", "new-2", "new-3"].map(like).into();
    let read = |pod: &str, _| count(if pod.starts_with("new") { 2.0 } else { 1.0 });
    assert_eq!(outline(results(&comparison, read)), "MF18");
}
