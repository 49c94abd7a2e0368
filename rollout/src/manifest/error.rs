//! Why a file cannot be read.

use serde::de::DeserializeOwned;
use serde_json::Value;

use crate::cluster::excerpt;

/// What is wrong with a file, and where.
#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
#[error("{}{message}", line.map(|line| format!("line {line}: ")).unwrap_or_default())]
pub struct Error {
    pub line: Option<u64>,
    pub message: String,
}

impl From<serde_saphyr::Error> for Error {
    fn from(error: serde_saphyr::Error) -> Self {
        let text = error.without_snippet().to_string();
        let message = text
            .rsplit_once(" at line ")
            .map_or(text.as_str(), |(message, _)| message);
        Self {
            line: error.location().map(|place| place.line()),
            message: excerpt(message),
        }
    }
}

/// What is wrong with one object, whose place in the file is not known yet.
pub enum Fault {
    /// A field does not have its type.
    Type(String),
    Rule(String),
}

/// Reads an object as a `T`. A fault names the field's path.
pub fn typed<T: DeserializeOwned>(object: &Value) -> Result<T, Fault> {
    serde_path_to_error::deserialize(object).map_err(|error| Fault::Type(error.to_string()))
}
