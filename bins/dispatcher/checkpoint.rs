//! Syncs the indexes in the background, and notes how far they are on the disk.

use std::collections::BTreeSet;
use std::fs::{self, File};
use std::path::PathBuf;
use std::time::{Duration, Instant};

use anyhow::{Context, Result};
use crossbeam::channel::{Receiver, RecvTimeoutError, bounded};
use duemq_host::process::Watchdog;
use duemq_host::storage::FileSystem;
use duemq_model::entry::Entry;
use duemq_model::metrics::Counter;
use duemq_model::units::{MIB, Position};
use duemq_store::Storage;
use duemq_store::index::{Checkpoint, ENTRIES_PER_FILE, Index};
use duemq_store::log::Log;
use duemq_store::{Layout, Store, if_found, side_file};

use crate::files::IndexFiles;

/// These two bound the work after a crash.
const LOG_BYTES_BETWEEN: u64 = 64 * MIB;
const TIME_BETWEEN: Duration = Duration::from_secs(20);

/// Where to go on. `known` is how far an earlier dispatcher got for the same ingest.
pub fn resume(log: &Log, known: Position) -> Result<Checkpoint> {
    let layout = &log.store().layout;
    if layout.stale_indexes().exists() {
        if_found(fs::remove_dir_all(layout.indexes())).context("cannot remove the indexes")?;
        FileSystem.sync_directory(layout.root())?;
        fs::remove_file(layout.stale_indexes())?;
        return Ok(Checkpoint::default());
    }
    match Checkpoint::read(log.store()) {
        Some(checkpoint) if checkpoint.fits(log) && checkpoint.next >= known => return Ok(checkpoint),
        _ if known > Position::default() => return Ok(Checkpoint { next: known, last: None }),
        Some(_) => {
            log::warn!("the indexes were made from another log: rebuilding them");
            if_found(fs::remove_dir_all(layout.indexes())).context("cannot remove the indexes")?;
        }
        // A young store may crash before its first checkpoint, and has lost nothing then.
        None if log.end() > Position(LOG_BYTES_BETWEEN) => {
            log::warn!("without {}, the indexes are rebuilt", layout.index_checkpoint().display())
        }
        None => {}
    }
    Ok(Checkpoint::default())
}

pub struct Checkpoints<'a> {
    store: &'a Store,
    pulse: &'a Watchdog,
    pub budget: u64,
    latest: (Checkpoint, Instant),
    /// The sync under way, and how many bytes it has to write.
    running: Option<(Receiver<Result<()>>, u64)>,
    /// The log as far as an earlier dispatcher indexed it. Its last entries may not be synced.
    inherited: Option<Log>,
}

impl<'a> Checkpoints<'a> {
    pub fn new(store: &'a Store, pulse: &'a Watchdog) -> Checkpoints<'a> {
        Checkpoints {
            store,
            pulse,
            budget: 0,
            latest: (Checkpoint::default(), Instant::now()),
            running: None,
            inherited: None,
        }
    }

    pub fn inherit(&mut self, log: &Log) {
        self.inherited = Some(log.clone());
    }

    /// One half of the budget is being synced while the other fills.
    pub fn share(&self, files: &IndexFiles) -> u64 {
        (self.budget / 2).max(files.least_share())
    }

    /// Returns how many bytes may be written now.
    pub fn wait_for_room(&mut self, files: &mut IndexFiles, reached: Checkpoint) -> Result<u64> {
        if files.dirty_bytes() >= self.share(files) * 3 / 4 {
            self.wait()?;
            self.start(files, reached);
        }
        Ok(self.share(files) - files.dirty_bytes())
    }

    pub fn start_if_due(&mut self, files: &mut IndexFiles, reached: Checkpoint) -> Result<()> {
        self.collect(Duration::ZERO)?;
        let (latest, at) = self.latest;
        let due = files.dirty_bytes() >= self.share(files) / 2
            || reached.next - latest.next >= LOG_BYTES_BETWEEN.max(4 * files.least_share())
            || (reached != latest && at.elapsed() >= TIME_BETWEEN);
        if due && self.running.is_none() {
            self.start(files, reached);
        }
        let syncing = self.running.as_ref().map_or(0, |(_, bytes)| *bytes);
        self.pulse.metrics.set(Counter::DirtyBytes, files.dirty_bytes() + syncing);
        Ok(())
    }

    pub fn finish(&mut self, files: &mut IndexFiles, reached: Checkpoint) -> Result<()> {
        self.wait()?;
        self.start(files, reached);
        self.wait()
    }

    fn start(&mut self, files: &mut IndexFiles, reached: Checkpoint) {
        let (done, result) = bounded(1);
        self.running = Some((result, files.dirty_bytes()));
        self.latest = (reached, Instant::now());
        let (layout, mut paths, inherited) =
            (self.store.layout.clone(), files.take_dirty(), self.inherited.take());
        std::thread::spawn(move || {
            paths.extend(inherited.into_iter().flat_map(|log| written_since_checkpoint(&log)));
            done.send(sync(&layout, &paths, reached).context("cannot sync the indexes"))
        });
    }

    fn wait(&mut self) -> Result<()> {
        while self.running.is_some() {
            self.collect(Watchdog::INTERVAL)?;
            self.pulse.beat();
        }
        Ok(())
    }

    fn collect(&mut self, patience: Duration) -> Result<()> {
        let Some((result, _)) = &self.running else { return Ok(()) };
        match result.recv_timeout(patience) {
            Err(RecvTimeoutError::Timeout) => Ok(()),
            result => {
                self.running = None;
                result?
            }
        }
    }
}

fn written_since_checkpoint(log: &Log) -> BTreeSet<PathBuf> {
    let from = Checkpoint::read(log.store()).unwrap_or_default().next;
    let entries = log.scan(from).records().filter_map(|stored| Entry::of(&stored));
    let files: BTreeSet<_> =
        entries.map(|(id, offset, _)| (id, offset - offset % ENTRIES_PER_FILE)).collect();
    let paths = |(id, first)| {
        let index = Index { store: log.store(), id };
        [index.locate(first).0, index.directory()]
    };
    files.into_iter().flat_map(paths).collect()
}

fn sync(layout: &Layout, paths: &[PathBuf], checkpoint: Checkpoint) -> std::io::Result<()> {
    for path in paths {
        // Retention may have removed it since.
        if_found(File::open(path).and_then(|file| file.sync_data()))?;
    }

    FileSystem.create_directory(&layout.indexes())?;
    FileSystem.sync_directory(&layout.indexes())?;
    if_found(side_file::write(&FileSystem, &layout.index_checkpoint(), &checkpoint)).map(drop)
}
