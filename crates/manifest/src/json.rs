//! A document as JSON text, which is far smaller than a `Value`.
//!
//! `kubectl` prints a list's `kind` after its items, and that may be all that says what they are. So
//! a whole list waits as text, and its items become trees one at a time.

use std::collections::BTreeMap;
use std::fmt;

use serde::de::{self, DeserializeSeed, MapAccess, SeqAccess, Visitor};
use serde::{Deserialize, Deserializer, Serialize};
use serde_json::Value;
use serde_json::value::RawValue;

pub struct Json(pub Box<[u8]>);

/// An object's fields other than `items`, and the text of each item if it has an array of them.
pub fn split(json: &[u8]) -> serde_json::Result<(Value, Option<Vec<&RawValue>>)> {
    let mut fields: BTreeMap<String, &RawValue> = serde_json::from_slice(json)?;
    let items = fields.remove("items");
    let object = fields
        .into_iter()
        .map(|(name, field)| Ok((name, Value::deserialize(field)?)))
        .collect::<serde_json::Result<_>>()?;
    let items = items.and_then(|items| serde_json::from_str(items.get()).ok());
    Ok((Value::Object(object), items))
}

/// Go writes `creationTimestamp: null`, and people leave `annotations:` empty.
pub fn drop_nulls(value: &mut Value) {
    match value {
        Value::Object(fields) => {
            fields.retain(|_, field| !field.is_null());
            fields.values_mut().for_each(drop_nulls);
        }
        Value::Array(items) => items.iter_mut().for_each(drop_nulls),
        _ => {}
    }
}

impl<'de> Deserialize<'de> for Json {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let mut text = Vec::new();
        Writer(&mut text).deserialize(deserializer)?;
        Ok(Self(text.into()))
    }
}

/// Appends the value that it visits. Unlike `serde-transcode`, it reads each key as a string, so
/// that the label `y` does not become `true`.
struct Writer<'a>(&'a mut Vec<u8>);

impl Writer<'_> {
    fn scalar<E: de::Error>(self, value: impl Serialize) -> Result<(), E> {
        serde_json::to_writer(self.0, &value).map_err(E::custom)
    }

    fn close(self, bracket: u8) {
        self.0.pop_if(|last| *last == b',');
        self.0.push(bracket);
    }
}

impl<'de> DeserializeSeed<'de> for Writer<'_> {
    type Value = ();

    fn deserialize<D: Deserializer<'de>>(self, deserializer: D) -> Result<(), D::Error> {
        deserializer.deserialize_any(self)
    }
}

impl<'de> Visitor<'de> for Writer<'_> {
    type Value = ();

    fn expecting(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str("any valid JSON value")
    }

    fn visit_map<A: MapAccess<'de>>(self, mut map: A) -> Result<(), A::Error> {
        self.0.push(b'{');
        while let Some(key) = map.next_key::<String>()? {
            Writer(self.0).scalar(key)?;
            self.0.push(b':');
            map.next_value_seed(Writer(self.0))?;
            self.0.push(b',');
        }
        self.close(b'}');
        Ok(())
    }

    fn visit_seq<A: SeqAccess<'de>>(self, mut sequence: A) -> Result<(), A::Error> {
        self.0.push(b'[');
        while sequence.next_element_seed(Writer(self.0))?.is_some() {
            self.0.push(b',');
        }
        self.close(b']');
        Ok(())
    }

    fn visit_unit<E: de::Error>(self) -> Result<(), E> {
        self.scalar(())
    }

    fn visit_none<E: de::Error>(self) -> Result<(), E> {
        self.scalar(())
    }

    fn visit_bool<E: de::Error>(self, value: bool) -> Result<(), E> {
        self.scalar(value)
    }

    fn visit_i64<E: de::Error>(self, value: i64) -> Result<(), E> {
        self.scalar(value)
    }

    fn visit_u64<E: de::Error>(self, value: u64) -> Result<(), E> {
        self.scalar(value)
    }

    /// `kubectl` sends `2.0` as `2`.
    fn visit_f64<E: de::Error>(self, value: f64) -> Result<(), E> {
        match value as i64 {
            whole if whole as f64 == value => self.scalar(whole),
            _ => self.scalar(value),
        }
    }

    fn visit_str<E: de::Error>(self, value: &str) -> Result<(), E> {
        self.scalar(value)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_text_holds_what_a_value_would() {
        let yaml = r#"
            base: &base {y: n, 80: "80", "a,": "b,", empty: {}, none: [], nothing: ~}
            merged: {<<: *base, numbers: [-1, 1.5, 18446744073709551615, [[], {}]]}
            text: "\0 \" \\ \n é"
        "#;
        let Json(text) = serde_saphyr::from_str(yaml).unwrap();
        assert_eq!(
            serde_json::from_slice::<Value>(&text).unwrap(),
            serde_saphyr::from_str::<Value>(yaml).unwrap()
        );
    }
}
