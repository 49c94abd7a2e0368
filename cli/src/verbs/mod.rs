//! One file per verb.

mod approve;
pub mod completion;
mod convert;
mod doctor;
mod freeze;
mod history;
mod init;
mod list;
mod logs;
mod pause;
mod plan;
mod promote;
mod release;
mod replacement;
mod restart;
mod retry;
mod status;
mod steering;
mod targets;
mod undo;
mod wait;

use std::process::ExitCode;

use anyhow::Result;

use self::targets::Targets;
use crate::session::Connection;

#[derive(Clone, Copy, PartialEq, Eq, clap::ValueEnum)]
enum Output {
    Text,
    Json,
}

#[derive(clap::Subcommand)]
pub enum Verb {
    /// Show where a release stands, and what it is waiting for
    Status(status::Args),
    /// Show the last lines that a failed release's containers printed
    Logs(logs::Args),
    /// List Rollouts, with what is broken and what each waits for
    List(list::Args),
    /// Wait until the workload's current template is released
    Wait(wait::Args),
    /// Show which nodes each step would take, changing nothing
    Plan(plan::Args),
    /// Print a Rollout for an existing workload, or a policy for the whole cluster
    Init(init::Args),
    /// Turn OpenKruise Rollouts into Tranche's, and name whatever has no equal. It needs no cluster
    Convert(convert::Args),
    /// Let the release go on from the step at which it waits
    Approve(approve::Args),
    /// Skip the remaining pauses and approvals of this release. A failure still stops it
    Promote(Targets),
    /// Stop the release where it is
    Pause(Targets),
    /// Let a paused release go on
    Resume(Targets),
    /// Stop every release in the cluster. Rollbacks go on
    Freeze(freeze::Args),
    /// Lift the freeze, or with a name let that Rollout's release through it
    Unfreeze(freeze::UnfreezeArgs),
    /// Try a revision that failed or was aborted again, by the same rules
    Recheck(Targets),
    /// Go on with a failed revision, and ignore the causes that failed it
    Retry(Targets),
    /// Replace every pod, in steps
    Restart(Targets),
    /// Give up the release in flight, roll back, and keep its template out
    Abort(Targets),
    /// Go back to an earlier revision
    Undo(undo::Args),
    /// List the workload's revisions and the last releases, or show what a revision changed
    History(history::Args),
    /// End the hold, and let Kubernetes roll the workload with no steps. KIND/NAME needs no Rollout
    Release(Targets),
    /// Check the installation, and print the fix for each fault
    Doctor,
    /// Print a shell's completion script for kubectl-tranche
    ///
    /// To complete `kubectl tranche` too, put a link to this program on PATH, named kubectl_complete-tranche
    Completion { shell: clap_complete::Shell },
}

impl Verb {
    pub async fn run(self, connection: &Connection) -> Result<ExitCode> {
        let session = async || connection.open().await;
        let session_for = async |name: &mut String| {
            let session = connection.open().await?;
            *name = session.resolve(name).await;
            anyhow::Ok(session)
        };
        match self {
            Self::Status(mut args) => status::run(&session_for(&mut args.name).await?, &args).await,
            Self::Logs(mut args) => logs::run(&session_for(&mut args.name).await?, &args).await,
            Self::List(args) => return list::run(connection, &args).await,
            Self::Wait(mut args) => {
                return wait::run(&session_for(&mut args.name).await?, &args).await;
            }
            Self::Plan(args) => plan::run(connection, &args).await,
            Self::Init(args) => init::run(connection, &args).await,
            Self::Freeze(args) => freeze::freeze(&session().await?, &args).await,
            Self::Unfreeze(args) => freeze::unfreeze(&session().await?, &args).await,
            Self::Convert(args) => return convert::run(&args),
            Self::Doctor => {
                return doctor::run(&session().await?, connection.namespace.as_deref()).await;
            }
            Self::Completion { shell } => completion::run(shell),
            Self::History(mut args) => {
                history::run(&session_for(&mut args.name).await?, &args).await
            }
            Self::Approve(args) => {
                return args
                    .targets
                    .each(connection, async |s, name| {
                        approve::run(s, name, args.revision.as_deref()).await
                    })
                    .await;
            }
            Self::Undo(args) => {
                return args
                    .targets
                    .each(connection, async |s, name| {
                        undo::run(s, name, args.to_revision).await
                    })
                    .await;
            }
            Self::Promote(targets) => return targets.each(connection, promote::run).await,
            Self::Pause(targets) => return targets.each(connection, pause::pause).await,
            Self::Resume(targets) => return targets.each(connection, pause::resume).await,
            Self::Recheck(targets) => return targets.each(connection, retry::recheck).await,
            Self::Retry(targets) => return targets.each(connection, retry::retry).await,
            Self::Restart(targets) => return targets.each(connection, restart::run).await,
            Self::Abort(targets) => return targets.each(connection, undo::abort).await,
            Self::Release(targets) => return targets.each(connection, release::run).await,
        }?;
        Ok(ExitCode::SUCCESS)
    }
}
