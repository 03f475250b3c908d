//! What this machine allows at best: the rates of servers and loops that do next to nothing.

use super::brokers::{DUEMQ, Flush};
use super::echo;
use super::figure::Figure;
use super::table::Table;
use crate::host::{self, FileState};
use crate::statistics::{median, rounded};

/// About the bytes that a message with a body of 1 KiB takes in the log.
const RECORD_LEN: usize = 1200;

/// One upper bound, and the figure of duemq's that it bounds.
struct Ceiling {
    name: &'static str,
    flush: Flush,
    figure: Figure,
    per_second: f64,
}

/// The ceilings that were measured so far.
#[derive(Default)]
pub struct Ceilings {
    /// Every round has the same ceilings, in the same order.
    rounds: Vec<[Ceiling; 6]>,
}

impl Ceilings {
    /// Measures each ceiling once more.
    pub fn measure(&mut self) {
        let ceiling = |name, flush, figure, per_second| Ceiling { name, flush, figure, per_second };
        let plain = echo::rates(Flush::Async);
        let synced = echo::rates(Flush::Sync);
        self.rounds.push([
            ceiling("An echo server, 4 × 16 in flight", Flush::Async, Figure::Sends, plain.pipelined),
            ceiling("An echo server, one at a time", Flush::Async, Figure::Single, plain.single),
            ceiling(
                "An echo server that appends and syncs, 4 × 16 in flight",
                Flush::Sync,
                Figure::Sends,
                synced.pipelined,
            ),
            ceiling(
                "An echo server that appends and syncs, one at a time",
                Flush::Sync,
                Figure::Single,
                synced.single,
            ),
            ceiling(
                "Appends of 64 records with `fdatasync`, and no network",
                Flush::Sync,
                Figure::Sends,
                synced_records_per_second(64),
            ),
            ceiling(
                "Appends of one record with `fdatasync`, and no network",
                Flush::Sync,
                Figure::Single,
                synced_records_per_second(1),
            ),
        ]);
    }

    /// Prints the median of each ceiling in Markdown, with the share of it that duemq reaches.
    pub fn print(&self, table: &Table) {
        println!("\n| The machine's limit | Sends a second | duemq, of that |\n|---|---|---|");
        for (index, ceiling) in self.rounds[0].iter().enumerate() {
            let rates: Vec<_> = self.rounds.iter().map(|round| round[index].per_second).collect();
            let limit = median(&rates);
            let percent = table.median(DUEMQ, ceiling.figure, ceiling.flush).unwrap() / limit * 100.0;
            println!("| {} | {} | {percent:.0}% |", ceiling.name, rounded(limit));
        }
    }
}

fn synced_records_per_second(records_per_sync: usize) -> f64 {
    let millis = host::sync_millis(records_per_sync * RECORD_LEN, FileState::Filled);
    records_per_sync as f64 * 1000.0 / millis
}
