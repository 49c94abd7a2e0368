//! One model cluster, recorded while a change goes through it.

use serde::Serialize;
use tranche_api::Outcome;
use tranche_planner::objects::Node;
use tranche_protocol::names;
use tranche_sim::model::{Event, Second, Steady, World, timestamp};

use crate::cues::Cue;
use crate::frame::{Frame, awaited_gate};
use crate::map::{Map, Placement};
use crate::script::Script;
use crate::words::{self, Cause};

const DAY: Second = 24 * 3600;
/// How far the model is followed after the change is applied.
const HORIZON: Second = 90 * DAY;
/// Each instant costs a pass over the fleet, so instants times places is bounded.
const MOST_NODE_INSTANTS: usize = 4_000_000;
const MOST_INSTANTS: usize = 10_000;
const MOST_STEPS: usize = 2_000_000;

#[derive(Debug, Serialize)]
pub struct Recording {
    /// Each instant at which something changed, up to the first gate that nobody has approved.
    pub frames: Vec<Frame>,
    /// What the user did.
    pub marks: Vec<Mark>,
    pub placements: Vec<Placement>,
    pub totals: Totals,
    /// How it ends, in a sentence, if the gates that remain are approved at once.
    pub ending: String,
}

#[derive(Debug, PartialEq, Serialize)]
pub struct Mark {
    pub at: Second,
    pub label: String,
}

/// The whole release, if the gates that remain are approved at once.
#[derive(Debug, Default, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Totals {
    /// Seconds until the last change.
    pub duration: Second,
    pub most_without_pod: usize,
    /// The most nodes or pods that had the change at once.
    pub reached: usize,
    pub approvals_assumed: usize,
    /// Whether the model reached a limit before it came to rest.
    pub cut_short: bool,
}

pub struct Lane<'a> {
    world: World<Steady>,
    map: Map<'a>,
    unit: &'static str,
    origin: Second,
    frames: Vec<Frame>,
    marks: Vec<Mark>,
    totals: Totals,
    /// Whether a pod of an old revision has read the new config.
    leaks_config: bool,
    /// From when on each gate is approved as soon as it waits.
    approves_from: Option<Second>,
    steps: usize,
    instants: usize,
}

impl<'a> Lane<'a> {
    pub fn with_tranche(script: &Script, nodes: &'a [Node]) -> Self {
        let makes_revision = script.changes_template || script.stages_config;
        Self::new(script, &script.history, nodes, makes_revision)
    }

    pub fn native(script: &Script, nodes: &'a [Node]) -> Self {
        Self::new(
            script,
            &script.native_history(),
            nodes,
            script.changes_template,
        )
    }

    /// Approves each gate at once, after the last thing that the user did.
    pub fn approving(self, cues: &[(Second, Cue)]) -> Self {
        let last = cues
            .iter()
            .rfind(|(_, cue)| !matches!(cue, Cue::Aftermath(_)));
        Self {
            approves_from: Some(last.map_or(0, |(at, _)| *at)),
            ..self
        }
    }

    fn new(
        script: &Script,
        history: &[Vec<Event>],
        nodes: &'a [Node],
        makes_revision: bool,
    ) -> Self {
        let quick = Steady {
            pod_start: 1,
            pod_stop: 1,
        };
        let mut world = World::new(quick).with_names(script.names.clone());
        let age = script.min_ready.seconds.min(HORIZON as u64) as Second;
        for events in history {
            for event in events {
                world.apply(event.clone());
            }
            let until = world.now() + 2 * 3600 + age;
            while world.step(until).is_some() {}
        }
        let origin = next_monday(world.now());
        while world.step(origin).is_some() {}
        world.conditions = script.conditions;
        Self {
            map: Map::new(world.api(), nodes, makes_revision),
            unit: words::unit(script.form.kind),
            origin,
            world,
            frames: Vec::new(),
            marks: Vec::new(),
            totals: Totals::default(),
            leaks_config: false,
            approves_from: None,
            steps: 0,
            instants: 0,
        }
    }

    pub fn record(mut self, change: &[Event], cues: &[(Second, Cue)]) -> Recording {
        self.apply(change);
        for (at, cue) in cues {
            let at = (*at).min(HORIZON);
            self.run_until(at);
            let label = match cue {
                Cue::Approve => Some(
                    self.approve()
                        .unwrap_or("no gate waits for the approval".into()),
                ),
                Cue::Mishap(events, label) => {
                    self.apply(events);
                    Some(label.clone())
                }
                Cue::Aftermath(event) => {
                    self.apply(std::slice::from_ref(event));
                    None
                }
            };
            self.marks.extend(label.map(|label| Mark { at, label }));
        }
        self.run_until(HORIZON);
        self.finish()
    }

    /// Applies events that happen together.
    fn apply(&mut self, events: &[Event]) {
        if !self.totals.cut_short {
            for event in events {
                self.world.apply(event.clone());
            }
            self.run_instant(self.world.now());
        }
    }

    /// Does what `kubectl tranche approve` does, and says so, if a gate was waiting for it.
    fn approve(&mut self) -> Option<String> {
        let gate = awaited_gate(self.world.api()).filter(|_| !self.totals.cut_short)?;
        let step = self.frames.last()?.step?;
        self.apply(&[Event::Annotate(names::APPROVED, gate)]);
        Some(format!("step {step} is approved"))
    }

    /// Lets time pass until `at` seconds after the change was applied.
    fn run_until(&mut self, at: Second) {
        let limit = self.origin + at;
        while !self.totals.cut_short {
            // At `limit` the user may be about to do something.
            let now = self.world.now() - self.origin;
            if self
                .approves_from
                .is_some_and(|from| from <= now && now < at)
                && self.approve().is_some()
            {
                self.totals.approvals_assumed += 1;
                continue;
            }
            let dues = [self.world.next_due(), self.world.api().next_available()];
            match dues.into_iter().flatten().min().filter(|due| *due <= limit) {
                Some(due) => self.run_instant(due),
                None => {
                    self.world.step(limit);
                    return;
                }
            }
        }
    }

    fn run_instant(&mut self, due: Second) {
        while self.steps < MOST_STEPS && self.world.step(due).is_some() {
            self.steps += 1;
        }
        let (api, at) = (self.world.api(), due - self.origin);
        let picture = self.map.picture(api, at);
        self.instants += 1;
        self.totals.cut_short = self.steps >= MOST_STEPS
            || self.instants >= MOST_INSTANTS
            || self.instants * picture.cells.len() >= MOST_NODE_INSTANTS;
        self.totals.reached = self.totals.reached.max(picture.changed);
        self.leaks_config |= picture.leaks_config;
        let mut frame = Frame::new(at, picture, api, self.world.planned_status());
        // Of several at one instant, only the last is ever shown.
        self.frames.pop_if(|last| last.at == at);
        if let Some(last) = self.frames.last() {
            frame.at = last.at;
            if frame == *last {
                return;
            }
        }
        self.frames.push(Frame { at, ..frame });
    }

    fn finish(mut self) -> Recording {
        let without_pod = self.frames.iter().map(|frame| frame.without_pod);
        self.totals.most_without_pod = without_pod.max().unwrap_or(0);
        self.totals.duration = self.frames.last().map_or(0, |frame| frame.at);
        self.totals.cut_short |= self.world.next_due().is_some();
        let ended = self
            .world
            .planned_status()
            .and_then(|it| it.last_release.as_ref());
        let cause = match ended {
            _ if self.totals.cut_short => Cause::CutShort,
            _ if self.leaks_config => Cause::LiveConfig,
            _ if !self.map.makes_revision => Cause::UnreadConfig,
            Some(ended) if ended.outcome == Outcome::RolledBack => Cause::RolledBack,
            _ => Cause::Rest,
        };
        for frame in &mut self.frames {
            frame.message = words::with_model_times(&frame.message, timestamp(self.origin));
            frame.headline = words::headline(frame, self.unit);
            frame.census = words::census(frame);
        }
        let mut ending = String::new();
        if let Some(last) = self.frames.last_mut() {
            ending = words::ending(last, self.totals.reached, cause, self.unit);
            if !last.awaits_approval {
                last.headline.clone_from(&ending);
            }
        }
        Recording {
            frames: self.frames,
            marks: self.marks,
            placements: self.map.placements,
            totals: self.totals,
            ending,
        }
    }
}

/// At 00:00 UTC, so that a Rollout's windows are easy to follow.
fn next_monday(now: Second) -> Second {
    // 1970 began on a Thursday.
    let into_week = (timestamp(now).as_second() + 3 * DAY) % (7 * DAY);
    now + 7 * DAY - into_week
}
