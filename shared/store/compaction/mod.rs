//! Takes what is no longer needed out of the log's sealed segments.
//!
//! There are two kinds of round. `expiry` compacts every segment before a retention point, and keeps only what
//! is shown to be needed. `reclaim` chooses among all segments, and drops only what is shown to be garbage.
//! Neither ever drops a message that the latest committed state has in a queue or under an open ticket.

mod expiry;
mod files;
mod garbage;
mod needs;
mod reclaim;
mod rewrite;

use std::io;

use duemq_model::state::State;
pub use expiry::{compact, compact_like_the_leader};
pub(crate) use files::remove_leftovers;
pub use reclaim::reclaim;

use crate::{Log, Mender};

/// Frees what the last round has left hidden. Returns the log as it is then, and the state at its end.
/// The caller has the compaction lock.
fn prepare(log: &Log, mender: &Mender) -> io::Result<(Log, State)> {
    let mut log = log.clone();
    log.refresh()?;
    files::cut_compacted_ends(&log)?;
    log.refresh()?;
    let state = mender.latest_state(&mut log)?;
    Ok((log, state))
}

fn report_failure(log: &Log, error: &io::Error) {
    log::error!("cannot compact the log in {}: {error}", log.store().layout.log().display());
}
