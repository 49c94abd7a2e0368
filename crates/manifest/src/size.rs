//! Measuring a file before it is parsed.
//!
//! A parsed value can take a hundred times the bytes of its text, and an alias repeats any amount of
//! it. The YAML library's own limits are totals, which must be generous enough for a list of 5,000
//! nodes. So each object is limited too, by a pass over the parser's events that builds nothing.

use std::collections::HashMap;

use serde_saphyr::granit_parser::{Event, Parser};
use tranche_protocol::text::excerpt;

use crate::error::Error;

/// `kubectl get nodes -o json` for 5,000 nodes is about 100 MiB with images and indentation.
pub const LARGEST_FILE: usize = 128 << 20;
pub const DEEPEST: usize = 64;
/// Documents and list items in one file.
const MOST_OBJECTS: usize = 200_000;
/// As in the YAML library.
const MOST_ANCHORS: usize = 50_000;
/// The parser gathers these before its first event.
const MOST_TAG_DIRECTIVES: usize = 20_000;
/// Keys and values in one object. Parsed, they can take 100 MB.
const MOST_VALUES: u64 = 250_000;
/// One object as JSON, by the high estimate below. The API server takes 3 MiB.
const LARGEST_OBJECT: u64 = 16 << 20;
/// The whole file, likewise.
const LARGEST_EXPANSION: u64 = 192 << 20;

/// Some part of a file, with its aliases expanded.
#[derive(Clone, Copy, Default)]
struct Size {
    values: u64,
    /// Its length as JSON, estimated on the high side.
    bytes: u64,
}

impl Size {
    /// One scalar, or the brackets of a collection.
    fn of(event: &Event<'_>) -> Self {
        const PUNCTUATION: u64 = 12;
        const ESCAPE: u64 = r"\u0000".len() as u64;
        let text = event.scalar().map_or("", |(text, _)| text);
        let tag = event
            .tag()
            .map(|tag| tag.handle().len() + tag.suffix().len());
        // A tag such as `!!binary` can turn any character into one that needs an escape.
        let width = |byte| match tag.is_some() || matches!(byte, ..b' ' | b'"' | b'\\') {
            true => ESCAPE,
            false => 1,
        };
        Self {
            values: 1,
            bytes: PUNCTUATION + tag.unwrap_or(0) as u64 + text.bytes().map(width).sum::<u64>(),
        }
    }

    fn add(&mut self, other: Self) {
        self.values += other.values;
        self.bytes += other.bytes;
    }

    fn since(self, earlier: Self) -> Self {
        Self {
            values: self.values - earlier.values,
            bytes: self.bytes - earlier.bytes,
        }
    }
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Role {
    /// A document, or an item of a list.
    Object,
    /// The sequence under an object's `items`.
    Items,
    Other,
}

/// A value that has begun and not ended.
struct Open {
    role: Role,
    is_mapping: bool,
    anchor: Option<usize>,
    /// The meter's two sizes when it began.
    total_before: Size,
    live_before: Size,
    children: usize,
    /// Whether its last child was the key `items`.
    at_items: bool,
}

#[derive(Default)]
struct Meter {
    open: Vec<Open>,
    anchors: HashMap<usize, Size>,
    objects: usize,
    total: Size,
    /// The current object and the lists around it, less their finished items. Parsing holds that much at once.
    live: Size,
}

/// Refuses a file that would take too much memory to parse, or is not YAML at all.
pub fn check(text: &str) -> Result<(), Error> {
    if text.matches("%TAG").count() > MOST_TAG_DIRECTIVES {
        return Err(Error {
            line: None,
            message: format!(
                "the file is too large: it has more than {MOST_TAG_DIRECTIVES} %TAG directives"
            ),
        });
    }
    let mut meter = Meter::default();
    for next in Parser::new_from_str(text) {
        let (event, span) = next.map_err(|error| Error {
            line: Some(error.marker().line() as u64),
            message: excerpt(&error.info().to_string()),
        })?;
        meter.note(&event).map_err(|message| Error {
            line: Some(span.start.line() as u64),
            message,
        })?;
    }
    Ok(())
}

impl Meter {
    fn note(&mut self, event: &Event<'_>) -> Result<(), String> {
        match event {
            Event::MappingStart { .. } | Event::SequenceStart { .. } => self.begin(event)?,
            Event::MappingEnd { .. } | Event::SequenceEnd { .. } => self.end(),
            Event::Scalar { .. } | Event::Alias { .. } => {
                self.begin(event)?;
                self.end();
            }
            _ => {}
        }
        Ok(())
    }

    fn begin(&mut self, event: &Event<'_>) -> Result<(), String> {
        let text = event.scalar().map(|(text, _)| text);
        // Under such a key, serde_json would parse a string as more JSON, which is not measured here.
        if text.is_some_and(|text| text.starts_with("$serde_json::private::")) {
            return Err("a string may not begin with $serde_json::private::".into());
        }
        let is_sequence = matches!(event, Event::SequenceStart { .. });
        let role = match self.open.last() {
            None => Role::Object,
            Some(parent) if parent.role == Role::Items => Role::Object,
            Some(parent) if parent.role == Role::Object && parent.at_items && is_sequence => {
                Role::Items
            }
            Some(_) => Role::Other,
        };
        if let Some(parent) = self.open.last_mut() {
            let is_key = parent.is_mapping && parent.children % 2 == 0;
            parent.at_items = is_key && text == Some("items");
            parent.children += 1;
        }
        self.open.push(Open {
            role,
            is_mapping: matches!(event, Event::MappingStart { .. }),
            anchor: event.anchor_id(),
            total_before: self.total,
            live_before: self.live,
            children: 0,
            at_items: false,
        });
        let aliased = event.alias_id().and_then(|id| self.anchors.get(&id));
        let size = aliased.copied().unwrap_or_else(|| Size::of(event));
        self.total.add(size);
        self.live.add(size);
        self.objects += usize::from(role == Role::Object);
        self.excess().map_or(Ok(()), Err)
    }

    fn end(&mut self) {
        let Some(ended) = self.open.pop() else { return };
        if let Some(anchor) = ended.anchor {
            let size = self.total.since(ended.total_before);
            self.anchors.insert(anchor, size);
        }
        if ended.role == Role::Object {
            self.live = ended.live_before;
        }
    }

    fn excess(&self) -> Option<String> {
        Some(if self.open.len() > DEEPEST + 1 {
            format!("this is nested more than {DEEPEST} levels deep")
        } else if self.live.values > MOST_VALUES {
            format!("this object is too large: it has more than {MOST_VALUES} keys and values")
        } else if self.live.bytes > LARGEST_OBJECT {
            "this object is too large: no API server would take it".into()
        } else if self.objects > MOST_OBJECTS {
            format!("the file is too large: it has more than {MOST_OBJECTS} objects")
        } else if self.anchors.len() > MOST_ANCHORS {
            format!("the file is too large: it has more than {MOST_ANCHORS} anchors")
        } else if self.total.bytes > LARGEST_EXPANSION {
            "the file is too large once its values and aliases are expanded".into()
        } else {
            return None;
        })
    }
}
