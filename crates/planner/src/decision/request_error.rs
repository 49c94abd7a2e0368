//! Why a request to the API server failed.

#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord, thiserror::Error)]
pub enum RequestError {
    /// The object has changed or gone since we looked. Its watch will say how.
    #[error("the view was out of date")]
    Stale,
    /// An object with the name that we meant to create already exists.
    #[error("the name is taken")]
    NameTaken,
    /// A webhook would change the new ReplicaSet's template from the Deployment's, so no ReplicaSet was created.
    #[error("a webhook edits the template of each new ReplicaSet")]
    TemplateEdited,
    /// The write did not happen.
    #[error("{0}")]
    Refused(String),
    /// The write may have happened.
    #[error("{0}")]
    Unknown(String),
}
