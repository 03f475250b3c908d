//! The table of figures that `mqadmin brokerStatus` prints, and that the dashboard and the exporter parse.
//!
//! The exporter drops the whole table if one of the keys that it knows is missing, or has another form.

use std::collections::BTreeMap;
use std::time::Duration;

use duemq_core::reply::{RuntimeReport, SendTimesReport, TrafficReport};
use duemq_model::units::Time;

use super::response::Response;
use crate::frame::VERSION;

/// The release of RocketMQ whose protocol duemq answers in. [`VERSION`] is its number.
const VERSION_NAME: &str = "V4_9_8";

/// Tools need these keys, and duemq has no such lock, pools, buffer or delayed start.
const ALWAYS_ZERO: [&str; 14] = [
    "pageCacheLockTimeMills",
    "dispatchMaxBuffer",
    "startAcceptSendRequestTimeStamp",
    "sendThreadPoolQueueSize",
    "sendThreadPoolQueueCapacity",
    "sendThreadPoolQueueHeadWaitTimeMills",
    "pullThreadPoolQueueSize",
    "pullThreadPoolQueueCapacity",
    "pullThreadPoolQueueHeadWaitTimeMills",
    "queryThreadPoolQueueSize",
    "queryThreadPoolQueueCapacity",
    "queryThreadPoolQueueHeadWaitTimeMills",
    "ackThreadPoolQueueSize",
    "ackThreadPoolQueueHeadWaitTimeMills",
];

/// The names of RocketMQ's buckets for the times of sends, and the milliseconds that each is below.
const SEND_TIME_BUCKETS: [(&str, u64); 13] = [
    ("<=0ms", 1),
    ("0~10ms", 10),
    ("10~50ms", 50),
    ("50~100ms", 100),
    ("100~200ms", 200),
    ("200~500ms", 500),
    ("500ms~1s", 1000),
    ("1~2s", 2000),
    ("2~3s", 3000),
    ("3~4s", 4000),
    ("4~5s", 5000),
    ("5~10s", 10_000),
    ("10s~", u64::MAX),
];

#[derive(Default)]
struct Table(BTreeMap<String, String>);

impl Table {
    fn put(&mut self, key: &str, value: impl ToString) {
        self.0.insert(key.into(), value.to_string());
    }

    fn put_rates(&mut self, key: &str, per_second: [f64; 3]) {
        self.put(key, per_second.map(|rate| format!("{rate:.2}")).join(" "));
    }
}

/// Uses RocketMQ's name wherever it has one.
pub(super) fn write_runtime(response: Response, report: &RuntimeReport) {
    let mut table = Table::default();
    table.put("brokerVersionDesc", VERSION_NAME);
    table.put("brokerVersion", VERSION);
    table.put("duemqVersion", env!("CARGO_PKG_VERSION"));
    table.put("brokerActive", true);
    table.put("writePermWiped", report.is_write_permission_wiped);
    table.put("bootTimestamp", report.started_millis);
    table.put("runtime", uptime_text(report.uptime));
    table.put("putMessageFailedTimes", report.refused_sends);
    put_traffic(&mut table, &report.traffic);
    put_send_times(&mut table, &report.traffic.send_times);
    put_store(&mut table, report);
    for key in ALWAYS_ZERO {
        table.put(key, 0);
    }
    // This is what RocketMQ says when it has no such pool. Zero would mean that the pool is used up.
    table.put("remainTransientStoreBufferNumbs", i32::MAX);
    response.with_member("table", &table.0);
}

fn uptime_text(uptime: Duration) -> String {
    let seconds = uptime.as_secs();
    let days = seconds / 86_400;
    let hours = seconds / 3600 % 24;
    let minutes = seconds / 60 % 60;
    format!("[ {days} days, {hours} hours, {minutes} minutes, {} seconds ]", seconds % 60)
}

fn put_traffic(table: &mut Table, traffic: &TrafficReport) {
    table.put_rates("putTps", traffic.stored_per_second);
    // RocketMQ 4 has the first spelling, and 5 the second.
    table.put_rates("getTransferedTps", traffic.delivered_per_second);
    table.put_rates("getTransferredTps", traffic.delivered_per_second);
    let found = traffic.fruitful_reads_per_second;
    let missed = traffic.empty_reads_per_second;
    table.put_rates("getFoundTps", found);
    table.put_rates("getMissTps", missed);
    table.put_rates("getTotalTps", std::array::from_fn(|window| found[window] + missed[window]));
    table.put("getMessageEntireTimeMax", traffic.longest_read.as_millis());

    let stored = traffic.totals.by_now.stored;
    table.put("putMessageTimesTotal", stored);
    table.put("putMessageSizeTotal", traffic.stored_bytes);
    table.put("putMessageAverageSize", format!("{:.1}", traffic.stored_bytes as f64 / stored.max(1) as f64));
    for (moment, totals) in [
        ("YesterdayMorning", traffic.totals.by_yesterday_morning),
        ("TodayMorning", traffic.totals.by_this_morning),
        ("TodayNow", traffic.totals.by_now),
    ] {
        table.put(&format!("msgPutTotal{moment}"), totals.stored);
        table.put(&format!("msgGetTotal{moment}"), totals.delivered);
    }
}

fn put_send_times(table: &mut Table, times: &SendTimesReport) {
    let mut counted = 0;
    let buckets = SEND_TIME_BUCKETS.map(|(name, bound_millis)| {
        let count = times.count_below(Duration::from_millis(bound_millis)) - counted;
        counted += count;
        // The exporter reads each count as a Java `int`.
        format!("[{name}]:{}", count.min(i32::MAX as u64))
    });
    table.put("putMessageDistributeTime", buckets.join(" "));
    table.put("putMessageEntireTimeMax", times.longest.as_millis());
    for (key, share) in [("putLatency99", 0.99), ("putLatency999", 0.999)] {
        table.put(key, format!("{:.2}", times.percentile(share).as_secs_f64() * 1000.0));
    }
}

fn put_store(table: &mut Table, report: &RuntimeReport) {
    let disk = &report.disk;
    table.put("commitLogDiskRatio", disk.used_percent as f64 / 100.0);
    table.put("consumeQueueDiskRatio", disk.index_used_percent as f64 / 100.0);
    // RocketMQ rounds these to a larger unit, which the exporter ignores in the second.
    table.put("commitLogDirCapacity", format!("Total : {} B, Free : {} B.", disk.size, disk.free));
    table.put("remainHowManyDataToFlush", format!("{} B", report.unsynced_bytes));
    table.put("commitLogMinOffset", disk.log_start);
    table.put("commitLogMaxOffset", report.committed);
    table.put("dispatchBehindBytes", report.unindexed_bytes);
    table.put("earliestMessageTimeStamp", report.earliest_message.map_or(-1, Time::millis));
    table.put("pendingMessages", report.pending_messages);
    table.put("openTransactions", report.open_transactions);
    table.put("timerCongestNum", report.pending_timers);
    for (lane, offsets) in &report.levels {
        table.put(&format!("scheduleMessageOffset_{lane}"), format!("{},{}", offsets.start, offsets.end));
    }
}
