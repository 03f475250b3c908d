//! A store's directories, and the checks that come before anything in them is changed.

mod disk;
pub mod index;
pub mod log;
mod paced;
pub mod side_file;
pub mod sorted;
pub mod sys;

use std::fs::{self, DirBuilder, File, TryLockError};
use std::io::{self, ErrorKind, Read};
use std::os::unix::fs::DirBuilderExt;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail, ensure};
use duemq_model::segment::{FORMAT, SegmentHeader, StoreSecret};
use duemq_model::units::Position;
use serde::{Deserialize, Serialize};

pub use disk::Disk;
pub use paced::Paced;

use crate::log::SegmentName;

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Layout {
    root: PathBuf,
    log: PathBuf,
}

/// A store that exists.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Store {
    pub layout: Layout,
    pub secret: StoreSecret,
}

impl Store {
    pub fn identity(&self, format: u32) -> SegmentHeader {
        SegmentHeader { format, secret: self.secret, base: Position::default(), span: 0 }
    }

    pub fn write_identity(&self, format: u32) -> Result<()> {
        side_file::replace(&self.layout.identity(), &self.identity(format).encode())
            .and_then(|()| sync_directory(self.layout.root()))
            .with_context(|| format!("cannot write {}", self.layout.identity().display()))
    }
}

/// Keeps other brokers out for as long as it lives.
pub struct Lock(#[expect(dead_code, reason = "held for the locks")] Vec<File>);

impl Layout {
    pub fn new(root: PathBuf, log: Option<PathBuf>) -> Layout {
        Layout { log: log.unwrap_or_else(|| root.join("commitlog")), root }
    }

    pub fn root(&self) -> &Path {
        &self.root
    }

    pub fn log(&self) -> &Path {
        &self.log
    }

    pub fn identity(&self) -> PathBuf {
        self.root.join("identity")
    }

    pub fn snapshot_hint(&self) -> PathBuf {
        self.root.join("snapshot-hint")
    }

    /// On a follower, how far its copy was on the disk.
    pub fn copied(&self) -> PathBuf {
        self.log.join("copied")
    }

    /// It tells the dispatcher that records which it may have indexed were cut off.
    pub fn stale_indexes(&self) -> PathBuf {
        self.root.join("stale-indexes")
    }

    /// In a store that `duemq backup` made, when that was.
    pub fn backup_time(&self) -> PathBuf {
        self.root.join("backup-time")
    }

    pub fn reserve(&self) -> PathBuf {
        self.log.join("reserve")
    }

    pub fn indexes(&self) -> PathBuf {
        self.root.join("indexes")
    }

    pub fn index_checkpoint(&self) -> PathBuf {
        self.indexes().join("checkpoint")
    }

    /// Finds the store here, or `None` if a new one may be made. Changes nothing.
    pub fn inspect(&self) -> Result<Option<Store>> {
        self.refuse_rocketmq()?;
        let (identity, (segments, newest)) =
            (read_header(&self.identity())?, self.segments_and_newest_header()?);
        let (root, log) = (self.root.display(), self.log.display());
        ensure!(
            identity.is_none() || !segments.is_empty(),
            "the store {root} has no log in {log}: mount its disk or correct storePathCommitLog"
        );
        let secret = match (identity, newest) {
            (Some(identity), Some(newest)) if identity.secret != newest.secret => {
                bail!("the log in {log} belongs to another store than {root}")
            }
            (Some(header), _) | (None, Some(header)) => header.secret,
            (None, None) if segments.is_empty() => return Ok(None),
            (None, None) => bail!("the store {root} has neither a readable identity nor a readable segment"),
        };
        Ok(Some(Store { layout: self.clone(), secret }))
    }

    /// The format that the store here has, or that a new one would get.
    pub fn format(&self) -> Result<u32> {
        let headers = [read_header(&self.identity())?, self.segments_and_newest_header()?.1];
        Ok(headers.into_iter().flatten().map(|header| header.format).max().unwrap_or(FORMAT))
    }

    fn segments_and_newest_header(&self) -> Result<(Vec<SegmentName>, Option<SegmentHeader>)> {
        let segments =
            SegmentName::list(&self.log).with_context(|| format!("cannot read {}", self.log.display()))?;
        let mut headers = segments.iter().rev().map(|name| read_header(&name.path(&self.log)));
        let newest = headers.find_map(Result::transpose).transpose()?;
        Ok((segments, newest))
    }

    fn refuse_rocketmq(&self) -> Result<()> {
        let marks = ["consumequeue", "config/topics.json", "config/delayOffset.json", "abort"];
        let is_rocketmq_segment =
            |name: &str| name.len() == 20 && name.bytes().all(|byte| byte.is_ascii_digit());
        let mut log_files = fs::read_dir(&self.log).into_iter().flatten().flatten();
        let (directory, key) = if marks.iter().any(|mark| self.root.join(mark).exists()) {
            (&self.root, "storePathRootDir")
        } else if log_files.any(|file| file.file_name().to_str().is_some_and(is_rocketmq_segment)) {
            (&self.log, "storePathCommitLog")
        } else {
            return Ok(());
        };
        bail!(
            "{} holds a RocketMQ store, which duemq leaves alone: set {key} to another directory",
            directory.display()
        )
    }

    /// Locks those of the store's directories that exist.
    pub fn lock(&self) -> Result<Lock> {
        let mut held = Vec::new();
        let mut directories = vec![&self.root, &self.log];
        directories.dedup();
        for directory in directories {
            let file = match File::open(directory) {
                Err(error) if error.kind() == ErrorKind::NotFound => continue,
                opened => opened.with_context(|| format!("cannot open {}", directory.display()))?,
            };
            match file.try_lock() {
                Err(TryLockError::WouldBlock) => {
                    bail!("another broker has the store {} open", directory.display())
                }
                locked => locked.with_context(|| format!("cannot lock {}", directory.display()))?,
            }
            held.push(file);
        }
        Ok(Lock(held))
    }

    pub fn create_directories(&self) -> Result<()> {
        for directory in [&self.root, &self.log] {
            let missing: Vec<_> = directory.ancestors().take_while(|path| !path.exists()).collect();
            create_private_directory(directory)
                .and_then(|()| missing.iter().filter_map(|path| path.parent()).try_for_each(sync_directory))
                .with_context(|| format!("cannot create {}", directory.display()))?;
        }
        Ok(())
    }
}

/// `None` if the file is missing or its header damaged. A format that this build cannot read is an error.
pub fn read_header(path: &Path) -> Result<Option<SegmentHeader>> {
    let mut bytes = Vec::new();
    if_found(File::open(path).and_then(|file| file.take(SegmentHeader::LEN as u64).read_to_end(&mut bytes)))
        .with_context(|| format!("cannot read {}", path.display()))?;
    SegmentHeader::decode(&bytes).map_err(|error| anyhow::anyhow!("{} {error}", path.display()))
}

pub fn create_private_directory(path: &Path) -> io::Result<()> {
    DirBuilder::new().recursive(true).mode(0o700).create(path)
}

/// Makes the names in a directory durable.
pub fn sync_directory(path: &Path) -> io::Result<()> {
    File::open(path)?.sync_all()
}

/// Treats a missing file as an answer, not a failure.
pub fn if_found<T>(result: io::Result<T>) -> io::Result<Option<T>> {
    match result {
        Err(error) if error.kind() == ErrorKind::NotFound => Ok(None),
        other => other.map(Some),
    }
}
