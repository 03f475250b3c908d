//! A scheduler's maps of the log.

use std::io;

use duemq_model::link::HighWatermark;
use duemq_store::Store;
use duemq_store::log::Log;

/// The log, mapped when it is first needed. An idle lane maps nothing.
pub(super) struct MappedLog {
    store: Store,
    log: Option<Log>,
    /// The generation of the segments that `log` maps.
    generation: u64,
}

impl MappedLog {
    pub fn new(store: &Store) -> MappedLog {
        MappedLog { store: store.clone(), log: None, generation: 0 }
    }

    pub fn store(&self) -> &Store {
        &self.store
    }

    /// Drops the maps if retention has replaced segments, because a map keeps a removed file on the disk.
    pub fn unmap_if_replaced(&mut self, watermark: HighWatermark) {
        if self.generation != watermark.generation {
            self.generation = watermark.generation;
            self.log = None;
        }
    }

    /// The log, readable up to `watermark`.
    pub fn up_to(&mut self, watermark: HighWatermark) -> io::Result<&Log> {
        self.unmap_if_replaced(watermark);
        let log = match &mut self.log {
            Some(log) => log,
            unmapped => unmapped.insert(Log::open(&self.store, watermark.committed)?),
        };
        log.advance(watermark.committed)?;
        Ok(log)
    }
}
