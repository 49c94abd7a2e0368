use std::process::ExitCode;
use std::time::Duration;

use anyhow::{Context, Result, anyhow};
use futures::future::join_all;
use jiff::Timestamp;
use kube::api::ListParams;
use serde::Deserialize;
use serde_json::Value;
use tranche_api::{Freeze, Overview, Rollout, Unprotected};

use super::Output;
use crate::session::{Connection, Session, is_status};
use crate::terminal::{age, plain, report, say, table};
use crate::{coverage, freshness};

/// How long one of several clusters may keep the others' rows from being printed.
const LONGEST_WAIT: Duration = Duration::from_secs(20);

#[derive(clap::Args)]
pub struct Args {
    /// List the Rollouts of every namespace, and each DaemonSet that has none
    #[arg(short = 'A', long)]
    all_namespaces: bool,
    /// List the Rollouts of every context in the kubeconfig
    #[arg(long, conflicts_with = "contexts")]
    all_contexts: bool,
    /// Print a table, or the Rollouts themselves
    #[arg(short, long, default_value = "text")]
    output: Output,
}

/// One cluster's Rollouts.
struct Listing {
    /// The cluster's context, if several were asked for.
    context: Option<String>,
    namespace: String,
    objects: Vec<Value>,
    is_leaderless: bool,
    /// With `-A`, the DaemonSets that have no Rollout.
    unprotected: Vec<Unprotected>,
    freeze: Option<Freeze>,
}

pub async fn run(connection: &Connection, args: &Args) -> Result<ExitCode> {
    let contexts = match args.all_contexts {
        true => connection.all_contexts()?,
        false => connection.contexts.clone(),
    };
    if contexts.len() <= 1 && !args.all_contexts {
        return print(vec![list(connection, args, None).await?], args).map(|()| ExitCode::SUCCESS);
    }
    let lists = contexts.iter().map(async |context| {
        let connection = connection.to(context);
        let listed =
            tokio::time::timeout(LONGEST_WAIT, list(&connection, args, Some(context))).await;
        listed
            .context("it did not answer")
            .flatten()
            .with_context(|| format!("context {context}"))
    });
    let (listed, failed): (Vec<_>, Vec<_>) =
        join_all(lists).await.into_iter().partition(Result::is_ok);
    if !listed.is_empty() {
        print(listed.into_iter().flatten().collect(), args)?;
    }
    failed
        .iter()
        .filter_map(|it| it.as_ref().err())
        .for_each(report);
    Ok(ExitCode::from(u8::from(!failed.is_empty())))
}

async fn list(connection: &Connection, args: &Args, context: Option<&String>) -> Result<Listing> {
    let session = connection.open().await?;
    let rollouts = session.rollouts_in((!args.all_namespaces).then_some(&session.namespace));
    let (objects, is_leaderless, freezes) = tokio::join!(
        rollouts.list(ListParams::default()),
        freshness::is_leaderless(&session),
        session.cluster_wide(Freeze::KIND)
    );
    let objects: Vec<Value> = objects.map_err(|error| match is_status(&error, 404) {
        true => {
            anyhow!("Tranche is not installed in this cluster: it has no CRD rollouts.tranche.dev")
        }
        false => error.into(),
    })?;
    let unprotected = match args.all_namespaces && args.output == Output::Text {
        true => without_a_rollout(&session, &objects).await?,
        false => Vec::new(),
    };
    Ok(Listing {
        context: context.cloned(),
        objects,
        unprotected,
        freeze: freezes?.pop(),
        namespace: session.namespace,
        is_leaderless,
    })
}

/// A DaemonSet that has a Rollout has a row already, which says if it is not protected.
async fn without_a_rollout(session: &Session, objects: &[Value]) -> Result<Vec<Unprotected>> {
    let rollouts = objects
        .iter()
        .map(Rollout::deserialize)
        .collect::<Result<Vec<_>, _>>()?;
    let mut unprotected = match coverage::unprotected(session, None, &rollouts).await {
        Err(error) if is_status(error.as_ref(), 403) => Vec::new(),
        listed => listed?,
    };
    let named = coverage::named_by(&rollouts);
    unprotected.retain(|it| !named.contains(&(it.kind, &*it.namespace, &*it.name)));
    Ok(unprotected)
}

fn print(listings: Vec<Listing>, args: &Args) -> Result<()> {
    if args.output == Output::Json {
        let objects = listings.into_iter().flat_map(
            |Listing {
                 context,
                 mut objects,
                 ..
             }| {
                if let Some(context) = context {
                    objects
                        .iter_mut()
                        .for_each(|it| it["context"] = context.as_str().into());
                }
                objects
            },
        );
        return say(&format!("{:#}", Value::from_iter(objects)));
    }
    let is_of_several = listings.iter().any(|it| it.context.is_some());
    let mut rows = vec![Vec::from_iter(
        (is_of_several.then_some("CONTEXT").into_iter())
            .chain(args.all_namespaces.then_some("NAMESPACE"))
            .chain([
                "NAME", "WORKLOAD", "STATE", "SINCE", "READY", "UPDATED", "STEP", "NOTES",
            ])
            .map(String::from),
    )];
    for listing in &listings {
        for object in &listing.objects {
            let rollout = Rollout::deserialize(object)?;
            let place = listing
                .context
                .iter()
                .chain(args.all_namespaces.then_some(&rollout.metadata.namespace));
            rows.push(
                place
                    .cloned()
                    .chain(cells(&rollout, listing.is_leaderless, Timestamp::now()))
                    .collect(),
            );
        }
        for it in &listing.unprotected {
            let (workload, state) = (
                format!("{}/{}", it.kind.name(), it.name),
                format!("Unprotected:{:?}", it.reason),
            );
            let note = it
                .message
                .split(". ")
                .next()
                .unwrap_or_default()
                .trim_end_matches('.');
            let cells = [
                &it.namespace,
                "-",
                &workload,
                &state,
                "-",
                "-",
                "-",
                "-",
                note,
            ];
            rows.push(
                listing
                    .context
                    .iter()
                    .cloned()
                    .chain(cells.map(String::from))
                    .collect(),
            );
        }
        if let Some(freeze) = &listing.freeze {
            let cluster = listing.context.as_deref().unwrap_or("The cluster");
            eprintln!(
                "{}",
                plain(&format!("{cluster} is frozen{}.", freeze.spec.order))
            );
        }
    }
    match (rows.len(), listings.as_slice()) {
        (2.., _) => return say(&table(&rows)?),
        (_, [only]) if !args.all_namespaces => {
            eprintln!("No Rollouts in namespace {}.", only.namespace)
        }
        _ => eprintln!("No Rollouts."),
    }
    Ok(())
}

fn cells(rollout: &Rollout, is_leaderless: bool, now: Timestamp) -> [String; 8] {
    let Rollout {
        metadata,
        spec,
        status,
    } = rollout;
    let overview = Overview::of(spec, status, now).unwrap_or_default();
    let is_stale = freshness::staleness(rollout, None, is_leaderless).is_some();
    let notes = [
        if is_stale { "the status is stale" } else { "" },
        &overview.notes,
        if rollout.is_promoted() {
            "promoted"
        } else {
            ""
        },
    ];
    let release = status.release.as_ref().filter(|it| !it.rollback);
    // A controller that stores no overview counts no ready pods either.
    let stored = status.overview.as_ref();
    let since = stored.and(overview.since);
    let cells = [
        metadata.name.clone(),
        format!(
            "{}/{}",
            spec.workload_ref.kind.name(),
            spec.workload_ref.name
        ),
        overview.state.clone(),
        since.map(|since| age(since, now)).unwrap_or_default(),
        stored
            .map(|_| format!("{}/{}", status.ready_replicas, status.replicas))
            .unwrap_or_default(),
        format!("{}/{}", status.updated_replicas, status.replicas),
        release
            .map(|it| format!("{}/{}", it.step, it.steps))
            .unwrap_or_default(),
        Vec::from_iter(notes.into_iter().filter(|it| !it.is_empty())).join("; "),
    ];
    cells.map(|cell| if cell.is_empty() { "-".into() } else { cell })
}
