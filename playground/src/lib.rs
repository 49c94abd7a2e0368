//! Rehearses a release: the real policy judges the update, and the real planner releases it in the
//! simulation's model cluster.
//!
//! [`answer`] is a function of its input alone. The page approves a step or breaks a node by adding
//! an [`Intervention`] and asking again.

mod admission;
mod change;
mod chart;
mod cues;
mod examples;
mod fleet;
mod frame;
mod lane;
mod map;
mod node_list;
mod release;
mod request;
mod script;
mod subject;
mod switches;
mod warnings;
#[cfg(target_arch = "wasm32")]
mod web;
mod words;

use serde::Serialize;

pub use admission::{Admission, Edit};
pub use chart::{LARGEST_MANIFEST, Offer};
pub use examples::{EXAMPLES, Example};
pub use frame::Frame;
pub use lane::{Mark, Recording, Totals};
pub use map::{Cell, Place, Placement};
pub use node_list::{LARGEST_NODE_LIST, MOST_NODES};
pub use release::Release;
pub use request::{Act, Fault, Field, Intervention, Options, Problem, Request};
pub use switches::{Switch, Switches};

use change::Change;
use fleet::Source;
use subject::Subject;

/// All that can be said of a request, even of one that has a problem.
#[derive(Debug, Serialize)]
pub struct Answer {
    #[serde(flatten)]
    pub survey: Survey,
    pub outcome: Result<Rehearsal, Problem>,
}

#[derive(Debug, Default, Serialize)]
pub struct Survey {
    /// The chart's workloads, DaemonSets first.
    pub workloads: Vec<Offer>,
    /// Which of them the Rollout names, if a cluster would accept it.
    pub picked: Option<usize>,
    pub switches: Option<Switches>,
}

#[derive(Debug, Serialize)]
pub struct Rehearsal {
    pub admission: Admission,
    /// Absent for a CloneSet, which the model lacks.
    pub release: Option<Release>,
    /// What `kubectl tranche plan` would warn of.
    pub warnings: Vec<String>,
    /// What the rehearsal assumes, or leaves out.
    pub notes: Vec<String>,
}

/// `node_list` is the output of `kubectl get nodes -o json`. Without it, a fleet is made up.
pub fn answer(request: &Request, options: &Options, node_list: Option<&[u8]>) -> Answer {
    let mut survey = Survey::default();
    let outcome = work_out(request, options, node_list, &mut survey);
    Answer { survey, outcome }
}

/// The outcome alone, with the default options.
pub fn rehearse(request: &Request, node_list: Option<&[u8]>) -> Result<Rehearsal, Problem> {
    answer(request, &Options::default(), node_list).outcome
}

fn work_out(
    request: &Request,
    options: &Options,
    node_list: Option<&[u8]>,
    survey: &mut Survey,
) -> Result<Rehearsal, Problem> {
    // A problem in the chart comes first, and must not hide the switches.
    let rollout = chart::read_rollout(&request.rollout).map(|(rollout, _)| rollout);
    survey.switches = rollout.as_ref().ok().map(|it| Switches::of(&it.spec));
    let chart = chart::read(Field::Workload, &request.workload)?;
    let source = Source::new(request, node_list)?;
    survey.workloads = chart::offers(&chart, &source)?;
    let subject = Subject::new(rollout?, &request.rollout, &chart)?;
    survey.picked = (survey.workloads.iter()).position(|it| it.is_for(&subject.object));

    let change = Change::read(request, options, &subject, &chart)?;
    let fleet = source.fleet(&subject.workload, &subject.object)?;
    let admission = admission::admit(&subject, &change)?;
    if let Some(refusal) = &admission.refusal {
        let (field, text) = options
            .next
            .as_ref()
            .map_or((Field::Workload, &request.workload), |next| {
                (Field::Next, next)
            });
        let written = if options.next.is_some() {
            &change.object
        } else {
            &subject.object
        };
        let line = chart::line_of_refusal(text, &chart::read(field, text)?, written, refusal);
        return Err(field
            .problem(format!("the policy refuses this update: {refusal}"))
            .on(line));
    }
    let script = script::write(request, options, &subject, &change, &fleet.nodes)?;
    let release = script.map(|script| release::play(&script, &request.interventions));
    Ok(Rehearsal {
        admission,
        release: release.transpose()?,
        warnings: warnings::of_plan(&chart, &subject, &change, &fleet),
        notes: warnings::of_rehearsal(request.fault, options, &subject, &change, &fleet),
    })
}
