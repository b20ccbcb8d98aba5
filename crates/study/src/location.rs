use std::fmt;

use serde::de::{self, Deserializer, MapAccess, Visitor, value::MapAccessDeserializer};
use serde::{Deserialize, Serialize};

/// Where a model or an adapter lives. Files may give just the id, as a string.
#[derive(Debug, Clone, PartialEq, Eq, Serialize)]
pub struct Location {
    /// A hub id (`owner/name`) or a folder.
    pub id: String,
    pub revision: Option<String>,
    pub subfolder: Option<String>,
}

impl Location {
    pub fn new(id: impl Into<String>) -> Self {
        Self { id: id.into(), revision: None, subfolder: None }
    }
}

impl fmt::Display for Location {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.id)?;
        self.subfolder.iter().try_for_each(|subfolder| write!(f, "/{subfolder}"))
    }
}

// Not `untagged`, which would hide the name of a misspelt key.
impl<'de> Deserialize<'de> for Location {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        #[derive(Deserialize)]
        #[serde(remote = "Location", deny_unknown_fields)]
        struct Table {
            id: String,
            revision: Option<String>,
            subfolder: Option<String>,
        }

        struct IdOrTable;
        impl<'de> Visitor<'de> for IdOrTable {
            type Value = Location;

            fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
                f.write_str("a hub id, a folder, or a table with `id`, `revision` and `subfolder`")
            }

            fn visit_str<E: de::Error>(self, id: &str) -> Result<Location, E> {
                Ok(Location::new(id))
            }

            fn visit_map<M: MapAccess<'de>>(self, table: M) -> Result<Location, M::Error> {
                Table::deserialize(MapAccessDeserializer::new(table))
            }
        }
        deserializer.deserialize_any(IdOrTable)
    }
}
