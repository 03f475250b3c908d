//! Small files that only save work: a value in bincode, then its CRC-32. One that is missing or damaged
//! reads as absent.

use std::io;
use std::path::Path;

use bincode::config::{Config, standard};
use serde::Serialize;
use serde::de::DeserializeOwned;

use crate::storage::read_file;
use crate::{OpenMode, Storage};

const MAX_LEN: usize = 4 << 20;

fn encoding() -> impl Config {
    standard().with_limit::<MAX_LEN>()
}

/// The value in the file at `path`, if there is an undamaged one.
pub fn read<T: DeserializeOwned>(storage: &dyn Storage, path: &Path) -> Option<T> {
    let value = decode(&read_file(storage, path, MAX_LEN).ok()?);
    if value.is_none() {
        log::warn!("{} is damaged, and is done without until it is written again", path.display());
    }
    value
}

fn decode<T: DeserializeOwned>(bytes: &[u8]) -> Option<T> {
    let (content, check) = bytes.split_last_chunk()?;
    if crc32fast::hash(content).to_le_bytes() != *check {
        return None;
    }
    let (value, _) = bincode::serde::decode_from_slice(content, encoding()).ok()?;
    Some(value)
}

/// Replaces the file at `path` with `value`, as [`replace`] does.
pub fn write<T: Serialize>(storage: &dyn Storage, path: &Path, value: &T) -> io::Result<()> {
    let mut bytes = bincode::serde::encode_to_vec(value, encoding()).map_err(io::Error::other)?;
    bytes.extend(crc32fast::hash(&bytes).to_le_bytes());
    replace(storage, path, &bytes)
}

/// Replaces the file at `path`. Readers see the old content or the new, never a mix. A power cut can
/// bring the old content back until the directory is synced.
pub fn replace(storage: &dyn Storage, path: &Path, bytes: &[u8]) -> io::Result<()> {
    let unfinished = path.with_extension("new");
    let file = storage.open(&unfinished, OpenMode::Truncate)?;
    file.write_at(bytes, 0)?;
    file.sync()?;
    storage.rename(&unfinished, path)
}
