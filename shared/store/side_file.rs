//! Small files that only save work. One that is missing or damaged reads as absent.

use std::fs::{self, File};
use std::io::{self, Read, Write};
use std::os::unix::fs::OpenOptionsExt;
use std::path::Path;

use bincode::config::{Config, standard};
use serde::Serialize;
use serde::de::DeserializeOwned;

const LARGEST: usize = 4 << 20;

fn encoding() -> impl Config {
    standard().with_limit::<LARGEST>()
}

pub fn read<T: DeserializeOwned>(path: &Path) -> Option<T> {
    let mut bytes = Vec::new();
    File::open(path).ok()?.take(LARGEST as u64).read_to_end(&mut bytes).ok()?;
    let checked =
        bytes.split_last_chunk().filter(|(content, check)| crc32fast::hash(content).to_le_bytes() == **check);
    let value = checked.and_then(|(content, _)| bincode::serde::decode_from_slice(content, encoding()).ok());
    if value.is_none() {
        log::warn!("{} is damaged, and is done without until it is written again", path.display());
    }
    value.map(|(value, _)| value)
}

pub fn write<T: Serialize>(path: &Path, value: &T) -> io::Result<()> {
    let mut bytes = bincode::serde::encode_to_vec(value, encoding()).map_err(io::Error::other)?;
    bytes.extend(crc32fast::hash(&bytes).to_le_bytes());
    replace(path, &bytes)
}

/// Readers see the old content or the new, never a mix.
pub fn replace(path: &Path, bytes: &[u8]) -> io::Result<()> {
    let unfinished = path.with_extension("new");
    let mut file = File::options().write(true).create(true).truncate(true).mode(0o600).open(&unfinished)?;
    file.write_all(bytes)?;
    file.sync_data()?;
    fs::rename(unfinished, path)
}
