//! A count of pods, or a percentage of them.

use std::fmt;

use serde::{Deserialize, Serialize};

/// Kubernetes' `IntOrString`, restricted to the values that mean an amount.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(try_from = "IntOrString", into = "IntOrString")]
pub enum Amount {
    Count(u32),
    Percent(u32),
}

impl Amount {
    /// This amount of `total`, with a percentage rounded up.
    pub fn ceil(self, total: usize) -> usize {
        match self {
            Self::Count(count) => count as usize,
            Self::Percent(percent) => total.saturating_mul(percent as usize).div_ceil(100),
        }
    }

    /// This amount of `total`, with a percentage rounded down.
    pub fn floor(self, total: usize) -> usize {
        match self {
            Self::Count(count) => count as usize,
            Self::Percent(percent) => total.saturating_mul(percent as usize) / 100,
        }
    }

    pub fn is_zero(self) -> bool {
        matches!(self, Self::Count(0) | Self::Percent(0))
    }
}

impl fmt::Display for Amount {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Count(count) => write!(f, "{count}"),
            Self::Percent(percent) => write!(f, "{percent}%"),
        }
    }
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[serde(untagged, expecting = "expected a whole number or a string")]
pub enum IntOrString {
    Int(i64),
    String(String),
}

impl TryFrom<IntOrString> for Amount {
    type Error = &'static str;

    fn try_from(value: IntOrString) -> Result<Self, Self::Error> {
        match value {
            IntOrString::Int(count) => u32::try_from(count).ok().map(Self::Count),
            IntOrString::String(text) => text
                .strip_suffix('%')
                .filter(|digits| digits.bytes().all(|byte| byte.is_ascii_digit()))
                .and_then(|digits| digits.parse().ok())
                .map(Self::Percent),
        }
        .ok_or("expected a count such as 3 or a percentage such as 20%")
    }
}

impl From<Amount> for IntOrString {
    fn from(amount: Amount) -> Self {
        match amount {
            Amount::Count(count) => Self::Int(count.into()),
            Amount::Percent(_) => Self::String(amount.to_string()),
        }
    }
}

impl fmt::Display for IntOrString {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Int(number) => number.fmt(f),
            Self::String(text) => text.fmt(f),
        }
    }
}

#[cfg(feature = "crd")]
impl schemars::JsonSchema for Amount {
    fn schema_name() -> std::borrow::Cow<'static, str> {
        "Amount".into()
    }

    fn json_schema(generator: &mut schemars::SchemaGenerator) -> schemars::Schema {
        IntOrString::json_schema(generator)
    }
}

#[cfg(feature = "crd")]
impl schemars::JsonSchema for IntOrString {
    fn schema_name() -> std::borrow::Cow<'static, str> {
        "IntOrString".into()
    }

    fn json_schema(_: &mut schemars::SchemaGenerator) -> schemars::Schema {
        schemars::json_schema!({"x-kubernetes-int-or-string": true, "maxLength": 24})
    }
}
