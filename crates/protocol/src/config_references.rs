//! Where a pod's spec names a ConfigMap or a Secret.

use std::collections::BTreeMap;

use serde_json::Value;

use crate::config_source::{ConfigKind, ConfigSource};
use crate::stamp::Stamp;

/// The lists in a pod's spec whose items can name one.
pub const REFERRING_LISTS: [&str; 3] = ["volumes", "initContainers", "containers"];

/// Where an item of those lists has a reference: an object with a name, and perhaps `optional`.
fn paths(kind: ConfigKind) -> [&'static [&'static str]; 4] {
    match kind {
        ConfigKind::ConfigMap => [
            &["configMap"],
            &["projected", "sources", "configMap"],
            &["envFrom", "configMapRef"],
            &["env", "valueFrom", "configMapKeyRef"],
        ],
        ConfigKind::Secret => [
            &["secret"],
            &["projected", "sources", "secret"],
            &["envFrom", "secretRef"],
            &["env", "valueFrom", "secretKeyRef"],
        ],
    }
}

fn follow(value: &mut Value, path: &[&str], visit: &mut dyn FnMut(&mut Value)) {
    match (value, path) {
        (Value::Array(items), _) => items.iter_mut().for_each(|item| follow(item, path, visit)),
        (end, []) => visit(end),
        (Value::Object(fields), [field, rest @ ..]) => {
            if let Some(inner) = fields.get_mut(*field) {
                follow(inner, rest, visit);
            }
        }
        _ => {}
    }
}

/// Visits each reference in `items`, with the field that holds its name.
fn visit_references(items: &mut Value, kind: ConfigKind, visit: &mut dyn FnMut(&mut Value, &str)) {
    for path in paths(kind) {
        let field = if path == ["secret"] {
            "secretName"
        } else {
            "name"
        };
        follow(items, path, &mut |reference| visit(reference, field));
    }
}

/// Visits each argument and each variable's value of one container. The command's first word is its program.
fn visit_texts(container: &mut Value, visit: &mut dyn FnMut(&mut Value)) {
    let command = container.get_mut("command").and_then(Value::as_array_mut);
    command.into_iter().flatten().skip(1).for_each(&mut *visit);
    follow(container, &["args"], visit);
    follow(container, &["env", "value"], visit);
}

/// `text` with `snapshot` wherever it names the ConfigMap `name`, as `NAME` or `NAMESPACE/NAME`. That must be all of the
/// text, or a value after `=`, `:` or a comma. So `--source=config-map:NAME,other` names it, and `/etc/NAME` does not.
pub fn renamed(text: &str, namespace: &str, name: &str, snapshot: &str) -> Option<String> {
    let (mut written, mut done) = (String::new(), 0);
    for (start, _) in text.char_indices() {
        let (before, Some(after)) = (&text[..start], text[start..].strip_prefix(name)) else {
            continue;
        };
        let qualified = before.strip_suffix('/').and_then(|it| {
            let variable = it.strip_suffix(')').and_then(|it| it.rsplit_once('$'));
            variable.map(|it| it.0).or(it.strip_suffix(namespace))
        });
        let before = qualified.unwrap_or(before);
        let is_a_value = matches!(before.as_bytes(), [.., b'=' | b':' | b',']);
        let ends = match after.as_bytes() {
            [] | [b',', ..] => true,
            [b' ' | b'\n' | b'"' | b'\'', ..] => is_a_value,
            _ => false,
        };
        if (before.is_empty() || is_a_value) && ends && start >= done {
            written = written + &text[done..start] + snapshot;
            done = start + name.len();
        }
    }
    (done > 0).then(|| written + &text[done..])
}

/// Points one item of [`REFERRING_LISTS`] at the stamp's snapshots. A snapshot's name is never staged itself, so a second
/// call changes nothing.
pub fn point_at_snapshots(item: &mut Value, namespace: &str, stamp: &Stamp) {
    for (key, snapshot) in stamp {
        let source = ConfigSource::of(key);
        visit_references(item, source.kind(), &mut |reference, field| {
            if reference[field] == source.name() {
                reference[field] = snapshot.as_str().into();
            }
        });
        if let ConfigSource::Included(name) = source {
            visit_texts(item, &mut |text| {
                if let Some(renamed) = text
                    .as_str()
                    .and_then(|it| renamed(it, namespace, name, snapshot))
                {
                    *text = renamed.into();
                }
            });
        }
    }
}

/// The template's arguments and variables' values that name this ConfigMap.
pub fn texts_naming(template: &Value, namespace: &str, name: &str) -> Vec<String> {
    let mut found = Vec::new();
    for list in ["initContainers", "containers"] {
        follow(&mut template["spec"][list].clone(), &[], &mut |container| {
            visit_texts(container, &mut |text| {
                let text = text
                    .as_str()
                    .filter(|it| renamed(it, namespace, name, "").is_some());
                found.extend(text.map(String::from));
            });
        });
    }
    found
}

/// How a template's volumes and variables read one object.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Reference {
    /// Whether every reference is optional.
    pub optional: bool,
    /// The keys that they read, or `None` if any reads them all.
    pub keys: Option<Vec<String>>,
}

/// The objects of this kind that a template's volumes and variables read.
pub fn references(template: &Value, kind: ConfigKind) -> BTreeMap<String, Reference> {
    let mut found = BTreeMap::new();
    for list in REFERRING_LISTS {
        visit_references(
            &mut template["spec"][list].clone(),
            kind,
            &mut |reference, field| {
                let Some(name) = reference[field].as_str().filter(|name| !name.is_empty()) else {
                    return;
                };
                let items = reference["items"].as_array().into_iter().flatten();
                let keys: Vec<_> = items
                    .chain([&*reference])
                    .filter_map(|it| it["key"].as_str())
                    .map(String::from)
                    .collect();
                let known = found.entry(name.into()).or_insert(Reference {
                    optional: true,
                    keys: Some(Vec::new()),
                });
                known.optional &= reference["optional"] == true;
                known.keys = known
                    .keys
                    .take()
                    .filter(|_| !keys.is_empty())
                    .map(|it| [it, keys].concat());
            },
        );
    }
    found
}

#[cfg(test)]
mod tests {
    use super::renamed;

    #[test]
    fn only_a_whole_value_names_a_config_map() {
        for (text, expected) in [
            ("conf", Some("S")),
            (
                "--source=config-map:conf,node-config:fleet",
                Some("--source=config-map:S,node-config:fleet"),
            ),
            (
                "--source=config-map:fleet/conf",
                Some("--source=config-map:fleet/S"),
            ),
            ("--map=$(NAMESPACE)/conf", Some("--map=$(NAMESPACE)/S")),
            ("conf,conf2,conf", Some("S,conf2,S")),
            (
                "exec agent --map=conf --fast",
                Some("exec agent --map=S --fast"),
            ),
            ("--source=config-map:other/conf", None),
            ("--source=config-map:my-fleet/conf", None),
            ("--dir=/etc/fleet/conf", None),
            ("--dir=conf/a", None),
            ("--file=conf.yaml", None),
            ("--conf", None),
            ("conf=1", None),
            ("conf --run", None),
            ("--map=my-conf", None),
            ("http://conf", None),
        ] {
            assert_eq!(
                renamed(text, "fleet", "conf", "S").as_deref(),
                expected,
                "{text}"
            );
        }
    }
}
