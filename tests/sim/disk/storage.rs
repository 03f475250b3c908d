//! The store's storage traits, over a simulated disk.

use std::io::{self, ErrorKind};
use std::ops::Range;
use std::path::Path;
use std::sync::{Arc, Mutex};

use duemq_store::{Capacity, FileInfo, Mapping, OpenMode, Storage, StorageFile};

use super::buffer::SharedBuffer;
use super::file::{File, FileImage};
use super::tree::{FileRef, Node};
use super::{Call, DISK_SIZE, Disk, DiskState, PAGE_LEN, TrapKind, lock};
use crate::random::Random;
use crate::trace;

/// One process's view of a disk.
pub struct ProcessStorage {
    disk: Disk,
    compaction_lock: Mutex<()>,
    mending_lock: Mutex<()>,
}

impl ProcessStorage {
    pub fn new(disk: Disk) -> ProcessStorage {
        ProcessStorage { disk, compaction_lock: Mutex::new(()), mending_lock: Mutex::new(()) }
    }
}

impl Storage for ProcessStorage {
    fn open(&self, path: &Path, mode: OpenMode) -> io::Result<Arc<dyn StorageFile>> {
        let mut state = self.disk.state();
        let file = match state.tree.find(path).cloned() {
            Ok(Node::Directory(_)) => return Err(ErrorKind::IsADirectory.into()),
            Ok(Node::File(file)) => {
                if mode == OpenMode::Truncate {
                    state.admit(Call::Other)?;
                    state.set_len(&mut lock(&file), 0);
                }
                file
            }
            Err(error) if matches!(mode, OpenMode::Read | OpenMode::Write) => return Err(error),
            Err(_) => {
                state.admit(Call::Other)?;
                state.tree.create_file(path, FileImage::default())?
            }
        };
        Ok(Arc::new(OpenFile { disk: self.disk.clone(), file, is_writable: mode != OpenMode::Read }))
    }

    fn exists(&self, path: &Path) -> bool {
        path == Path::new("/") || self.disk.state().tree.find(path).is_ok()
    }

    fn list(&self, directory: &Path) -> io::Result<Vec<String>> {
        let mut state = self.disk.state();
        let mut names = state.tree.list(directory)?;
        // A file system lists in any order, so the product must not count on this one's.
        if state.rng.bool() {
            names.reverse();
        }
        Ok(names)
    }

    fn rename(&self, from: &Path, to: &Path) -> io::Result<()> {
        let mut state = self.disk.state();
        state.admit(Call::Other)?;
        state.tree.rename(from, to)
    }

    fn remove_file(&self, path: &Path) -> io::Result<()> {
        let mut state = self.disk.state();
        if let Node::Directory(_) = state.tree.find(path)? {
            return Err(ErrorKind::IsADirectory.into());
        }
        state.admit(Call::Other)?;
        state.tree.remove(path)
    }

    fn create_directory(&self, path: &Path) -> io::Result<()> {
        let mut state = self.disk.state();
        if let Ok(Node::Directory(_)) = state.tree.find(path) {
            return Ok(());
        }
        state.admit(Call::Other)?;
        state.tree.create_directory(path)
    }

    /// Removes one name after the other, so that a kill or a power cut can leave a part.
    fn remove_directory(&self, path: &Path) -> io::Result<()> {
        for name in self.list(path)? {
            let child = path.join(name);
            match self.remove_file(&child) {
                Err(error) if error.kind() == ErrorKind::IsADirectory => self.remove_directory(&child)?,
                removed => removed?,
            }
        }
        let mut state = self.disk.state();
        state.admit(Call::Other)?;
        state.tree.remove(path)
    }

    fn sync_directory(&self, path: &Path) -> io::Result<()> {
        let mut state = self.disk.state();
        state.admit(Call::Sync)?;
        state.tree.sync_directory(path)
    }

    fn capacity(&self, _directory: &Path) -> io::Result<Capacity> {
        let free = self.disk.state().free();
        Ok(Capacity { size: DISK_SIZE as u64, used: (DISK_SIZE - free) as u64, free: free as u64 })
    }

    fn compaction_lock(&self) -> &Mutex<()> {
        &self.compaction_lock
    }

    fn mending_lock(&self) -> &Mutex<()> {
        &self.mending_lock
    }
}

impl DiskState {
    /// Takes the space that `file` needs to reach `end`.
    fn allocate(&mut self, file: &mut File, end: usize) -> io::Result<()> {
        let needed = if file.is_removed { 0 } else { end.saturating_sub(file.allocated) };
        if needed > self.free() {
            return Err(ErrorKind::StorageFull.into());
        }
        file.allocated += needed;
        self.tree.used += needed;
        Ok(())
    }

    fn set_len(&mut self, file: &mut File, len: usize) {
        let freed = file.allocated.saturating_sub(len);
        file.allocated -= freed;
        self.tree.used -= freed;
        file.set_len(len);
    }

    fn is_cold(&mut self) -> bool {
        self.rng.percent(self.settings.cold_percent)
    }
}

struct OpenFile {
    disk: Disk,
    file: FileRef,
    is_writable: bool,
}

impl OpenFile {
    fn check_writable(&self) -> io::Result<()> {
        if self.is_writable { Ok(()) } else { Err(ErrorKind::PermissionDenied.into()) }
    }
}

impl StorageFile for OpenFile {
    fn read_at(&self, buffer: &mut [u8], offset: u64) -> io::Result<usize> {
        Ok(lock(&self.file).read(buffer, offset as usize))
    }

    fn read_cached_at(&self, buffer: &mut [u8], offset: u64) -> io::Result<usize> {
        if self.disk.state().is_cold() {
            return Err(ErrorKind::WouldBlock.into());
        }
        self.read_at(buffer, offset)
    }

    fn write_at(&self, bytes: &[u8], offset: u64) -> io::Result<()> {
        self.check_writable()?;
        let offset = offset as usize;
        let mut state = self.disk.state();
        let mut file = lock(&self.file);
        let trap = state.begin(Call::Write)?;
        let written_len = match trap {
            Some(_) if state.rng.bool() => 0,
            Some(_) => state.rng.usize(..=bytes.len()),
            None => bytes.len(),
        };
        let outcome = state.allocate(&mut file, offset + written_len);
        if outcome.is_ok() {
            file.write(offset, &bytes[..written_len]);
            trace::add_written(&bytes[..written_len]);
        }
        match trap {
            Some(kind) => Err(state.strike(kind)),
            None => outcome,
        }
    }

    fn set_len(&self, len: u64) -> io::Result<()> {
        self.check_writable()?;
        let mut state = self.disk.state();
        state.admit(Call::Other)?;
        state.set_len(&mut lock(&self.file), len as usize);
        Ok(())
    }

    fn allocate(&self, range: Range<u64>) -> io::Result<()> {
        self.check_writable()?;
        let end = range.end as usize;
        let mut state = self.disk.state();
        state.admit(Call::Other)?;
        let mut file = lock(&self.file);
        state.allocate(&mut file, end)?;
        if file.len() < end {
            state.growths += u64::from(file.written_len() > 0);
            file.set_len(end);
        }
        Ok(())
    }

    fn punch_hole(&self, range: Range<u64>) -> io::Result<()> {
        self.check_writable()?;
        self.disk.state().admit(Call::Other)?;
        lock(&self.file).zero(range.start as usize..range.end as usize);
        Ok(())
    }

    fn sync(&self) -> io::Result<()> {
        let state = &mut *self.disk.state();
        let mut file = lock(&self.file);
        let Some(kind) = state.begin(Call::Sync)? else {
            file.sync();
            return Ok(());
        };
        if kind == TrapKind::FailSync {
            file.fail_sync(&mut state.rng, state.settings.sector_len);
        }
        Err(state.strike(kind))
    }

    fn info(&self) -> io::Result<FileInfo> {
        let file = lock(&self.file);
        Ok(FileInfo { id: file.id, len: file.len() as u64, is_removed: file.is_removed })
    }

    fn written_len(&self) -> io::Result<u64> {
        // A file system tells this in whole pages.
        let file = lock(&self.file);
        Ok(file.written_len().next_multiple_of(PAGE_LEN).min(file.len()) as u64)
    }

    fn map(&self) -> io::Result<Arc<dyn Mapping>> {
        let mut file = lock(&self.file);
        Ok(Arc::new(MappedFile { disk: self.disk.clone(), buffer: file.map(), len: file.len() }))
    }
}

struct MappedFile {
    disk: Disk,
    buffer: Arc<SharedBuffer>,
    len: usize,
}

impl Mapping for MappedFile {
    fn mapped_len(&self) -> usize {
        self.len
    }

    fn prefix(&self, len: usize) -> &[u8] {
        assert!(len <= self.len, "{len} bytes were asked of a mapping of {}", self.len);
        self.buffer.prefix(len)
    }

    fn read_ahead(&self, _range: Range<usize>) {}

    fn is_resident(&self, _range: Range<usize>) -> bool {
        !self.disk.state().is_cold()
    }
}
