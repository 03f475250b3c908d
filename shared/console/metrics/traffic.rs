//! The metrics that ingest counts for messages: sends, refusals, syncs and lateness.

use duemq_model::lane::Lane;
use duemq_model::metrics::{Counter, Metrics};

use super::families::{MetricFamilies, Sample, one_label};

/// The name and help of each counter.
const COUNTERS: [(&str, &str, Counter); 10] = [
    ("sends", "Messages stored for producers.", Counter::Sends),
    ("cancels", "Pending messages that were cancelled or replaced.", Counter::Cancels),
    ("retries", "Messages that went to a group's retry topic.", Counter::Retries),
    ("dead_letters", "Messages that became dead letters.", Counter::DeadLetters),
    ("leases", "Messages that were given out under a lease, for the first time or again.", Counter::Leases),
    ("lease_redeliveries", "Those of them that had been given out before.", Counter::Redeliveries),
    ("lease_acknowledgements", "Leases that were acknowledged.", Counter::Acknowledgements),
    ("lease_handles_refused", "Handles that were stale or invalid.", Counter::RefusedHandles),
    ("reclaimed_bytes", "Bytes of the log that were freed before they expired.", Counter::ReclaimedBytes),
    ("reclaim_copied_bytes", "Bytes that were copied for that.", Counter::ReclaimCopiedBytes),
];

/// The label of each cause for which a send is refused.
const REFUSALS: [(&str, Counter); 7] = [
    ("disk_full", Counter::RefusedDiskFull),
    ("quota", Counter::RefusedQuota),
    ("bad_message", Counter::RefusedBadMessage),
    ("no_permission", Counter::RefusedNoPermission),
    ("no_topic", Counter::RefusedNoTopic),
    ("busy", Counter::RefusedBusy),
    ("other", Counter::RefusedOther),
];

/// Adds ingest's counters, and the lateness of each of `lanes`.
pub fn collect(families: &mut MetricFamilies, metrics: &Metrics, lanes: &[Lane]) {
    let count = |counter| Sample::Counter(metrics.get(counter));
    for (name, help, counter) in COUNTERS {
        families.add(name, help, count(counter));
    }
    let refusals = REFUSALS.map(|(cause, counter)| (one_label("cause", cause), count(counter)));
    families.add_labelled("refusals", "Refused sends.", refusals);
    families.add("sync_seconds", "Syncs of the log.", Sample::histogram(&metrics.syncs()));
    let lateness =
        lanes.iter().map(|&lane| (one_label("lane", lane), Sample::histogram(&metrics.lateness(lane))));
    families.add_labelled("lane_lateness_seconds", "From a message's due time to its release.", lateness);
}
