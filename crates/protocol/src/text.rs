//! Text for a status.

/// How many nodes or pods a list of examples in the status holds.
pub const LISTED: usize = 10;
/// How many nodes or pods a message names before it says "and N more".
const NAMED: usize = 3;

const LONGEST: usize = 240;

/// Makes another program's message fit for one line of a status: short, with no control characters.
pub fn excerpt(text: &str) -> String {
    let mut chars = text.chars().map(|c| if c.is_control() { ' ' } else { c });
    let mut line: String = chars.by_ref().take(LONGEST).collect();
    if chars.next().is_some() {
        line.push_str("...");
    }
    line
}

/// Makes a chain of errors fit for one line of a status. A long chain loses its middle, because the cause comes last.
pub fn ends_of(text: &str) -> String {
    const HEAD: usize = 80;
    let length = text.chars().count();
    if length <= LONGEST {
        return excerpt(text);
    }
    let head: String = text.chars().take(HEAD).collect();
    let tail: String = text.chars().skip(length - (LONGEST - HEAD)).collect();
    format!("{}...{}", excerpt(&head), excerpt(&tail))
}

/// The plugin's `verb` for a Rollout. Messages put each command between backticks, and the plugin keeps it on one line.
pub fn command(verb: &str, rollout: &str, namespace: &str) -> String {
    format!("`kubectl tranche {verb} {rollout} -n {namespace}`")
}

/// The first few of `items`, and how many more there are.
pub fn some_of(items: impl Iterator<Item = impl ToString>) -> Option<String> {
    let mut items = items.fuse();
    let named: Vec<_> = items
        .by_ref()
        .take(NAMED)
        .map(|item| item.to_string())
        .collect();
    match items.count() {
        _ if named.is_empty() => None,
        0 => Some(named.join(", ")),
        more => Some(format!("{} and {more} more", named.join(", "))),
    }
}

/// A digest of `text` in 10 hex digits. Digests are stored in the cluster, so every build must compute the same one.
pub fn digest(text: &str) -> String {
    digest_of_hash(hash(text))
}

pub fn digest_of_hash(hash: u64) -> String {
    format!("{:010x}", hash >> 24)
}

/// The 64-bit hash of `text`. A digest is its top 40 bits.
pub fn hash(text: &str) -> u64 {
    use std::hash::Hasher;
    let mut hasher = fnv::FnvHasher::default();
    hasher.write(text.as_bytes());
    hasher.finish()
}
