//! The Rollouts that a steering verb is for.

use std::fmt;
use std::process::ExitCode;

use anyhow::{Result, ensure};
use kube::api::ListParams;
use tranche_api::Rollout;

use crate::session::{Connection, Session};
use crate::terminal::{pasteable, report, say};

#[derive(clap::Args)]
#[group(skip)]
#[command(group = clap::ArgGroup::new("targets").required(true).args(["names", "selector", "all"]))]
pub struct Targets {
    /// The Rollouts' names
    #[arg(value_name = "NAME")]
    names: Vec<String>,
    /// The Rollouts with these labels
    #[arg(short = 'l', long, value_parser = clap::builder::NonEmptyStringValueParser::new())]
    selector: Option<String>,
    /// Every Rollout in the namespace, or with -A in the cluster
    #[arg(long)]
    all: bool,
    /// Look in every namespace
    #[arg(short = 'A', long)]
    all_namespaces: bool,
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
        ensure!(
            !self.all_namespaces || connection.namespace.is_none(),
            "give either -A or -n, as -A reaches every namespace"
        );
        let session = connection.open().await?;
        if let ([name], false) = (self.names.as_slice(), self.all_namespaces) {
            return say(&pasteable(
                &verb(&session, &session.resolve(name).await).await?,
            ))
            .map(|()| ExitCode::SUCCESS);
        }
        let (mut done, mut failed) = (false, false);
        for (namespace, name) in self.resolve(&session).await? {
            let title = match self.all_namespaces {
                true => format!("{namespace}/{name}"),
                false => name.clone(),
            };
            match verb(&session.in_namespace(&namespace), &name).await {
                Ok(said) => {
                    done = true;
                    say(&format!("{title}: {}", pasteable(&said)))?;
                }
                Err(error)
                    if (self.names.is_empty() || self.all_namespaces)
                        && error.is::<NothingToDo>() =>
                {
                    say(&format!(
                        "{title}: passed over: {}",
                        pasteable(&error.to_string())
                    ))?
                }
                Err(error) => {
                    failed = true;
                    report(&error.context(title));
                }
            }
        }
        Ok(if done && !failed {
            ExitCode::SUCCESS
        } else {
            ExitCode::FAILURE
        })
    }

    /// Each Rollout's namespace and name.
    async fn resolve(&self, session: &Session) -> Result<Vec<(String, String)>> {
        if !self.names.is_empty() && !self.all_namespaces {
            let resolve =
                async |name: &String| (session.namespace.clone(), session.resolve(name).await);
            return Ok(futures::future::join_all(self.names.iter().map(resolve)).await);
        }
        let selected = ListParams {
            label_selector: self.selector.clone(),
            ..ListParams::default()
        };
        let scope = (!self.all_namespaces).then_some(session.namespace.as_str());
        let mut rollouts: Vec<Rollout> = session.rollouts_in(scope).list(selected).await?;
        let is_named = |it: &Rollout, name: &String| {
            it.metadata.name == *name || it.policy().is_some() && it.spec.workload_ref.name == *name
        };
        for name in &self.names {
            ensure!(
                rollouts.iter().any(|it| is_named(it, name)),
                "no namespace has a Rollout named {name}"
            );
        }
        rollouts
            .retain(|it| self.names.is_empty() || self.names.iter().any(|name| is_named(it, name)));
        ensure!(
            !rollouts.is_empty(),
            "no Rollout is selected in {}",
            scope.map_or("any namespace".into(), |it| format!("namespace {it}"))
        );
        Ok(rollouts
            .into_iter()
            .map(|it| (it.metadata.namespace, it.metadata.name))
            .collect())
    }
}
