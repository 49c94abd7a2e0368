//! The Rollouts that a steering verb is for.

use std::fmt;
use std::process::ExitCode;

use anyhow::{Result, ensure};
use kube::api::ListParams;
use tranche_api::Rollout;

use crate::session::{Connection, Session};
use crate::terminal::{report, say};

#[derive(clap::Args)]
#[group(required = true, multiple = false)]
pub struct Targets {
    /// The Rollouts' names
    #[arg(value_name = "NAME")]
    names: Vec<String>,
    /// The Rollouts with these labels
    #[arg(short = 'l', long, value_parser = clap::builder::NonEmptyStringValueParser::new())]
    selector: Option<String>,
    /// Every Rollout in the namespace
    #[arg(long)]
    all: bool,
}

/// A refusal because the verb has nothing to do. Among many Rollouts, that is no failure.
#[derive(Debug)]
pub struct NothingToDo(pub String);

impl fmt::Display for NothingToDo {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.0)
    }
}

impl Targets {
    /// Runs `verb` on each, whatever becomes of the others, and prints what it says.
    pub async fn each(
        &self,
        connection: &Connection,
        verb: impl AsyncFn(&Session, &str) -> Result<String>,
    ) -> Result<ExitCode> {
        let session = connection.open().await?;
        if let [name] = self.names.as_slice() {
            return say(&verb(&session, name).await?).map(|()| ExitCode::SUCCESS);
        }
        let (mut done, mut failed) = (false, false);
        for name in self.resolve(&session).await? {
            match verb(&session, &name).await {
                Ok(said) => {
                    done = true;
                    say(&format!("{name}: {said}"))?;
                }
                Err(error) if self.names.is_empty() && error.is::<NothingToDo>() => {
                    say(&format!("{name}: passed over: {error}"))?
                }
                Err(error) => {
                    failed = true;
                    report(&error.context(name));
                }
            }
        }
        Ok(if done && !failed {
            ExitCode::SUCCESS
        } else {
            ExitCode::FAILURE
        })
    }

    async fn resolve(&self, session: &Session) -> Result<Vec<String>> {
        if !self.names.is_empty() {
            return Ok(self.names.clone());
        }
        let selected = ListParams {
            label_selector: self.selector.clone(),
            ..ListParams::default()
        };
        let rollouts: Vec<Rollout> = session.rollouts().list(selected).await?;
        ensure!(
            !rollouts.is_empty(),
            "no Rollout is selected in namespace {}",
            session.namespace
        );
        Ok(rollouts
            .into_iter()
            .map(|rollout| rollout.metadata.name)
            .collect())
    }
}
