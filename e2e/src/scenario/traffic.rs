//! An agent that gets requests through a route.

use serde_json::{Value, json};

use super::Scenario;
use crate::api::text;
use crate::manifests::merged;
use crate::traffic::{self, Route};

impl Scenario {
    /// Gives the protected agent a Service and a route, and these steps. `more` is merged into the routing.
    #[track_caller]
    pub fn route_through(&self, route: Route, steps: Value, more: Value) {
        self.apply(&traffic::service());
        self.apply(&route.manifest());
        self.judge_by(json!({"steps": steps, "trafficRoutings": [merged(route.routing(), more)]}));
    }

    /// All that a release could change of the Services and the routes, and who owns which field.
    pub fn network(&self, route: Route) -> Vec<Value> {
        let lists = [("/api/v1", "services"), route.resource()]
            .map(|(group, resource)| self.api().list(&self.path(group, resource)));
        let essence = |object: &Value| {
            let metadata = &object["metadata"];
            let entries = crate::api::items(&metadata["managedFields"])
                .iter()
                .filter(|it| it["subresource"].is_null());
            let owners: Vec<_> = entries
                .map(|it| (text(&it["manager"]), &it["fieldsV1"]))
                .collect();
            json!([
                metadata["name"],
                metadata["labels"],
                metadata["annotations"],
                owners,
                object["spec"]
            ])
        };
        lists.iter().flatten().map(essence).collect()
    }
}
