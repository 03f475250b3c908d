//! Keeps a leader's `progress` file.

use std::sync::{Arc, Mutex};

use duemq_model::units::{Monotonic, Position, Time};
use duemq_store::{ProgressNote, Store};

use super::ends_at_loss;

/// Clones write the same file, one at a time, from whichever thread.
#[derive(Clone)]
pub struct ProgressFile {
    store: Store,
    boot: u64,
    written: Arc<Mutex<Written>>,
}

#[derive(Default)]
struct Written {
    committed: Position,
    since_boot: Monotonic,
    is_failing: bool,
    /// The first note from this time on also removes `ends-at-loss`.
    rewinds_end: Option<Monotonic>,
}

impl ProgressFile {
    /// `committed` is what is known to be committed at the start.
    pub fn new(store: Store, boot: u64, committed: Position, rewinds_end: Option<Monotonic>) -> ProgressFile {
        ProgressFile {
            store,
            boot,
            written: Arc::new(Mutex::new(Written { committed, rewinds_end, ..Written::default() })),
        }
    }

    /// Does nothing if a later note has overtaken this one. A failure costs only a proof, and is logged once.
    pub fn note(&self, committed: Position, time: Time, since_boot: Monotonic) {
        let mut written = self.written.lock().expect("a panic on any thread ends the process");
        if since_boot < written.since_boot {
            return;
        }
        written.since_boot = since_boot;
        if written.rewinds_end.take_if(|end| *end <= since_boot).is_some() {
            ends_at_loss::remove(&self.store);
        }
        // A leader that waits for its followers calls nothing committed, which takes no earlier proof away.
        written.committed = written.committed.max(committed);
        let note = ProgressNote { committed: written.committed, time, boot: self.boot, since_boot };
        let result = note.write(&self.store);
        let was_failing = std::mem::replace(&mut written.is_failing, result.is_err());
        if let (Err(error), false) = (result, was_failing) {
            log::warn!("cannot write {}: {error}", self.store.layout.progress().display());
        }
    }
}
