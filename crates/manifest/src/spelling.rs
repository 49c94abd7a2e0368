//! Telling a misspelt name from one that is just not known.

/// The known name that `written` was probably meant to be.
pub fn nearest<'a>(written: &str, known: impl IntoIterator<Item = &'a str>) -> Option<&'a str> {
    const MOST_EDITS: usize = 2;
    let close = |name: &&str| name.len().abs_diff(written.len()) <= MOST_EDITS;
    let edits = |name: &str| strsim::osa_distance(&name.to_lowercase(), &written.to_lowercase());
    let candidates = known.into_iter().filter(close).map(|it| (edits(it), it));
    let (edits, name) = candidates.min()?;
    // Short names such as hostIP and hostIPC differ by little.
    (edits <= MOST_EDITS.min(name.len() / 5)).then_some(name)
}
