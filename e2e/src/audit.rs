//! The controller's requests, as the API server recorded them.

use std::collections::HashSet;
use std::fs;
use std::path::PathBuf;
use std::sync::atomic::{AtomicUsize, Ordering};

use serde_json::Value;

use crate::api::text;

pub struct Audit {
    log: PathBuf,
    excused: AtomicUsize,
}

impl Audit {
    pub(crate) fn new(log: PathBuf) -> Self {
        Self {
            log,
            excused: AtomicUsize::new(0),
        }
    }

    /// What the API server said each time it answered 403, which means that the chart's RBAC is
    /// short of something, or that its confinement is too tight. A namespace that is being deleted, and
    /// a quota, answer so too, and are left out. An error in the confinement's CEL answers 422, and counts.
    pub fn refusals(&self) -> Vec<String> {
        const CONFINED: &str = "ValidatingAdmissionPolicy 'tranche-confine-controller'";
        self.matching(|line| line.contains(r#""code":403"#) || line.contains(CONFINED))
            .iter()
            .map(|request| text(&request["responseStatus"]["message"]).to_owned())
            .filter(|message| !message.contains("because it is being terminated"))
            .filter(|message| {
                !message.contains("exceeded quota") && !message.contains("unknown for quota")
            })
            .skip(self.excused.load(Ordering::Relaxed))
            .collect()
    }

    /// For an API server that has just started, and refused requests until it had read the roles,
    /// and for a scenario that took a permission away.
    pub fn excuse_refusals(&self) {
        self.excused
            .fetch_add(self.refusals().len(), Ordering::Relaxed);
    }

    /// How many requests were answered with 429.
    pub fn throttled(&self) -> usize {
        self.mentioning(r#""code":429"#).len()
    }

    /// The most lists within a namespace that the API server was working on at one time.
    pub fn most_lists_at_once(&self) -> usize {
        // These times are in UTC and of one length, so they sort as text.
        let mut lists = self.mentioning(r#""verb":"list""#);
        lists.retain(|list| list["objectRef"]["namespace"].is_string());
        let spans: Vec<_> = lists
            .iter()
            .map(|list| text(&list["requestReceivedTimestamp"])..text(&list["stageTimestamp"]))
            .collect();
        let open = |start: &str| spans.iter().filter(|span| span.contains(&start)).count();
        spans.iter().map(|span| open(span.start)).max().unwrap_or(0)
    }

    /// The resource of each list in a namespace. Each page is one.
    pub fn lists(&self, namespace: &str) -> Vec<String> {
        let lists = self.mentioning(r#""verb":"list""#);
        let objects = lists.iter().map(|list| &list["objectRef"]);
        objects
            .filter(|object| object["namespace"] == namespace)
            .map(|object| text(&object["resource"]).into())
            .collect()
    }

    /// The status code of each request to create this resource in a namespace.
    pub fn creations(&self, namespace: &str, resource: &str) -> Vec<u64> {
        let requests = self.mentioning(r#""verb":"create""#);
        requests
            .iter()
            .filter(|it| it["objectRef"]["namespace"] == namespace)
            .filter(|it| it["objectRef"]["resource"] == resource)
            .filter_map(|it| it["responseStatus"]["code"].as_u64())
            .collect()
    }

    /// The verb and path of each write in a namespace, dry runs aside.
    pub fn writes(&self, namespace: &str) -> Vec<String> {
        self.writes_in(&HashSet::from([namespace.into()]))
    }

    /// Likewise for several namespaces, with one reading of the log.
    pub fn writes_in(&self, namespaces: &HashSet<String>) -> Vec<String> {
        let concerns = |line: &str| {
            let paths = line.split("/namespaces/").skip(1);
            paths
                .filter_map(|path| path.split_once('/'))
                .any(|(namespace, _)| namespaces.contains(namespace))
        };
        self.matching(concerns)
            .iter()
            .map(|request| (text(&request["verb"]), text(&request["requestURI"])))
            .filter(|(verb, uri)| {
                !["get", "list", "watch"].contains(verb) && !uri.contains("dryRun")
            })
            .map(|(verb, uri)| format!("{verb} {uri}"))
            .collect()
    }

    fn mentioning(&self, needle: &str) -> Vec<Value> {
        self.matching(|line| line.contains(needle))
    }

    fn matching(&self, wanted: impl Fn(&str) -> bool) -> Vec<Value> {
        let log = fs::read_to_string(&self.log).expect("read the audit log");
        // The last line may be half written.
        let lines = log.lines().filter(|line| wanted(line));
        lines
            .filter_map(|line| serde_json::from_str(line).ok())
            .collect()
    }
}
