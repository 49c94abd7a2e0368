//! The controller's requests, as the API server recorded them.

use std::collections::HashSet;
use std::fs::File;
use std::io::Read;
use std::path::Path;
use std::sync::Mutex;
use std::sync::atomic::{AtomicUsize, Ordering};

use serde::Deserialize;

pub struct Audit {
    log: Mutex<Log>,
    excused: AtomicUsize,
}

/// Every scenario asks about the shared cluster's log, so each line of it is read only once.
struct Log {
    file: File,
    /// The start of a line that is still being written.
    unfinished: Vec<u8>,
    requests: Vec<Request>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Request {
    verb: String,
    stage: String,
    #[serde(rename = "requestURI")]
    uri: String,
    #[serde(default)]
    object_ref: ObjectRef,
    #[serde(default)]
    response_status: ResponseStatus,
    request_received_timestamp: String,
    stage_timestamp: String,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct ObjectRef {
    namespace: String,
    resource: String,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct ResponseStatus {
    code: u64,
    message: String,
}

impl Audit {
    pub(crate) fn open(path: &Path) -> Self {
        Self {
            log: Mutex::new(Log {
                file: File::open(path).expect("open the audit log"),
                unfinished: Vec::new(),
                requests: Vec::new(),
            }),
            excused: AtomicUsize::new(0),
        }
    }

    /// What the API server said each time it answered 403, which means that the chart's RBAC is
    /// short of something, or that its confinement is too tight. A namespace that is being deleted, and
    /// a quota, answer so too, and are left out. An error in the confinement's CEL answers 422, and counts.
    pub fn refusals(&self) -> Vec<String> {
        const CONFINED: &str = "ValidatingAdmissionPolicy 'tranche-confine-controller'";
        let messages = self.select(|request| {
            let ResponseStatus { code, message } = &request.response_status;
            (*code == 403 || *code >= 400 && message.contains(CONFINED)).then(|| message.clone())
        });
        messages
            .into_iter()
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

    /// The verb and resource of each request, those for the Lease aside. A watch counts as it begins.
    pub fn requests(&self) -> Vec<String> {
        self.select(|it| {
            let is_counted = it.stage
                == if it.verb == "watch" {
                    "ResponseStarted"
                } else {
                    "ResponseComplete"
                };
            (is_counted && it.object_ref.resource != "leases")
                .then(|| format!("{} {}", it.verb, it.object_ref.resource))
        })
    }

    /// How many requests were answered with 429.
    pub fn throttled(&self) -> usize {
        self.select(|it| (it.response_status.code == 429).then_some(()))
            .len()
    }

    /// The most lists within a namespace that the API server was working on at one time.
    pub fn most_lists_at_once(&self) -> usize {
        // These times are in UTC and of one length, so they sort as text.
        let spans = self.select(|it| {
            (it.verb == "list" && !it.object_ref.namespace.is_empty())
                .then(|| it.request_received_timestamp.clone()..it.stage_timestamp.clone())
        });
        let open = |start: &String| spans.iter().filter(|span| span.contains(start)).count();
        let at_once = spans.iter().map(|span| open(&span.start));
        at_once.max().unwrap_or(0)
    }

    /// The resource of each list in a namespace. Each page is one.
    pub fn lists(&self, namespace: &str) -> Vec<String> {
        self.select(|it| {
            (it.verb == "list" && it.object_ref.namespace == namespace)
                .then(|| it.object_ref.resource.clone())
        })
    }

    /// The status code of each request to create this resource in a namespace.
    pub fn creations(&self, namespace: &str, resource: &str) -> Vec<u64> {
        self.select(|it| {
            let object = &it.object_ref;
            (it.verb == "create" && object.namespace == namespace && object.resource == resource)
                .then_some(it.response_status.code)
        })
    }

    /// The verb and path of each write in a namespace, dry runs aside.
    pub fn writes(&self, namespace: &str) -> Vec<String> {
        self.writes_in(&HashSet::from([namespace.into()]))
    }

    /// Likewise for several namespaces.
    pub fn writes_in(&self, namespaces: &HashSet<String>) -> Vec<String> {
        self.select(|it| {
            let is_write = namespaces.contains(&it.object_ref.namespace)
                && !["get", "list", "watch"].contains(&it.verb.as_str())
                && !it.uri.contains("dryRun");
            is_write.then(|| format!("{} {}", it.verb, it.uri))
        })
    }

    fn select<T>(&self, pick: impl Fn(&Request) -> Option<T>) -> Vec<T> {
        let mut log = self.log.lock().unwrap();
        log.read_on();
        log.requests.iter().filter_map(pick).collect()
    }
}

impl Log {
    fn read_on(&mut self) {
        let text = &mut self.unfinished;
        self.file.read_to_end(text).expect("read the audit log");
        let Some(end) = text.iter().rposition(|byte| *byte == b'\n') else {
            return;
        };
        // An API server that is killed can leave half a line.
        let lines = text[..end].split(|byte| *byte == b'\n');
        self.requests
            .extend(lines.filter_map(|line| serde_json::from_slice(line).ok()));
        text.drain(..=end);
    }
}
