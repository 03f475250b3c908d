//! The writing side of the log.

mod ledger;
mod recent;
pub mod retention;
mod syncer;
mod tally;
mod writer;

pub use ledger::Ledger;
pub use recent::RecentNames;
pub use syncer::Syncer;

/// After a failed write or sync nobody knows what the disk holds, and only recovery can find out.
fn or_exit<T>(result: Result<T, impl std::fmt::Display>) -> T {
    result.unwrap_or_else(|error| {
        log::error!("{error}; stopping, so that a restart recovers the log");
        std::process::exit(1)
    })
}
