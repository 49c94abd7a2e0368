//! What a check reads from each pod, and the bounds that it puts on those readings.

use std::collections::BTreeMap;

use tranche_api::Check;
use tranche_protocol::amount::IntOrString;
use tranche_protocol::text::digest;

use crate::objects::units;

/// Matches an error line of logfmt, of JSON, of klog, and of the formats that write `[error]` or `ERROR`.
pub const ERROR_LINES: &str = r#"(?i:\b(level|lvl|severity|log\.level)"?\s?[=:]\s?"?(err|error|crit|critical|fatal|panic)\b|\[ ?(error|fatal)\])|^[EF]\d{4} |\b(ERROR|FATAL)\b"#;

#[derive(Debug, Clone, PartialEq)]
pub enum Source {
    Metric(Metric),
    Usage,
    Log(Log),
}

#[derive(Debug, Clone, PartialEq)]
pub struct Metric {
    pub port: IntOrString,
    pub path: String,
    pub name: String,
    pub labels: BTreeMap<String, String>,
}

#[derive(Debug, Clone, PartialEq)]
pub struct Log {
    pub pattern: String,
    pub container: Option<String>,
}

#[derive(Debug, Clone, Copy, PartialEq)]
pub struct Bounds {
    /// How many times the expected figure passes. With `None`, nothing is compared.
    pub ratio: Option<f64>,
    pub min: Option<f64>,
    /// In the unit of a reading's value. For `resourceUsage` that is bytes.
    pub max: Option<f64>,
    pub max_cpu: Option<f64>,
}

impl Source {
    /// `None` for a check that does not read pods.
    pub fn of(check: &Check) -> Option<(Self, Bounds)> {
        let relative = |ratio: Option<f64>, default: f64| Bounds {
            ratio: ratio.or(Some(default)),
            min: None,
            max: None,
            max_cpu: None,
        };
        if let Some(it) = &check.pod_metric {
            let metric = Metric {
                port: (it.port.clone()).unwrap_or(IntOrString::String("metrics".into())),
                path: it.path.clone().unwrap_or("/metrics".into()),
                name: it.name.clone(),
                labels: it.labels.clone(),
            };
            // A figure that has a minimum is better when it is higher.
            let bounds = Bounds {
                ratio: it.max_ratio.or(it.min.is_none().then_some(1.5)),
                min: it.min,
                max: it.max,
                max_cpu: None,
            };
            Some((Self::Metric(metric), bounds))
        } else if let Some(it) = &check.resource_usage {
            let bound = |quantity: &Option<IntOrString>| units(&quantity.as_ref()?.to_string());
            let bounds = Bounds {
                max: bound(&it.max_memory),
                max_cpu: bound(&it.max_cpu),
                ..relative(it.max_ratio, 2.0)
            };
            Some((Self::Usage, bounds))
        } else {
            let it = check.logs.as_ref()?;
            let log = Log {
                pattern: it.pattern.clone().unwrap_or(ERROR_LINES.into()),
                container: it.container.clone(),
            };
            let bounds = Bounds {
                max: it.max,
                ..relative(it.max_ratio, 1.5)
            };
            Some((Self::Log(log), bounds))
        }
    }

    /// Names its baseline in the status. A check keeps its baseline when its name or its bounds are edited.
    pub fn digest(&self) -> String {
        let read = match self {
            Self::Metric(it) => serde_json::json!([it.port, it.path, it.name, it.labels]),
            Self::Usage => serde_json::json!([]),
            Self::Log(it) => serde_json::json!([it.pattern, it.container]),
        };
        digest(&read.to_string())
    }

    /// What a verdict calls the figure.
    pub(super) fn subject(&self) -> &str {
        match self {
            Self::Metric(it) => &it.name,
            Self::Usage => "memory",
            Self::Log(_) => "the count of matching log lines",
        }
    }
}

impl Bounds {
    /// Whether it can fail a pod that has nothing to be compared with.
    pub fn are_absolute(&self) -> bool {
        self.min.or(self.max).or(self.max_cpu).is_some()
    }
}
