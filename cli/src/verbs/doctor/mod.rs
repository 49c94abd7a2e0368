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

use crate::session::{Session, is_status};
use crate::terminal::{explain, field, say};
use finding::{Finding, fault};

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
    report("CRD", installation::crd(session).await)?;
    report("controller", installation::controller(session).await)?;
    report("RBAC", installation::rbac(session).await)?;
    report("policy", workloads::policy(session, scope).await)?;
    report("PolicyServer", policy_account::check(session).await)?;
    report("PolicyServer", time_limit::check(session).await)?;
    report("webhooks", webhooks::after_the_policy(session, scope).await)?;
    report("CNI", cni::check(session, scope).await)?;
    report("holds", workloads::holds(session, scope).await)?;
    report("Rollouts", rollouts::check(session, scope).await)?;
    report("cordons", cordons::check(session, scope).await)?;
    report("coverage", coverage::check(session, scope).await)?;
    Ok(if healthy {
        ExitCode::SUCCESS
    } else {
        ExitCode::FAILURE
    })
}
