//! The store's files on the host's file systems.

use std::fs::{self, DirBuilder, File, TryLockError};
use std::io::{self, ErrorKind};
use std::ops::Range;
use std::os::unix::fs::{DirBuilderExt, FileExt, MetadataExt, OpenOptionsExt};
use std::path::Path;
use std::sync::{Arc, Mutex};

use anyhow::{Context, Result, bail};
use duemq_model::limits;
use duemq_store::{Capacity, FileInfo, Layout, Mapping, OpenMode, Storage, StorageFile, if_found};
use memmap2::{Advice, Mmap};
use nix::errno::Errno;
use nix::fcntl::{FallocateFlags, FcntlArg, OFlag, fallocate, fcntl, posix_fallocate};
use nix::sys::statvfs::statvfs;
use nix::unistd::{Whence, lseek};

use crate::sys::{map, page_cache};

/// The unit of [`MetadataExt::blocks`].
const STAT_BLOCK: u64 = 512;
/// What the buffer, the offset and the length of a direct read are multiples of.
const DIRECT_ALIGNMENT: usize = 4096;

/// The storage of a real broker.
pub struct FileSystem;

/// The storage of a real broker, in the form in which a store holds it.
pub fn file_system() -> Arc<dyn Storage> {
    Arc::new(FileSystem)
}

impl Storage for FileSystem {
    fn open(&self, path: &Path, mode: OpenMode) -> io::Result<Arc<dyn StorageFile>> {
        let file = File::options()
            .read(true)
            .write(mode != OpenMode::Read)
            .create(matches!(mode, OpenMode::Create | OpenMode::Truncate))
            .truncate(mode == OpenMode::Truncate)
            .mode(0o600)
            .open(path)?;
        Ok(Arc::new(HostFile { file, is_direct: false }))
    }

    fn open_uncached(&self, path: &Path) -> io::Result<Arc<dyn StorageFile>> {
        match File::options().read(true).custom_flags(OFlag::O_DIRECT.bits()).open(path) {
            // The file system has no direct reads.
            Err(error) if error.kind() == ErrorKind::InvalidInput => self.open(path, OpenMode::Read),
            opened => Ok(Arc::new(HostFile { file: opened?, is_direct: true })),
        }
    }

    fn exists(&self, path: &Path) -> bool {
        path.exists()
    }

    fn is_symlink(&self, path: &Path) -> bool {
        path.is_symlink()
    }

    fn list(&self, directory: &Path) -> io::Result<Vec<String>> {
        fs::read_dir(directory)?.map(|entry| Ok(entry?.file_name().to_string_lossy().into_owned())).collect()
    }

    fn rename(&self, from: &Path, to: &Path) -> io::Result<()> {
        fs::rename(from, to)
    }

    fn remove_file(&self, path: &Path) -> io::Result<()> {
        fs::remove_file(path)
    }

    fn create_directory(&self, path: &Path) -> io::Result<()> {
        DirBuilder::new().recursive(true).mode(0o700).create(path)
    }

    fn remove_directory(&self, path: &Path) -> io::Result<()> {
        fs::remove_dir_all(path)
    }

    fn sync_directory(&self, path: &Path) -> io::Result<()> {
        File::open(path)?.sync_all()
    }

    fn capacity(&self, directory: &Path) -> io::Result<Capacity> {
        let disk = statvfs(directory)?;
        let block = disk.fragment_size();
        Ok(Capacity {
            size: disk.blocks() * block,
            used: (disk.blocks() - disk.blocks_free()) * block,
            free: disk.blocks_available() * block,
        })
    }

    fn compaction_lock(&self) -> &Mutex<()> {
        static LOCK: Mutex<()> = Mutex::new(());
        &LOCK
    }
}

struct HostFile {
    file: File,
    /// Reads bypass the page cache, and have to be aligned.
    is_direct: bool,
}

impl HostFile {
    /// Reads the aligned blocks round the bytes that are wanted.
    fn read_direct_at(&self, buffer: &mut [u8], offset: u64) -> io::Result<usize> {
        let skipped = offset as usize % DIRECT_ALIGNMENT;
        let len = (skipped + buffer.len()).next_multiple_of(DIRECT_ALIGNMENT);
        let mut space = vec![0; len + DIRECT_ALIGNMENT];
        let start = space.as_ptr().align_offset(DIRECT_ALIGNMENT);
        let blocks = &mut space[start..start + len];
        let filled = match self.fill(blocks, offset - skipped as u64) {
            // The disk's blocks are larger than that alignment, so this file is read in the usual way.
            Err(error) if error.kind() == ErrorKind::InvalidInput => {
                fcntl(&self.file, FcntlArg::F_SETFL(OFlag::empty()))?;
                return self.fill(buffer, offset);
            }
            filled => filled?,
        };
        let wanted = &blocks[skipped..filled.clamp(skipped, skipped + buffer.len())];
        buffer[..wanted.len()].copy_from_slice(wanted);
        Ok(wanted.len())
    }

    fn fill(&self, buffer: &mut [u8], offset: u64) -> io::Result<usize> {
        let mut filled = 0;
        while filled < buffer.len() {
            match self.file.read_at(&mut buffer[filled..], offset + filled as u64) {
                Ok(0) => break,
                Ok(len) => filled += len,
                Err(error) if error.kind() == ErrorKind::Interrupted => {}
                Err(error) => return Err(error),
            }
        }
        Ok(filled)
    }
}

impl StorageFile for HostFile {
    fn read_at(&self, buffer: &mut [u8], offset: u64) -> io::Result<usize> {
        if self.is_direct { self.read_direct_at(buffer, offset) } else { self.fill(buffer, offset) }
    }

    fn read_cached_at(&self, buffer: &mut [u8], offset: u64) -> io::Result<usize> {
        page_cache::read_cached_at(&self.file, buffer, offset)
    }

    fn write_at(&self, bytes: &[u8], offset: u64) -> io::Result<()> {
        self.file.write_all_at(bytes, offset)
    }

    fn set_len(&self, len: u64) -> io::Result<()> {
        self.file.set_len(len)
    }

    fn allocate(&self, range: Range<u64>) -> io::Result<()> {
        Ok(posix_fallocate(&self.file, range.start as i64, (range.end - range.start) as i64)?)
    }

    fn is_sparse(&self) -> io::Result<bool> {
        const BLOCK: u64 = 512;
        let metadata = self.file.metadata()?;
        Ok(metadata.blocks() * BLOCK < metadata.len() / 2)
    }

    fn punch_hole(&self, range: Range<u64>) -> io::Result<()> {
        let flags = FallocateFlags::FALLOC_FL_PUNCH_HOLE | FallocateFlags::FALLOC_FL_KEEP_SIZE;
        match fallocate(&self.file, flags, range.start as i64, (range.end - range.start) as i64) {
            Ok(()) | Err(Errno::EOPNOTSUPP) => Ok(()),
            Err(error) => Err(error.into()),
        }
    }

    fn sync(&self) -> io::Result<()> {
        self.file.sync_data()
    }

    fn sync_all(&self) -> io::Result<()> {
        self.file.sync_all()
    }

    fn info(&self) -> io::Result<FileInfo> {
        let metadata = self.file.metadata()?;
        Ok(FileInfo { id: metadata.ino(), len: metadata.len(), is_removed: metadata.nlink() == 0 })
    }

    /// Space that was allocated and never written counts as a hole, so this is the start of the last hole.
    fn written_len(&self) -> io::Result<u64> {
        let mut data_end = 0;
        loop {
            let next_data = lseek(&self.file, data_end, Whence::SeekData);
            match next_data.and_then(|data| lseek(&self.file, data, Whence::SeekHole)) {
                Ok(hole) => data_end = hole,
                Err(Errno::ENXIO) => break,
                Err(error) => return Err(error.into()),
            }
        }
        // A sparse copy turns the zeros that end a body into a hole, so it gets room for the largest body.
        let metadata = self.file.metadata()?;
        let is_sparse = metadata.blocks() * STAT_BLOCK < metadata.len();
        let margin = if is_sparse { limits::FRAME as u64 } else { 0 };
        Ok((data_end as u64 + margin).min(metadata.len()))
    }

    fn map(&self) -> io::Result<Arc<dyn Mapping>> {
        Ok(Arc::new(HostMapping(map::segment(&self.file)?)))
    }
}

struct HostMapping(Mmap);

impl Mapping for HostMapping {
    fn mapped_len(&self) -> usize {
        self.0.len()
    }

    fn prefix(&self, len: usize) -> &[u8] {
        &self.0[..len]
    }

    fn read_ahead(&self, range: Range<usize>) {
        // Only a hint: without it the pages are read when they are needed.
        let _ = self.0.advise_range(Advice::WillNeed, range.start, range.len());
    }

    fn load(&self, range: Range<usize>) -> bool {
        // Linux before 5.14 does not know this advice, and cannot tell.
        let loaded = self.0.advise_range(Advice::PopulateRead, range.start, range.len());
        loaded.err().and_then(|error| error.raw_os_error()) != Some(Errno::EFAULT as i32)
    }

    fn is_resident(&self, range: Range<usize>) -> bool {
        page_cache::is_resident(&self.0[range])
    }
}

/// Keeps other brokers out of a store for as long as it lives.
pub struct StoreLock(#[expect(dead_code, reason = "held for the locks")] Vec<File>);

impl StoreLock {
    /// Locks those of the store's directories that exist.
    pub fn take(layout: &Layout) -> Result<StoreLock> {
        let mut directories = vec![layout.root(), layout.log()];
        directories.dedup();
        let mut held = Vec::new();
        for directory in directories {
            let name = directory.display();
            let opened = if_found(File::open(directory)).with_context(|| format!("cannot open {name}"))?;
            let Some(file) = opened else { continue };
            match file.try_lock() {
                Err(TryLockError::WouldBlock) => bail!("another broker has the store {name} open"),
                locked => locked.with_context(|| format!("cannot lock {name}"))?,
            }
            held.push(file);
        }
        Ok(StoreLock(held))
    }
}
