//! A release as a pass works on it. The status has one list for each fact about slots. Those lists are
//! read once into one record for each slot, and are written back once.

use std::collections::{BTreeMap, BTreeSet};

use tranche_api::{Evictions, Fault, Flaps, PendingError, Release, SlotLists, Undrained};

pub(crate) type ReleaseState = Release<SlotRecords>;

/// What a release remembers of one node, or of one pod of a workload that has replicas.
#[derive(Debug, Clone, Default)]
pub(crate) struct SlotRecord {
    /// A step has listed this slot by name. [`SlotRecords::has_chosen`] also covers chosen slots that are not listed.
    pub listed: bool,
    /// The slot's node was down, usually as a step began, so the slot is left alone and uses no budget.
    pub skipped: bool,
    /// A step took this node, and its kubelet went silent before it started the new pod.
    pub lost: bool,
    /// The node was NotReady when its old pod was taken, and still is.
    pub in_repair: bool,
    /// The slot's stable pod was unready as a step began, so an unready new pod is not held against the release.
    pub unready_before_release: bool,
    /// The slot's old pod was failing as the release began. Once the new revision has cured one such pod, this slot
    /// gets it without waiting for a gate.
    pub failing_before_release: bool,
    /// The slot's new pod fails in a way that `retry` has overridden, so the step does not wait for it.
    pub overridden_by_retry: bool,
    pub evictions: Option<Evictions>,
    pub flaps: Option<Flaps>,
    pub undrained: Option<Undrained>,
    /// An error that may yet heal.
    pub error: Option<PendingError>,
    pub failure: Option<Fault>,
}

#[derive(Debug, Clone, Default)]
pub(crate) struct SlotRecords {
    records: BTreeMap<String, SlotRecord>,
    /// Whether the current step takes every slot, listed or not.
    pub every_node: bool,
    /// Whether the chosen slots are too many to list. Every slot that is reached then counts as chosen.
    pub nodes_omitted: bool,
}

impl SlotRecords {
    pub fn get(&self, name: &str) -> &SlotRecord {
        static EMPTY: SlotRecord = SlotRecord {
            listed: false,
            skipped: false,
            lost: false,
            in_repair: false,
            unready_before_release: false,
            failing_before_release: false,
            overridden_by_retry: false,
            evictions: None,
            flaps: None,
            undrained: None,
            error: None,
            failure: None,
        };
        self.records.get(name).unwrap_or(&EMPTY)
    }

    pub fn edit(&mut self, name: &str) -> &mut SlotRecord {
        self.records.entry(name.into()).or_default()
    }

    /// The records, in order of name.
    pub fn all(&self) -> impl Iterator<Item = &SlotRecord> + Clone {
        self.records.values()
    }

    pub fn edit_all(&mut self, mut edit: impl FnMut(&str, &mut SlotRecord)) {
        self.records
            .iter_mut()
            .for_each(|(name, record)| edit(name, record));
    }

    /// The names of the slots whose record passes `test`.
    pub fn names(&self, test: impl Fn(&SlotRecord) -> bool) -> impl Iterator<Item = &str> {
        self.records
            .iter()
            .filter(move |(_, record)| test(record))
            .map(|(name, _)| name.as_str())
    }

    pub fn has_chosen(&self, name: &str) -> bool {
        self.every_node || self.nodes_omitted || self.get(name).listed
    }

    pub fn undrained(&self, name: &str) -> Option<&Undrained> {
        self.get(name).undrained.as_ref()
    }

    pub fn has_failed(&self, name: &str) -> bool {
        self.get(name).failure.is_some()
    }

    pub fn failures(&self) -> impl Iterator<Item = &Fault> + Clone {
        self.all().filter_map(|record| record.failure.as_ref())
    }
}

/// Whether this fault counts against the release: `retry` has not overridden its cause, and its slot has no recorded
/// failure yet.
pub(crate) fn counts(release: &ReleaseState, fault: &Fault) -> bool {
    !release.overridden.contains(&fault.cause) && !release.slots.has_failed(&fault.finding.name)
}

/// A stored list of names, and the flag of a record that it stands for.
type Flag = (
    fn(&mut SlotLists) -> &mut BTreeSet<String>,
    fn(&mut SlotRecord) -> &mut bool,
);

const FLAGS: [Flag; 7] = [
    (|it| &mut it.nodes, |it| &mut it.listed),
    (|it| &mut it.skipped, |it| &mut it.skipped),
    (|it| &mut it.lost, |it| &mut it.lost),
    (|it| &mut it.repairs, |it| &mut it.in_repair),
    (|it| &mut it.excused, |it| &mut it.unready_before_release),
    (
        |it| &mut it.down_before,
        |it| &mut it.failing_before_release,
    ),
    (|it| &mut it.forgiven, |it| &mut it.overridden_by_retry),
];

pub(crate) fn read(stored: Release) -> ReleaseState {
    stored.map_slots(|mut lists| {
        let mut records = BTreeMap::<String, SlotRecord>::new();
        for (list, flag) in FLAGS {
            for name in std::mem::take(list(&mut lists)) {
                *flag(records.entry(name).or_default()) = true;
            }
        }
        for (name, evictions) in lists.evictions {
            records.entry(name).or_default().evictions = Some(evictions);
        }
        for (name, flaps) in lists.flaps {
            records.entry(name).or_default().flaps = Some(flaps);
        }
        for (name, undrained) in lists.undrained {
            records.entry(name).or_default().undrained = Some(undrained);
        }
        for error in lists.errors {
            records
                .entry(error.name.clone())
                .or_default()
                .error
                .get_or_insert(error);
        }
        for fault in lists.failures {
            records
                .entry(fault.finding.name.clone())
                .or_default()
                .failure
                .get_or_insert(fault);
        }
        SlotRecords {
            records,
            every_node: lists.every_node,
            nodes_omitted: lists.nodes_omitted,
        }
    })
}

pub(crate) fn write(release: ReleaseState) -> Release {
    release.map_slots(|slots| {
        let mut lists = SlotLists {
            every_node: slots.every_node,
            nodes_omitted: slots.nodes_omitted,
            ..SlotLists::default()
        };
        for (name, mut record) in slots.records {
            for (list, flag) in FLAGS {
                if *flag(&mut record) {
                    list(&mut lists).insert(name.clone());
                }
            }
            lists
                .evictions
                .extend(record.evictions.map(|it| (name.clone(), it)));
            lists
                .undrained
                .extend(record.undrained.map(|it| (name.clone(), it)));
            lists.flaps.extend(record.flaps.map(|it| (name, it)));
            lists.errors.extend(record.error);
            lists.failures.extend(record.failure);
        }
        lists
    })
}
