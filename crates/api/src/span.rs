use std::fmt;

use jiff::{SignedDuration, Timestamp};
use serde::{Deserialize, Serialize};
use tranche_protocol::amount::IntOrString;

/// A length of time, written as seconds or as `90s`, `10m`, `1h30m`.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(try_from = "IntOrString", into = "IntOrString")]
pub struct Span {
    pub seconds: u64,
}

impl Span {
    pub const fn seconds(seconds: u64) -> Self {
        Self { seconds }
    }

    /// The whole seconds from `start` to `end`, or zero if `end` came first.
    pub fn between(start: Timestamp, end: Timestamp) -> Self {
        Self::seconds(end.duration_since(start).as_secs().try_into().unwrap_or(0))
    }

    /// The instant this long after `start`.
    pub fn after(self, start: Timestamp) -> Timestamp {
        let length = SignedDuration::from_secs(self.seconds.try_into().unwrap_or(i64::MAX));
        start.checked_add(length).unwrap_or(Timestamp::MAX)
    }
}

impl fmt::Display for Span {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let total = self.seconds;
        for (count, unit) in [
            (total / 3600, 'h'),
            (total / 60 % 60, 'm'),
            (total % 60, 's'),
        ] {
            if count > 0 || (total == 0 && unit == 's') {
                write!(f, "{count}{unit}")?;
            }
        }
        Ok(())
    }
}

impl std::str::FromStr for Span {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        Self::try_from(
            text.parse()
                .map_or_else(|_| IntOrString::String(text.into()), IntOrString::Int),
        )
    }
}

impl TryFrom<IntOrString> for Span {
    type Error = &'static str;

    fn try_from(value: IntOrString) -> Result<Self, Self::Error> {
        let seconds = match value {
            IntOrString::Int(seconds) => Some(seconds),
            IntOrString::String(text) => text
                .parse()
                .ok()
                .map(|length: SignedDuration| length.as_secs()),
        };
        seconds
            .and_then(|seconds| seconds.try_into().ok())
            .map(Self::seconds)
            .ok_or("expected seconds as a number, or a duration such as 90s, 10m or 1h30m")
    }
}

impl From<Span> for IntOrString {
    fn from(span: Span) -> Self {
        Self::String(span.to_string())
    }
}
