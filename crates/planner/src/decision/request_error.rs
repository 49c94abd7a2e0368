//! Why a request to the API server failed.

#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord, thiserror::Error)]
pub enum RequestError {
    /// The object has changed or gone since we looked. Its watch will say how.
    #[error("the view was out of date")]
    Stale,
    /// An object that we meant to create has a namesake.
    #[error("the name is taken")]
    NameTaken,
    /// The API server would not store the ReplicaSet with the Deployment's template, so none was made.
    #[error("a webhook edits the template of each new ReplicaSet")]
    TemplateEdited,
    /// The write did not happen.
    #[error("{0}")]
    Refused(String),
    /// The write may have happened.
    #[error("{0}")]
    Unknown(String),
}
