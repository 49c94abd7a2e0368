//! What the latest change changed.

use anyhow::Result;
use jiff::Timestamp;
use serde_json::Value;
use tranche_api::{Reason, Status};
use tranche_planner::objects::Revision;
use tranche_planner::report::live_config::LiveConfig;
use tranche_protocol::config_source::ConfigSource;
use tranche_protocol::stamp::{self, Stamp};
use tranche_protocol::template::Template;
use tranche_protocol::text::excerpt;

use crate::session::Session;
use crate::terminal::age;

/// The revision that is being released, or else the one that was last rolled back and has not been replaced since.
pub fn subject(status: &Status) -> Option<&str> {
    let is_rolled_back = status
        .reason_of("Guarded")
        .is_some_and(|it| it != Reason::Reverted)
        || status.reason_of("ConfigStaged") == Some(Reason::ConfigNotReleased);
    match &status.release {
        Some(release) if !release.rollback => Some(&release.revision),
        None if !is_rolled_back => None,
        _ => status
            .history
            .iter()
            .find(|it| !it.rollback)
            .map(|it| &*it.revision),
    }
}

/// One line for each field of the template that differs, and for each staged ConfigMap or Secret that does.
pub fn between(stable: &Revision, new: &Revision) -> Vec<String> {
    let fields = |revision: &Revision| {
        let template = stamp::put(
            revision.template.to_value().unwrap_or_default(),
            &Stamp::new(),
        );
        Template::new(template).fields()
    };
    let (before, after) = (fields(stable), fields(new));
    let show = |value: Option<&Value>| match value {
        Some(Value::String(text)) => excerpt(text),
        Some(value) => excerpt(&value.to_string()),
        None => "(none)".into(),
    };
    let paths = after
        .keys()
        .chain(before.keys().filter(|it| !after.contains_key(*it)));
    let mut lines: Vec<_> = paths
        .filter(|path| before.get(*path) != after.get(*path))
        .map(|path| {
            format!(
                "{}: {} -> {}",
                spell(path),
                show(before.get(path)),
                show(after.get(path))
            )
        })
        .collect();
    // A checksum says least, so the pod's spec comes before the template's metadata.
    lines.sort_by_key(|line| (line.starts_with("metadata."), line.clone()));
    let changed = stamp::differences(&stable.stamp, &new.stamp).into_iter();
    let config = changed.map(|name| match stable.stamp.contains_key(&name) {
        true => format!("the {}", ConfigSource::of(&name)),
        false => format!(
            "the {} is staged from this revision on",
            ConfigSource::of(&name)
        ),
    });
    config.chain(lines).collect()
}

/// A path of [`Template::fields`], as in `containers[agent].image`.
fn spell(path: &str) -> String {
    let segments = path
        .split('\n')
        .skip(1)
        .map(|segment| match segment.strip_prefix('"') {
            Some(key) => format!("[{}]", key.trim_end_matches('"')),
            None => format!(".{segment}"),
        });
    let spelt = String::from_iter(segments);
    spelt
        .strip_prefix(".spec.")
        .unwrap_or(spelt.trim_start_matches('.'))
        .into()
}

/// The ConfigMaps and Secrets that pods read live, and that have been written since `oldest_pod` was created. The
/// controller watches only what is staged, so this asks with the user's own rights, and passes over what those do not cover.
pub async fn of_live_config(
    session: &Session,
    live: LiveConfig<'_>,
    oldest_pod: Timestamp,
) -> Vec<String> {
    let mut lines = Vec::new();
    for (kind, name) in live.0 {
        let kind = kind.name();
        if let Ok(Some(at)) = last_write(session, kind, name).await
            && at > oldest_pod
        {
            lines.push(format!(
                "the {kind} {name}, {} ago. It is not staged, so no rollback restores it",
                age(at, Timestamp::now())
            ));
        }
    }
    lines
}

async fn last_write(session: &Session, kind: &str, name: &str) -> Result<Option<Timestamp>> {
    let object: Value = session.local("v1", kind).get(name).await?;
    let writers = object["metadata"]["managedFields"]
        .as_array()
        .into_iter()
        .flatten();
    Ok(writers
        .filter_map(|it| it["time"].as_str()?.parse().ok())
        .max())
}
