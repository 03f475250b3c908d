//! Runs a task that keeps the log's files whole, for a leader or for a follower.

use std::io;

use duemq_model::maintenance::{Maintained, Maintenance};
use duemq_model::units::Position;
use duemq_store::{Mender, Store};

/// Work for another thread than the main one. A follower's may outlast its promotion.
pub struct MaintenanceTask {
    pub(crate) task: Maintenance,
    pub(crate) mender: Mender,
    pub(crate) store: Store,
    /// The log is read up to here.
    pub(crate) committed: Position,
}

impl MaintenanceTask {
    /// A failure is logged. It ends nothing, as the log itself is no worse for it.
    pub fn run(&self) -> Maintained {
        let mut maintained = Maintained { task: self.task.clone(), is_complete: false, has_mended: false };
        if let Err(error) = self.try_run(&mut maintained) {
            log::error!("cannot check or mend the log in {}: {error}", self.store.layout.log().display());
        }
        maintained
    }

    fn try_run(&self, maintained: &mut Maintained) -> io::Result<()> {
        let MaintenanceTask { mender, store, committed, .. } = self;
        match &self.task {
            Maintenance::Protect => maintained.is_complete = mender.protect(store, *committed),
            Maintenance::Scrub { bytes } => {
                let report = mender.scrub(store, *bytes, *committed)?;
                maintained.is_complete = report.is_pass_complete;
                maintained.has_mended = report.mended.mended_pages > 0;
            }
            Maintenance::Mend(positions) => {
                // Another task may have done the mending, and the readers may not have heard of it yet.
                maintained.has_mended = true;
                mender.mend_records(store, positions, *committed)?;
            }
            Maintenance::MendAgain => {
                maintained.has_mended = mender.mend_again(store, *committed)?.mended_pages > 0
            }
        }
        Ok(())
    }
}
