//! One Rollout's worker: when to plan, what to store first, and when to list again.
//!
//! A time that is a [`Duration`] is the process's uptime, which no change of the wall clock moves.

use std::collections::{BTreeSet, VecDeque};
use std::sync::Arc;
use std::time::Duration;

use jiff::Timestamp;
use tranche_api::{Notice, Release, Rollout, Status, Turn};

use super::answers::Answers;
use super::assignment::Assignment;
use super::backoff::{self, ActionBackoff, Backoff};
use super::cache::Change;
use super::caches::{Caches, Shared};
use super::command::{Command, Reply, Request};
use super::deferred_status::{DeferredStatus, Due};
use super::freshness::{Freshness, Lacking};
use super::optional_watches::{OptionalCaches, OptionalChange, OptionalWatch};
use super::rest::{self, Rest};
use crate::checks::answer::CheckAnswer;
use crate::decision::action::Action;
use crate::decision::merge::Plan;
use crate::decision::request_error::RequestError;
use crate::objects::{Pod, Revision, Workload};
use crate::plan;
use crate::view::input::{ConfigView, Installed, View, Webhooks};
use crate::view::predecessors::Predecessor;

/// The most actions in one pass. A larger batch takes several passes, so the worker still notices a pause or an abort.
pub const WRITES_PER_PASS: usize = 128;

/// The function that plans a pass.
pub type Planner = fn(&Rollout, &Status, View<'_>, Timestamp) -> Plan;

/// Tranche's own planner, [`plan::plan`].
pub const PLANNER: Planner = |rollout, status, view, now| plan::plan(rollout, status, &view, now);

/// The caller must deliver no change to a worker between the start of a pass and that pass's last command.
/// Each pass then sees one consistent view, and the replies to its writes are cached before the next pass.
pub struct Worker {
    planner: Planner,
    /// The newest version of the Rollout, whether from its watch or from the reply to one of our writes.
    rollout: Arc<Rollout>,
    rival: Option<String>,
    outgoing: Option<Arc<Rollout>>,
    /// False while the watch of the Rollouts is broken.
    assigned: bool,
    /// Whether we may watch this kind of workload at all.
    managed: bool,
    caches: Caches,
    optional: OptionalCaches,
    webhooks: Webhooks,
    installed: Installed,
    answers: Answers,
    predecessors: Vec<Predecessor>,
    /// The PodDisruptionBudgets under which the last plan was replacing pods.
    budgets_in_use: Vec<String>,
    /// The selector of the pod and revision watches. `None` makes the next pass list both again.
    selector: Option<String>,
    freshness: Freshness,
    /// The hashes whose ReplicaSet names turned out to be taken.
    taken_hashes: Vec<String>,
    /// Whether a status write that changes a decision got no reply. If so, the next pass reads the Rollout again.
    status_in_doubt: bool,
    /// Whether a write to a route or a Service got no reply. If so, the next pass lists them again.
    routing_in_doubt: bool,
    /// The commands of the current pass that the caller has not yet taken.
    commands: VecDeque<Command>,
    deferred: DeferredStatus,
    pass_backoff: Backoff,
    action_backoff: ActionBackoff,
    /// Whether a request of the last pass failed as stale. Any new version of an object then causes a pass,
    /// even if no field that the planner reads has changed.
    outdated: bool,
    /// When the worker itself needs a pass, as for a change or a retry. `planned_wake` is when the last plan wants one.
    wake: Option<Duration>,
    planned_wake: Option<Duration>,
    rest: Rest,
    rest_until: Duration,
}

impl Worker {
    /// If the kind is `managed`, the caller lists and watches the workload by its name.
    pub fn new(rollout: Arc<Rollout>, managed: bool) -> Self {
        Self {
            planner: PLANNER,
            rollout,
            rival: None,
            outgoing: None,
            assigned: false,
            managed,
            caches: Caches::new(managed),
            optional: OptionalCaches::default(),
            webhooks: Webhooks::default(),
            installed: Installed::default(),
            answers: Answers::default(),
            predecessors: Vec::new(),
            budgets_in_use: Vec::new(),
            selector: None,
            freshness: Freshness::default(),
            taken_hashes: Vec::new(),
            status_in_doubt: false,
            routing_in_doubt: false,
            commands: VecDeque::new(),
            deferred: DeferredStatus::default(),
            pass_backoff: Backoff::up_to(backoff::LONGEST),
            action_backoff: ActionBackoff::default(),
            outdated: false,
            wake: None,
            planned_wake: None,
            rest: Rest::default(),
            rest_until: Duration::ZERO,
        }
    }

    /// Plans with `planner`. The simulation passes broken ones, to show that its checker notices.
    pub fn planning_with(self, planner: Planner) -> Self {
        Self { planner, ..self }
    }

    /// Sets whether the chart lets the controller stage config for a Rollout that asks for it.
    pub fn staging_config(mut self, installed: bool) -> Self {
        self.optional.stages_config = installed;
        self
    }

    /// Sets whether the chart lets the controller route traffic for a Rollout that asks for it.
    pub fn routing_traffic(mut self, installed: bool) -> Self {
        self.optional.routes_traffic = installed;
        self
    }

    /// Sets the installed webhooks: each one's name, and whether it applies to a Rollout that has no `spec.notify`.
    pub fn notifying(mut self, webhooks: impl IntoIterator<Item = (String, bool)>) -> Self {
        self.webhooks.installed = webhooks.into_iter().collect();
        self
    }

    /// Sets what the installation lets checks, pre-flight and staging use.
    pub fn with(mut self, installed: Installed) -> Self {
        self.optional.stages_secrets = installed.secrets;
        Self { installed, ..self }
    }

    /// Records why the PolicyServer's service account is the wrong one, or `None` if it is the right one.
    pub fn policy_account_changed(&mut self, wrong: Option<String>) {
        self.installed.wrong_policy_account = wrong;
        self.notify();
    }

    /// Records the Rollouts that must release before this one. With no hold, only a fault in their order matters, and a long
    /// chain takes no memory. So the caller passes them again before each pass.
    pub fn follow(&mut self, mut predecessors: Vec<Predecessor>) {
        if !self.needs_predecessors() {
            predecessors = Vec::from_iter(predecessors.into_iter().find(Predecessor::is_a_fault));
            predecessors.shrink_to_fit();
        }
        if std::mem::replace(&mut self.predecessors, predecessors) != self.predecessors {
            self.notify();
        }
    }

    /// Whether a predecessor's standing can matter. If not, only a fault in the order can.
    pub fn needs_predecessors(&self) -> bool {
        self.workload().is_some_and(|it| it.hold.is_some())
    }

    pub fn answered(&mut self, answer: CheckAnswer) {
        let news = self.answers.take_in(answer);
        self.wake_for(news);
    }

    /// The PodDisruptionBudgets that other releases have to leave alone for now.
    pub fn budgets_in_use(&self) -> &[String] {
        &self.budgets_in_use
    }

    /// The oldest notice still to be sent to this webhook. A notice is sent only once it is in the stored status.
    pub fn next_notice(&self, webhook: &str) -> Option<&Notice> {
        self.rollout.status.notices.iter().find(|notice| {
            notice.to.iter().any(|name| name == webhook)
                && !self
                    .webhooks
                    .done
                    .contains(&(notice.id.clone(), webhook.into()))
        })
    }

    /// Records that the notice was delivered to the webhook, or that delivery was given up.
    pub fn notice_done(&mut self, id: String, webhook: String) {
        let (done, stored) = (&mut self.webhooks.done, &self.rollout.status.notices);
        done.retain(|(id, _)| stored.iter().any(|notice| notice.id == *id));
        done.insert((id, webhook));
        self.notify();
    }

    pub fn rollout(&self) -> &Arc<Rollout> {
        &self.rollout
    }

    /// The status of the last plan, whether or not it has been stored yet.
    pub fn planned_status(&self) -> &Status {
        self.deferred.status().unwrap_or(&self.rollout.status)
    }

    /// The status that the current pass is about to store, or else the status of the last plan.
    pub fn intended_status(&self) -> &Status {
        let to_store = self.commands.iter().find_map(|command| match command {
            Command::Send(requests) if let [Request::StoreStatus(status)] = &requests[..] => {
                Some(&**status)
            }
            _ => None,
        });
        to_store.unwrap_or(self.planned_status())
    }

    pub fn workload(&self) -> Option<&Workload> {
        self.caches.workload()
    }

    /// Whether a change to a node should cause a pass.
    pub fn follows_nodes(&self) -> bool {
        self.managed && self.rollout.spec.workload_ref.kind.has_a_pod_per_node()
    }

    /// Whether a `FailedCreate` event, which tells why a pod could not be created, should cause a pass.
    pub fn follows_refusals(&self) -> bool {
        self.rollout.status.release.is_some()
    }

    /// Whether a change to the cluster's freeze or limits should cause a pass.
    pub fn follows_rules(&self) -> bool {
        self.planned_status().release.is_some()
    }

    /// Whether a place that comes free in a queue, or the deletion of another DaemonSet, should cause a pass.
    pub fn follows_releases(&self) -> bool {
        let status = self.planned_status();
        let is_queued = status
            .release
            .iter()
            .any(|it| it.turn == Some(Turn::Queued));
        is_queued
            || self.follows_nodes() && status.last_release.is_none() && status.replaced.is_none()
    }

    /// Whether the policy is to be probed.
    pub fn probes(&self) -> bool {
        self.workload()
            .is_some_and(|workload| workload.label.is_some())
            && !self.rollout.spec.disabled
    }

    /// Takes in the Rollout as its watch has it, or `None` while that watch is broken.
    pub fn assign(&mut self, assignment: Option<Assignment>) {
        self.assigned = assignment.is_some();
        if let Some(Assignment {
            rollout,
            rival,
            outgoing,
        }) = assignment
        {
            self.outgoing = outgoing;
            // Another Rollout has gained or lost the workload. List again, as our watches may not yet show
            // what the previous Rollout did.
            if std::mem::replace(&mut self.rival, rival) != self.rival {
                self.selector = None;
            }
            self.learn(Reply::Rollout(rollout));
        }
        self.notify();
    }

    pub fn workload_changed(&mut self, change: Change<Workload>) {
        let news = self.caches.workload.apply(change);
        self.wake_for(news);
    }

    pub fn revision_changed(&mut self, change: Change<Revision>) {
        let news = self.caches.revision_changed(change);
        self.wake_for(news);
    }

    pub fn pod_changed(&mut self, change: Change<Pod>) {
        let news = self.caches.pod_changed(change);
        self.wake_for(news);
    }

    pub fn optional_changed(&mut self, watch: &OptionalWatch, change: OptionalChange) {
        let news = self.optional.apply(watch, change);
        self.wake_for(news);
    }

    /// Something in [`Shared`] has changed.
    pub fn notify(&mut self) {
        self.wake_at(Duration::ZERO);
    }

    /// When the next pass is due, if nothing changes before then.
    pub fn next_pass(&self) -> Option<Duration> {
        let wake = self.wake.into_iter().chain(self.planned_wake).min()?;
        Some(wake.max(self.rest_until))
    }

    /// Whether the worker has a change to plan on, a write to retry, or a deferred status to store.
    pub fn has_work_left(&self) -> bool {
        self.wake.is_some()
    }

    /// Records how long planning took. Slow planning, as on a large fleet, delays the next pass by up to 200 ms.
    pub fn rest_after(&mut self, planning: Duration, now: Duration) {
        self.rest_until = self.rest_until.max(now + self.rest.after(planning));
    }

    /// What a pass would decide, unless a cache is not synced.
    pub fn plan(&self, shared: Shared<'_>, clock: Timestamp, now: Duration) -> Option<Plan> {
        let config = self.optional.config(
            &self.optional_watches(),
            &self.rollout.spec.workload_ref,
            self.workload(),
            &self.caches.pods.store,
            now,
        );
        let stored = &self.rollout.status;
        let goes_back = |release: &Release| {
            release.rollback
                || stored
                    .failed_revisions
                    .iter()
                    .any(|it| it.revision == release.revision)
        };
        if matches!(config, ConfigView::Listing) && !stored.release.as_ref().is_some_and(goes_back)
        {
            return None;
        }
        let view = View {
            config,
            rival: self.rival.as_deref(),
            outgoing: self.outgoing.as_deref(),
            unmanaged: !self.managed,
            last_error: self.action_backoff.last_error(),
            fresh: self.freshness.holds(now),
            taken_hashes: &self.taken_hashes,
            webhooks: Some(&self.webhooks),
            installed: Some(&self.installed),
            answers: self.answers.all(),
            job_was_refused: self.answers.job_was_refused,
            predecessors: &self.predecessors,
            network: self.optional.network(),
            disruption_budgets: self.optional.disruption_budgets(),
            ..self
                .caches
                .view(&self.rollout, shared, self.follows_nodes())?
        };
        let status = self.planned_status();
        Some((self.planner)(&self.rollout, status, view, clock))
    }

    /// Queues the commands of one pass, and says whether they come from a plan.
    pub fn begin_pass(&mut self, shared: Shared<'_>, clock: Timestamp, now: Duration) -> bool {
        (self.wake, self.planned_wake) = (None, None);
        let claimed = self.rollout.has_finalizer();
        if !self.assigned || !claimed && self.rollout.metadata.deletion_timestamp.is_some() {
            return false;
        }
        if !claimed && self.rival.is_none() {
            self.send(vec![Request::AddFinalizer]);
            return false;
        }
        if self.status_in_doubt {
            self.send(vec![Request::ReadRollout]);
            return false;
        }
        self.answers.job_was_refused &= self.rollout.status.release.is_some();
        let selector = self.wanted_selector();
        if self.selector.as_ref() != Some(&selector) {
            self.list(selector.clone(), now);
        }
        let watches = self.optional_watches();
        if std::mem::take(&mut self.routing_in_doubt) {
            let mut others = watches.clone();
            others.retain(|watch| !matches!(watch, OptionalWatch::Network(_)));
            self.follow_only(others, now);
        }
        self.follow_only(watches, now);
        if let Some(due) = self.optional.overdue_at.filter(|due| *due > now) {
            self.wake_at(due);
        }
        let lacking = self.freshness.compare(&self.caches, now);
        if let Some(Lacking::WholeList) = lacking {
            self.list(selector, now);
            return false;
        }
        let Some(plan) = self.plan(shared, clock, now) else {
            return false;
        };
        if let Some(Lacking::Changes(until)) = lacking.filter(|_| plan.needs_fresh_view) {
            self.wake_at(until);
            return false;
        }
        self.freshness.planned(plan.needs_fresh_view, now);
        if plan.needs_fresh_view {
            match self.is_watched(&selector) {
                true => self.send(vec![Request::ListVersions(selector)]),
                false => self.list(selector, now),
            }
            return false;
        }
        if let Some(wake) = plan.wake {
            let delay = Duration::try_from(wake.duration_since(clock)).unwrap_or_default();
            self.planned_wake = Some(now.saturating_add(delay));
        }
        match self
            .deferred
            .due(&self.rollout.status, plan.status, shared.status_writes, now)
        {
            Due::Now(status) => self.send(vec![Request::StoreStatus(status)]),
            Due::At(due) => self.wake_at(due),
            Due::Never => {}
        }
        if let Some(budgets) = plan.budgets_in_use {
            self.budgets_in_use = budgets;
        }
        self.commands.push_back(Command::Ask(plan.requests));
        if plan
            .events
            .iter()
            .any(|event| event.reason == "UnheldChange")
        {
            self.commands.push_back(Command::Probe);
        }
        if !plan.events.is_empty() {
            self.commands.push_back(Command::Announce(plan.events));
        }
        self.commands.extend(plan.logs.map(Command::SaveLogs));
        if !plan.actions.is_empty() && !plan.presumed_idle.is_empty() {
            self.send(
                plan.presumed_idle
                    .into_iter()
                    .map(Request::ConfirmIdle)
                    .collect(),
            );
        }
        self.queue(plan.actions, now);
        true
    }

    /// The next command of the current pass, or `None` once the pass is over.
    pub fn next_command(&mut self) -> Option<Command> {
        let command = self.commands.pop_front()?;
        if let Command::Ask(questions) = &command {
            self.answers.keep_for(questions);
        }
        Some(command)
    }

    /// Takes in what became of a request.
    pub fn complete(
        &mut self,
        request: &Request,
        outcome: Result<Reply, RequestError>,
        now: Duration,
    ) {
        let failure = match outcome {
            Ok(Reply::Versions { pods, revisions }) => {
                self.freshness.versions_listed(*pods, *revisions, now);
                None
            }
            outcome => outcome.map(|reply| self.learn(reply)).err(),
        };
        self.outdated |= failure == Some(RequestError::Stale);
        match (request, failure) {
            (Request::Perform(action), failure) => self.performed(action, failure, now),
            (Request::AddFinalizer, None) | (Request::ListVersions(_), _) => self.notify(),
            (Request::ReadRollout, None) => {
                self.status_in_doubt = false;
                self.notify();
            }
            (Request::StoreStatus(_), None) => self.deferred = DeferredStatus::default(),
            (Request::Confirm | Request::ConfirmIdle(_), None) => {}
            // The other workload is held or could not be read. Retry on a timer, because none of this
            // worker's watches need report the end of that hold.
            (Request::ConfirmIdle(_), Some(_)) => self.give_up_pass(now),
            (_, Some(RequestError::Stale)) => self.commands.clear(),
            // A failed write of only counts and wording is retried later, and the pass's actions still run.
            (Request::StoreStatus(status), Some(_))
                if !self.rollout.status.decides_differently(status) =>
            {
                let again = self.deferred.postpone(now);
                self.wake_at(again);
            }
            (Request::StoreStatus(_), Some(RequestError::Unknown(_))) => {
                self.status_in_doubt = true;
                self.give_up_pass(now);
            }
            (_, Some(_)) => self.give_up_pass(now),
        }
    }

    /// Ends a pass whose requests have had no answer, and may yet take effect.
    pub fn abandon_pass(&mut self, now: Duration) {
        (self.selector, self.status_in_doubt, self.routing_in_doubt) = (None, true, true);
        self.give_up_pass(now);
    }

    fn give_up_pass(&mut self, now: Duration) {
        self.commands.clear();
        self.rest_until = now + self.pass_backoff.extend(now);
        self.notify();
    }

    fn wake_for(&mut self, news: bool) {
        if news || self.outdated || self.freshness.awaits_changes() {
            self.notify();
        }
    }

    fn wake_at(&mut self, due: Duration) {
        self.wake = Some(self.wake.map_or(due, |wake| wake.min(due)));
    }

    fn send(&mut self, requests: Vec<Request>) {
        self.commands.push_back(Command::Send(requests));
    }

    /// The selector for pods and revisions. `status.selector` is preferred to the workload's own, because
    /// it still finds the pods after the workload is deleted.
    fn wanted_selector(&self) -> String {
        match (self.rollout.status.selector.as_str(), self.workload()) {
            ("", Some(workload)) => workload.selector.to_string(),
            (stored, _) => stored.to_owned(),
        }
    }

    fn optional_watches(&self) -> BTreeSet<OptionalWatch> {
        self.optional.wanted(
            &self.rollout,
            self.rival.is_none(),
            self.workload(),
            &self.caches.pods.store,
            &self.caches.revisions.store,
        )
    }

    fn follow_only(&mut self, watches: BTreeSet<OptionalWatch>, now: Duration) {
        if self.optional.follow(&watches, now) {
            self.commands.push_back(Command::Watch(watches));
        }
    }

    fn is_watched(&self, selector: &str) -> bool {
        self.managed && !selector.is_empty()
    }

    fn list(&mut self, selector: String, now: Duration) {
        self.freshness.whole_list_begun(now);
        if self.is_watched(&selector) {
            self.caches.pod_changed(Change::Init);
            self.caches.revision_changed(Change::Init);
            self.commands.push_back(Command::List(selector.clone()));
        }
        self.selector = Some(selector);
    }

    fn queue(&mut self, mut actions: Vec<Action>, now: Duration) {
        self.outdated = false;
        if let Some(wake) = self.action_backoff.filter(&mut actions, now) {
            self.wake_at(wake);
        }
        actions.truncate(WRITES_PER_PASS);
        // Deleting a snapshot also needs the workload confirmed. If the reply to a stamp was lost, the live
        // template may name a snapshot that looks unused in the cache.
        let rests_on_template =
            |action: &Action| action.moves_pods() || matches!(action, Action::DeleteSnapshot(_));
        if self.workload().is_some() && actions.iter().any(rests_on_template) {
            self.send(vec![Request::Confirm]);
        }
        let perform = |action| Request::Perform(Box::new(action));
        let (on_pods, in_order): (Vec<_>, Vec<_>) = actions
            .into_iter()
            .partition(|action| action.pod().is_some());
        if !on_pods.is_empty() {
            self.send(on_pods.into_iter().map(perform).collect());
        }
        for action in in_order {
            self.send(vec![perform(action)]);
        }
    }

    fn performed(&mut self, action: &Action, failure: Option<RequestError>, now: Duration) {
        // Drop the rest of the pass if a write to a ReplicaSet fails. Shrinking the next ReplicaSet may be
        // safe only if this one has grown.
        if failure.is_some() && action.moves_pods() && action.pod().is_none() {
            self.commands.clear();
        }
        if failure.is_none() {
            self.action_backoff.note_written(action, now);
        }
        match (&failure, action) {
            // The deleted object's watch will report the deletion, which causes the next pass.
            (None, Action::DeleteSnapshot(_) | Action::DeleteRevision(_)) => return,
            // So will the watch of the nodes.
            (None, Action::Cordon(..) | Action::Uncordon(..)) => return,
            (None, Action::Route(write)) if write.is_deletion() => return,
            (Some(RequestError::Stale), _) => return,
            (Some(RequestError::Unknown(_)), _) if action.moves_pods() => self.selector = None,
            (Some(RequestError::Unknown(_)), Action::Route(_)) => self.routing_in_doubt = true,
            // The ReplicaSet that has the name may be one that we created, so list again to find out.
            (Some(RequestError::NameTaken), Action::Record(hash)) => {
                self.taken_hashes.push(hash.clone());
                self.selector = None;
            }
            (None, Action::Resize(_)) => {
                let rest = rest::after_resize(&self.caches.revisions.store);
                self.rest_until = self.rest_until.max(now + rest);
            }
            (None, Action::Label)
            | (
                Some(_),
                Action::Restore
                | Action::Stamp(_)
                | Action::PutBack(..)
                | Action::ReplaceUnstaged(_)
                | Action::Withdraw(_),
            ) => self.commands.push_back(Command::Probe),
            _ => {}
        }
        self.action_backoff.note(action, failure, now);
        self.notify();
    }

    fn learn(&mut self, reply: Reply) {
        match reply {
            Reply::Pod(pod) => self.caches.pods.store.apply(*pod),
            Reply::Revision(revision) => self.caches.revisions.store.apply(revision.abridged()),
            Reply::Workload(workload) => self.caches.workload.store.apply(*workload),
            Reply::Snapshot(snapshot) => self.optional_changed(
                &OptionalWatch::Snapshots(snapshot.kind),
                OptionalChange::ConfigMap(Change::Apply(snapshot)),
            ),
            Reply::Network(watch, object) => self.optional_changed(
                &OptionalWatch::Network(watch),
                OptionalChange::Network(Change::Apply(*object)),
            ),
            // A different UID means that the Rollout was deleted and created again. The new one has its own worker.
            Reply::Rollout(rollout) if rollout.metadata.uid != self.rollout.metadata.uid => {
                self.assigned = false
            }
            Reply::Rollout(rollout)
                if rollout.metadata.resource_version > self.rollout.metadata.resource_version =>
            {
                if rollout.metadata.generation != self.rollout.metadata.generation {
                    self.action_backoff = ActionBackoff::default();
                    self.commands.push_back(Command::Probe);
                }
                // Drop the deferred status. The new stored status may be later, from a write whose reply was lost.
                if rollout.status != self.rollout.status {
                    self.deferred = DeferredStatus::default();
                }
                self.rollout = rollout;
            }
            // The watch's copy is shared with the supervisor, so taking it frees the reply to our own write.
            Reply::Rollout(rollout)
                if rollout.metadata.resource_version == self.rollout.metadata.resource_version =>
            {
                self.rollout = rollout
            }
            Reply::Rollout(_) | Reply::Confirmed | Reply::Versions { .. } => {}
        }
    }
}
