//! Which steps of one release are open, for any kind of workload.

use super::record::Rollout;
use super::steps::Step;

/// How far a step's new pods have come.
pub struct StepPods {
    /// How many must be available before its pause begins.
    pub goal: usize,
    /// For each new pod that it covers, since when that has been available.
    pub available_since: Vec<Option<f64>>,
}

#[derive(Clone, Copy, Default)]
pub struct Gates<'a> {
    /// The index of the step whose gate is still shut, and since when that step has been open.
    pub step: usize,
    step_since: f64,
    /// When that step had its pods, and began to soak.
    soak_since: Option<f64>,
    /// The steps that may move pods, as of the last `follow`.
    open: &'a [Step],
    /// Every step if the release was promoted by then, and otherwise none.
    promoted: &'a [Step],
}

impl<'a> Gates<'a> {
    pub fn new(now: f64) -> Self {
        Self {
            step_since: now,
            ..Self::default()
        }
    }

    pub fn pass(&mut self, at: f64) {
        self.step += 1;
        self.step_since = at;
        self.soak_since = None;
    }

    /// Lets the steps so far move pods. It is not called while the release is paused.
    pub fn follow(&mut self, steps: &'a [Step], promoted: bool) {
        self.open = &steps[..steps.len().min(self.step + 1)];
        self.promoted = if promoted { steps } else { &[] };
    }

    /// A soak runs from when the step's last pod became available, or the step began if later.
    /// It starts again only if all of those pods go.
    /// In a Rollout that a policy keeps, a step that adds no pod has no soak.
    pub fn pass_timed(&mut self, rollout: &Rollout, now: f64, pods: impl Fn(&Step) -> StepPods) {
        let steps = &rollout.steps;
        while let Some(step) = steps.get(self.step)
            && let Some(pause) = step.pause
        {
            let earlier = steps[..self.step].iter().map(|it| pods(it).goal).max();
            let pods = pods(step);
            let pause = if rollout.kept && earlier >= Some(pods.goal) {
                0.0
            } else {
                pause
            };
            let mut available: Vec<_> = pods.available_since.iter().flatten().copied().collect();
            available.sort_by(f64::total_cmp);
            let reached = available.get(pods.goal.saturating_sub(1)).copied();
            let ongoing = self.soak_since.filter(|_| !pods.available_since.is_empty());
            self.soak_since = ongoing.or(reached);
            let opens = self
                .soak_since
                .map(|since| since.max(self.step_since) + pause);
            match opens.filter(|opens| *opens <= now) {
                Some(opens) => self.pass(opens),
                None => return,
            }
        }
    }

    /// After an edit of the steps so far, no gate is open beyond those that the pods already meet.
    pub fn follow_edit(&mut self, before: &[Step], after: &[Step], is_met: impl Fn(&Step) -> bool) {
        let so_far = self.step + 1;
        let mut pairs = before.iter().zip(after).take(so_far);
        if pairs.all(|(before, after)| before.takes_the_same_as(after)) {
            return;
        }
        let met = after.iter().take(so_far).take_while(|step| is_met(step));
        self.step = met.count().saturating_sub(1);
        self.soak_since = None;
    }

    /// Whether an open step has room for a pod. A promoted release moves on to the first step that has.
    pub fn admit(&mut self, has_room: impl Fn(&Step) -> bool) -> bool {
        if self.open.iter().any(&has_room) {
            return true;
        }
        let Some(step) = self.promoted.iter().position(has_room) else {
            return false;
        };
        (self.step, self.soak_since) = (step, None);
        self.open = &self.promoted[..=step];
        true
    }

    /// The step whose budget is in force.
    pub fn current(&self) -> Option<&'a Step> {
        self.open.last()
    }

    /// Whether no gate stands before the last of so many pods.
    pub fn are_open_to(&self, total: usize) -> bool {
        let mut steps = self.open.iter().chain(self.promoted);
        steps.any(|step| step.takes_all(total))
    }

    pub fn first_is_open(&self) -> bool {
        self.open.len() > 1 || !self.promoted.is_empty()
    }
}
