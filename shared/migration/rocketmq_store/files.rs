//! Reading RocketMQ's directories and small files.

use std::fs;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use duemq_store::if_found;

/// Reads a file under `config/`.
/// Like RocketMQ, this takes the previous version of one that is missing or empty.
pub fn read_config(root: &Path, name: &str) -> Result<Option<Vec<u8>>> {
    for name in [name.to_string(), format!("{name}.bak")] {
        let bytes = read_file(&root.join("config").join(name))?;
        if !bytes.is_empty() {
            return Ok(Some(bytes));
        }
    }
    Ok(None)
}

/// Reads a whole file. One that is missing reads as empty.
pub fn read_file(path: &Path) -> Result<Vec<u8>> {
    Ok(if_found(fs::read(path)).with_context(|| cannot_read(path))?.unwrap_or_default())
}

/// The context of an error in reading `path`.
pub fn cannot_read(path: &Path) -> String {
    format!("cannot read {}", path.display())
}

/// The name and path of each entry. A directory that is missing has none.
pub fn entries_of(directory: &Path) -> Result<Vec<(String, PathBuf)>> {
    let listing = if_found(fs::read_dir(directory)).with_context(|| cannot_read(directory))?;
    let mut entries = Vec::new();
    for entry in listing.into_iter().flatten() {
        let entry = entry.with_context(|| cannot_read(directory))?;
        entries.push((entry.file_name().to_string_lossy().into_owned(), entry.path()));
    }
    Ok(entries)
}

/// One of the files that together hold a log or an index.
pub struct FilePart {
    /// The offset of the file's first byte in the whole, which is also the file's name.
    pub base: u64,
    pub len: u64,
    pub path: PathBuf,
}

impl FilePart {
    /// The parts in a directory, in order and without those that are empty.
    pub fn all_in(directory: &Path) -> Result<Vec<FilePart>> {
        let mut parts = Vec::new();
        for (name, path) in entries_of(directory)? {
            let Ok(base) = name.parse() else { continue };
            let len = path.metadata().with_context(|| cannot_read(&path))?.len();
            if len > 0 {
                parts.push(FilePart { base, len, path });
            }
        }
        parts.sort_by_key(|part| part.base);
        Ok(parts)
    }

    /// The offset after the file's last byte.
    pub fn end(&self) -> u64 {
        self.base.saturating_add(self.len)
    }
}
