//! The model's time.

use jiff::Timestamp;

/// Seconds since the world began, or a number of them.
pub type Second = i64;

/// What a clock that is right shows at `second`.
pub fn timestamp(second: Second) -> Timestamp {
    const BEGINNING: i64 = 1_800_000_000;
    Timestamp::from_second(BEGINNING + second).unwrap_or(Timestamp::MAX)
}
