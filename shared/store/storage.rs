//! What the store needs of a disk. The broker's processes use the file system, and the simulator a
//! model of one that can lose power.
//!
//! A write is visible to every reader at once. It is sure to survive a power cut only after its file
//! is synced, and a file's new or removed name only after its directory is synced.

use std::io::{self, ErrorKind};
use std::ops::Range;
use std::path::Path;
use std::sync::{Arc, Mutex};

/// A tree of directories and files. A path that does not exist gives [`ErrorKind::NotFound`], and a
/// full disk gives [`ErrorKind::StorageFull`].
pub trait Storage: Send + Sync {
    /// Opens a file. A file that this creates is for its owner only.
    fn open(&self, path: &Path, mode: OpenMode) -> io::Result<Arc<dyn StorageFile>>;

    /// Opens a file for reads that come from the disk itself, and leave the page cache as it is.
    fn open_uncached(&self, path: &Path) -> io::Result<Arc<dyn StorageFile>> {
        self.open(path, OpenMode::Read)
    }

    /// Whether there is a file or a directory at `path`.
    fn exists(&self, path: &Path) -> bool;

    /// Whether `path` is a symbolic link. A link to nothing is listed, and yet cannot be opened.
    fn is_symlink(&self, _path: &Path) -> bool {
        false
    }

    /// The names in a directory, in any order.
    fn list(&self, directory: &Path) -> io::Result<Vec<String>>;

    /// Gives a file another name, and replaces a file of that name in the same step.
    fn rename(&self, from: &Path, to: &Path) -> io::Result<()>;

    /// Removes a file's name. Whoever has the file open or mapped can still read it.
    fn remove_file(&self, path: &Path) -> io::Result<()>;

    /// Creates a directory and its missing parents, for their owner only. The directory may exist.
    fn create_directory(&self, path: &Path) -> io::Result<()>;

    /// Removes a directory with everything in it.
    fn remove_directory(&self, path: &Path) -> io::Result<()>;

    /// Makes the names in a directory durable.
    fn sync_directory(&self, path: &Path) -> io::Result<()>;

    /// The room on the disk that holds `directory`.
    fn capacity(&self, directory: &Path) -> io::Result<Capacity>;

    /// The lock that a compaction holds. A compaction that a follower began may outlast the follower's
    /// promotion, so all who reach the same files from one process must get the same lock.
    fn compaction_lock(&self) -> &Mutex<()>;

    /// The lock under which parity is written, a page mended, and a file of the log replaced, cut or removed.
    /// It is held briefly, and taken after the compaction lock. As with that, a process has only one.
    fn mending_lock(&self) -> &Mutex<()> {
        static LOCK: Mutex<()> = Mutex::new(());
        &LOCK
    }
}

/// What [`Storage::open`] opens a file for.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum OpenMode {
    /// Reading, of a file that exists.
    Read,
    /// Reading and writing, of a file that exists.
    Write,
    /// Reading and writing. A missing file is created, and an existing one keeps its content.
    Create,
    /// Reading and writing. A missing file is created, and an existing one is emptied.
    Truncate,
}

/// An open file. It stays usable after it is renamed or removed.
pub trait StorageFile: Send + Sync {
    /// Fills `buffer` from `offset` on, and returns how many bytes that took. The count is less than
    /// the buffer's length only at the end of the file.
    fn read_at(&self, buffer: &mut [u8], offset: u64) -> io::Result<usize>;

    /// Like `read_at`, but never waits for the disk: it stops short, or fails with
    /// [`ErrorKind::WouldBlock`], at the first byte that is not in memory.
    fn read_cached_at(&self, buffer: &mut [u8], offset: u64) -> io::Result<usize>;

    /// Writes all of `bytes`, and grows the file if they end beyond it.
    fn write_at(&self, bytes: &[u8], offset: u64) -> io::Result<()>;

    /// Cuts the file, or extends it with zeros that take no space yet.
    fn set_len(&self, len: u64) -> io::Result<()>;

    /// Takes disk space for `range`, so that no write there finds the disk full. A shorter file grows
    /// to the end of the range, with zeros.
    fn allocate(&self, range: Range<u64>) -> io::Result<()>;

    /// Whether most of the file takes no space.
    /// On a file system that copies on write, such as ZFS, that is so even after `allocate`.
    fn is_sparse(&self) -> io::Result<bool> {
        Ok(false)
    }

    /// Gives back the space of `range`, which then reads as zeros. The length stays. A file system
    /// that cannot do this leaves the file as it is.
    fn punch_hole(&self, range: Range<u64>) -> io::Result<()>;

    /// Makes the content and the length durable. After a failure nobody knows what the disk holds.
    fn sync(&self) -> io::Result<()>;

    /// Like `sync`, and also for all that the file system records about the file.
    fn sync_all(&self) -> io::Result<()> {
        self.sync()
    }

    /// The file's identity and length.
    fn info(&self) -> io::Result<FileInfo>;

    /// An offset from which the file holds only zeros that were never written. The file's length is
    /// always a right answer. A lower one spares recovery a search through allocated space.
    fn written_len(&self) -> io::Result<u64>;

    /// Maps the file, at the length that it has now.
    fn map(&self) -> io::Result<Arc<dyn Mapping>>;
}

/// Whether a read may wait for the disk.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ReadMode {
    /// The read takes as long as the disk needs.
    Wait,
    /// The read fails with [`ErrorKind::WouldBlock`] unless all its bytes are in memory.
    CachedOnly,
}

impl ReadMode {
    /// Fills `buffer` from `offset` on. What lies beyond the end of the file is left as it was.
    pub(crate) fn read(self, file: &dyn StorageFile, buffer: &mut [u8], offset: u64) -> io::Result<()> {
        match self {
            ReadMode::Wait => {
                file.read_at(buffer, offset)?;
            }
            ReadMode::CachedOnly => {
                if file.read_cached_at(buffer, offset)? < buffer.len() {
                    return Err(ErrorKind::WouldBlock.into());
                }
            }
        }
        Ok(())
    }
}

/// What [`StorageFile::info`] tells.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct FileInfo {
    /// Differs from that of every other file that exists, is open or is mapped.
    pub id: u64,
    /// In bytes.
    pub len: u64,
    /// Whether the file has lost its name.
    pub is_removed: bool,
}

/// A file in memory, for reading. Later writes to the file show in the mapping, whose length stays.
pub trait Mapping: Send + Sync {
    /// The length that the file had when it was mapped.
    fn mapped_len(&self) -> usize;

    /// The first `len` bytes, which must be within both the mapping and the file.
    ///
    /// The log's readers ask only for bytes before the end that they were given, and the writer only appends
    /// after that end. Those bytes change only where a mend puts back what damage had changed.
    fn prefix(&self, len: usize) -> &[u8];

    /// Starts to read `range` from the disk, and does not wait for it.
    fn read_ahead(&self, range: Range<usize>);

    /// Reads `range` from the disk. Returns whether that worked: to touch a page that the disk cannot read
    /// kills the process.
    fn load(&self, _range: Range<usize>) -> bool {
        true
    }

    /// Whether `range` can be read without waiting for the disk.
    fn is_resident(&self, range: Range<usize>) -> bool;
}

/// The room on a disk, in bytes.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Capacity {
    /// The whole disk.
    pub size: u64,
    /// What files take.
    pub used: u64,
    /// What the broker may still take. A file system may keep some more for the superuser.
    pub free: u64,
}

/// Treats a missing file as an answer, not a failure.
pub fn if_found<T>(result: io::Result<T>) -> io::Result<Option<T>> {
    match result {
        Err(error) if error.kind() == ErrorKind::NotFound => Ok(None),
        other => other.map(Some),
    }
}

/// The start of a file, up to `max_len` bytes.
pub(crate) fn read_file(storage: &dyn Storage, path: &Path, max_len: usize) -> io::Result<Vec<u8>> {
    let file = storage.open(path, OpenMode::Read)?;
    let mut bytes = vec![0; file.info()?.len.min(max_len as u64) as usize];
    let len = file.read_at(&mut bytes, 0)?;
    bytes.truncate(len);
    Ok(bytes)
}

/// Like `read_file`, but a page that the disk cannot read is damage like any other, and gives no bytes.
pub(crate) fn read_if_readable(storage: &dyn Storage, path: &Path, max_len: usize) -> io::Result<Vec<u8>> {
    let file = storage.open(path, OpenMode::Read)?;
    let mut bytes = vec![0; max_len];
    let len = file.read_at(&mut bytes, 0).unwrap_or(0);
    bytes.truncate(len);
    Ok(bytes)
}

/// Removes a file that may be gone already, and says whether it was there.
pub(crate) fn remove_if_present(storage: &dyn Storage, path: &Path) -> io::Result<bool> {
    Ok(if_found(storage.remove_file(path))?.is_some())
}
