//! The policy for new pods. It pins or gates one if that is on, and then points it at its stamp's snapshots.
//!
//! It refuses nothing: whatever cannot be read leaves the pod as it is.

use serde_json::Value;
use tranche_protocol::config_references::{REFERRING_LISTS, point_at_snapshots};
use tranche_protocol::config_source::ConfigSource;
use tranche_protocol::names::{SNAPSHOTS, STAGED_LABEL};
use tranche_protocol::stamp::Stamp;

use crate::json::Json;
use crate::lookup::Reader;
use crate::pin;
use crate::settings::{PIN_STABLE, STAGE_CONFIG, is_on};

/// Whether these settings select this policy, and not the hold.
pub fn is_selected(payload: &Json<'_>) -> bool {
    is_on(payload, PIN_STABLE) || is_on(payload, STAGE_CONFIG)
}

/// The pod to create in place of the one that is asked for.
pub fn mutate<'a>(mut payload: Json<'a>, read: Reader) -> Option<Json<'a>> {
    if !payload.says(&["request", "operation"], "CREATE")
        || !payload.says(&["request", "kind", "kind"], "Pod")
    {
        return None;
    }
    let namespace: Option<String> = payload.get(&["request", "namespace"]).ok().flatten();
    let namespace = namespace.unwrap_or_default();
    let pod = payload.take(&["request", "object"])?;
    let pinned = is_on(&payload, PIN_STABLE).then(|| pin::pod_instead(&pod, &namespace, read));
    let pinned = pinned.flatten();
    if !is_on(&payload, STAGE_CONFIG) {
        return pinned.map(Json::Leaf);
    }
    let Some(pinned) = pinned else {
        return stage(pod, &namespace);
    };
    let text = pinned.to_string();
    let staged =
        Json::parse(&text, crate::json::Outline::SHALLOW).and_then(|pod| stage(pod, &namespace));
    let staged = staged.and_then(|staged| staged.get(&[]).ok()?);
    Some(Json::Leaf(staged.unwrap_or(pinned)))
}

fn stage<'a>(mut pod: Json<'a>, namespace: &str) -> Option<Json<'a>> {
    let stamp: String = pod.get(&["metadata", "annotations", SNAPSHOTS]).ok()??;
    let stamp: Stamp = serde_json::from_str(&stamp).ok()?;
    let names = || stamp.keys().map(|key| ConfigSource::of(key).name());
    for list in REFERRING_LISTS {
        let Some(Json::Array(items)) = pod.get_mut(&["spec", list]) else {
            continue;
        };
        for item in items
            .iter_mut()
            .filter(|item| names().any(|name| item.may_contain(name)))
        {
            let mut value: Value = item.get(&[]).ok()??;
            point_at_snapshots(&mut value, namespace, &stamp);
            *item = Json::Leaf(value);
        }
    }
    pod.set(&["metadata", "labels", STAGED_LABEL], "true".into())
        .ok()?;
    Some(pod)
}
