//! Making, listing, copying and damaging directories.

use std::fs::{self, File};
use std::ops::Range;
use std::os::unix::fs::FileExt;
use std::path::{Path, PathBuf};
use std::process::Command;

use tempfile::TempDir;

use super::output_of;

/// A directory that is removed when it is dropped. It is under `target`, because `/tmp` is often not a disk.
pub fn scratch_directory() -> TempDir {
    tempfile::tempdir_in(env!("CARGO_TARGET_TMPDIR")).unwrap()
}

/// Every file below `directory`, sorted by path. A directory that does not exist has none.
pub fn files(directory: &Path) -> Vec<PathBuf> {
    let mut found = Vec::new();
    let Ok(entries) = fs::read_dir(directory) else { return found };
    for entry in entries.flatten() {
        let path = entry.path();
        if path.is_dir() {
            found.extend(files(&path));
        } else {
            found.push(path);
        }
    }
    found.sort();
    found
}

/// Every file below `directory` with its bytes. A file that a running broker removes meanwhile is left out.
pub fn contents(directory: &Path) -> Vec<(PathBuf, Vec<u8>)> {
    let with_bytes = |path: PathBuf| fs::read(&path).ok().map(|bytes| (path, bytes));
    files(directory).into_iter().filter_map(with_bytes).collect()
}

/// Copies a directory as a backup would, with its times and permissions.
#[track_caller]
pub fn copy_directory(from: &Path, to: &Path) {
    output_of(Command::new("cp").arg("-a").args([from, to]));
}

/// Finds the first `needle` in the files below `directory`, and flips one of its bits.
pub fn flip_a_bit_of(needle: &[u8], directory: &Path) {
    for (path, bytes) in contents(directory) {
        if let Some(offset) = bytes.windows(needle.len()).position(|window| window == needle) {
            let file = File::options().write(true).open(path).unwrap();
            file.write_all_at(&[needle[0] ^ 4], offset as u64).unwrap();
            return;
        }
    }
    panic!("the bytes are not in {}", directory.display());
}

/// The full and the compacted segments in a log's `directory`, oldest first.
pub fn segments(directory: &Path) -> Vec<PathBuf> {
    let mut found = files(directory);
    found.retain(|path| path.extension().is_some_and(|extension| extension == "seg" || extension == "thin"));
    found
}

/// Removes the parity in a log's `directory`, so that damage there is a loss.
pub fn remove_parity(directory: &Path) {
    for path in files(directory) {
        if path.extension().is_some_and(|extension| extension == "parity") {
            fs::remove_file(path).unwrap();
        }
    }
}

/// Overwrites with zeros those of the `offsets` that a file has.
pub fn zero(path: &Path, offsets: Range<u64>) {
    let file = File::options().write(true).open(path).unwrap();
    let end = offsets.end.min(file.metadata().unwrap().len());
    file.write_all_at(&vec![0; (end - offsets.start) as usize], offsets.start).unwrap();
}
