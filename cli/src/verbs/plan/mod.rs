//! What a release would do. It only reads.

mod config_effects;
mod inputs;
mod upgrade;

use std::path::PathBuf;

use anyhow::{Context, Result, ensure};
use serde_json::json;
use tranche_api::{Reason, Span, Window};
use tranche_planner::objects::{Pod, Shape, Store};
use tranche_planner::release::forecast::{self, Forecast, StepForecast};
use tranche_planner::report::cautions;
use tranche_planner::view::build::{self, MOST_PODS, Objects};
use tranche_protocol::placement::Fit;

use self::inputs::Inputs;
use super::Output;
use crate::config;
use crate::session::Connection;
use crate::terminal::{field, say};

#[derive(clap::Args)]
pub struct Args {
    /// The Rollout's name
    #[arg(required_unless_present = "filename")]
    name: Option<String>,
    /// A file or folder with a Rollout, its workload, its config or Nodes; - is standard input. What the files lack is read from the cluster
    #[arg(short, long)]
    filename: Vec<PathBuf>,
    /// How long a new pod takes to become ready [default: as long as the running pods took, or 30s]
    #[arg(long)]
    startup: Option<Span>,
    /// json lists every node
    #[arg(short, long, default_value = "text")]
    output: Output,
}

const NAMED: usize = 10;
/// Stands for the revision of a change that has not been made yet.
const NEXT: &str = "next";

pub async fn run(connection: &Connection, args: &Args) -> Result<()> {
    let Inputs {
        rollout,
        mut workload,
        earlier,
        revisions,
        pods,
        nodes,
        critical_nodes,
        upgrade,
        mut warnings,
    } = Inputs::gather(connection, args).await?;
    if workload.shape == Shape::DaemonSet {
        // A file has no status, and a live one may be about another template.
        workload.desired = nodes
            .iter()
            .filter(|node| workload.placement.fit(*node) == Fit::Wanted)
            .count();
    }
    ensure!(
        workload.desired <= MOST_PODS,
        "the workload wants {} pods, and the limit is {MOST_PODS}",
        workload.desired
    );
    // A workload that is only in a file is planned as if it ran everywhere.
    let stand_in = Pod {
        revision: rollout.status.stable_revision.clone().unwrap_or_default(),
        ready_since: Some(jiff::Timestamp::UNIX_EPOCH),
        ..Pod::default()
    };
    let objects = Objects {
        workload: Some(&workload),
        revisions: &revisions,
        pods: &pods,
        nodes: &nodes,
    };
    let mut fleet = build::view(&rollout, objects)
        .fleet
        .context("the workload is being deleted")?;
    fleet.critical_nodes = &critical_nodes;
    let in_flight = fleet
        .target
        .filter(|_| workload.hold.is_some())
        .map(|target| target.hash.as_str());
    if in_flight.is_none() {
        fleet
            .slots
            .iter_mut()
            .filter(|slot| slot.wanted && slot.running().next().is_none())
            .for_each(|slot| slot.pods = vec![&stand_in]);
    }
    let template = workload.template.to_value()?;
    let is_put_off = rollout.status.reason_of("ConfigStaged") == Some(Reason::AwaitingRelease);
    warnings.extend(
        rollout
            .status
            .condition("ConfigStaged")
            .filter(|_| is_put_off)
            .map(|it| it.message.clone()),
    );
    let staged = config::staged(&rollout, &workload)
        .into_keys()
        .filter(|_| config::is_staged(&rollout) || is_put_off);
    let staged: Vec<_> = staged.collect();
    let earlier = earlier.map(|template| template.to_value()).transpose()?;
    warnings.extend(cautions::of_release(
        &rollout,
        &fleet,
        earlier.as_ref(),
        &template,
        &staged,
    ));
    let Forecast {
        mut steps,
        left_out,
    } = forecast::forecast(&rollout, &fleet, in_flight.unwrap_or(NEXT));
    if !fleet.can_be_staged() {
        steps.clear();
    }
    let startup = args
        .startup
        .or_else(|| typical_startup(&pods))
        .unwrap_or(Span::seconds(30));
    let seconds = |leg: &StepForecast| {
        let rounds = leg.takes.len().div_ceil(leg.at_once.max(1)) as u64;
        rounds
            .saturating_mul(startup.seconds.saturating_add(workload.min_ready.seconds))
            .saturating_add(leg.step.soak().unwrap_or_default().seconds)
    };
    let duration = Span::seconds(steps.iter().map(seconds).fold(0, u64::saturating_add));
    let approvals = steps.iter().filter(|leg| leg.needs_approval).count();
    let subject = &rollout.spec.workload_ref;
    let now = jiff::Timestamp::now();
    let window = Window::next(&rollout.spec.strategy.windows, now)?;
    // A ReplicaSet picks its own pods.
    let names = |leg: &StepForecast| {
        if !fleet.chooses_slots() {
            Vec::new()
        } else {
            leg.takes.clone()
        }
    };
    if args.output == Output::Json {
        let step = |leg: &StepForecast| json!({"step": leg.number, "replicas": leg.step.replicas, "count": leg.takes.len(), "takes": names(leg), "atOnce": leg.at_once, "needsApproval": leg.needs_approval, "seconds": seconds(leg)});
        let steps: Vec<_> = steps.iter().map(step).collect();
        return say(&format!(
            "{:#}",
            json!({"workloadRef": subject, "steps": steps, "leftOut": left_out, "seconds": duration.seconds, "nextWindow": window, "warnings": warnings, "upgrade": upgrade})
        ));
    }
    let what = in_flight.map_or("the next change".into(), |revision| {
        format!("the rest of revision {revision}")
    });
    let mut lines = vec![field("Workload", &format!("{subject}: {what}"))];
    lines.extend(upgrade.iter().flat_map(|upgrade| upgrade.lines()));
    for leg in &steps {
        lines.push(field(&format!("Step {}", leg.number), &describe(leg)));
        lines.extend(some(&names(leg)).map(|names| field("", &names)));
    }
    lines.extend(some(&left_out).map(|names| field("Left out", &names)));
    lines.push(field(
        "Duration",
        &format!("about {duration} and {approvals} approval(s), if a pod is ready in {startup}"),
    ));
    lines.extend(window.map(|open| match open.contains(&now) {
        true => field("Window", &format!("open until {}", open.end)),
        false => field(
            "Window",
            &format!("the next opens at {}, until {}", open.start, open.end),
        ),
    }));
    lines.extend(warnings.iter().map(|warning| field("Warning", warning)));
    say(&lines.join("\n"))
}

fn describe(leg: &StepForecast) -> String {
    let scope = leg
        .step
        .node_selector
        .as_ref()
        .map(|selector| format!(" of {selector}"))
        .unwrap_or_default();
    let traffic = leg
        .step
        .traffic
        .map(|share| format!(", with {share} of the traffic"))
        .unwrap_or_default();
    let matches = if leg.step.matches().is_empty() {
        ""
    } else {
        ", with the matching requests"
    };
    let gate = match leg.step.soak() {
        _ if leg.needs_approval => "; then approval".into(),
        Some(soak) => format!("; then {soak}"),
        None => String::new(),
    };
    format!(
        "up to {}{scope}: {} more pod(s), {} at a time{matches}{traffic}{gate}",
        leg.step.replicas,
        leg.takes.len(),
        leg.at_once
    )
}

fn some(names: &[String]) -> Option<String> {
    let (named, rest) = names.split_at(names.len().min(NAMED));
    let more = if rest.is_empty() {
        String::new()
    } else {
        format!(" and {} more", rest.len())
    };
    (!named.is_empty()).then(|| named.join(", ") + &more)
}

/// The median time from creation to ready.
fn typical_startup(pods: &Store<Pod>) -> Option<Span> {
    let mut startups: Vec<_> = pods
        .iter()
        .filter(|pod| pod.restarts == 0)
        .filter_map(|pod| Some(Span::between(pod.created, pod.ready_since?)))
        .collect();
    startups.sort();
    startups
        .get(startups.len() / 2)
        .map(|median| (*median).max(Span::seconds(1)))
}
