//! Parsing a file into its documents.

use std::borrow::Cow;

use encoding_rs::{Encoding, UTF_8};
use serde::de::IgnoredAny;
use serde_saphyr::Spanned;

use crate::error::{Error, ObjectError};
use crate::json::Json;
use crate::size::{self, DEEPEST, LARGEST_FILE};

const MOST_DOCUMENTS: usize = 20_000;

fn refusal(message: String) -> Error {
    Error {
        line: None,
        message,
    }
}

/// A file's text: UTF-8, or what its byte order mark says.
pub fn decode(bytes: &[u8]) -> Result<Cow<'_, str>, Error> {
    if bytes.len() > LARGEST_FILE {
        let limit = LARGEST_FILE >> 20;
        return Err(refusal(format!("the file is larger than {limit} MiB")));
    }
    let (encoding, mark) = Encoding::for_bom(bytes).unwrap_or((UTF_8, 0));
    let text = encoding.decode_without_bom_handling_and_without_replacement(&bytes[mark..]);
    text.ok_or_else(|| refusal(format!("input is not valid {}", encoding.name())))
}

/// Cuts between JSON objects that follow one another with no `---`, as `kubectl` and `jq` print them.
pub fn split(mut rest: &str) -> Result<Vec<&str>, Error> {
    let mut parts = Vec::new();
    while parts.len() < MOST_DOCUMENTS {
        let mut values = serde_json::Deserializer::from_str(rest).into_iter::<IgnoredAny>();
        let first = values
            .next()
            .and_then(Result::ok)
            .and_then(|_| rest.split_at_checked(values.byte_offset()));
        let Some((first, others)) =
            first.filter(|(_, others)| others.trim_start().starts_with('{'))
        else {
            parts.push(rest);
            return Ok(parts);
        };
        parts.push(first);
        rest = others;
    }
    Err(refusal(format!(
        "the file has more than {MOST_DOCUMENTS} documents"
    )))
}

/// YAML that is small enough to parse.
pub struct File<'a>(&'a str);

impl<'a> File<'a> {
    pub fn new(text: &'a str) -> Result<Self, Error> {
        let text = text.trim_start_matches('\u{feff}');
        size::check(text)?;
        Ok(Self(text))
    }

    pub fn documents(&self) -> Result<Vec<Spanned<Json>>, Error> {
        let options = serde_saphyr::options! {
            with_snippet: false,
            // As kubectl reads `defaultMode: 0644`.
            legacy_octal_numbers: true,
            budget: serde_saphyr::budget! {
                max_depth: DEEPEST,
                max_documents: MOST_DOCUMENTS,
                max_events: LARGEST_FILE / 4,
                max_nodes: LARGEST_FILE / 8,
                max_total_scalar_bytes: LARGEST_FILE,
            },
        };
        Ok(serde_saphyr::from_str_multiple_with_options(
            self.0, options,
        )?)
    }

    /// Gives a fault its line, in the document that begins on the line `start`.
    pub fn place(&self, fault: &ObjectError, start: u64) -> Error {
        Error {
            line: fault.path.line(self.0, Some(start)).or(Some(start)),
            message: fault.to_string(),
        }
    }
}
