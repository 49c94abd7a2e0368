//! The path of a field, and the line on which it was written.

use std::fmt;

use serde_saphyr::granit_parser::{Event, Parser};

#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Segment {
    Field(String),
    Item(usize),
}

impl From<&str> for Segment {
    fn from(name: &str) -> Self {
        Self::Field(name.into())
    }
}

#[derive(Debug, Clone, Default)]
pub struct Path(pub Vec<Segment>);

impl fmt::Display for Path {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0
            .iter()
            .enumerate()
            .try_for_each(|(depth, segment)| match segment {
                Segment::Field(name) if depth == 0 => write!(f, "{name}"),
                Segment::Field(name) => write!(f, ".{name}"),
                Segment::Item(index) => write!(f, "[{index}]"),
            })
    }
}

/// The line of a field in the first document of `yaml` that has it, or else of the nearest field around it.
pub fn line_of(yaml: &str, fields: &[&str]) -> Option<u64> {
    Path(fields.iter().map(|field| (*field).into()).collect()).line(yaml, None)
}

/// The same, in the document that begins on the line `start`.
pub fn line_in(yaml: &str, start: u64, fields: &[&str]) -> Option<u64> {
    Path(fields.iter().map(|field| (*field).into()).collect()).line(yaml, Some(start))
}

/// A mapping or a sequence that has begun and not ended.
struct Open {
    is_mapping: bool,
    children: usize,
    /// Whether the path leads through it, and through its latest key or item.
    on_path: bool,
    child_on_path: bool,
}

impl Path {
    /// The line of the deepest part of the path that is written out, in the document that begins on
    /// the line `document`, or in any. An alias is not followed.
    pub fn line(&self, yaml: &str, document: Option<u64>) -> Option<u64> {
        let mut open: Vec<Open> = Vec::new();
        let mut deepest = (0, None);
        for (event, span) in Parser::new_from_str(yaml).map_while(Result::ok) {
            let line = span.start.line() as u64;
            match event {
                Event::MappingEnd { .. } | Event::SequenceEnd { .. } => {
                    open.pop();
                    if open.is_empty() && document.is_some_and(|start| line > start) {
                        break;
                    }
                    continue;
                }
                Event::MappingStart { .. }
                | Event::SequenceStart { .. }
                | Event::Scalar { .. }
                | Event::Alias { .. } => {}
                _ => continue,
            }
            let depth = open.len();
            let on_path = match open.last_mut() {
                Some(parent) => parent.add(&event, self.0.get(depth - 1)),
                None => document.is_none_or(|start| line >= start),
            };
            if on_path && depth > deepest.0 {
                deepest = (depth, Some(line));
            }
            let is_mapping = matches!(event, Event::MappingStart { .. });
            if is_mapping || matches!(event, Event::SequenceStart { .. }) {
                open.push(Open {
                    is_mapping,
                    children: 0,
                    on_path,
                    child_on_path: false,
                });
            }
        }
        deepest.1
    }
}

impl Open {
    /// Counts a key, a value or an item, and says whether the path leads through it.
    fn add(&mut self, child: &Event<'_>, wanted: Option<&Segment>) -> bool {
        self.child_on_path = match (wanted, self.is_mapping) {
            (_, true) if self.children % 2 == 1 => self.child_on_path,
            (Some(Segment::Field(name)), true) => {
                child.scalar().is_some_and(|(key, _)| key == name)
            }
            (Some(Segment::Item(index)), false) => *index == self.children,
            _ => false,
        };
        self.children += 1;
        self.on_path && self.child_on_path
    }
}
