//! Why staged config keeps a release waiting. A rollback never waits for staged config.

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum ConfigBlock {
    None,
    /// The template's stamp is out of date, or the ConfigMaps have not been listed. No release begins,
    /// and a release in flight stands still.
    Draft,
    /// Some new pods read the live ConfigMaps, so the release stands still.
    UnstagedPods,
}
