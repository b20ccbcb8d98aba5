use std::marker::PhantomData;

use serde::Deserialize;
use serde::de::{Deserializer, Error, MapAccess, Visitor};
use spillway_study::Location;

/// The JSON file that `sweep` and `measure` take.
#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct JobFile {
    pub model: Location,
    pub marker: String,
    pub max_new_tokens: usize,
    /// A null context sends no system message.
    #[serde(deserialize_with = "in_order")]
    pub contexts: Vec<(String, Option<String>)>,
    pub probes: Vec<String>,
    #[serde(default)]
    pub layers: Vec<usize>,
    #[serde(default, deserialize_with = "in_order")]
    pub adapters: Vec<(String, Location)>,
    #[serde(default)]
    pub teach_rows: Vec<TeachRow>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct TeachRow {
    pub question: String,
    pub completion: String,
}

/// An object's entries in file order. A map would let a repeated key silently replace the first.
fn in_order<'de, D: Deserializer<'de>, T: Deserialize<'de>>(
    deserializer: D,
) -> Result<Vec<(String, T)>, D::Error> {
    struct Entries<T>(PhantomData<T>);
    impl<'de, T: Deserialize<'de>> Visitor<'de> for Entries<T> {
        type Value = Vec<(String, T)>;

        fn expecting(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
            f.write_str("an object keyed by name")
        }

        fn visit_map<M: MapAccess<'de>>(self, mut object: M) -> Result<Self::Value, M::Error> {
            let mut entries: Self::Value = Vec::new();
            while let Some((name, value)) = object.next_entry::<String, T>()? {
                if entries.iter().any(|(earlier, _)| *earlier == name) {
                    return Err(M::Error::custom(format!("`{name}` is given twice")));
                }
                entries.push((name, value));
            }
            Ok(entries)
        }
    }
    deserializer.deserialize_map(Entries(PhantomData))
}
