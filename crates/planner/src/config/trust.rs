//! Tells which ConfigMaps must stay live.

use crate::objects::Content;

/// The endings of the keys under which certificates and revocation lists are kept.
const TRUST_FILES: [&str; 8] = [
    ".crt", ".pem", ".cer", ".der", ".crl", ".jks", ".p12", ".spiffe",
];
/// The words by which such a ConfigMap is known when its content is not.
const TRUST_WORDS: [&str; 9] = [
    "ca", "cabundle", "cacert", "cacerts", "cert", "certs", "crl", "trust", "bundle",
];

/// Whether a ConfigMap is a CA bundle or a revocation list. Those rotate by themselves, and a rollback
/// to an old one would trust what has been revoked, so they are not staged.
pub fn holds_trust(name: &str, content: Option<&Content>) -> bool {
    let entries = content
        .iter()
        .flat_map(|it| it.data.iter().chain(&it.binary_data));
    let mut entries = entries.peekable();
    if entries.peek().is_none() {
        return name
            .split(['-', '.'])
            .any(|word| TRUST_WORDS.contains(&word));
    }
    entries.all(|(key, value)| {
        let text = value.as_str().unwrap_or_default().trim_start();
        TRUST_FILES.iter().any(|ending| key.ends_with(ending)) || text.starts_with("-----BEGIN ")
    })
}
