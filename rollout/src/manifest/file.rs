//! Parsing a file into its documents.

use std::marker::PhantomData;

use serde::Deserialize;
use serde::de::DeserializeOwned;
use serde_saphyr::Spanned;

use super::error::Error;
use super::json::Json;
use super::size::{self, DEEPEST, LARGEST_FILE};
use crate::api::Canary;

/// A file that is small enough to parse.
pub struct File<'a>(&'a str);

impl<'a> File<'a> {
    pub fn new(bytes: &'a [u8]) -> Result<Self, Error> {
        let refusal = |message| Error {
            line: None,
            message,
        };
        if bytes.len() > LARGEST_FILE {
            let limit = LARGEST_FILE >> 20;
            return Err(refusal(format!("the file is larger than {limit} MiB")));
        }
        let text = str::from_utf8(bytes)
            .map_err(|_| refusal("input is not valid UTF-8".into()))?
            .trim_start_matches('\u{feff}');
        size::check(text)?;
        Ok(Self(text))
    }

    pub fn documents(&self) -> Result<Vec<Spanned<Json>>, Error> {
        self.parse()
    }

    /// The line of the first field under a `spec.strategy.canary` that does not have its type.
    pub fn line_of_mistyped_canary(&self) -> Option<u64> {
        self.parse::<Discarded<Outline>>().err()?.line
    }

    fn parse<T: DeserializeOwned>(&self) -> Result<Vec<T>, Error> {
        let options = serde_saphyr::options! {
            with_snippet: false,
            budget: serde_saphyr::budget! {
                max_depth: DEEPEST,
                max_documents: 20_000,
                max_events: LARGEST_FILE / 4,
                max_nodes: LARGEST_FILE / 8,
                max_total_scalar_bytes: LARGEST_FILE,
            },
        };
        Ok(serde_saphyr::from_str_multiple_with_options(
            self.0, options,
        )?)
    }
}

/// A `T` that is read only to see that it can be.
#[derive(Deserialize)]
#[serde(from = "T", bound = "T: Deserialize<'de>")]
struct Discarded<T>(PhantomData<T>);

impl<T> From<T> for Discarded<T> {
    fn from(_: T) -> Self {
        Self(PhantomData)
    }
}

/// Just enough of any document to reach a Rollout's steps, so that a fault in them has a line.
#[derive(Deserialize)]
struct Outline {
    #[serde(rename = "spec")]
    _spec: Option<OutlineSpec>,
    #[serde(rename = "items")]
    _items: Option<Vec<Discarded<Outline>>>,
}

#[derive(Deserialize)]
struct OutlineSpec {
    #[serde(rename = "strategy")]
    _strategy: Option<OutlineStrategy>,
}

#[derive(Deserialize)]
struct OutlineStrategy {
    #[serde(rename = "canary")]
    _canary: Option<Canary>,
}
