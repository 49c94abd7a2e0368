use tranche_playground::{
    Answer, EXAMPLES, Frame, Options, Problem, Recording, Rehearsal, Release, Request, answer,
};

/// What the page holds.
#[derive(Clone)]
pub struct Page {
    pub request: Request,
    pub options: Options,
}

pub fn example(id: &str) -> Page {
    let example = EXAMPLES.iter().find(|it| it.id == id).unwrap();
    Page {
        request: Request {
            workload: example.workload.into(),
            rollout: example.rollout.into(),
            image: example.image.into(),
            fault: example.fault,
            nodes: example.nodes,
            zones: 3,
            pod_start: 10,
            interventions: example.interventions.into(),
        },
        options: Options {
            next: (example.edit).map(|[old, new]| example.workload.replace(old, new)),
            pinning: example.pinning,
            reloads: example.reloads,
        },
    }
}

impl Page {
    pub fn with(mut self, edit: impl FnOnce(&mut Request)) -> Self {
        edit(&mut self.request);
        self
    }

    pub fn with_options(mut self, edit: impl FnOnce(&mut Options)) -> Self {
        edit(&mut self.options);
        self
    }

    /// The same, where a failed release stays as it is.
    pub fn pausing(self) -> Self {
        self.with(|it| {
            it.rollout = it
                .rollout
                .replace("onFailure: Rollback", "onFailure: Pause")
        })
    }

    pub fn answer(&self) -> Answer {
        answer(&self.request, &self.options, None)
    }

    #[track_caller]
    pub fn rehearsal(&self) -> Rehearsal {
        self.answer().outcome.unwrap()
    }

    #[track_caller]
    pub fn release(&self) -> Release {
        self.rehearsal().release.unwrap()
    }

    #[track_caller]
    pub fn problem(&self) -> Problem {
        self.answer().outcome.map(drop).unwrap_err()
    }
}

pub fn last(recording: &Recording) -> &Frame {
    recording.frames.last().unwrap()
}
