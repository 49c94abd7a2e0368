//! Takes the items out of a list as its JSON arrives, so that only one of them is in memory at a time.

use std::mem::take;

/// The nesting depth between two items of a list: inside the list's object, and inside its `items` array.
const BETWEEN_ITEMS: usize = 2;

/// Splits a list's JSON into items by tracking only brackets and strings. Whoever parses the output
/// checks the rest of the syntax.
#[derive(Default)]
pub(crate) struct ListReader {
    depth: usize,
    in_string: bool,
    after_backslash: bool,
    /// Whether the reader is inside an array directly under the list's object. `items` is the only such array.
    in_items: bool,
    item: Vec<u8>,
    rest: Vec<u8>,
}

impl ListReader {
    /// Reads `bytes` up to the end of the next item. Returns the number of bytes read, and the item's
    /// JSON if it is complete.
    pub fn read(&mut self, bytes: &[u8]) -> (usize, Option<Vec<u8>>) {
        let mut read = 0;
        while let Some(unread @ [first, ..]) = bytes.get(read..) {
            let (depth, was_in_items) = (self.depth, self.in_items);
            let length = self.text_ahead(unread).unwrap_or_else(|| {
                self.follow(*first);
                1
            });
            let piece = &unread[..length];
            read += length;
            if !(was_in_items && self.in_items) {
                self.rest.extend_from_slice(piece);
            } else if depth.max(self.depth) > BETWEEN_ITEMS {
                self.item.extend_from_slice(piece);
                if self.depth == BETWEEN_ITEMS {
                    return (read, Some(take(&mut self.item)));
                }
            }
        }
        (read, None)
    }

    /// The list's JSON with its items left out. The result is not valid JSON if the list was cut short.
    pub fn into_rest(self) -> Vec<u8> {
        self.rest
    }

    /// The number of leading `bytes` that are plain text inside a string, before any quote or backslash.
    /// `None` if there are none.
    fn text_ahead(&self, bytes: &[u8]) -> Option<usize> {
        if !self.in_string || self.after_backslash {
            return None;
        }
        Some(memchr::memchr2(b'"', b'\\', bytes).unwrap_or(bytes.len()))
            .filter(|length| *length > 0)
    }

    fn follow(&mut self, byte: u8) {
        match byte {
            _ if take(&mut self.after_backslash) => {}
            b'\\' => self.after_backslash = true,
            b'"' => self.in_string = !self.in_string,
            b'{' | b'[' => {
                self.depth += 1;
                self.in_items |= byte == b'[' && self.depth == BETWEEN_ITEMS;
            }
            b'}' | b']' => {
                self.depth = self.depth.saturating_sub(1);
                self.in_items &= self.depth >= BETWEEN_ITEMS;
            }
            _ => {}
        }
    }
}

#[cfg(test)]
mod tests {
    use serde_json::{Value, json};

    use super::*;

    /// Returns the items, and the remainder of the list if that is valid JSON.
    fn read_in_chunks(text: &str, size: usize) -> (Vec<Value>, Option<Value>) {
        let (mut reader, mut items) = (ListReader::default(), Vec::new());
        for mut chunk in text.as_bytes().chunks(size) {
            while !chunk.is_empty() {
                let (read, item) = reader.read(chunk);
                items.extend(item.map(|item| serde_json::from_slice::<Value>(&item).unwrap()));
                chunk = &chunk[read..];
            }
        }
        (items, serde_json::from_slice(&reader.into_rest()).ok())
    }

    fn list(items: &[Value]) -> Value {
        json!({"apiVersion": "[v1", "items": items, "metadata": {"continue": "}", "more": {"items": [{}]}}})
    }

    fn items() -> [Value; 3] {
        [
            json!({"data": {"a": "]}\"{[ é", "b": "\\", "c": "\\\"", "": ""}}),
            json!({}),
            json!({"items": [[{"deep": [1, null]}]]}),
        ]
    }

    #[test]
    fn a_list_gives_the_same_items_however_it_is_cut_into_chunks() {
        for items in [&items()[..], &[]] {
            for text in [list(items).to_string(), format!("{:#}", list(items))] {
                for size in 1..=text.len() {
                    assert_eq!(
                        read_in_chunks(&text, size),
                        (items.to_vec(), Some(list(&[])))
                    );
                }
            }
        }
    }

    #[test]
    fn a_list_that_is_cut_short_never_looks_whole() {
        let text = list(&items()).to_string();
        for end in (0..text.len()).filter(|end| text.is_char_boundary(*end)) {
            assert_eq!(read_in_chunks(&text[..end], 7).1, None);
        }
    }
}
