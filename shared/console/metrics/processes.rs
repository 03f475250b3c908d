//! The metrics that come from each process's counter file.

use duemq_diagnosis::view::{ProcessList, ProcessStatus};
use duemq_model::metrics::Counter;

use super::families::{MetricFamilies, Sample, one_label};

/// The name and help of each counter that is summed over the processes.
const COUNTERS: [(&str, &str, Counter); 13] = [
    ("clamped", "Sends that asked for a level above the table and got the highest.", Counter::Clamped),
    ("resends", "Resends that were answered with their first result.", Counter::Resends),
    ("repeated_sends", "Sends that repeated a send-once key, and were not stored.", Counter::RepeatedSends),
    ("denied_requests", "Requests that the ACL denied.", Counter::Denied),
    ("dropped_connections", "Connections that were closed for a limit.", Counter::DroppedConnections),
    ("gateway_calls", "Calls that clients of gRPC and HTTP have made.", Counter::GatewayCalls),
    ("gateway_refusals", "Those of the calls that were refused.", Counter::GatewayRefusals),
    ("damaged_records", "Losses in the log that nothing could mend.", Counter::Damaged),
    (
        "lost_messages",
        "Pending messages that were closed because the log had lost them.",
        Counter::LostMessages,
    ),
    ("mended_pages", "Damaged pages of the log that were written again.", Counter::MendedPages),
    ("scrubbed_bytes", "Bytes of the log that the scrubber has checked.", Counter::ScrubbedBytes),
    ("scrub_passes", "How often the scrubber has reached the end of the log.", Counter::ScrubPasses),
    (
        "expired_unconsumed",
        "Messages that expired unread, once for each group that lost them.",
        Counter::ExpiredUnconsumed,
    ),
];

/// The same for gauges.
const GAUGES: [(&str, &str, Counter); 9] = [
    ("open_leases", "Leases that are not settled.", Counter::OpenLeases),
    ("name_servers_missed", "Name servers that do not have the broker's routes.", Counter::NameServersMissed),
    ("connections", "Clients' connections.", Counter::Connections),
    ("buffered_bytes", "What those connections hold in the broker's memory.", Counter::BufferedBytes),
    ("gateway_connections", "Connections of gRPC and HTTP clients.", Counter::GatewayConnections),
    ("gateway_buffered_bytes", "What those hold in the gateway's memory.", Counter::GatewayBufferedBytes),
    ("disk_full", "Whether sends are refused for lack of space.", Counter::DiskFull),
    (
        "unmended_stretches",
        "Stretches of the log that are damaged and not mended.",
        Counter::UnmendedStretches,
    ),
    ("scrub_position", "The position that the scrubber has last checked.", Counter::ScrubPosition),
];

/// Adds the state of each process, and the totals over all.
pub fn collect(families: &mut MetricFamilies, processes: &ProcessList) {
    collect_each_process(families, processes);
    for (name, help, counter) in COUNTERS {
        families.add(name, help, Sample::Counter(processes.total(counter)));
    }
    for (name, help, counter) in GAUGES {
        families.add(name, help, Sample::gauge(processes.total(counter)));
    }
    collect_timings(families, processes);
}

fn collect_each_process(families: &mut MetricFamilies, processes: &ProcessList) {
    let mut add = |name, help, sample_of: fn(&ProcessStatus) -> Option<Sample>| {
        let labelled =
            |process: &ProcessStatus| Some((one_label("process", &process.name), sample_of(process)?));
        families.add_labelled(name, help, processes.all().iter().filter_map(labelled));
    };
    add("process_up", "Whether the process is doing its job.", |process| {
        Some(Sample::gauge(process.is_up()))
    });
    add("process_heartbeat_age_seconds", "Time since its working loop last came round.", |process| {
        process.silence_ms.map(Sample::seconds_of_millis)
    });
    add("process_restarts", "Starts after the first.", |process| Some(Sample::Counter(process.restarts)));
    add("process_memory_bytes", "Its anonymous memory.", |process| process.memory_bytes.map(Sample::gauge));
    add("dirty_bytes", "Written and not synced.", |process| process.dirty_bytes.map(Sample::gauge));
    add("dirty_budget_bytes", "The most that may be written and not synced.", |process| {
        process.dirty_budget.map(Sample::gauge)
    });
}

fn collect_timings(families: &mut MetricFamilies, processes: &ProcessList) {
    // Ingest keeps one maximum for the present minute, and one for the minute before.
    let longest = |counters: [Counter; 2]| {
        let [present_micros, previous_micros] = counters.map(|counter| processes.total(counter));
        Sample::Gauge(present_micros.max(previous_micros) as f64 / 1e6)
    };
    families.add(
        "sync_wait_seconds",
        "How long the sync that is under way has taken.",
        Sample::seconds(processes.sync_wait()),
    );
    families.add(
        "longest_turn_seconds",
        "The longest round of ingest's event loop in the last one to two minutes.",
        longest(Counter::LONGEST_TURN),
    );
    families.add(
        "longest_turn_cpu_seconds",
        "The most CPU time that one such round took.",
        longest(Counter::LONGEST_TURN_CPU),
    );
    families.add(
        "clock_held_back_seconds",
        "A leap of the clock that is not followed.",
        Sample::seconds_of_millis(processes.total(Counter::ClockHeldBackMillis)),
    );
}
