use std::{fmt, marker::PhantomData, ops::Deref, ops::DerefMut};

use serde::de::{self, Deserializer, SeqAccess, Visitor, value::SeqAccessDeserializer};
use serde::{Deserialize, Serialize};

/// A list that a study file gives in place, or as the name of a file beside it.
#[derive(Debug, Clone, PartialEq, Serialize)]
#[serde(transparent)]
pub struct Listed<T> {
    #[serde(skip)]
    pub(crate) file: Option<String>,
    pub(crate) items: Vec<T>,
}

impl<T> From<Vec<T>> for Listed<T> {
    fn from(items: Vec<T>) -> Self {
        Self { file: None, items }
    }
}

impl<T> Default for Listed<T> {
    fn default() -> Self {
        Vec::new().into()
    }
}

impl<T> Deref for Listed<T> {
    type Target = Vec<T>;

    fn deref(&self) -> &Vec<T> {
        &self.items
    }
}

impl<T> DerefMut for Listed<T> {
    fn deref_mut(&mut self) -> &mut Vec<T> {
        &mut self.items
    }
}

// Not `untagged`, which would hide where in the list a fault is.
impl<'de, T: Deserialize<'de>> Deserialize<'de> for Listed<T> {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        struct FileOrItems<T>(PhantomData<T>);
        impl<'de, T: Deserialize<'de>> Visitor<'de> for FileOrItems<T> {
            type Value = Listed<T>;

            fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
                f.write_str("a list, or the name of a file that holds one")
            }

            fn visit_str<E: de::Error>(self, file: &str) -> Result<Listed<T>, E> {
                Ok(Listed { file: Some(file.to_owned()), items: Vec::new() })
            }

            fn visit_seq<S: SeqAccess<'de>>(self, items: S) -> Result<Listed<T>, S::Error> {
                Vec::deserialize(SeqAccessDeserializer::new(items)).map(Listed::from)
            }
        }
        deserializer.deserialize_any(FileOrItems(PhantomData))
    }
}
