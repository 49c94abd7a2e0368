//! What one watch has delivered, and which of its changes need a new pass.

use crate::objects::{Object, Store};

/// A change as a watch reports it.
#[derive(Debug, Clone)]
pub enum Change<T> {
    /// A list begins, and whatever was known is void.
    Init,
    InitApply(T),
    InitDone,
    Apply(T),
    /// The object with this name is gone.
    Delete(String),
}

impl<T> Change<T> {
    pub(super) fn map(self, change: impl FnOnce(T) -> T) -> Self {
        match self {
            Self::InitApply(object) => Self::InitApply(change(object)),
            Self::Apply(object) => Self::Apply(change(object)),
            other => other,
        }
    }
}

#[derive(Debug)]
pub struct Cache<T> {
    pub store: Store<T>,
    /// Whether the store holds every object. Nothing is decided on a cache that does not.
    pub synced: bool,
}

impl<T> Default for Cache<T> {
    fn default() -> Self {
        Self {
            store: Store::default(),
            synced: false,
        }
    }
}

impl<T: Object> Cache<T> {
    /// An empty cache that counts as synced, for objects that are not watched.
    pub fn empty() -> Self {
        Self {
            store: Store::default(),
            synced: true,
        }
    }

    /// Applies a change, and returns whether it could change a decision. A node's heartbeat, for example, could not.
    pub fn apply(&mut self, change: Change<T>) -> bool {
        let news = match &change {
            Change::InitApply(_) => false,
            Change::Apply(object) => {
                let known = self.store.get(object.name());
                known.is_none_or(|known| !object.predates(known) && !object.repeats(known))
            }
            Change::Init | Change::InitDone | Change::Delete(_) => true,
        };
        match change {
            Change::Init => *self = Self::default(),
            Change::InitApply(object) | Change::Apply(object) => self.store.apply(object),
            Change::Delete(name) => self.store.remove(&name),
            Change::InitDone => self.synced = true,
        }
        news
    }
}

#[cfg(test)]
mod tests {
    use crate::objects::Pod;

    use super::*;

    #[test]
    fn a_change_is_news_unless_it_is_old_or_alters_only_the_version() {
        let pod = |version| Pod {
            name: "agent".into(),
            version,
            ..Pod::default()
        };
        let news = |known: Pod, heard: Pod| {
            let mut cache = Cache::default();
            cache.apply(Change::Apply(known));
            cache.apply(Change::Apply(heard))
        };
        let restarted = |version| Pod {
            restarts: 1,
            ..pod(version)
        };

        assert!(Cache::default().apply(Change::Apply(pod(5))));
        assert!(news(pod(5), restarted(6)));
        assert!(news(
            pod(5),
            Pod {
                uid: "namesake".into(),
                ..pod(6)
            }
        ));
        assert!(news(pod(5).patched(), pod(5)), "a surge waits for this");
        assert!(!news(pod(5), pod(6)));
        assert!(!news(pod(5), restarted(4)));
        assert!(!news(pod(5).deleted(), pod(6).deleted()));
    }
}
