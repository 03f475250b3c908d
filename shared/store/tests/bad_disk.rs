//! A disk that is nearly full, or has a page that it cannot read until the whole page has been written again.

use std::io;
use std::ops::Range;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex};

use duemq_host::storage::FileSystem;
use duemq_store::parity::PAGE;
use duemq_store::{Capacity, FileInfo, Mapping, OpenMode, Storage, StorageFile};

/// The real file system, but for one page. Clones share that page.
#[derive(Clone, Default)]
pub struct BadDisk {
    bad_page: Arc<Mutex<Option<(PathBuf, u64)>>>,
    /// What the disk always says is free.
    free: Option<u64>,
    /// The real file system has one lock for the whole process, which other tests hold at times.
    compaction_lock: Arc<Mutex<()>>,
}

impl BadDisk {
    pub fn with_free(bytes: u64) -> BadDisk {
        BadDisk { free: Some(bytes), ..BadDisk::default() }
    }

    pub fn make_unreadable(&self, path: PathBuf, offset: u64) {
        *self.bad_page.lock().unwrap() = Some((path, offset));
    }

    pub fn is_readable(&self) -> bool {
        self.bad_page.lock().unwrap().is_none()
    }
}

impl Storage for BadDisk {
    fn open(&self, path: &Path, mode: OpenMode) -> io::Result<Arc<dyn StorageFile>> {
        Ok(Arc::new(FileOnBadDisk {
            file: FileSystem.open(path, mode)?,
            path: path.into(),
            disk: self.clone(),
        }))
    }

    fn exists(&self, path: &Path) -> bool {
        FileSystem.exists(path)
    }

    fn list(&self, directory: &Path) -> io::Result<Vec<String>> {
        FileSystem.list(directory)
    }

    fn rename(&self, from: &Path, to: &Path) -> io::Result<()> {
        FileSystem.rename(from, to)
    }

    fn remove_file(&self, path: &Path) -> io::Result<()> {
        FileSystem.remove_file(path)
    }

    fn create_directory(&self, path: &Path) -> io::Result<()> {
        FileSystem.create_directory(path)
    }

    fn remove_directory(&self, path: &Path) -> io::Result<()> {
        FileSystem.remove_directory(path)
    }

    fn sync_directory(&self, path: &Path) -> io::Result<()> {
        FileSystem.sync_directory(path)
    }

    fn capacity(&self, directory: &Path) -> io::Result<Capacity> {
        let capacity = FileSystem.capacity(directory)?;
        Ok(Capacity { free: self.free.unwrap_or(capacity.free), ..capacity })
    }

    fn compaction_lock(&self) -> &Mutex<()> {
        &self.compaction_lock
    }
}

struct FileOnBadDisk {
    file: Arc<dyn StorageFile>,
    path: PathBuf,
    disk: BadDisk,
}

impl FileOnBadDisk {
    /// The offset of the bad page, if `len` bytes at `offset` touch it.
    fn bad_page_within(&self, offset: u64, len: usize) -> Option<u64> {
        let (path, page) = self.disk.bad_page.lock().unwrap().clone()?;
        (path == self.path && offset < page + PAGE && page < offset + len as u64).then_some(page)
    }
}

impl StorageFile for FileOnBadDisk {
    fn read_at(&self, buffer: &mut [u8], offset: u64) -> io::Result<usize> {
        match self.bad_page_within(offset, buffer.len()) {
            Some(_) => Err(io::Error::other("unreadable sector")),
            None => self.file.read_at(buffer, offset),
        }
    }

    fn read_cached_at(&self, buffer: &mut [u8], offset: u64) -> io::Result<usize> {
        self.read_at(buffer, offset)
    }

    fn write_at(&self, bytes: &[u8], offset: u64) -> io::Result<()> {
        if let Some(page) = self.bad_page_within(offset, bytes.len()) {
            if offset > page || offset + (bytes.len() as u64) < page + PAGE {
                return Err(io::Error::other("the rest of the page is unreadable"));
            }
            *self.disk.bad_page.lock().unwrap() = None;
        }
        self.file.write_at(bytes, offset)
    }

    fn set_len(&self, len: u64) -> io::Result<()> {
        self.file.set_len(len)
    }

    fn allocate(&self, range: Range<u64>) -> io::Result<()> {
        self.file.allocate(range)
    }

    fn punch_hole(&self, range: Range<u64>) -> io::Result<()> {
        self.file.punch_hole(range)
    }

    fn sync(&self) -> io::Result<()> {
        self.file.sync()
    }

    fn info(&self) -> io::Result<FileInfo> {
        self.file.info()
    }

    fn written_len(&self) -> io::Result<u64> {
        self.file.written_len()
    }

    fn map(&self) -> io::Result<Arc<dyn Mapping>> {
        assert!(self.disk.is_readable(), "a process that maps an unreadable page is killed");
        self.file.map()
    }
}
