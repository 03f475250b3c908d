//! The rates and totals that admin tools ask for.

use std::ops::Range;
use std::time::Duration;

use duemq_model::disk::DiskReport;
use duemq_model::lane::Lane;
use duemq_model::units::{Position, Time};

/// The windows of a topic's or a group's rates: a minute, an hour and a day.
pub const RATE_WINDOW_SECONDS: [u64; 3] = [60, 3600, 86_400];
/// The windows of the rates in a `TrafficReport`: ten seconds, a minute and ten minutes.
pub const RECENT_WINDOW_SECONDS: [u64; 3] = [10, 60, 600];

/// The messages or the bytes of one window of time.
#[derive(Clone, Copy, Debug, Default)]
pub struct Rate {
    pub sum: u64,
    pub per_second: f64,
}

/// The state of the broker as a whole.
#[derive(Debug)]
pub struct RuntimeReport {
    pub started_millis: u64,
    pub uptime: Duration,
    pub traffic: TrafficReport,
    pub refused_sends: u64,
    pub is_write_permission_wiped: bool,
    pub disk: DiskReport,
    pub committed: Position,
    pub unsynced_bytes: u64,
    pub unindexed_bytes: u64,
    /// When the oldest message of all queues got there. `None` if there is none, or it was not found in time.
    pub earliest_message: Option<Time>,
    /// Open transactions are not among these.
    pub pending_messages: u64,
    pub pending_timers: u64,
    pub open_transactions: u64,
    /// For each level, the offsets from its first open ticket to its end.
    pub levels: Vec<(Lane, Range<u64>)>,
}

/// What the broker has done since ingest started. Each rate is for the three `RECENT_WINDOW_SECONDS`.
#[derive(Debug)]
pub struct TrafficReport {
    pub stored_per_second: [f64; 3],
    pub delivered_per_second: [f64; 3],
    /// Pulls and receives that got messages.
    pub fruitful_reads_per_second: [f64; 3],
    /// Those that got none.
    pub empty_reads_per_second: [f64; 3],
    pub totals: DailyTotals,
    pub stored_bytes: u64,
    pub send_times: SendTimesReport,
    /// The longest that delivery has taken for one round of reads.
    pub longest_read: Duration,
}

/// Messages since ingest started, up to two local midnights and up to now.
#[derive(Clone, Copy, Debug, Default)]
pub struct DailyTotals {
    pub by_yesterday_morning: Totals,
    pub by_this_morning: Totals,
    pub by_now: Totals,
}

#[derive(Clone, Copy, Debug, Default)]
pub struct Totals {
    pub stored: u64,
    pub delivered: u64,
}

/// How long messages took from their append until their senders could be answered.
#[derive(Debug)]
pub struct SendTimesReport {
    /// A histogram: the time that each bucket is below, in rising order, and the bucket's own count.
    pub last_minute: Vec<(Duration, u64)>,
    /// Since ingest started.
    pub longest: Duration,
}

impl SendTimesReport {
    /// The messages of the last minute that took less than `bound`, which has to be a bucket's.
    pub fn count_below(&self, bound: Duration) -> u64 {
        self.last_minute.iter().filter(|&&(own, _)| own <= bound).map(|&(_, count)| count).sum()
    }

    /// A time within which this share of the last minute's messages were answered. It errs on the high side.
    pub fn percentile(&self, share: f64) -> Duration {
        let needed = (self.count_below(Duration::MAX) as f64 * share).ceil() as u64;
        let mut bounds = [Duration::ZERO].into_iter().chain(self.last_minute.iter().map(|&(bound, _)| bound));
        bounds.find(|&bound| self.count_below(bound) >= needed).unwrap_or(Duration::MAX).min(self.longest)
    }
}
