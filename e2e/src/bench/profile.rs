//! Where a release's time goes: each process's CPU, and the requests that the API server served.

use std::collections::BTreeMap;
use std::fs;

use super::report::median;
use crate::cluster::Cluster;

/// Linux counts a process's CPU time in hundredths of a second.
const TICKS_PER_SECOND: f64 = 100.0;
/// A kind of request that either side makes less often than this, per pod, is left out.
const RARE: f64 = 0.05;

/// Counters by name: since the cluster started, or over one release.
pub struct Profile {
    cpu: BTreeMap<String, f64>,
    requests: BTreeMap<String, f64>,
}

impl Profile {
    pub fn start(cluster: &Cluster) -> Self {
        // In this order, and the other at the end, so that asking for the counts is not counted.
        let requests = requests(cluster);
        Self {
            cpu: cpu(cluster),
            requests,
        }
    }

    /// What has been used since the start, for each of `pods`.
    pub fn per_pod(self, cluster: &Cluster, pods: usize) -> Self {
        let growth = |mut now: BTreeMap<String, f64>, before: &BTreeMap<String, f64>| {
            for (name, count) in &mut now {
                *count = (*count - before.get(name).unwrap_or(&0.0)) / pods as f64;
            }
            now
        };
        Self {
            cpu: growth(cpu(cluster), &self.cpu),
            requests: growth(requests(cluster), &self.requests),
        }
    }
}

/// The medians of each side that has had a turn, as a table.
pub fn table(name: &str, sides: &[(&str, &[Profile])]) -> String {
    let (heads, sides): (Vec<_>, Vec<_>) = sides
        .iter()
        .copied()
        .filter(|(_, side)| !side.is_empty())
        .unzip();
    let mut table = format!(
        "| {name}, per pod | {} |\n|---|{}\n",
        heads.join(" | "),
        "---|".repeat(heads.len())
    );
    let mut rows = |unit: &str, counters: fn(&Profile) -> &BTreeMap<String, f64>| {
        let names = sides.iter().copied().flatten().flat_map(counters);
        for name in names.collect::<BTreeMap<_, _>>().into_keys() {
            let count = |profile| *counters(profile).get(name).unwrap_or(&0.0);
            let medians = Vec::from_iter(
                sides
                    .iter()
                    .map(|side| median(&Vec::from_iter(side.iter().map(count)))),
            );
            if medians.iter().any(|median| *median >= RARE) {
                let cells = Vec::from_iter(medians.iter().map(|median| format!("{median:.2}")));
                table += &format!("| {name}{unit} | {} |\n", cells.join(" | "));
            }
        }
    };
    rows(", ms of CPU", |profile| &profile.cpu);
    rows("", |profile| &profile.requests);
    table + "\n"
}

/// In milliseconds. This process is the kubelets, and the thin host if that is in use.
fn cpu(cluster: &Cluster) -> BTreeMap<String, f64> {
    let own = fs::read_to_string("/proc/self/stat").expect("read this process's times");
    let stats = cluster
        .process_files("stat")
        .chain([("simulated kubelets and policy server", own)]);
    stats
        .map(|(name, stat)| (name.into(), cpu_seconds(&stat) * 1e3))
        .collect()
}

/// User and system time, which are the 14th and 15th fields. The second, a name, may hold spaces.
fn cpu_seconds(stat: &str) -> f64 {
    let (_, after_name) = stat.rsplit_once(") ").expect("a process's name");
    let times = after_name.split(' ').skip(11).take(2);
    let ticks = times.map(|ticks| ticks.parse::<f64>().expect("a count of ticks"));
    ticks.sum::<f64>() / TICKS_PER_SECOND
}

/// The API server's counts, by verb and resource.
fn requests(cluster: &Cluster) -> BTreeMap<String, f64> {
    let metrics = cluster.api().text("/metrics").expect("read metrics");
    let mut requests = BTreeMap::new();
    for line in metrics.lines() {
        let Some((labels, count)) = line
            .strip_prefix("apiserver_request_total{")
            .and_then(|rest| rest.split_once("} "))
        else {
            continue;
        };
        let label = |name: &str| {
            let mut values = labels.split(',').filter_map(|pair| pair.split_once('='));
            let found = values.find(|(key, _)| *key == name);
            found.map_or("", |(_, value)| value.trim_matches('"'))
        };
        let path = format!("{}/{}", label("resource"), label("subresource"));
        let name = format!("{} {}", label("verb"), path.trim_matches('/'));
        *requests.entry(name).or_default() += count.parse::<f64>().expect("a count");
    }
    requests
}
