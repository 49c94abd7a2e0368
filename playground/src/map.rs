//! The map of a fleet: its places, which are nodes or pods, and what each shows.

use std::collections::{BTreeMap, BTreeSet};

use serde::Serialize;
use tranche_api::Kind;
use tranche_planner::objects::{Node, Pod};
use tranche_protocol::names::ZONE_LABEL;
use tranche_sim::model::{Api, Behaviour, Second};

use crate::script::{NEW_CONFIG, Script};

#[derive(Debug, Serialize)]
pub struct Place {
    /// Empty for a Deployment, whose places are named by each [`Placement`].
    pub name: String,
    pub zone: Option<String>,
}

/// From this time on, a Deployment's pod is drawn in this place.
#[derive(Debug, Serialize)]
pub struct Placement {
    pub at: Second,
    pub place: usize,
    pub pod: String,
}

/// What a place shows. Its value is its letter in a frame.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
#[repr(u8)]
pub enum Cell {
    /// There is no such node or pod at this time.
    Absent = b' ',
    Old = b'o',
    /// Its pod is on its way, and is not available yet.
    Replacing = b'r',
    New = b'n',
    /// Its pod is available, as far as Kubernetes can tell.
    Erring = b'e',
    /// The same, from live config, in a pod that has not been replaced.
    OldErring = b'l',
    Failing = b'f',
    Down = b'd',
}

impl Cell {
    pub const NAMED: [(Self, &str); 7] = [
        (Self::Old, "old version"),
        (Self::Replacing, "being replaced"),
        (Self::New, "new version"),
        (Self::Erring, "serving errors"),
        (Self::OldErring, "old version serving errors"),
        (Self::Failing, "failing"),
        (Self::Down, "node down"),
    ];

    pub fn letter(self) -> char {
        char::from(self as u8)
    }
}

/// So many places, of which `nodes` are a DaemonSet's.
pub fn places(script: &Script, nodes: &[Node], count: usize) -> Vec<Place> {
    let of_node = |node: &Node| Place {
        name: node.name.clone(),
        zone: node.labels.get(ZONE_LABEL).map(Into::into),
    };
    let of_pod = |index: usize| Place {
        name: match script.form.kind {
            Kind::StatefulSet => format!("{}-{}", script.names.workload, script.form.start + index),
            _ => String::new(),
        },
        zone: None,
    };
    match script.form.kind {
        Kind::DaemonSet => nodes.iter().map(of_node).collect(),
        _ => (0..count).map(of_pod).collect(),
    }
}

/// The fleet at one instant.
pub struct Picture {
    pub cells: String,
    /// How many pods the workload should have, and how many of those are ready.
    pub wanted: usize,
    pub ready: usize,
    /// How many places have a pod with any part of the change.
    pub changed: usize,
    /// How many places have a new pod that has got past its start, whether it works or not.
    pub updated: usize,
    /// Whether a pod has the new config without a new revision.
    pub leaks_config: bool,
}

pub struct Map<'a> {
    nodes: &'a [Node],
    old_revisions: BTreeSet<String>,
    /// If the change makes none, it is only an edit of live config.
    pub makes_revision: bool,
    /// The place of each of a Deployment's pods, by UID. A pod keeps its place for life.
    taken: BTreeMap<String, usize>,
    pub placements: Vec<Placement>,
}

/// The pods in a place, and whether it should have one.
type Slot<'a> = (Vec<&'a Pod>, bool);

impl<'a> Map<'a> {
    pub fn new(api: &Api, nodes: &'a [Node], makes_revision: bool) -> Self {
        Self {
            nodes,
            old_revisions: api.templates.keys().cloned().collect(),
            makes_revision,
            taken: BTreeMap::new(),
            placements: Vec::new(),
        }
    }

    pub fn picture(&mut self, api: &Api, at: Second) -> Picture {
        let per_node = api.form.kind.has_a_pod_per_node();
        let slots = match api.form.kind {
            Kind::DaemonSet => self.by_node(api),
            Kind::StatefulSet => by_ordinal(api),
            _ => self.by_arrival(api, at),
        };
        let is_down = |node: &str| api.nodes.get(node).is_some_and(|node| !node.ready);
        let is_on_a_dead_node = |pod: &&Pod| pod.node.as_deref().is_some_and(is_down);
        let mut picture = Picture {
            cells: String::new(),
            wanted: if per_node {
                api.nodes.len()
            } else {
                api.form.replicas
            },
            ready: 0,
            changed: 0,
            updated: 0,
            leaks_config: false,
        };
        for (place, (mut pods, wanted)) in slots.into_iter().enumerate() {
            let down =
                pods.iter().any(is_on_a_dead_node) || per_node && is_down(&self.nodes[place].name);
            pods.retain(|pod| !pod.terminating);
            let cell = match (down, &pods[..]) {
                (true, _) => Cell::Down,
                (_, []) if wanted => Cell::Replacing,
                (_, []) => Cell::Absent,
                _ => self.cell(api, &pods),
            };
            let is_changed = |pod: &&Pod| self.has_new_revision(pod) || has_new_config(api, pod);
            picture.cells.push(cell.letter());
            picture.ready += usize::from(!down && pods.iter().any(|pod| pod.ready_since.is_some()));
            picture.changed += usize::from(pods.iter().any(is_changed));
            picture.updated += usize::from(
                cell != Cell::Replacing && pods.iter().any(|pod| self.is_new(api, pod)),
            );
            picture.leaks_config |=
                (pods.iter()).any(|pod| has_new_config(api, pod) && !self.has_new_revision(pod));
        }
        picture
    }

    fn cell(&self, api: &Api, pods: &[&Pod]) -> Cell {
        let errs = |pod: &Pod| matches!(api.behaviour(pod), Some((Behaviour::Errs, _)));
        match pods {
            _ if pods.iter().any(|pod| pod.fault_reason.is_some()) => Cell::Failing,
            [pod] if api.is_available(pod) => match (self.is_new(api, pod), errs(pod)) {
                (true, true) => Cell::Erring,
                (true, false) => Cell::New,
                (false, true) => Cell::OldErring,
                (false, false) => Cell::Old,
            },
            _ => Cell::Replacing,
        }
    }

    fn is_new(&self, api: &Api, pod: &Pod) -> bool {
        match self.makes_revision {
            true => self.has_new_revision(pod),
            false => has_new_config(api, pod),
        }
    }

    fn has_new_revision(&self, pod: &Pod) -> bool {
        !self.old_revisions.contains(&pod.revision)
    }

    fn by_node<'p>(&self, api: &'p Api) -> Vec<Slot<'p>> {
        let slot = |Node { name, .. }: &Node| {
            (
                api.pods_on(name).iter().collect(),
                api.nodes.contains_key(name),
            )
        };
        self.nodes.iter().map(slot).collect()
    }

    /// A new pod takes the first place that is free.
    fn by_arrival<'p>(&mut self, api: &'p Api, at: Second) -> Vec<Slot<'p>> {
        let running = api.all_pods().filter(|pod| !pod.terminating);
        let (placed, arrived): (Vec<_>, Vec<_>) =
            running.partition(|pod| self.taken.contains_key(&pod.uid));
        let mut pods: BTreeMap<_, _> = placed
            .into_iter()
            .map(|pod| (self.taken[&pod.uid], pod))
            .collect();
        let free = (0..).filter(|place| !pods.contains_key(place));
        for (place, pod) in free.zip(arrived).collect::<Vec<_>>() {
            pods.insert(place, pod);
            self.taken.insert(pod.uid.clone(), place);
            let pod = pod.name.clone();
            self.placements.push(Placement { at, place, pod });
        }
        let count = pods.last_key_value().map_or(0, |(place, _)| place + 1);
        let slot = |place| (Vec::from_iter(pods.get(&place).copied()), false);
        (0..count).map(slot).collect()
    }
}

fn by_ordinal(api: &Api) -> Vec<Slot<'_>> {
    let mut slots = vec![(Vec::new(), true); api.form.replicas];
    for (index, pod) in (api.all_pods()).filter_map(|pod| Some((api.form.index(&pod.name)?, pod))) {
        slots.resize(slots.len().max(index + 1), (Vec::new(), false));
        slots[index].0.push(pod);
    }
    slots
}

fn has_new_config(api: &Api, pod: &Pod) -> bool {
    api.config.read_by(pod) == Some(NEW_CONFIG)
}
