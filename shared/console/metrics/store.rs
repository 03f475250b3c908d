//! The metrics that are read from the store: holds, backlogs, lags and disk space.

use std::time::Duration;

use anyhow::Result;
use duemq_diagnosis::view::{Backlog, StoreView};
use duemq_model::admin::{HoldReport, HoldsReport};
use duemq_model::lane::Lane;
use duemq_model::state::HoldCause;

use super::families::{MetricFamilies, Sample, one_label};

/// Adds the metrics of the holds, the lanes, the groups and the disk.
pub fn collect(families: &mut MetricFamilies, view: &StoreView) -> Result<()> {
    collect_holds(families, view);
    collect_lanes(families, view)?;
    let open_transactions = view.state.open_transactions.len() as u64;
    families.add("open_transactions", "Neither committed nor rolled back.", Sample::gauge(open_transactions));
    collect_groups(families, view);
    super::topics::collect(families, view);
    families.add(
        "retention_seconds",
        "How long a released message is kept.",
        Sample::seconds(view.config.retention.keep),
    );

    let disk = view.log_disk()?;
    families.add("disk_size_bytes", "The size of the log's file system.", Sample::gauge(disk.size));
    families.add("disk_free_bytes", "What is free of it.", Sample::gauge(disk.free));
    families.add(
        "disk_min_free_bytes",
        "Sends are refused with less than this free.",
        Sample::gauge(disk.floor),
    );
    let full_in = view.disk_forecast(&disk).map_or(f64::INFINITY, |forecast| forecast.full_in.as_secs_f64());
    families.add(
        "disk_full_in_seconds",
        "Until the first topic is refused, if the present rate goes on.",
        Sample::Gauge(full_in),
    );
    Ok(())
}

fn collect_holds(families: &mut MetricFamilies, view: &StoreView) {
    let report = HoldsReport::of(&view.state);
    let mut add = |name, help, sample_of: fn(&HoldReport) -> Sample| {
        let labelled = |cause: HoldCause| {
            let hold = report.holds.iter().find(|hold| hold.id.cause == cause);
            (one_label("cause", cause.name()), hold.map_or(Sample::Gauge(0.0), sample_of))
        };
        families.add_labelled(name, help, HoldCause::ALL.map(labelled));
    };
    add("hold", "Whether a hold with this cause is in force.", |_| Sample::gauge(true));
    add("hold_covered_messages", "The pending messages that it covers, due or not.", |hold| {
        Sample::gauge(hold.covered)
    });
    add("hold_missing_seconds", "How long the span is from which records may be missing.", |hold| {
        let span = hold.missing_from_ms.zip(hold.missing_until_ms);
        Sample::seconds_of_millis(span.map_or(0, |(from, until)| until.abs_diff(from)))
    });
    families.add(
        "hold_waiting_messages",
        "Messages that have fallen due and wait for the holds to end.",
        Sample::gauge(report.waiting),
    );
}

fn collect_lanes(families: &mut MetricFamilies, view: &StoreView) -> Result<()> {
    let backlogs = view.backlogs(&[view.now])?;
    let mut add = |name, help, sample_of: &dyn Fn(Lane, &Backlog) -> Sample| {
        let samples =
            backlogs.iter().map(|(&lane, backlog)| (one_label("lane", lane), sample_of(lane, backlog)));
        families.add_labelled(name, help, samples);
    };
    add("lane_pending", "Messages that wait.", &|_, backlog| Sample::gauge(backlog.pending));
    add("lane_overdue", "Those of them that are due.", &|_, backlog| Sample::gauge(backlog.due()));
    add("lane_oldest_overdue_seconds", "How long the first of those has been due.", &|_, backlog| {
        Sample::seconds(backlog.first_due.map_or(Duration::ZERO, |due| view.now.since(due)))
    });
    add("lane_braked", "Whether a pause or a throttle holds the lane back.", &|lane, _| {
        Sample::gauge(view.is_braked(lane))
    });
    Ok(())
}

fn collect_groups(families: &mut MetricFamilies, view: &StoreView) {
    let mut counts = Vec::new();
    let mut leased = Vec::new();
    let mut ages = Vec::new();
    for lag in view.lags() {
        let Some(group) = lag.group else { continue };
        let labels = vec![("group", group.to_string()), ("topic", lag.topic.to_string())];
        counts.push((labels.clone(), Sample::gauge(lag.messages)));
        leased.push((labels.clone(), Sample::gauge(lag.leased)));
        ages.push((labels, Sample::seconds(lag.age.unwrap_or_default())));
    }
    families.add_labelled("group_lag_messages", "Released, and not committed by the group.", counts);
    families.add_labelled("group_leased_messages", "Those of them that have open leases.", leased);
    families.add_labelled("group_lag_seconds", "How long the oldest of them has been in its queue.", ages);

    let dead_letters = view
        .dead_letter_counts()
        .into_iter()
        .map(|(group, count)| (one_label("group", group), Sample::gauge(count)));
    families.add_labelled("group_dead_letters", "Neither replayed nor purged.", dead_letters);
}
