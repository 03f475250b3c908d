//! Damaging a broker's log beyond what its parity can mend.

use std::fs::{self, File};
use std::ops::Range;
use std::os::unix::fs::FileExt;

use duemq_host::storage::file_system;
use duemq_model::record::Record;
use duemq_model::units::Position;
use duemq_store::Log;

use super::Broker;
use crate::support::wait_until;

const PAGE: u64 = 4096;

impl Broker {
    /// The positions of the records that are `is_wanted`, in the log of a stopped broker.
    pub fn positions_of(&self, is_wanted: impl Fn(&Record) -> bool) -> Vec<Position> {
        let log = self.whole_log();
        let wanted = log.scan(Position::default()).records().filter(|stored| is_wanted(&stored.record));
        wanted.map(|stored| stored.position).collect()
    }

    /// Zeroes the page with `position` in it, and the pages on either side.
    /// Parity mends one page of a stripe, and two of these share one.
    pub fn destroy_pages_around(&self, position: Position) {
        let name = self.whole_log().segment_at(position).unwrap().name;
        let path = name.path(self.config().store.log());
        let page = (position - name.base) / PAGE;
        let Range { start, end } = page.saturating_sub(1) * PAGE..(page + 2) * PAGE;
        let len = end.min(fs::metadata(&path).unwrap().len()) - start;
        File::options().write(true).open(path).unwrap().write_all_at(&vec![0; len as usize], start).unwrap();
    }

    /// Waits until `duemq verify` finds nothing wrong.
    #[track_caller]
    pub fn await_whole_store(&self) {
        wait_until("a whole store", || self.run(&["verify"], b"").status.success());
    }

    fn whole_log(&self) -> Log {
        let store = self.config().store.inspect(&file_system()).unwrap().unwrap();
        Log::open(&store, Position(u64::MAX)).unwrap()
    }
}
