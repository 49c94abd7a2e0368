mod releases;

use std::collections::BTreeSet;

use anyhow::{Context, Result};
use similar::TextDiff;
use tranche_api::{PastOutcome, Status};
use tranche_planner::objects::Revision;
use tranche_protocol::config_source::{ConfigKind, ConfigSource, is_secret};
use tranche_protocol::stamp::{self, Stamp};

use crate::config;
use crate::session::{Family, Session};
use crate::terminal::{say, table};

#[derive(clap::Args)]
pub struct Args {
    /// The Rollout's name
    pub name: String,
    /// Show how this revision differs from the one before it
    #[arg(long)]
    revision: Option<i64>,
}

pub async fn run(session: &Session, args: &Args) -> Result<()> {
    let rollout = session.rollout(&args.name).await?;
    let family = session.family(&rollout.spec.workload_ref).await?;
    match args.revision {
        Some(number) => say(&diff(session, &family, &rollout.status, number).await?),
        None => {
            let revisions = list(&family, &rollout.status)?;
            say(&format!("{revisions}\n{}", releases::list(&rollout.status)))
        }
    }
}

fn list(family: &Family, status: &Status) -> Result<String> {
    let mut revisions: Vec<_> = family.revisions.iter().collect();
    revisions.sort_by_key(|revision| revision.number);
    let mut rows = vec![
        [
            "REVISION",
            "HASH",
            "STATE",
            "PODS",
            "IMAGES",
            "CHANGE-CAUSE",
        ]
        .map(String::from)
        .to_vec(),
    ];
    let stages_config = revisions.iter().any(|revision| !revision.stamp.is_empty());
    rows[0].extend(stages_config.then(|| "CONFIG-CHANGED".into()));
    for revision in revisions {
        let state = match (
            status.stable_revision.as_ref() == Some(&revision.hash),
            revision.template == family.workload.template,
        ) {
            (true, true) => "stable,current",
            (true, false) => "stable",
            (false, true) => "current",
            (false, false) => match status.verdict_on(&revision.hash) {
                Some(verdict) if verdict.is_abort() => "aborted",
                Some(_) => "failed",
                None => "-",
            },
        };
        let pods = family
            .pods
            .iter()
            .filter(|pod| !pod.terminating && !pod.gated && pod.revision == revision.hash)
            .count();
        let cause = revision
            .change_cause
            .clone()
            .unwrap_or_else(|| "<none>".into());
        let mut row = vec![
            revision.number.to_string(),
            revision.hash.clone(),
            state.into(),
            pods.to_string(),
            revision.template.images().join(","),
            cause,
        ];
        let changed = replaced_by(revision, family, status).map(|before| {
            match (before.stamp.is_empty(), revision.stamp.is_empty()) {
                (true, false) => "(staging began)".into(),
                (false, true) => "(staging ended)".into(),
                _ => {
                    let keys = stamp::differences(&before.stamp, &revision.stamp);
                    let names = keys.iter().map(|key| {
                        if is_secret(key) {
                            key
                        } else {
                            ConfigSource::of(key).name()
                        }
                    });
                    Vec::from_iter(BTreeSet::from_iter(names)).join(",")
                }
            }
        });
        row.extend(stages_config.then(|| {
            changed
                .filter(|names| !names.is_empty())
                .unwrap_or("-".into())
        }));
        rows.push(row);
    }
    table(&rows)
}

pub fn numbered(family: &Family, number: i64) -> Result<&Revision> {
    let revision = family
        .revisions
        .iter()
        .find(|revision| revision.number == number);
    revision.with_context(|| format!("there is no revision {number}; the verb history lists them"))
}

/// The revision that `revision` was released in place of. The numbers alone do not tell, because a rollback gives the
/// stable revision a new one.
fn replaced_by<'a>(
    revision: &Revision,
    family: &'a Family,
    status: &Status,
) -> Option<&'a Revision> {
    // Oldest first: the revision, whether it was a rollback, and whether the fleet ended on it.
    let past = status.history.iter().rev().map(|it| {
        let ended_on_it = matches!(it.outcome, PastOutcome::Completed | PastOutcome::RolledBack);
        (&it.revision, it.rollback, ended_on_it)
    });
    let in_flight = status
        .release
        .iter()
        .map(|it| (&it.revision, it.rollback, false));
    let releases: Vec<_> = past.chain(in_flight).collect();
    let own = releases
        .iter()
        .rposition(|(hash, rollback, _)| **hash == revision.hash && !rollback);
    let (before, since) = releases.split_at(own.unwrap_or(0));
    let stable = before.iter().rfind(|(.., ended_on_it)| *ended_on_it);
    let ending = since
        .iter()
        .find(|(_, rollback, ended_on_it)| *rollback || *ended_on_it);
    let rolled_back_to = ending.filter(|(_, rollback, _)| *rollback && own.is_some());
    let others = || {
        family
            .revisions
            .iter()
            .filter(|it| it.hash != revision.hash)
    };
    let came_later = |it: &Revision| {
        since
            .iter()
            .any(|(hash, rollback, _)| **hash == it.hash && !rollback)
    };
    let earlier = || {
        others()
            .filter(|it| it.number < revision.number && !came_later(it))
            .max_by_key(|it| it.number)
    };
    stable
        .or(rolled_back_to)
        .and_then(|(hash, ..)| others().find(|it| it.hash == **hash))
        .or_else(earlier)
}

async fn diff(session: &Session, family: &Family, status: &Status, number: i64) -> Result<String> {
    let revision = numbered(family, number)?;
    let earlier = replaced_by(revision, family, status);
    let label = earlier.map_or("nothing".into(), |earlier| {
        let renumbered = if earlier.number > number {
            " (renumbered by a rollback)"
        } else {
            ""
        };
        format!("revision {}{renumbered}", earlier.number)
    });
    let unified = |before: &str, after: &str, of: &str| {
        let (from, to) = (format!("{label}{of}"), format!("revision {number}{of}"));
        TextDiff::from_lines(before, after)
            .unified_diff()
            .header(&from, &to)
            .to_string()
    };
    let none = Stamp::new();
    let yaml = |revision: &Revision| {
        anyhow::Ok(serde_saphyr::to_string(&stamp::put(
            revision.template.to_value()?,
            &none,
        ))?)
    };
    let mut text = unified(
        &earlier.map(yaml).transpose()?.unwrap_or_default(),
        &yaml(revision)?,
        "",
    );
    let stamps = [
        earlier.map_or(&none, |earlier| &earlier.stamp),
        &revision.stamp,
    ];
    for name in stamp::differences(stamps[0], stamps[1]) {
        let source = ConfigSource::of(&name);
        if source.kind() == ConfigKind::Secret {
            let change = match stamps.map(|it| it.contains_key(&name)) {
                [false, _] => "is staged from this revision on",
                [_, false] => "is no longer staged",
                _ => "has changed",
            };
            text += &format!("The {source} {change}. Its content is never shown.\n");
            continue;
        }
        let before = snapshot_text(session, stamps[0].get(&name)).await?;
        let after = snapshot_text(session, stamps[1].get(&name)).await?;
        text += &unified(&before, &after, &format!(", {source}"));
    }
    Ok(text)
}

/// Each key on a line of its own, with its value below.
async fn snapshot_text(session: &Session, snapshot: Option<&String>) -> Result<String> {
    let Some(snapshot) = snapshot else {
        return Ok("(not staged)\n".into());
    };
    let Some(content) = config::content(session, ConfigKind::ConfigMap, snapshot).await? else {
        return Ok(format!("(the snapshot {snapshot} is gone)\n"));
    };
    let entries = content.data.iter().chain(&content.binary_data);
    let entry = |(key, value): (&String, &serde_json::Value)| {
        let lines = value.as_str().unwrap_or_default().lines();
        format!(
            "{key}:\n{}",
            lines.map(|line| format!("  {line}\n")).collect::<String>()
        )
    };
    Ok(entries.map(entry).collect())
}
