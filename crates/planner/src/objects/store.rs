use std::collections::BTreeMap;

use tranche_api::Rollout;

/// What a [`Store`] needs to know of its objects.
pub trait Object {
    fn name(&self) -> &str;
    fn version(&self) -> u64;

    /// Whether this copy of the object is older than `known`, the cached object with the same name.
    fn predates(&self, known: &Self) -> bool {
        self.version() < known.version()
    }

    /// Whether this copy differs from `known` only in its version, as after a write to a field that Tranche
    /// does not read. Returning `false` is always safe.
    fn repeats(&self, _known: &Self) -> bool {
        false
    }
}

/// A cache of one watch, which never goes back in time.
///
/// The reply to a write is put here at once. The watch events that predate the write are then
/// ignored, so the next pass sees what this one did however late the watch is.
#[derive(Debug, Clone)]
pub struct Store<T> {
    /// The objects are boxed, because a `BTreeMap` node allocates room for eleven values however few it holds.
    objects: BTreeMap<Box<str>, Box<T>>,
}

impl<T> Default for Store<T> {
    fn default() -> Self {
        Self {
            objects: BTreeMap::new(),
        }
    }
}

impl<T: Object> Store<T> {
    /// Stores `object`, unless a later version of it is known.
    pub fn apply(&mut self, object: T) {
        match self.objects.get_mut(object.name()) {
            Some(known) if object.predates(known) => {}
            Some(known) => **known = object,
            None => drop(self.objects.insert(object.name().into(), object.into())),
        }
    }

    pub fn remove(&mut self, name: &str) {
        self.objects.remove(name);
    }

    pub fn get(&self, name: &str) -> Option<&T> {
        self.objects.get(name).map(Box::as_ref)
    }

    /// The objects, in order of name.
    pub fn iter(&self) -> impl Iterator<Item = &T> + Clone {
        self.objects.values().map(Box::as_ref)
    }
}

impl<T: Object> FromIterator<T> for Store<T> {
    fn from_iter<I: IntoIterator<Item = T>>(objects: I) -> Self {
        let mut store = Self::default();
        objects.into_iter().for_each(|object| store.apply(object));
        store
    }
}

impl Object for Rollout {
    fn name(&self) -> &str {
        &self.metadata.name
    }

    fn version(&self) -> u64 {
        self.metadata.resource_version
    }
}
