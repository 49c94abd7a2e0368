//! What a worker keeps of a revision whose template is large.

use serde_json::{Value, json};
use tranche_planner::objects::{Requests, Revision};

use crate::world::from;

fn revision(script: &str) -> Revision {
    let sidecar = json!({"image": "proxy:1", "restartPolicy": "Always", "resources": {"requests": {"cpu": "1"}}});
    let agent =
        json!({"image": "agent:1", "args": [script], "resources": {"limits": {"cpu": "2"}}});
    let pod = json!({"containers": [agent], "initContainers": [sidecar], "resources": {"requests": {"memory": "1Gi"}}});
    let template: Value = json!({"metadata": {"annotations": {"script": script}}, "spec": pod});
    from(json!({"data": {"spec": {"template": template}}}))
}

#[test]
fn a_large_template_is_kept_small_and_still_tells_all_that_a_release_asks_of_it() {
    let [whole, other] = ["a", "b"].map(|letter| revision(&letter.repeat(400_000)));
    let kept = whole.clone().abridged().template;

    assert!(kept.text().len() < 500, "{}", kept.text());
    assert!(kept == whole.template);
    assert!(whole.template == kept);
    assert!(kept != other.template && kept != other.abridged().template);
    assert_eq!(kept.digest(), whole.template.digest());
    assert_eq!(kept.images(), ["agent:1", "proxy:1"]);
    assert_eq!(
        Requests::of(&kept.outline()["spec"]),
        Requests::of(&whole.template.to_value().unwrap()["spec"])
    );
    assert!(kept.to_value().is_err(), "an outline could be written");
}
