//! Damage to files that were whole on the disk.

use std::path::Path;

use fastrand::Rng;

use super::file::FileImage;
use super::tree::Node;
use super::{Disk, lock};

const SECTOR_LEN: usize = 512;
pub const PAGE_LEN: usize = 4096;

/// What happens to one file.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Damage {
    FlippedBit,
    /// A sector reads as noise.
    BadSector,
    /// A page reads as zeros.
    BadPage,
    LostFile,
    CutFile,
    /// The file is again as an earlier image has it.
    OlderFile,
}

impl Damage {
    pub const WITHIN_A_PAGE: [Damage; 3] = [Damage::FlippedBit, Damage::BadSector, Damage::BadPage];
    pub const OF_A_WHOLE_FILE: [Damage; 3] = [Damage::LostFile, Damage::CutFile, Damage::OlderFile];

    /// What becomes of a file, or `None` if it is lost. Without an `older` form, it stays as it is.
    pub fn apply(self, mut file: FileImage, older: Option<&FileImage>, rng: &mut Rng) -> Option<FileImage> {
        // The zeros that are written ahead of a log would draw most of the damage.
        let last_in_use = file.bytes.iter().rposition(|&byte| byte != 0).unwrap_or(0);
        let offset = rng.usize(..=last_in_use);
        let around = |len: usize| offset / len * len..file.bytes.len().min((offset / len + 1) * len);
        let (sector, page) = (around(SECTOR_LEN), around(PAGE_LEN));
        match self {
            Damage::FlippedBit => file.bytes[offset] ^= 1 << rng.u8(..8),
            Damage::BadSector => rng.fill(&mut file.bytes[sector]),
            Damage::BadPage => file.bytes[page].fill(0),
            Damage::LostFile => return None,
            Damage::CutFile => file.set_len(offset),
            Damage::OlderFile => return Some(older.cloned().unwrap_or(file)),
        }
        Some(file)
    }
}

impl Disk {
    /// The paths of the files under `directory` that have been written to.
    pub fn written_files(&self, directory: &Path) -> Vec<String> {
        let mut files = self.state().tree.files();
        files.retain(|(path, file)| Path::new(path).starts_with(directory) && lock(file).written_len() > 0);
        files.into_iter().map(|(path, _)| path).collect()
    }

    /// What readers see of a file, if it exists.
    pub fn content(&self, path: &Path) -> Option<FileImage> {
        match self.state().tree.find(path) {
            Ok(Node::File(file)) => Some(lock(file).visible()),
            _ => None,
        }
    }

    /// What a file had at its last sync.
    pub fn durable_content(&self, path: &Path) -> Option<FileImage> {
        match self.state().tree.find(path) {
            Ok(Node::File(file)) => Some(lock(file).durable()),
            _ => None,
        }
    }

    /// Changes or removes a file behind the back of all processes, in the page cache and on the disk.
    pub fn tamper(&self, path: &Path, content: Option<&FileImage>) {
        let tree = &mut self.state().tree;
        let Ok(Node::File(file)) = tree.find(path).cloned() else { panic!("{path:?} is no file") };
        let Some(content) = content else {
            let directory = path.parent().expect("a file is in a directory");
            return tree.remove(path).and_then(|()| tree.sync_directory(directory)).expect("the file exists");
        };
        let mut file = lock(&file);
        file.set_len(0);
        file.write(0, &content.bytes);
        file.set_len(content.len);
        file.sync();
    }
}
