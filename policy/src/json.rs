//! A JSON document that is parsed only as deep as it is used. The rest stays borrowed text.

use std::collections::BTreeMap;
use std::fmt;

use serde::Serialize;
use serde::de::{DeserializeOwned, DeserializeSeed, Deserializer, MapAccess, SeqAccess, Visitor};
use serde_json::Value;
use serde_json::value::RawValue;

/// Below this depth, different text counts as a different value. It bounds stack and time.
const COMPARISON_DEPTH: u8 = 32;

#[derive(Debug, Serialize)]
#[serde(untagged)]
pub enum Json<'a> {
    Raw(&'a RawValue),
    Object(BTreeMap<String, Json<'a>>),
    Array(Vec<Json<'a>>),
    /// A scalar, or a value that the policy wrote.
    Leaf(Value),
}

/// The members to open while parsing, each with its own outline. An array's outline applies to its
/// items. It only saves time: any other member is opened on demand, by scanning it again.
#[derive(Clone, Copy)]
pub struct Outline(pub &'static [(&'static str, Outline)]);

impl Outline {
    pub const SHALLOW: Self = Self(&[]);
}

/// The path of a field that is not of the expected type, or whose parent is not an object.
#[derive(Debug)]
pub struct WrongType(pub String);

impl WrongType {
    fn at(path: &[&str]) -> Self {
        Self(path.join("."))
    }
}

impl<'a> Json<'a> {
    /// `None` unless `text` is JSON.
    pub fn parse(text: &'a str, outline: Outline) -> Option<Self> {
        let mut deserializer = serde_json::Deserializer::from_str(text);
        let json = outline.deserialize(&mut deserializer).ok()?;
        deserializer.end().ok().map(|()| json)
    }

    /// Whether the value at `path` is this string.
    pub fn says(&self, path: &[&str], word: &str) -> bool {
        self.get::<String>(path)
            .is_ok_and(|it| it.as_deref() == Some(word))
    }

    /// Reads the field at `path`. A null counts as absent, on the way there too.
    pub fn get<T: DeserializeOwned>(&self, path: &[&str]) -> Result<Option<T>, WrongType> {
        self.text(path)
            .and_then(|text| serde_json::from_str(&text).ok())
            .ok_or_else(|| WrongType::at(path))
    }

    fn text(&self, path: &[&str]) -> Option<String> {
        match (self, path) {
            (_, []) => serde_json::to_string(self).ok(),
            (Self::Raw(raw), _) => Self::parse(raw.get(), Outline::SHALLOW)?.text(path),
            (Self::Leaf(Value::Null), _) => Some("null".into()),
            (Self::Object(members), [key, rest @ ..]) => match members.get(*key) {
                Some(member) => member.text(rest),
                None => Some("null".into()),
            },
            _ => None,
        }
    }

    /// The object at `path`, if the outline opened one there.
    pub fn object(&self, path: &[&str]) -> Option<&Self> {
        match (self, path) {
            (Self::Object(_), []) => Some(self),
            (Self::Object(members), [key, rest @ ..]) => members.get(*key)?.object(rest),
            _ => None,
        }
    }

    /// The field at `path`, opened for editing.
    pub fn get_mut(&mut self, path: &[&str]) -> Option<&mut Self> {
        match (self.open(), path) {
            (json, []) => Some(json),
            (Self::Object(members), [key, rest @ ..]) => members.get_mut(*key)?.get_mut(rest),
            _ => None,
        }
    }

    /// Writes the field at `path`, and creates the parents that it lacks.
    pub fn set(&mut self, path: &[&str], value: Value) -> Result<(), WrongType> {
        let mut json = self;
        for key in path {
            if let Self::Leaf(Value::Null) = json.open() {
                *json = Self::Object(BTreeMap::new());
            }
            let Self::Object(members) = json else {
                return Err(WrongType::at(path));
            };
            json = members
                .entry((*key).into())
                .or_insert(Self::Leaf(Value::Null));
        }
        *json = value.into();
        Ok(())
    }

    /// Removes the field at `path`, and leaves its parents.
    pub fn take(&mut self, path: &[&str]) -> Option<Self> {
        let (key, parent) = path.split_last()?;
        match self.get_mut(parent)? {
            Self::Object(members) => members.remove(*key),
            _ => None,
        }
    }

    /// Removes the field at `path`, and each parent that this empties. Returns the path of the
    /// outermost field that went.
    pub fn prune<'p>(&mut self, mut path: &'p [&'p str]) -> Option<&'p [&'p str]> {
        self.take(path)?;
        while let [parent @ .., _] = path
            && matches!(self.get_mut(parent), Some(Self::Object(members)) if members.is_empty())
            && self.take(parent).is_some()
        {
            path = parent;
        }
        Some(path)
    }

    /// False only for a value that is still unparsed, and lacks this text. The API server escapes no
    /// letter of a field's name.
    pub fn may_contain(&self, text: &str) -> bool {
        !matches!(self, Self::Raw(raw) if !raw.get().contains(text))
    }

    /// Whether both are the same value. Only the parts whose text differs are opened.
    pub fn same(&self, other: &Self) -> bool {
        self.same_within(other, COMPARISON_DEPTH)
    }

    fn same_within(&self, other: &Self, depth: u8) -> bool {
        let same = |a: &Self, b: &Self| a.same_within(b, depth - 1);
        match (self, other) {
            (Self::Raw(a), Self::Raw(b)) if a.get() == b.get() => true,
            _ if depth == 0 => false,
            (Self::Raw(raw), json) | (json, Self::Raw(raw)) => {
                Self::parse(raw.get(), Outline::SHALLOW)
                    .is_some_and(|opened| opened.same_within(json, depth))
            }
            (Self::Object(a), Self::Object(b)) => {
                a.keys().eq(b.keys()) && a.values().zip(b.values()).all(|(a, b)| same(a, b))
            }
            (Self::Array(a), Self::Array(b)) => {
                a.len() == b.len() && a.iter().zip(b).all(|(a, b)| same(a, b))
            }
            (Self::Leaf(a), Self::Leaf(b)) => a == b,
            _ => false,
        }
    }

    fn open(&mut self) -> &mut Self {
        if let Self::Raw(raw) = *self
            && let Some(opened) = Self::parse(raw.get(), Outline::SHALLOW)
        {
            *self = opened;
        }
        self
    }
}

impl From<Value> for Json<'_> {
    fn from(value: Value) -> Self {
        match value {
            Value::Object(members) => {
                // `collect` would sort, which takes 10 KB of the module.
                let mut object = BTreeMap::new();
                object.extend(
                    members
                        .into_iter()
                        .map(|(key, member)| (key, member.into())),
                );
                Self::Object(object)
            }
            Value::Array(items) => Self::Array(items.into_iter().map(Self::from).collect()),
            scalar => Self::Leaf(scalar),
        }
    }
}

impl<'a> DeserializeSeed<'a> for Outline {
    type Value = Json<'a>;

    fn deserialize<D: Deserializer<'a>>(self, deserializer: D) -> Result<Json<'a>, D::Error> {
        deserializer.deserialize_any(self)
    }
}

impl<'a> Visitor<'a> for Outline {
    type Value = Json<'a>;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("any JSON value")
    }

    fn visit_map<A: MapAccess<'a>>(self, mut map: A) -> Result<Json<'a>, A::Error> {
        let mut members = BTreeMap::new();
        while let Some(key) = map.next_key::<String>()? {
            let member = match self.0.iter().find(|(name, _)| *name == key) {
                Some((_, outline)) => map.next_value_seed(*outline)?,
                None => Json::Raw(map.next_value()?),
            };
            members.insert(key, member);
        }
        Ok(Json::Object(members))
    }

    fn visit_seq<A: SeqAccess<'a>>(self, mut seq: A) -> Result<Json<'a>, A::Error> {
        let mut items = Vec::new();
        while let Some(item) = seq.next_element_seed(self)? {
            items.push(item);
        }
        Ok(Json::Array(items))
    }

    fn visit_unit<E>(self) -> Result<Json<'a>, E> {
        Ok(Json::Leaf(Value::Null))
    }

    fn visit_bool<E>(self, value: bool) -> Result<Json<'a>, E> {
        Ok(Json::Leaf(value.into()))
    }

    fn visit_i64<E>(self, value: i64) -> Result<Json<'a>, E> {
        Ok(Json::Leaf(value.into()))
    }

    fn visit_u64<E>(self, value: u64) -> Result<Json<'a>, E> {
        Ok(Json::Leaf(value.into()))
    }

    fn visit_f64<E>(self, value: f64) -> Result<Json<'a>, E> {
        Ok(Json::Leaf(value.into()))
    }

    fn visit_str<E>(self, value: &str) -> Result<Json<'a>, E> {
        Ok(Json::Leaf(value.into()))
    }
}
