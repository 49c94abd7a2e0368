//! A rendered chart, and the Rollout that each of its workloads could start with.

use serde::{Deserialize, Serialize};
use serde_json::Value;
use tranche_api::{Kind, Rollout};
use tranche_manifest::first_rollout::{self, Choices};
use tranche_manifest::{Manifests, line_in, namespace_of};
use tranche_planner::objects::Workload;
use tranche_protocol::text::excerpt;

use crate::fleet::Source;
use crate::request::{Field, Problem};

pub const LARGEST_MANIFEST: usize = 8 << 20;
const MOST_WORKLOADS: usize = 200;

#[derive(Debug, Serialize)]
pub struct Offer {
    pub title: String,
    /// The chart's own Rollout for it, or else what `kubectl tranche init` would print.
    pub rollout: String,
    /// An image that could follow its first container's.
    pub image: String,
}

impl Offer {
    pub(crate) fn is_for(&self, workload: &Value) -> bool {
        self.title == title(workload)
    }
}

pub fn read(field: Field, text: &str) -> Result<Manifests, Problem> {
    if text.len() > LARGEST_MANIFEST {
        let limit = LARGEST_MANIFEST >> 20;
        return Err(field.problem(format!("the text is larger than {limit} MiB")));
    }
    let mut manifests = Manifests {
        strict: true,
        keeps_config: true,
        kruise: (field != Field::Rollout).then(Vec::new),
        ..Manifests::default()
    };
    let read = manifests.read(text.as_bytes());
    read.map_err(|error| field.problem(error.message).on(error.line))?;
    Ok(manifests)
}

/// The line of the field that a refusal names, such as `spec.updateStrategy.type`, in the chart's `workload`.
pub fn line_of_refusal(
    text: &str,
    chart: &Manifests,
    workload: &Value,
    refusal: &str,
) -> Option<u64> {
    let path = refusal.split(' ').find(|word| word.starts_with("spec."))?;
    let mut places = chart.workloads.iter().zip(&chart.workload_lines);
    let (_, start) = places.find(|((_, object), _)| object == workload)?;
    line_in(text, *start, &Vec::from_iter(path.split('.')))
}

/// The one Rollout in a text, and the document that it was read from.
pub fn read_rollout(text: &str) -> Result<(Rollout, Value), Problem> {
    let rollouts = read(Field::Rollout, text)?.rollouts;
    let found = rollouts.len();
    let [only] = <[_; 1]>::try_from(rollouts)
        .map_err(|_| Field::Rollout.problem(format!("give one Rollout; there are {found}")))?;
    Ok(only)
}

pub fn offers(chart: &Manifests, nodes: &Source) -> Result<Vec<Offer>, Problem> {
    if !(1..=MOST_WORKLOADS).contains(&chart.workloads.len()) {
        return Err(Field::Workload.problem(format!(
            "paste what helm template or kustomize build prints, with 1 to {MOST_WORKLOADS} DaemonSets, Deployments or StatefulSets"
        )));
    }
    let of_kind = |kind: Kind| {
        let workloads = chart.workloads.iter();
        let workloads = workloads
            .filter(move |(_, object)| Kind::deserialize(&object["kind"]).ok() == Some(kind));
        workloads.map(move |(workload, object)| offer(kind, workload, object, chart, nodes))
    };
    Ok(Kind::KNOWN.into_iter().flat_map(of_kind).collect())
}

fn offer(
    kind: Kind,
    workload: &Workload,
    object: &Value,
    chart: &Manifests,
    nodes: &Source,
) -> Offer {
    let mut workload = workload.clone();
    if kind.has_a_pod_per_node() {
        workload.desired = nodes.count_for(&workload);
    }
    let image = object["spec"]["template"]["spec"]["containers"][0]["image"].as_str();
    let names = workload.config_maps.keys().map(String::as_str);
    let choices = Choices {
        checks: Vec::new(),
        namespace: namespace_of(object),
        approval: false,
        live: names
            .filter(|name| tranche_planner::config::trust::holds_trust(name, None))
            .collect(),
    };
    let is_for_it = |rollout: &Rollout| {
        chart
            .workload_of(rollout)
            .is_some_and(|(_, it)| it == object)
    };
    let own = chart
        .rollouts
        .iter()
        .find(|(rollout, _)| is_for_it(rollout));
    let own = own.and_then(|(_, written)| serde_saphyr::to_string(written).ok());
    Offer {
        title: title(object),
        rollout: own.unwrap_or_else(|| first_rollout::manifest(kind, &workload, &choices)),
        image: next_image(image.unwrap_or("image")),
    }
}

fn title(workload: &Value) -> String {
    let [kind, name] = [&workload["kind"], &workload["metadata"]["name"]]
        .map(|text| text.as_str().unwrap_or_default());
    match namespace_of(workload) {
        Some(namespace) => excerpt(&format!("{kind} {namespace}/{name}")),
        None => excerpt(&format!("{kind} {name}")),
    }
}

fn next_image(image: &str) -> String {
    let tagged = image.split('@').next().unwrap_or_default();
    match tagged.rsplit('/').next().is_some_and(|it| it.contains(':')) {
        true => format!("{tagged}-next"),
        false => format!("{tagged}:next"),
    }
}
