//! Damage to files that were whole on the disk.

use std::path::Path;

use super::tree::DiskImage;
use super::{Disk, lock};

const SECTOR_LEN: usize = 512;
const PAGE_LEN: usize = 4096;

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
    pub const ALL: [Damage; 6] = [
        Damage::FlippedBit,
        Damage::BadSector,
        Damage::BadPage,
        Damage::LostFile,
        Damage::CutFile,
        Damage::OlderFile,
    ];
}

impl Disk {
    /// Damages a random file under `directory`, in the page cache and on the disk, and returns its path.
    /// `earlier` is where an older file comes from.
    pub fn damage(&self, directory: &Path, damage: Damage, earlier: &DiskImage) -> Option<String> {
        let state = &mut *self.state();
        let older = |path: &str| earlier.get(path).and_then(Option::as_ref);
        let mut files = state.tree.files();
        files.retain(|(path, file)| Path::new(path).starts_with(directory) && lock(file).written_len() > 0);
        files.retain(|(path, _)| damage != Damage::OlderFile || older(path).is_some());
        let (path, file) = state.rng.choice(files)?;
        if damage == Damage::LostFile {
            state.tree.remove(Path::new(&path)).ok()?;
            return Some(path);
        }

        let mut file = lock(&file);
        let offset = state.rng.usize(..file.written_len());
        match damage {
            Damage::FlippedBit => {
                let mut byte = [0];
                file.read(&mut byte, offset);
                file.write(offset, &[byte[0] ^ 1 << state.rng.u8(..8)]);
            }
            Damage::BadSector => {
                let start = offset / SECTOR_LEN * SECTOR_LEN;
                let mut noise = vec![0; SECTOR_LEN.min(file.len() - start)];
                state.rng.fill(&mut noise);
                file.write(start, &noise);
            }
            Damage::BadPage => {
                let start = offset / PAGE_LEN * PAGE_LEN;
                file.zero(start..start + PAGE_LEN);
            }
            Damage::CutFile => file.set_len(offset),
            Damage::OlderFile => {
                let image = older(&path)?;
                file.set_len(0);
                file.write(0, &image.bytes);
                file.set_len(image.len);
            }
            Damage::LostFile => unreachable!("a lost file was handled above"),
        }
        file.sync();
        Some(path)
    }
}
