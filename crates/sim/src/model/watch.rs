//! One watch: changes in order, each after its own delay.

use std::collections::{BTreeSet, VecDeque};

use tranche_planner::objects::Object;
use tranche_planner::worker::Change;

use super::clock::Second;

struct Sent<T> {
    /// When the write was made, and its version.
    written: Second,
    version: u64,
    arrives: Second,
    change: Change<T>,
}

pub(super) struct Stream<T> {
    queue: VecDeque<Sent<T>>,
    /// Until when its connection is silent.
    silent_until: Second,
    open: bool,
    /// The objects that exist, by what has arrived.
    names: BTreeSet<String>,
}

impl<T: Object> Stream<T> {
    /// A watch of nothing.
    pub fn none() -> Self {
        Self {
            queue: VecDeque::new(),
            silent_until: 0,
            open: false,
            names: BTreeSet::new(),
        }
    }

    /// A new watch, on a new connection. Its list is taken `now`.
    pub fn list(objects: impl IntoIterator<Item = T>, now: Second, arrives: Second) -> Self {
        let mut stream = Self {
            open: true,
            ..Self::none()
        };
        let listed = objects.into_iter().map(Change::InitApply);
        for change in [Change::Init]
            .into_iter()
            .chain(listed)
            .chain([Change::InitDone])
        {
            stream.send(now, 1, arrives, change);
        }
        stream
    }

    pub fn send(&mut self, written: Second, version: u64, arrives: Second, change: Change<T>) {
        if self.open {
            self.queue.push_back(Sent {
                written,
                version,
                arrives,
                change,
            });
        }
    }

    /// Nothing arrives before `until`, and nothing says so.
    pub fn silence(&mut self, until: Second) {
        self.silent_until = until;
    }

    pub fn next_due(&self) -> Option<Second> {
        self.queue
            .front()
            .map(|sent| sent.arrives.max(self.silent_until))
    }

    /// A change that is late holds up all those behind it.
    pub fn receive(&mut self, now: Second) -> Option<Change<T>> {
        self.next_due().filter(|due| *due <= now)?;
        let change = self.queue.pop_front()?.change;
        match &change {
            Change::InitApply(it) | Change::Apply(it) => _ = self.names.insert(it.name().into()),
            Change::Delete(name) => _ = self.names.remove(name),
            Change::Init | Change::InitDone => {}
        }
        Some(change)
    }

    /// The version up to which every write has arrived, when `latest` is the last one made.
    pub fn horizon(&self, latest: u64) -> u64 {
        self.queue.front().map_or(latest, |sent| sent.version - 1)
    }

    /// For how long a list would have shown anything but what has arrived. No list shows an object
    /// that has come and gone.
    pub fn lag(&self, now: Second) -> Second {
        let (mut differs_since, mut unheard_of) = (now, BTreeSet::new());
        for sent in &self.queue {
            if unheard_of.is_empty() {
                differs_since = sent.written;
            }
            match &sent.change {
                Change::Apply(it) if !self.names.contains(it.name()) => {
                    unheard_of.insert(it.name());
                }
                Change::Delete(name) if unheard_of.remove(name.as_str()) => {}
                _ => return now - differs_since,
            }
        }
        match unheard_of.is_empty() {
            true => 0,
            false => now - differs_since,
        }
    }
}

#[cfg(test)]
mod tests {
    use tranche_planner::objects::Pod;

    use super::*;

    #[test]
    fn a_view_is_as_old_as_the_last_list_that_would_have_matched_it() {
        let pod = |name: &str| Pod {
            name: name.into(),
            ..Pod::default()
        };
        // Pod `a` has arrived. One write follows in each second from 1, and it is now 10.
        for (writes, lag) in [
            ("", 0),
            ("+a", 9),
            ("-a", 9),
            ("-a +a", 9),
            ("+b", 9),
            ("+b +b -b", 0),
            ("+b +c -b", 9),
            ("+b +a -b", 9),
            ("+b -b +c", 7),
            ("+b -b +a", 7),
        ] {
            let mut stream = Stream::list([pod("a")], 0, 0);
            while stream.receive(0).is_some() {}
            for (second, write) in (1..).zip(writes.split_whitespace()) {
                let change = match write.split_at(1) {
                    ("+", name) => Change::Apply(pod(name)),
                    (_, name) => Change::Delete(name.into()),
                };
                stream.send(second, 2, 100, change);
            }
            assert_eq!(stream.lag(10), lag, "{writes}");
        }
    }
}
