//! Runs a task that keeps the log's files whole, for a leader or for a follower.

use std::io;
use std::ops::Range;

use duemq_model::maintenance::{Maintained, Maintenance};
use duemq_model::units::Position;
use duemq_store::{Log, Mender, NotedDamage, Store};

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
        let mut maintained = Maintained::nothing(self.task.clone());
        if let Err(error) = self.try_run(&mut maintained) {
            log::error!("cannot check or mend the log in {}: {error}", self.store.layout.log().display());
            // The failure may pass, so the readers go on waiting.
            maintained.is_put_off = true;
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
            Maintenance::Mend(positions) => self.mend_for_readers(positions, maintained)?,
            Maintenance::MendAgain => {
                maintained.has_mended = mender.mend_again(store, *committed)?.mended_pages > 0
            }
        }
        Ok(())
    }

    /// Afterwards each position leads to a whole record, is unmendable, or waits for another replica.
    fn mend_for_readers(&self, positions: &[Position], maintained: &mut Maintained) -> io::Result<()> {
        let MaintenanceTask { mender, store, committed, .. } = self;
        maintained.has_mended = mender.mend_records(store, positions, *committed)?.mended_pages > 0;
        let NotedDamage { lost, awaited } = mender.noted_damage(store);
        let log = Log::open(store, *committed)?;
        for &position in positions {
            // A scan that starts where a cut file ends reports the end of the stretch.
            let includes = |stretch: &&Range<Position>| (stretch.start..=stretch.end).contains(&position);
            match lost.iter().find(includes) {
                Some(stretch) => maintained.unmendable.push(stretch.start..stretch.end.max(position + 1)),
                // Another task may have done the mending, and the readers may not have heard of it.
                None if log.has_whole_record(position) => maintained.has_mended = true,
                None if awaited.iter().any(|stretch| includes(&stretch)) => maintained.is_put_off = true,
                None => maintained.unmendable.push(position..position + 1),
            }
        }
        Ok(())
    }
}
