//! Strips default values from a pod template. OpenKruise adds the defaults to a CloneSet only after the policy has seen
//! the write. So the template that the policy sees matches the stored one only when both are stripped.

use serde_json::Value;

use crate::template::Template;

/// Pairs of a field's dotted path and its default as JSON. A path through a list applies to every item of the list.
type Defaults = [(&'static str, &'static str)];

const POD: &Defaults = &[
    ("dnsPolicy", r#""ClusterFirst""#),
    ("restartPolicy", r#""Always""#),
    ("schedulerName", r#""default-scheduler""#),
    ("securityContext", "{}"),
    ("terminationGracePeriodSeconds", "30"),
    ("volumes.configMap.defaultMode", "420"),
    ("volumes.downwardAPI.defaultMode", "420"),
    ("volumes.downwardAPI.items.fieldRef.apiVersion", r#""v1""#),
    ("volumes.hostPath.type", r#""""#),
    ("volumes.projected.defaultMode", "420"),
    ("volumes.secret.defaultMode", "420"),
];
const CONTAINER: &Defaults = &[
    ("env.value", r#""""#),
    ("env.valueFrom.fieldRef.apiVersion", r#""v1""#),
    ("env.valueFrom.resourceFieldRef.divisor", r#""0""#),
    ("lifecycle.postStart.httpGet.scheme", r#""HTTP""#),
    ("lifecycle.preStop.httpGet.scheme", r#""HTTP""#),
    ("ports.protocol", r#""TCP""#),
    ("resources", "{}"),
    ("terminationMessagePath", r#""/dev/termination-log""#),
    ("terminationMessagePolicy", r#""File""#),
    ("volumeMounts.readOnly", "false"),
];
const PROBE: &Defaults = &[
    ("failureThreshold", "3"),
    ("httpGet.path", r#""/""#),
    ("httpGet.scheme", r#""HTTP""#),
    ("initialDelaySeconds", "0"),
    ("periodSeconds", "10"),
    ("successThreshold", "1"),
    ("timeoutSeconds", "1"),
];

impl Template {
    pub fn without_defaults(&self) -> Option<Self> {
        let mut template = self.to_value().ok()?;
        let pod = template.get_mut("spec")?;
        remove_all(pod, POD);
        for list in ["containers", "initContainers"] {
            for container in pod
                .get_mut(list)
                .and_then(Value::as_array_mut)
                .into_iter()
                .flatten()
            {
                remove_all(container, CONTAINER);
                let image = container["image"].as_str().unwrap_or_default();
                let name = image.rsplit('/').next().unwrap_or_default();
                let is_latest = !name.contains(':')
                    || name
                        .split('@')
                        .next()
                        .is_some_and(|it| it.ends_with(":latest"));
                // For the sake of in-place updates, OpenKruise defaults `containers` to `Always`
                // whatever their tag. Init containers follow Kubernetes' rule.
                let pull_policy = match is_latest || list == "containers" {
                    true => r#""Always""#,
                    false => r#""IfNotPresent""#,
                };
                remove(container, "imagePullPolicy", pull_policy);
                for probe in ["livenessProbe", "readinessProbe", "startupProbe"] {
                    container
                        .get_mut(probe)
                        .into_iter()
                        .for_each(|probe| remove_all(probe, PROBE));
                }
            }
        }
        Some(Self::new(template))
    }
}

fn remove_all(parent: &mut Value, defaults: &Defaults) {
    defaults
        .iter()
        .for_each(|(path, default)| remove(parent, path, default));
}

fn remove(parent: &mut Value, path: &str, default: &str) {
    match (parent, path.split_once('.')) {
        (Value::Array(items), _) => items
            .iter_mut()
            .for_each(|item| remove(item, path, default)),
        (Value::Object(fields), Some((field, rest))) => fields
            .get_mut(field)
            .into_iter()
            .for_each(|it| remove(it, rest, default)),
        (Value::Object(fields), None)
            if fields.get(path).map(Value::to_string).as_deref() == Some(default) =>
        {
            _ = fields.remove(path)
        }
        _ => {}
    }
}
