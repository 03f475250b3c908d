//! A follower's log: the leader's bytes, in files of the same names.

use std::fs::{self, File};
use std::io::Write;
use std::os::unix::fs::{FileExt, OpenOptionsExt};
use std::path::PathBuf;

use anyhow::{Context, Result, ensure};
use duemq_host::clock::wall_time;
use duemq_host::replication::connection::{Chunk, ReplicationConnection};
use duemq_model::record::{Record, SEAL_LEN};
use duemq_model::segment::SegmentHeader;
use duemq_model::units::Position;
use duemq_store::log::{Log, SegmentName};
use duemq_store::{Paced, Store, create_private_directory, if_found, read_header, side_file, sync_directory};

use super::ledger::{MOST_ZEROS_AHEAD, SMALL_SYNC};
use super::space::allocate;
use super::writer::Writer;
use super::{or_exit, thinning};

pub struct Copy {
    store: Store,
    /// `None` before the first full segment.
    writer: Option<Writer>,
    /// It is not synced, so after a power cut it says too little, which is safe.
    copied: File,
    dirty_budget: u64,
}

impl Copy {
    /// Removes whatever log there is.
    pub fn from_nothing(store: Store, dirty_budget: u64) -> Result<Copy> {
        let (layout, _turn) = (&store.layout, thinning::TURN.lock());
        mark_indexes_stale(&store)?;
        for path in [layout.identity(), layout.snapshot_hint()] {
            if_found(fs::remove_file(path))?;
        }
        sync_directory(layout.root())?;
        while let Some(name) = SegmentName::list(layout.log())?.pop() {
            fs::remove_file(name.path(layout.log()))?;
        }
        Copy::open(store, Position::default(), dirty_budget)
    }

    /// Cuts a recovered log at `end`.
    pub fn from(store: Store, end: Position, dirty_budget: u64) -> Result<Copy> {
        let mut copy = Copy::open(store, end, dirty_budget)?;
        let layout = &copy.store.layout;
        if side_file::read(&layout.snapshot_hint()).is_some_and(|hint: Position| hint >= end) {
            fs::remove_file(layout.snapshot_hint())?;
            sync_directory(layout.root())?;
        }
        let mut names = SegmentName::list(layout.log())?;
        while let Some(name) = names.pop_if(|name| name.base >= end) {
            fs::remove_file(name.path(layout.log()))?;
            sync_directory(layout.log())?;
        }
        let path = names.pop().context("the log has no such position")?.path(layout.log());
        let header =
            read_header(&path)?.with_context(|| format!("{} has a damaged header", path.display()))?;
        let file = File::options().write(true).open(&path)?;
        file.set_len(end - header.base)?;
        allocate(&file, header.span)
            .and_then(|()| file.sync_all())
            .with_context(|| format!("cannot write {}", path.display()))?;
        copy.writer = Some(Writer::resume(file, header, end));
        Ok(copy)
    }

    fn open(store: Store, end: Position, dirty_budget: u64) -> Result<Copy> {
        side_file::replace(&store.layout.copied(), &end.0.to_le_bytes())?;
        sync_directory(store.layout.log())?;
        Ok(Copy {
            copied: File::options().write(true).open(store.layout.copied())?,
            store,
            writer: None,
            dirty_budget,
        })
    }

    /// Before a cut of what may have been committed. It gives the directory, and how many messages are in that part.
    pub fn set_aside(log: &Log, from: Position) -> Result<(PathBuf, usize)> {
        let directory = log.store().layout.root().join("cut-off").join(wall_time().millis().to_string());
        let count =
            log.scan(from).records().filter(|stored| matches!(stored.record, Record::Message(_))).count();
        mark_indexes_stale(log.store())?;
        for segment in log.segments().iter().filter(|segment| count > 0 && segment.file_end() > from) {
            create_private_directory(&directory.join("commitlog"))?;
            let mut file = File::options()
                .write(true)
                .create_new(true)
                .mode(0o600)
                .open(segment.name.path(&directory.join("commitlog")))?;
            file.write_all(segment.contents(log.end()))?;
            file.sync_all()?;
        }
        Ok((directory, count))
    }

    pub fn store(&self) -> &Store {
        &self.store
    }

    /// Each of these three returns when the parcel is on the disk, and gives the log's end.
    pub fn append(&mut self, line: &mut ReplicationConnection, parcel: &Chunk) -> Result<Position> {
        let writer = self.writer.as_mut().context("no segment is open")?;
        if parcel.len > 0 {
            line.unload(parcel, |bytes| {
                if writer.written() - writer.synced >= self.dirty_budget {
                    or_exit(writer.sync(), "sync the log");
                }
                Ok(writer.copy(bytes)?)
            })?;
            if parcel.len <= SMALL_SYNC {
                writer.fill_ahead(MOST_ZEROS_AHEAD.min(self.dirty_budget / 8))?;
            }
            or_exit(writer.sync(), "sync the log");
            self.copied.write_all_at(&writer.synced.0.to_le_bytes(), 0)?;
        }
        Ok(writer.synced)
    }

    pub fn begin(
        &mut self,
        base: Position,
        seal: &[u8],
        line: &mut ReplicationConnection,
        parcel: &Chunk,
    ) -> Result<Position> {
        let layout = &self.store.layout;
        if let Some(Writer { file, header, synced, .. }) = self.writer.take() {
            ensure!(
                seal.len() as u64 == SEAL_LEN && base >= header.base + header.span,
                "the segment at {base} does not follow"
            );
            file.write_all_at(seal, synced - header.base)?;
            file.set_len(synced - header.base + SEAL_LEN)?;
            or_exit(file.sync_data(), "sync the log");
        }
        let header = self.download(base, line, parcel)?;
        let (file, path) = (
            File::options().write(true).open(Writer::unfinished(layout))?,
            SegmentName { base, thin: false }.path(layout.log()),
        );
        allocate(&file, header.span)
            .and_then(|()| file.sync_all())
            .with_context(|| format!("cannot write {}", path.display()))?;
        fs::rename(Writer::unfinished(layout), path)?;
        sync_directory(layout.log())?;
        if read_header(&layout.identity())?.is_none_or(|identity| identity.format < header.format) {
            self.store.write_identity(header.format)?;
        }
        let end = self.writer.insert(Writer::resume(file, header, base + parcel.len)).synced;
        self.copied.write_all_at(&end.0.to_le_bytes(), 0)?;
        Ok(end)
    }

    pub fn add_thin(
        &mut self,
        base: Position,
        line: &mut ReplicationConnection,
        parcel: &Chunk,
    ) -> Result<Position> {
        let layout = &self.store.layout;
        ensure!(self.writer.is_none(), "a thin segment cannot follow a full one");
        self.download(base, line, parcel)?;
        fs::rename(Writer::unfinished(layout), SegmentName { base, thin: true }.path(layout.log()))?;
        Ok(sync_directory(layout.log()).map(|()| base)?)
    }

    /// A file gets its name only once it is known to be of a format that this duemq reads.
    fn download(
        &self,
        base: Position,
        line: &mut ReplicationConnection,
        parcel: &Chunk,
    ) -> Result<SegmentHeader> {
        let path = Writer::unfinished(&self.store.layout);
        let mut file = Paced::create(&path, self.dirty_budget)?;
        line.unload(parcel, |bytes| {
            file.write_all(bytes).with_context(|| format!("cannot write {}", path.display()))
        })?;
        file.flush()?;
        let header =
            read_header(&path)?.filter(|header| header.base == base && header.secret == self.store.secret);
        header.with_context(|| format!("the leader's segment at {base} has a damaged header"))
    }
}

fn mark_indexes_stale(store: &Store) -> std::io::Result<()> {
    side_file::replace(&store.layout.stale_indexes(), &[])?;
    sync_directory(store.layout.root())
}
