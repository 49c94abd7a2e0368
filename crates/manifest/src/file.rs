//! Parsing a file into its documents.

use std::borrow::Cow;

use encoding_rs::{Encoding, UTF_8};
use serde::de::IgnoredAny;
use serde_json::Value;
use serde_saphyr::budget::BudgetBreach;
use serde_saphyr::granit_parser::ErrorKind;
use serde_saphyr::{DuplicateKeyPolicy, NonFiniteFloatPolicy, Spanned};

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
pub struct File<'a>(Cow<'a, str>);

impl<'a> File<'a> {
    pub fn new(text: &'a str) -> Self {
        // Files that were joined with `cat` may each begin with a byte order mark.
        let text = text.trim_start_matches('\u{feff}');
        Self(match text.contains("\n\u{feff}") {
            true => text.replace("\n\u{feff}", "\n").into(),
            false => text.into(),
        })
    }

    /// kubectl takes a comment with no space before it, as in `"80"# http`, and the parser has no option for that. So
    /// each gets its space, for as long as parsing again adds up to no more than the largest file.
    pub fn documents(&mut self) -> Result<Vec<Spanned<Value>>, Error> {
        for _ in 0..LARGEST_FILE / self.0.len().max(LARGEST_FILE / 100) {
            match self.parse() {
                Err(error) if let Some(place) = self.unseparated_comment(&error) => {
                    self.0.to_mut().insert(place, ' ')
                }
                parsed => return parsed.map_err(|error| explain(error, &self.0)),
            }
        }
        self.parse().map_err(|error| explain(error, &self.0))
    }

    /// The offset of the `#` that this error is about, if it is such a one.
    fn unseparated_comment(&self, error: &serde_saphyr::Error) -> Option<usize> {
        let is_one = error
            .to_string()
            .contains(&ErrorKind::CommentNotSeparated.to_string());
        let place = error.location().filter(|_| is_one)?;
        let lines = self
            .0
            .split_inclusive('\n')
            .take((place.line() as usize).checked_sub(1)?);
        let start: usize = lines.map(str::len).sum();
        let mut rest = self.0[start..]
            .char_indices()
            .skip((place.column() as usize).checked_sub(1)?);
        rest.next()
            .filter(|(_, c)| *c == '#')
            .map(|(offset, _)| start + offset)
    }

    /// The parser stops as soon as the file passes a limit. An alias counts as all that it stands for.
    fn parse(&self) -> Result<Vec<Spanned<Value>>, serde_saphyr::Error> {
        let options = serde_saphyr::options! {
            with_snippet: false,
            // As kubectl reads `defaultMode: 0644`.
            legacy_octal_numbers: true,
            // Charts often give a label twice, and kubectl takes the last.
            duplicate_keys: DuplicateKeyPolicy::LastWins,
            // A hash such as 12e45678 is too large for a number, so kubectl reads it as text.
            non_finite_float_policy: NonFiniteFloatPolicy::AsString,
            budget: serde_saphyr::budget! {
                max_depth: DEEPEST,
                max_documents: MOST_DOCUMENTS,
                max_events: 2 * MOST_VALUES + 2 * MOST_DOCUMENTS,
                max_nodes: MOST_VALUES,
                max_total_scalar_bytes: LARGEST_FILE,
            },
        };
        serde_saphyr::from_str_multiple_with_options(&self.0, options)
    }

    /// Gives a fault its line, in the document that begins on the line `start`.
    pub fn place(&self, fault: &ObjectError, start: u64) -> Error {
        Error {
            line: fault.path.line(&self.0, Some(start)).or(Some(start)),
            message: fault.to_string(),
        }
    }
}

fn explain(error: serde_saphyr::Error, text: &str) -> Error {
    let excess = error.budget_breach().and_then(excess);
    let error = Error::from(error);
    // The parser blames a tab on the line where the value before it began.
    let from = error.line.filter(|_| error.message.contains("tab"));
    let has_a_tab = |line: &str| line.trim_start_matches(' ').starts_with('\t');
    let tab = from.and_then(|from| {
        (1..)
            .zip(text.lines())
            .find(|(number, line)| *number >= from && has_a_tab(line))
    });
    Error {
        line: tab.map(|(number, _)| number).or(error.line),
        message: excess.unwrap_or(error.message),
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
