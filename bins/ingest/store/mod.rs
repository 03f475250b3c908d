//! The writing side of the log.

mod copy;
mod ledger;
mod recent;
mod recovery;
#[cfg(test)]
mod recovery_tests;
pub mod retention;
mod space;
mod syncer;
mod tally;
mod thinning;
mod writer;

pub use copy::Copy;
pub use ledger::Ledger;
pub use recent::RecentNames;
pub use recovery::{Recovered, recover};
pub use space::Space;
pub use syncer::Syncer;
pub use thinning::sweep_like_the_leader;

/// After a failed write or sync nobody knows what the disk holds, and only recovery can find out.
fn or_exit<T>(result: std::io::Result<T>, action: &str) -> T {
    result.unwrap_or_else(|error| {
        log::error!("cannot {action}: {error}; stopping, so that a restart recovers the log");
        std::process::exit(1)
    })
}
