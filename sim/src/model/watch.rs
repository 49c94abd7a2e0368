//! One watch: changes in order, each after its own delay.

use std::collections::VecDeque;

use tranche_rollout::worker::Change;

use super::Second;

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
}

impl<T> Stream<T> {
    /// A watch of nothing.
    pub fn none() -> Self {
        Self {
            queue: VecDeque::new(),
            silent_until: 0,
            open: false,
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
        Some(self.queue.pop_front()?.change)
    }

    /// The version up to which every write has arrived, when `latest` is the last one made.
    pub fn horizon(&self, latest: u64) -> u64 {
        self.queue.front().map_or(latest, |sent| sent.version - 1)
    }

    /// How long ago the first write was made that has not arrived.
    pub fn lag(&self, now: Second) -> Second {
        self.queue.front().map_or(0, |sent| now - sent.written)
    }
}
