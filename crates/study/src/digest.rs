use std::fmt;

use serde::{Deserialize, Serialize};
use sha2::{Digest as _, Sha256};

/// A SHA-256 in lower-case hex: the name of some content.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(try_from = "String")]
pub struct Digest(pub String);

/// Checked, because digests from an export name folders.
impl TryFrom<String> for Digest {
    type Error = &'static str;

    fn try_from(text: String) -> Result<Self, Self::Error> {
        let is_hash = text.len() == 64 && text.bytes().all(|digit| digit.is_ascii_hexdigit());
        is_hash.then_some(Self(text)).ok_or("expected a SHA-256 in hex")
    }
}

impl Digest {
    /// The hash of a value's JSON.
    pub fn of(value: &impl Serialize) -> Self {
        let json = serde_json::to_vec(value).expect("hashed values have only string keys");
        Self::of_bytes(&[&json])
    }

    /// The hash of the parts, one after another.
    pub fn of_bytes(parts: &[&[u8]]) -> Self {
        Self(hex::encode(parts.iter().fold(Sha256::new(), Sha256::chain_update).finalize()))
    }

    pub fn short(&self) -> &str {
        self.0.get(..12).unwrap_or(&self.0)
    }

    /// A seed that is the same in every process and on every machine.
    pub fn seed(value: &impl Serialize) -> u64 {
        u64::from_str_radix(&Self::of(value).0[..16], 16).expect("a digest is hex")
    }
}

impl fmt::Display for Digest {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.0)
    }
}
