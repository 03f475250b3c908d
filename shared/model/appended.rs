//! Fields that were added at the end of a message or a file whose encoding has no names.

use serde::{Deserialize, Deserializer};

/// For `deserialize_with`.
/// What an older release has written ends before the field, which then has its default.
pub fn or_default<'de, D: Deserializer<'de>, T: Deserialize<'de> + Default>(from: D) -> Result<T, D::Error> {
    Ok(T::deserialize(from).unwrap_or_default())
}
