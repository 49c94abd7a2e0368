//! The change to rehearse: a new image, or whatever a second rendering of the chart does to the workload.

use serde::Deserialize;
use serde_json::{Value, json};
use tranche_manifest::{ConfigObject, Error, Manifests, namespace_of};
use tranche_planner::config::compare::staged;
use tranche_planner::objects::Workload;
use tranche_protocol::config_source::{ConfigKind, ConfigSource};
use tranche_protocol::text::excerpt;

use crate::chart;
use crate::request::{Field, Options, Problem, Request};
use crate::subject::Subject;

const CONTAINER: &str = "/spec/template/spec/containers/0";

pub struct Change {
    /// The workload afterwards.
    pub workload: Workload,
    pub object: Value,
    pub changes_template: bool,
    /// The ConfigMaps whose content changes, of those that both the old and the new pods read.
    pub config_maps: Vec<String>,
    /// The data of each of those, before and after.
    pub config_data: Vec<[Value; 2]>,
    /// Whether there are some, and the Rollout stages them all.
    pub is_staged: bool,
    /// The other ConfigMaps and Secrets that change, as kind and name.
    pub others: Vec<String>,
    /// About fields of the second rendering that the first has not.
    pub warnings: Vec<String>,
}

impl Change {
    pub fn read(
        request: &Request,
        options: &Options,
        subject: &Subject,
        chart: &Manifests,
    ) -> Result<Self, Problem> {
        let Some(next) = &options.next else {
            let object = with_image(&subject.object, &request.image)?;
            let workload = Workload::deserialize(&object);
            let workload = workload.map_err(|error| Field::Workload.problem(error.to_string()))?;
            return Ok(Self::new(subject, workload, object, &[]));
        };
        let next = chart::read(Field::Next, next)?;
        let namespace = namespace_of(&subject.object);
        let mut rollout = subject.rollout.clone();
        rollout.metadata.namespace = namespace.unwrap_or_default().into();
        let (workload, object) = next.workload_of(&rollout).cloned().ok_or_else(|| {
            let named = &rollout.spec.workload_ref;
            Field::Next.problem(format!("this rendering has no {named}"))
        })?;
        let is_here = |it: &ConfigObject| {
            let both = it.namespace.as_deref().zip(namespace);
            both.is_none_or(|(its, ours)| its == ours)
        };
        let edited = next
            .config
            .iter()
            .filter(|it| is_here(it))
            .filter_map(|after| {
                let mut earlier = chart.config.iter().filter(|it| is_here(it));
                let before = earlier.find(|it| (it.kind, &it.name) == (after.kind, &after.name))?;
                (before.digest != after.digest).then_some([before, after])
            });
        let edited: Vec<_> = edited.collect();
        let is_new = |it: &&Error| chart.warnings.iter().all(|old| old.message != it.message);
        let warnings = next.warnings.iter().filter(is_new);
        let change = Self {
            warnings: warnings
                .map(|it| format!("in the second rendering, {it}"))
                .collect(),
            ..Self::new(subject, workload, object, &edited)
        };
        if !change.changes_template && change.config_maps.is_empty() {
            let why = match excerpt(&change.others.join(", ")) {
                none if none.is_empty() => {
                    "change the pod template, or a ConfigMap that it names".into()
                }
                others => {
                    format!("Tranche does not hold this, and it takes effect at once: {others}")
                }
            };
            return Err(Field::Next.problem(format!("nothing is released: {why}")));
        }
        Ok(change)
    }

    fn new(
        subject: &Subject,
        workload: Workload,
        object: Value,
        edited: &[[&ConfigObject; 2]],
    ) -> Self {
        let is_read = |[_, it]: &[&ConfigObject; 2]| {
            let reads = |workload: &Workload| workload.config_maps.contains_key(&it.name);
            it.kind == ConfigKind::ConfigMap && reads(&subject.workload) && reads(&workload)
        };
        let (read, others): (Vec<_>, Vec<_>) = edited.iter().copied().partition(is_read);
        let is_staged = |[_, it]: &[&ConfigObject; 2]| {
            let mut staged = staged(&subject.rollout.spec, &workload).into_keys();
            staged.any(|key| ConfigSource::of(&key).object() == (ConfigKind::ConfigMap, &it.name))
        };
        let named = |[_, it]: &[&ConfigObject; 2]| format!("{} {}", it.kind.name(), it.name);
        Self {
            changes_template: workload.template.as_authored()
                != subject.workload.template.as_authored(),
            is_staged: !read.is_empty() && read.iter().all(is_staged),
            config_maps: read.iter().map(|[_, it]| it.name.clone()).collect(),
            config_data: read
                .iter()
                .map(|both| both.map(|it| it.data.clone()))
                .collect(),
            others: others.iter().map(named).collect(),
            warnings: Vec::new(),
            workload,
            object,
        }
    }
}

fn with_image(old: &Value, image: &str) -> Result<Value, Problem> {
    let image = image.trim();
    if !(1..=512).contains(&image.len()) {
        return Err(Field::Image.problem("name an image, in at most 512 bytes"));
    }
    let mut new = old.clone();
    let container = new.pointer_mut(CONTAINER).and_then(Value::as_object_mut);
    let container = container.ok_or_else(|| Field::Workload.problem("the pod has no container"))?;
    match container.insert("image".into(), json!(image)) {
        Some(running) if running == image => {
            Err(Field::Image
                .problem("the workload already runs this image, so nothing is released"))
        }
        _ => Ok(new),
    }
}
