//! What the controller's checks find. Pre-flight goes by the image, and Prometheus, a Job, an endpoint or a log by
//! [`Api::error_rate`]. Errors alone harm no other pod, and set no condition of a node.

use tranche_api::Figure;
use tranche_planner::checks::answer::{CheckAnswer, CheckResult};
use tranche_planner::checks::prometheus;
use tranche_planner::checks::request::{CheckKind, CheckRequest};

use super::api::Api;
use super::clock::{Second, timestamp};
use super::kubelet::NO_SUCH_IMAGE;
use super::manifest::Behaviour;

const LATENCY: Second = 1;
/// How old a new pod must be for a check that reads pods to judge it.
const MEASURING: Second = 20;

struct Asking {
    request: CheckRequest,
    due: Option<Second>,
    /// Whether asking again would only repeat a harmless answer, which would never let the world rest.
    dormant: bool,
}

#[derive(Default)]
pub(super) struct Asked(Vec<Asking>);

impl Asked {
    /// Makes these the requests that are asked.
    pub fn ask(&mut self, requests: Vec<CheckRequest>, now: Second) {
        let timed = |request: CheckRequest| {
            let known = self.0.iter().find(|it| it.request.round == request.round);
            let (due, dormant) =
                known.map_or((Some(now + LATENCY), false), |it| (it.due, it.dormant));
            Asking {
                request,
                due,
                dormant,
            }
        };
        self.0 = requests.into_iter().map(timed).collect();
    }

    /// The answers may have changed.
    pub fn stir(&mut self) {
        self.0.iter_mut().for_each(|it| it.dormant = false);
    }

    pub fn next_due(&self) -> Option<Second> {
        self.0
            .iter()
            .filter(|it| !it.dormant)
            .filter_map(|it| it.due)
            .min()
    }

    pub fn answers(&mut self, api: &mut Api, skew: Second) -> Vec<CheckAnswer> {
        let now = api.now;
        let answer = |Asking {
                          request,
                          due,
                          dormant,
                      }: &mut Asking| {
            *due = request.interval.map(|it| api.now + it.seconds as Second);
            let result = match &request.kind {
                CheckKind::Prometheus(measure) => {
                    *dormant = api.error_rate().is_none_or(|rate| rate == 0.0);
                    api.error_rate()
                        .map_or(CheckResult::Error("Prometheus is down".into()), |rate| {
                            prometheus::compare(measure, rate)
                        })
                }
                CheckKind::Drain(drain) => {
                    let result = api.tenants.drain(drain, api.now);
                    let waits_for_ever =
                        !drain.settings.cordons() && api.tenants.stays_on(&drain.node);
                    *dormant = result == CheckResult::Passed || waits_for_ever;
                    result
                }
                CheckKind::Preflight(preflight) => {
                    of_image(api, preflight.pod_spec["containers"][0]["image"].as_str())
                }
                CheckKind::OtherPods(comparison) if !api.other_pods.is_empty() => {
                    api.other_pods.compare(comparison, &api.pods, api.now)
                }
                CheckKind::OtherPods(_)
                | CheckKind::NodeConditions(_)
                | CheckKind::Rehearsal(_)
                | CheckKind::Detours(_) => {
                    *dormant = true;
                    CheckResult::Passed
                }
                CheckKind::Baseline(asked) => {
                    let pods = asked.pods.iter().filter(|_| api.error_rate().is_some());
                    CheckResult::Measured(
                        pods.map(|pod| (pod.slot.clone(), Figure::default()))
                            .collect(),
                    )
                }
                CheckKind::Readings(it)
                    if it
                        .new
                        .iter()
                        .all(|pod| timestamp(api.now - MEASURING) < pod.began) =>
                {
                    CheckResult::Measuring("it needs more readings".into())
                }
                CheckKind::Job(_) | CheckKind::Http(_) | CheckKind::Readings(_) => {
                    *dormant = api.error_rate().is_none_or(|rate| rate == 0.0);
                    match api.error_rate() {
                        None => CheckResult::Error("it is unreachable".into()),
                        Some(0.0) => CheckResult::Passed,
                        Some(_) => CheckResult::Failed("the new pods serve errors".into()),
                    }
                }
            };
            CheckAnswer {
                round: request.round.clone(),
                taken: timestamp(api.now + skew),
                result,
            }
        };
        let is_due = |it: &&mut Asking| !it.dormant && it.due.is_some_and(|due| due <= now);
        self.0.iter_mut().filter(is_due).map(answer).collect()
    }
}

fn of_image(api: &Api, image: Option<&str>) -> CheckResult {
    match image
        .and_then(|name| api.images.get(name))
        .map(|it| it.behaviour)
    {
        Some(Behaviour::NeverPulls) => CheckResult::Failed(NO_SUCH_IMAGE.into()),
        Some(Behaviour::Unschedulable) => CheckResult::Failed("the new pod would not fit".into()),
        _ => CheckResult::Passed,
    }
}
