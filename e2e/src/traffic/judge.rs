//! Works out where a proxy would send requests, after each change in etcd's order.

use std::collections::{BTreeMap, HashMap};
use std::sync::{Arc, Mutex};

use serde_json::Value;

use super::route::Route;
use crate::api::{Api, condition, items, text};
use crate::follow::{self, follow};
use crate::runtime::Task;
use crate::scenario::Scenario;
use crate::wait;

/// The percentage of requests that each image gets. Those that reach no pod are under [`DROPPED`].
type Shares = BTreeMap<String, f64>;
const DROPPED: &str = "dropped";

struct Record {
    version: u64,
    resource: &'static str,
    uid: String,
    object: Option<Value>,
}

/// Dropping it fails the test if a request would have reached no pod while one was ready.
pub struct Judge {
    api: Api,
    route: Route,
    collections: [(&'static str, String); 3],
    records: Arc<Mutex<Vec<Record>>>,
    _watches: Vec<Task>,
}

impl Judge {
    /// The route must already lead to ready pods.
    pub fn start(s: &Scenario, route: Route) -> Self {
        let resources = [
            ("/api/v1", "pods"),
            ("/api/v1", "services"),
            route.resource(),
        ];
        let collections =
            resources.map(|(group, resource)| (resource, s.path(group, &format!("{resource}?"))));
        let records = Arc::<Mutex<Vec<Record>>>::default();
        let watch = |(resource, path): (&'static str, String)| {
            let records = records.clone();
            follow(s.api(), path, move |change| {
                let (uid, object) = (change.uid.into(), change.object.cloned());
                records.lock().unwrap().push(Record {
                    version: change.version,
                    resource,
                    uid,
                    object,
                });
            })
        };
        let _watches = collections.clone().map(watch).into();
        Self {
            api: s.api().clone(),
            route,
            collections,
            records,
            _watches,
        }
    }

    /// The percentage of plain requests that pods of this image get now.
    pub fn share(&self, image: &str) -> u32 {
        self.history(image).pop().unwrap_or(0)
    }

    /// Each percentage that they have had, in order.
    pub fn history(&self, image: &str) -> Vec<u32> {
        let share =
            |(_, shares): &(u64, Shares)| shares.get(image).map_or(0, |share| share.round() as u32);
        let mut history: Vec<_> = self.replay().iter().map(share).collect();
        history.dedup();
        history
    }

    fn catch_up(&self) {
        for (resource, path) in &self.collections {
            let listed = self.api.list(path);
            wait::until("the judge of traffic to catch up", || {
                let (records, mut last) = (self.records.lock().unwrap(), HashMap::new());
                last.extend(
                    records
                        .iter()
                        .filter(|it| it.resource == *resource)
                        .map(|it| (it.uid.as_str(), it)),
                );
                let is_seen = |object| {
                    last.get(follow::uid(object))
                        .is_some_and(|it| it.version >= follow::version(object))
                };
                listed.iter().all(is_seen)
            });
        }
    }

    fn replay(&self) -> Vec<(u64, Shares)> {
        self.catch_up();
        let mut records = self.records.lock().unwrap();
        records.sort_by_key(|record| record.version);
        let (mut world, mut moments) = (World::default(), Vec::new());
        for record in records.iter() {
            let upstreams = world.upstreams(self.route);
            let objects = world.0.entry(record.resource).or_default();
            match &record.object {
                Some(object) => objects.insert(&record.uid, object),
                None => objects.remove(&*record.uid),
            };
            if world.0.len() == self.collections.len() && world.all("pods").any(serves) {
                let mut shares = world.shares(self.route);
                // ingress-nginx answers 503 for a moment if the main Ingress leads to a Service that none led to before.
                if !upstreams.is_empty()
                    && world
                        .upstreams(self.route)
                        .first()
                        .is_some_and(|main| !upstreams.contains(main))
                {
                    shares.insert(DROPPED.into(), 100.0);
                }
                moments.push((record.version, shares));
            }
        }
        moments
    }
}

impl Drop for Judge {
    fn drop(&mut self) {
        if !std::thread::panicking() {
            let mut moments = self.replay();
            moments.retain(|(_, shares)| shares.contains_key(DROPPED));
            assert_eq!(moments, [], "requests were dropped, at these versions");
        }
    }
}

fn serves(pod: &Value) -> bool {
    pod["metadata"]["deletionTimestamp"].is_null() && condition(pod, "Ready")["status"] == "True"
}

/// The objects of each resource, by UID.
#[derive(Default)]
struct World<'a>(HashMap<&'a str, HashMap<&'a str, &'a Value>>);

impl World<'_> {
    fn all(&self, resource: &str) -> impl Iterator<Item = &Value> {
        self.0[resource].values().copied()
    }

    /// The image of each ready pod that a Service selects.
    fn pods_of(&self, service: &str) -> Vec<&str> {
        let service = self
            .all("services")
            .find(|it| it["metadata"]["name"] == service);
        let selector = service.and_then(|service| service["spec"]["selector"].as_object());
        let is_endpoint = |pod: &&Value| {
            let metadata = &pod["metadata"];
            selector.is_some_and(|it| {
                it.iter()
                    .all(|(key, value)| metadata["labels"][key] == *value)
            }) && serves(pod)
        };
        self.all("pods")
            .filter(is_endpoint)
            .map(|pod| text(&pod["spec"]["containers"][0]["image"]))
            .collect()
    }

    /// The Services that the Ingresses lead to, the main one's first.
    fn upstreams(&self, route: Route) -> Vec<String> {
        match route == Route::Ingress && self.0.contains_key("ingresses") {
            true => self
                .backends(route)
                .iter()
                .map(|(service, _)| (*service).into())
                .collect(),
            false => Vec::new(),
        }
    }

    /// Each Service of the first rule, with its weight.
    fn backends(&self, route: Route) -> Vec<(&str, f64)> {
        let (main, others): (Vec<_>, Vec<_>) = self
            .all(route.resource().1)
            .filter(|it| text(&it["metadata"]["name"]).starts_with("agent"))
            .partition(|it| it["metadata"]["name"] == "agent");
        if route == Route::Gateway {
            let backends = main
                .iter()
                .flat_map(|it| items(&it["spec"]["rules"][0]["backendRefs"]));
            return backends
                .map(|it| (text(&it["name"]), it["weight"].as_f64().expect("a weight")))
                .collect();
        }
        let weight = |it: &Value| {
            text(&it["metadata"]["annotations"]["nginx.ingress.kubernetes.io/canary-weight"])
                .parse()
                .unwrap_or(0.0)
        };
        let rest = 100.0 - others.iter().map(|it| weight(it)).sum::<f64>();
        let weighted = main
            .into_iter()
            .map(|it| (it, rest))
            .chain(others.into_iter().map(|it| (it, weight(it))));
        weighted
            .map(|(it, weight)| {
                (
                    text(&it["spec"]["rules"][0]["http"]["paths"][0]["backend"]["service"]["name"]),
                    weight,
                )
            })
            .collect()
    }

    fn shares(&self, route: Route) -> Shares {
        let (backends, mut shares) = (self.backends(route), Shares::new());
        let total: f64 = backends.iter().map(|(_, weight)| weight).sum();
        for (service, weight) in backends.into_iter().filter(|(_, weight)| *weight > 0.0) {
            let images = Some(self.pods_of(service))
                .filter(|it| !it.is_empty())
                .unwrap_or(vec![DROPPED]);
            for image in &images {
                *shares.entry((*image).into()).or_default() +=
                    100.0 * weight / total / images.len() as f64;
            }
        }
        shares
    }
}
