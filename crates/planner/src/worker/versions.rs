//! Whether a watch has delivered all that had happened when a list of names and versions was made.

use std::collections::HashSet;

use super::cache::Change;
use crate::objects::{Object, Store};

/// What a list showed of the objects that a watch follows.
#[derive(Debug, Default)]
pub struct Versions {
    /// The version of the list itself.
    listed_at: u64,
    pub newest: u64,
    pub names: HashSet<String>,
}

impl Versions {
    pub fn new(listed_at: u64, objects: impl IntoIterator<Item = (String, u64)>) -> Self {
        let (names, versions): (_, Vec<_>) = objects.into_iter().unzip();
        Self {
            listed_at,
            newest: versions.into_iter().max().unwrap_or(0),
            names,
        }
    }

    pub fn of<'a, T: Object + 'a>(listed_at: u64, objects: impl Iterator<Item = &'a T>) -> Self {
        Self::new(
            listed_at,
            objects.map(|it| (it.name().into(), it.version())),
        )
    }
}

/// The latest version that a watch has delivered. The reply to a write does not count.
#[derive(Default)]
pub(super) struct Delivered(u64);

impl Delivered {
    pub fn note<T: Object>(&mut self, change: &Change<T>) {
        match change {
            Change::Init => self.0 = 0,
            Change::InitApply(it) | Change::Apply(it) => self.0 = self.0.max(it.version()),
            Change::InitDone | Change::Delete(_) => {}
        }
    }

    /// Whether the watch has caught up with `listed`. A watch delivers changes in order, so once it has
    /// delivered the newest listed version, only deletions can be missing. A missed deletion shows as a
    /// cached object that is no newer than the list and is not in it.
    pub fn covers<T: Object>(&self, listed: &Versions, store: &Store<T>) -> bool {
        let exists = |it: &T| it.version() > listed.listed_at || listed.names.contains(it.name());
        self.0 >= listed.newest && store.iter().all(exists)
    }
}

#[cfg(test)]
mod tests {
    use crate::objects::Pod;

    use super::*;

    fn pod(name: &str, version: u64) -> Pod {
        Pod {
            name: name.into(),
            version,
            ..Pod::default()
        }
    }

    #[test]
    fn a_watch_covers_a_list_once_it_has_each_change_and_each_deletion() {
        let listed = Versions::of(9, [pod("a", 3), pod("b", 7)].iter());
        let covers = |watched: &[(&str, u64)], gone: &str, written: Option<Pod>| {
            let (mut delivered, mut store) = (Delivered::default(), Store::default());
            for (name, version) in watched {
                delivered.note(&Change::Apply(pod(name, *version)));
                store.apply(pod(name, *version));
            }
            store.remove(gone);
            written.into_iter().for_each(|pod| store.apply(pod));
            delivered.covers(&listed, &store)
        };

        assert!(covers(&[("a", 3), ("b", 7)], "", None));
        assert!(covers(&[("a", 3), ("b", 7)], "a", None), "deleted since");
        assert!(
            covers(&[("a", 3), ("b", 7), ("c", 10)], "", None),
            "created since"
        );
        assert!(!covers(&[("a", 3)], "", None), "a pod is unheard of");
        assert!(!covers(&[("a", 3), ("b", 6)], "", None), "a change is");
        assert!(
            !covers(&[("c", 2), ("a", 3), ("b", 7)], "", None),
            "a deletion is"
        );
        assert!(
            !covers(&[("a", 2)], "", Some(pod("b", 7))),
            "our own write proves nothing"
        );
    }
}
