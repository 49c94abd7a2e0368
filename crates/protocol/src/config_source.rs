//! What a stamp can have a snapshot of, and how each kind of thing is spelt as the stamp's key.

use std::fmt;

use crate::text::some_of;

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord)]
pub enum ConfigKind {
    #[default]
    ConfigMap,
    Secret,
}

impl ConfigKind {
    pub fn name(self) -> &'static str {
        match self {
            Self::ConfigMap => "ConfigMap",
            Self::Secret => "Secret",
        }
    }
}

/// No object's name has a slash, so no two of these share a key.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum ConfigSource<'a> {
    /// `NAME`: a ConfigMap that the template's volumes or variables refer to.
    ConfigMap(&'a str),
    /// `api/NAME`: a ConfigMap that the agent also reads through the API.
    Included(&'a str),
    /// `secret/NAME`: a Secret that the template's volumes or variables refer to.
    Secret(&'a str),
}

impl<'a> ConfigSource<'a> {
    pub fn of(key: &'a str) -> Self {
        match key.split_once('/') {
            Some(("api", name)) => Self::Included(name),
            Some(("secret", name)) => Self::Secret(name),
            _ => Self::ConfigMap(key),
        }
    }

    pub fn key(self) -> String {
        match self {
            Self::ConfigMap(name) => name.into(),
            Self::Included(name) => format!("api/{name}"),
            Self::Secret(name) => format!("secret/{name}"),
        }
    }

    pub fn name(self) -> &'a str {
        let (Self::ConfigMap(name) | Self::Included(name) | Self::Secret(name)) = self;
        name
    }

    pub fn kind(self) -> ConfigKind {
        match self {
            Self::Secret(_) => ConfigKind::Secret,
            Self::ConfigMap(_) | Self::Included(_) => ConfigKind::ConfigMap,
        }
    }

    /// The object that is read, however it is read.
    pub fn object(self) -> (ConfigKind, &'a str) {
        (self.kind(), self.name())
    }
}

impl fmt::Display for ConfigSource<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} {}", self.kind().name(), self.name())
    }
}

pub fn is_secret(key: &str) -> bool {
    ConfigSource::of(key).kind() == ConfigKind::Secret
}

/// Some of these keys for a message that has "the" before them, as in "ConfigMap a, b and the Secret c".
pub fn some_sources(keys: impl IntoIterator<Item = impl AsRef<str>>) -> Option<String> {
    let keys: Vec<_> = keys.into_iter().collect();
    let mut objects: Vec<_> = keys
        .iter()
        .map(|it| ConfigSource::of(it.as_ref()).object())
        .collect();
    objects.sort();
    objects.dedup();
    let of = |kind: ConfigKind| {
        let names = objects.iter().filter(|it| it.0 == kind).map(|it| it.1);
        Some(format!("{} {}", kind.name(), some_of(names)?))
    };
    let kinds = [ConfigKind::ConfigMap, ConfigKind::Secret]
        .into_iter()
        .filter_map(of);
    kinds.reduce(|one, other| format!("{one} and the {other}"))
}
