//! When the log's disk will be so full that sends are refused.

use std::time::Duration;

use duemq_model::disk::room_within_share;
use duemq_model::state::{Account, TopicRetention};
use duemq_model::units::TopicId;
use duemq_store::Disk;

use super::store_view::StoreView;

const DAY: Duration = Duration::from_secs(86_400);
/// The shortest time over which growth is averaged. A burst in a young store says little about its days.
const TREND_DURATION_MIN: Duration = Duration::from_secs(600);
/// The rate of the last minute counts only if it fills the disk this soon.
const BURST_HORIZON: Duration = Duration::from_secs(1800);

/// The span of time whose rate a forecast goes by.
#[derive(Clone, Copy, PartialEq)]
pub enum Trend {
    LastMinute,
    LastDay,
}

pub struct DiskForecast {
    /// Until the first topic is refused.
    pub full_in: Duration,
    pub trend: Trend,
}

impl StoreView {
    /// `None` if retention will remove as much as is sent before the disk is full.
    pub fn disk_forecast(&self, disk: &Disk) -> Option<DiskForecast> {
        let topics = self.topics_by_footprint();
        let room = match (self.spare_bytes(), topics.first()) {
            (Some(spare), Some((_, largest))) => room_within_share(largest.footprint(), spare),
            _ => disk.free.saturating_sub(disk.floor),
        };
        let keep = self.mean_time_kept(topics.iter().map(|&(topic, account)| (topic.id, account)));
        let of_day = LogGrowth::of(self);
        let bytes_per_second = topics.iter().map(|(_, account)| self.sent_bytes_per_second(account)).sum();
        let of_minute = LogGrowth { bytes_per_second, ..of_day };
        let forecasts = [
            (of_day.time_to_fill(room, keep), Trend::LastDay),
            (of_minute.time_to_fill(room, keep).filter(|&time| time < BURST_HORIZON), Trend::LastMinute),
        ];
        let filling =
            forecasts.into_iter().filter_map(|(time, trend)| Some(DiskForecast { full_in: time?, trend }));
        filling.min_by_key(|forecast| forecast.full_in)
    }

    /// How long a byte that is sent stays on the disk, on average over the topics.
    fn mean_time_kept<'a>(&self, accounts: impl Iterator<Item = (TopicId, &'a Account)>) -> Duration {
        let default = self.config.retention.keep;
        let mut byte_seconds = 0.0;
        let mut bytes = 0.0;
        for (topic, account) in accounts {
            let seconds = match self.state.policy(topic).retention {
                // If the readers keep up, that is how long what it holds now has taken to arrive. If not, it grows.
                TopicRetention::UntilRead => (2.0 * account.held_bytes() as f64
                    / self.sent_bytes_per_second(account))
                .min(default.as_secs_f64()),
                retention => retention.time().unwrap_or(default).as_secs_f64(),
            };
            bytes += account.activity.total.sent_bytes as f64;
            byte_seconds += account.activity.total.sent_bytes as f64 * seconds;
        }
        Duration::try_from_secs_f64(byte_seconds / bytes).unwrap_or(default)
    }

    pub(crate) fn sent_bytes_per_second(&self, account: &Account) -> f64 {
        account.activity.per_second(self.now, |events| events.sent_bytes)
    }
}

/// How large the log is, and how fast it grows.
#[derive(Clone, Copy)]
struct LogGrowth {
    /// The size of the segments that have not been compacted.
    bytes: u64,
    bytes_per_second: f64,
}

impl LogGrowth {
    /// By the last day.
    fn of(view: &StoreView) -> LogGrowth {
        let log = &view.log;
        let mut growth = LogGrowth { bytes: 0, bytes_per_second: 0.0 };
        for segment in log.segments().iter().rev().filter(|segment| !segment.name.compacted) {
            growth.bytes += segment.contents(log.end()).len() as u64;
            let Some(age) = log.opened(segment).map(|opened| view.now.since(opened)) else { continue };
            // If even the newest segment is older than a day, the rate is that of its lifetime.
            if age <= DAY || growth.bytes_per_second == 0.0 {
                growth.bytes_per_second = growth.bytes as f64 / age.max(TREND_DURATION_MIN).as_secs_f64();
            }
        }
        growth
    }

    /// How long the log takes to grow by `room` bytes. `None` if expiry catches up first.
    fn time_to_fill(&self, room: u64, keep: Duration) -> Option<Duration> {
        // Messages stay a quarter longer than `keep` at worst.
        let steady_bytes = self.bytes_per_second * keep.as_secs_f64() * 1.25;
        let will_fill = steady_bytes > (self.bytes + room) as f64;
        will_fill.then(|| Duration::from_secs_f64(room as f64 / self.bytes_per_second))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_disk_fills_only_if_retention_needs_more_than_it_has() {
        let growth = LogGrowth { bytes: 1000, bytes_per_second: 10.0 };
        let fills =
            |room, keep| growth.time_to_fill(room, Duration::from_secs(keep)).map(|time| time.as_secs());
        assert_eq!([fills(4000, 400), fills(4000, 401), fills(0, 81)], [None, Some(400), Some(0)]);
        assert_eq!(LogGrowth { bytes: 0, bytes_per_second: 0.0 }.time_to_fill(0, DAY), None);
    }
}
