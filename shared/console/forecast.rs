//! How many messages fall due in the next hour, day and month.

use std::collections::BTreeSet;
use std::time::{Duration, Instant};

use anyhow::Result;
use duemq_admin::local::LocalBroker;
use duemq_diagnosis::view::StoreView;
use duemq_model::units::Time;
use serde_json::{Value, json};

/// A forecast reads every timer of the month, so it is kept for this many times as long as it took to make.
const KEEP_FACTOR: u32 = 20;

/// One bar chart of the forecast.
struct Chart {
    name: &'static str,
    bars: u32,
    bar_width: Duration,
}

const CHARTS: [Chart; 3] = [
    Chart { name: "hour", bars: 60, bar_width: Duration::from_secs(60) },
    Chart { name: "day", bars: 48, bar_width: Duration::from_secs(1800) },
    Chart { name: "month", bars: 30, bar_width: Duration::from_secs(86_400) },
];

impl Chart {
    /// The start of each bar, and the end of the last.
    fn edges(&self, now: Time) -> Vec<Time> {
        (0..=self.bars).map(|bar| now + bar * self.bar_width).collect()
    }
}

/// The latest forecast, so that a large backlog is counted seldom.
#[derive(Default)]
pub struct ForecastCache {
    forecast: Value,
    fresh_until: Option<Instant>,
}

impl ForecastCache {
    /// The forecast, which is made anew unless the last is still fresh.
    pub fn get(&mut self, broker: &LocalBroker) -> Result<Value> {
        let started = Instant::now();
        if self.fresh_until.is_none_or(|fresh_until| started >= fresh_until) {
            self.forecast = count_by_chart(&StoreView::read(broker)?)?;
            self.fresh_until = Some(Instant::now() + KEEP_FACTOR * started.elapsed());
        }
        Ok(self.forecast.clone())
    }
}

fn count_by_chart(view: &StoreView) -> Result<Value> {
    // One pass over the backlog serves all charts.
    let deadlines: BTreeSet<_> = CHARTS.iter().flat_map(|chart| chart.edges(view.now)).collect();
    let deadlines = Vec::from_iter(deadlines);
    let backlogs = view.backlogs(&deadlines)?;
    let due_by = |time: Time| -> u64 {
        let buckets = deadlines.partition_point(|&deadline| deadline <= time);
        backlogs.values().flat_map(|backlog| &backlog.buckets[..buckets]).sum()
    };
    let mut forecast = json!({});
    for chart in &CHARTS {
        let edges = chart.edges(view.now);
        let counts: Vec<_> = edges.array_windows().map(|&[start, end]| due_by(end) - due_by(start)).collect();
        forecast[chart.name] = json!({
            "start_ms": view.now.millis(),
            "step_ms": chart.bar_width.as_millis() as u64,
            "counts": counts,
        });
    }
    Ok(forecast)
}
