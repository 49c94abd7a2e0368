//! Parsing a file into its documents.

use std::borrow::Cow;

use encoding_rs::{Encoding, UTF_8};
use serde::de::IgnoredAny;
use serde_json::Value;
use serde_saphyr::Spanned;
use serde_saphyr::budget::BudgetBreach;

use crate::error::{Error, ObjectError};
/// `kubectl get nodes -o json` for 5,000 nodes is about 100 MiB with images and indentation.
pub const LARGEST_FILE: usize = 128 << 20;
/// The keys and values of one file. That list of nodes has about three million.
const MOST_VALUES: usize = 5_000_000;
const MOST_DOCUMENTS: usize = 20_000;
const DEEPEST: usize = 64;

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

/// YAML text, with any number of documents.
pub struct File<'a>(&'a str);

impl<'a> File<'a> {
    pub fn new(text: &'a str) -> Self {
        Self(text.trim_start_matches('\u{feff}'))
    }

    /// The parser stops as soon as the file passes a limit. An alias counts as all that it stands for.
    pub fn documents(&self) -> Result<Vec<Spanned<Value>>, Error> {
        let options = serde_saphyr::options! {
            with_snippet: false,
            // As kubectl reads `defaultMode: 0644`.
            legacy_octal_numbers: true,
            budget: serde_saphyr::budget! {
                max_depth: DEEPEST,
                max_documents: MOST_DOCUMENTS,
                max_events: 2 * MOST_VALUES + 2 * MOST_DOCUMENTS,
                max_nodes: MOST_VALUES,
                max_total_scalar_bytes: LARGEST_FILE,
            },
        };
        serde_saphyr::from_str_multiple_with_options(self.0, options).map_err(|error| {
            let excess = error.budget_breach().and_then(excess);
            let error = Error::from(error);
            Error {
                message: excess.unwrap_or(error.message),
                ..error
            }
        })
    }

    /// Gives a fault its line, in the document that begins on the line `start`.
    pub fn place(&self, fault: &ObjectError, start: u64) -> Error {
        Error {
            line: fault.path.line(self.0, Some(start)).or(Some(start)),
            message: fault.to_string(),
        }
    }
}

/// Which of the limits above the file has passed, in words.
fn excess(breach: &BudgetBreach) -> Option<String> {
    let what = match breach {
        BudgetBreach::Depth { .. } => {
            return Some(format!("this is nested more than {DEEPEST} levels deep"));
        }
        BudgetBreach::Documents { .. } => format!("{MOST_DOCUMENTS} documents"),
        BudgetBreach::Nodes { .. } => format!("{MOST_VALUES} keys and values"),
        BudgetBreach::ScalarBytes { .. } => format!(
            "{} MiB of text once its aliases are expanded",
            LARGEST_FILE >> 20
        ),
        _ => return None,
    };
    Some(format!("the file is too large: it has more than {what}"))
}
