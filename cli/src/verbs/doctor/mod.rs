//! Checks an installation, and says how to fix each fault. It changes nothing.

mod access;
mod cni;
mod cordons;
mod coverage;
mod finding;
pub mod installation;
mod policy_account;
mod rollouts;
mod time_limit;
mod version;
mod webhooks;
mod workloads;

use std::process::ExitCode;

use anyhow::{Context, Result};
use futures::stream::FuturesOrdered;
use futures::{FutureExt, StreamExt};

use crate::session::{Session, is_status};
use crate::terminal::{explain, field, say};
use finding::{Finding, fault};
use rollouts::Rollouts;

/// How many requests one topic may have open.
const AT_ONCE: usize = 8;

/// `scope` is the namespace whose workloads to look at, or all of them.
pub async fn run(session: &Session, scope: Option<&str>) -> Result<ExitCode> {
    session
        .client
        .apiserver_version()
        .await
        .context("cannot reach the cluster")?;
    let mut healthy = true;
    let mut report = |topic: &str, findings: Result<Vec<Finding>>| {
        let unchecked = |error: anyhow::Error| {
            vec![match is_status(error.as_ref(), 403) {
                true => Finding::Unchecked(explain(&error)),
                false => fault(
                    format!("could not be checked: {}", explain(&error)),
                    "fix any fault above, and run this again",
                ),
            }]
        };
        findings
            .unwrap_or_else(unchecked)
            .iter()
            .try_for_each(|finding| match finding {
                Finding::Fine(what) => say(&field("ok", &format!("{topic}: {what}"))),
                Finding::Note(what) => say(&field("note", &format!("{topic}: {what}"))),
                Finding::Unchecked(why) => say(&field("unchecked", &format!("{topic}: {why}"))),
                Finding::Fault { what, fix } => {
                    healthy = false;
                    // Not wrapped, so that a command can be copied.
                    say(&format!(
                        "{}\n{:<11}{fix}",
                        field("FAULT", &format!("{topic}: {what}")),
                        "  fix"
                    ))
                }
            })
    };
    let rollouts = &Rollouts::new(session, scope);
    let topics = [
        ("CRD", installation::crd(session).boxed_local()),
        (
            "controller",
            installation::controller(session).boxed_local(),
        ),
        ("RBAC", installation::rbac(session).boxed_local()),
        ("policy", workloads::policy(session, rollouts).boxed_local()),
        ("PolicyServer", policy_account::check(session).boxed_local()),
        ("PolicyServer", time_limit::check(session).boxed_local()),
        (
            "webhooks",
            webhooks::after_the_policy(session, scope).boxed_local(),
        ),
        ("CNI", cni::check(session, scope).boxed_local()),
        (
            "holds",
            workloads::holds(session, scope, rollouts).boxed_local(),
        ),
        ("Rollouts", rollouts::check(rollouts).boxed_local()),
        ("cordons", cordons::check(session, scope).boxed_local()),
        (
            "coverage",
            coverage::check(session, scope, rollouts).boxed_local(),
        ),
    ];
    // All at once, as one of them waits for the Lease to be renewed.
    let mut checked = FuturesOrdered::from_iter(topics.map(async |(topic, it)| (topic, it.await)));
    while let Some((topic, findings)) = checked.next().await {
        report(topic, findings)?;
    }
    Ok(if healthy {
        ExitCode::SUCCESS
    } else {
        ExitCode::FAILURE
    })
}
