//! The task that syncs the indexes, and then notes in the checkpoint file how far they are on the disk.
//!
//! After a crash, the entries beyond the checkpoint are written again from the log.

use std::io;

use duemq_model::entry::Entry;
use duemq_store::index::Checkpoint;
use duemq_store::log::Log;
use duemq_store::{OpenMode, Store, if_found, side_file};

use super::index_writer::{DirtyFiles, IndexFile};
use super::task::Cancellation;

/// One checkpoint.
pub(super) struct CheckpointTask {
    pub store: Store,
    /// What the checkpoint file is to say.
    pub reached: Checkpoint,
    /// The files that this dispatcher has written since its last checkpoint.
    pub files: DirtyFiles,
    /// The log as far as an earlier dispatcher may have indexed it without a sync.
    pub inherited: Option<Log>,
    pub cancellation: Cancellation,
}

impl CheckpointTask {
    /// A task that is cancelled leaves the previous checkpoint in force.
    pub fn run(mut self) -> io::Result<()> {
        self.add_inherited_files();
        let count = self.files.len();
        for (synced, (&file, &is_new)) in self.files.iter().enumerate() {
            if self.cancellation.is_requested() {
                log::info!(
                    "stopping with {synced} of {count} index files synced; \
                     the next start writes their newest entries again"
                );
                return Ok(());
            }
            // Retention may have removed the file since it was written.
            if_found(self.sync(file, is_new))?;
        }
        if self.cancellation.is_requested() {
            return Ok(());
        }
        self.write_checkpoint_file()
    }

    fn add_inherited_files(&mut self) {
        let Some(log) = self.inherited.take() else { return };
        let synced = Checkpoint::read(&self.store).unwrap_or_default();
        for stored in log.scan(synced.next).records() {
            if self.cancellation.is_requested() {
                return;
            }
            if let Some((index, offset, _)) = Entry::of(&stored) {
                self.files.insert(IndexFile::holding(index, offset), true);
            }
        }
    }

    fn sync(&self, file: IndexFile, is_new: bool) -> io::Result<()> {
        let storage = &self.store.storage;
        storage.open(&file.path(&self.store), OpenMode::Read)?.sync()?;
        if is_new {
            storage.sync_directory(&file.directory(&self.store))?;
        }
        Ok(())
    }

    fn write_checkpoint_file(&self) -> io::Result<()> {
        let Store { storage, layout, .. } = &self.store;
        storage.create_directory(&layout.indexes())?;
        storage.sync_directory(&layout.indexes())?;
        // An operator may delete the indexes at any moment.
        if_found(side_file::write(&**storage, &layout.index_checkpoint(), &self.reached))?;
        Ok(())
    }
}
