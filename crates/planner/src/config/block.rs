//! What staged config has a release wait for. A rollback waits for none of it.

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum ConfigBlock {
    None,
    /// The template's stamp is out of date, so no release of it begins.
    Draft,
    /// Some new pods read the live ConfigMaps, so the release stands still.
    UnstagedPods,
}
