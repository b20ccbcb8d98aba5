//! Who is asking, and the links that sign people in.

use serde::{Deserialize, Serialize};

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Visitor {
    pub name: String,
    pub role: Role,
    /// The scheme, host and port that links for others start with.
    pub origin: String,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub enum Role {
    Researcher,
    /// With the reports that their links open.
    Mentor(Vec<String>),
}

impl Role {
    pub fn is_researcher(&self) -> bool {
        *self == Self::Researcher
    }

    pub fn may_read(&self, report: &str) -> bool {
        match self {
            Self::Researcher => true,
            Self::Mentor(reports) => reports.iter().any(|own| own == report),
        }
    }
}

/// A sign-in link, of whose token only the hash is kept.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Link {
    pub id: i64,
    pub name: String,
    /// The one that a mentor's link opens.
    pub report: Option<String>,
    pub made_by: String,
    pub made_at: String,
    pub opened_at: Option<String>,
    pub revoked_at: Option<String>,
}

/// A link that signs its holder in, and lands on `path`.
pub fn sign_in_url(origin: &str, path: &str, token: &str) -> String {
    format!("{origin}{path}?token={token}")
}
