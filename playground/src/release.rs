//! The same change, with the same mishaps, in two model clusters: one with Tranche and one without.

use serde::Serialize;

use crate::cues::cues;
use crate::lane::{Lane, Recording};
use crate::map::{self, Cell, Place};
use crate::request::{Intervention, Problem};
use crate::script::Script;
use crate::words;

#[derive(Debug, Serialize)]
pub struct Release {
    /// "nodes" or "pods".
    pub unit: &'static str,
    /// Every one that is ever in the fleet, in the order of a frame's cells.
    pub places: Vec<Place>,
    pub tranche: Recording,
    pub native: Recording,
}

pub fn play(script: &Script, interventions: &[Intervention]) -> Result<Release, Problem> {
    let mut nodes = script.nodes.clone();
    let cues = cues(script, interventions, &mut nodes)?;
    let record = |lane: Lane<'_>| lane.record(&script.change, &cues);
    let mut tranche = record(Lane::with_tranche(script, &nodes));
    let mut native = record(Lane::native(script, &nodes));
    // Whatever goes on while the release stands at a gate is no part of its length.
    if tranche.frames.last().is_some_and(|it| it.awaits_approval) {
        let whole = record(Lane::with_tranche(script, &nodes).approving(&cues));
        (tranche.totals, tranche.ending) = (whole.totals, whole.ending);
    }

    let mut frames: Vec<_> = tranche
        .frames
        .iter_mut()
        .chain(&mut native.frames)
        .collect();
    let count = frames.iter().map(|it| it.cells.len()).max().unwrap_or(0);
    for frame in &mut frames {
        let missing = count - frame.cells.len();
        frame
            .cells
            .extend(std::iter::repeat_n(Cell::Absent.letter(), missing));
    }
    Ok(Release {
        unit: words::unit(script.form.kind),
        places: map::places(script, &nodes, count),
        tranche,
        native,
    })
}
