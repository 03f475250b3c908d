//! Keeps a follower's `progress` file, so that it knows after a restart how far the log
//! and the leader's time had got.

use std::time::Duration;

use duemq_store::{ProgressNote, Store};

/// A note costs a sync, so a busy follower makes one only this often.
const BUSY_INTERVAL: Duration = Duration::from_secs(5);
const IDLE_INTERVAL: Duration = Duration::from_secs(60);
/// A leader's time that is this far from where the last note puts it has jumped, and is noted at once.
const JUMP_MICROS: u64 = 10_000_000;

#[derive(Default)]
pub(super) struct ProgressNotes {
    /// The last note that was written, or tried.
    last: Option<ProgressNote>,
    is_failing: bool,
}

impl ProgressNotes {
    /// Writes `note` if it is time for one. A failure costs only a proof, and is logged once.
    pub fn offer(&mut self, store: &Store, note: ProgressNote) {
        if self.last.is_some_and(|last| !is_due(&last, &note)) {
            return;
        }
        self.last = Some(note);
        let result = note.write(store);
        let was_failing = std::mem::replace(&mut self.is_failing, result.is_err());
        if let (Err(error), false) = (result, was_failing) {
            log::warn!("cannot write {}: {error}", store.layout.progress().display());
        }
    }
}

fn is_due(last: &ProgressNote, next: &ProgressNote) -> bool {
    let interval = if next.committed == last.committed { IDLE_INTERVAL } else { BUSY_INTERVAL };
    let has_jumped = last.time_reached(next.boot, next.since_boot).0.abs_diff(next.time.0) >= JUMP_MICROS;
    has_jumped || next.since_boot - last.since_boot >= interval
}
