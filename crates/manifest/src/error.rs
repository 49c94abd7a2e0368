//! Why a file cannot be read.

use std::fmt;

use serde::de::DeserializeOwned;
use serde_json::Value;
use tranche_protocol::text::excerpt;

use crate::path::{Path, Segment};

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
#[derive(Debug)]
pub struct ObjectError {
    pub path: Path,
    message: String,
}

impl ObjectError {
    pub fn new(message: impl Into<String>) -> Self {
        Self {
            path: Path::default(),
            message: message.into(),
        }
    }

    /// The same fault, seen from an object that has these around it.
    pub fn under(mut self, outer: impl IntoIterator<Item = Segment>) -> Self {
        self.path.0.splice(..0, outer);
        self
    }

    pub fn at(self, fields: &[&str]) -> Self {
        self.under(fields.iter().map(|field| (*field).into()))
    }
}

impl fmt::Display for ObjectError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if !self.path.0.is_empty() {
            write!(f, "{}: ", excerpt(&self.path.to_string()))?;
        }
        f.write_str(&excerpt(&self.message))
    }
}

/// Reads an object as a `T`.
pub fn typed<T: DeserializeOwned>(object: &Value) -> Result<T, ObjectError> {
    use serde_path_to_error::Segment::{Map, Seq};
    serde_path_to_error::deserialize(object).map_err(|error| {
        let path = error.path().iter().map_while(|segment| match segment {
            Map { key } => Some(key.as_str().into()),
            Seq { index } => Some(Segment::Item(*index)),
            _ => None,
        });
        ObjectError::new(error.inner().to_string()).under(path)
    })
}
