//! What the watcher makes of a scenario so far.

#[derive(Debug, Default)]
pub struct Report {
    /// Every overrun of a step or the budget, and every leaked pod, in words.
    pub overruns: Vec<String>,
    /// How often a deletion left a node with no available pod, in excused releases too.
    pub outages: usize,
    /// The most nodes, or replicas, that were unavailable just after such a deletion.
    pub most_unavailable: usize,
    /// The most nodes, or replicas, that were surging at once.
    pub most_surged: usize,
}
