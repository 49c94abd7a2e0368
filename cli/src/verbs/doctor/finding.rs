//! What a check has found.

pub enum Finding {
    Fine(String),
    /// Worth knowing, and no fault.
    Note(String),
    /// What the user may not see, and why.
    Unchecked(String),
    Fault {
        what: String,
        fix: String,
    },
}

pub fn fault(what: impl Into<String>, fix: impl Into<String>) -> Finding {
    Finding::Fault {
        what: what.into(),
        fix: fix.into(),
    }
}
