//! The last ten minutes of each lane, for the plots. A longer memory is Prometheus's job.

use std::collections::{BTreeMap, VecDeque};
use std::time::{Duration, Instant};

use duemq_host::process::Runtime;
use duemq_model::lane::Lane;
use duemq_model::metrics::{BOUNDS_MICROS, BUCKETS, Metrics};
use serde::Serialize;

/// The time between two points of a plot.
pub const SAMPLE_INTERVAL: Duration = Duration::from_secs(2);
const SAMPLES_KEPT: usize = 300;

/// The samples of each lane, and of all together.
#[derive(Default)]
pub struct LaneHistory {
    pub by_lane: BTreeMap<Lane, LaneSeries>,
    /// The sum of all lanes. Its lateness leaves out what a brake or a hold kept back on purpose.
    pub all_lanes: LaneSeries,
    next_sample: Option<Instant>,
}

impl LaneHistory {
    /// Takes a sample from ingest's counter file, unless the last is too recent.
    pub fn sample_if_due(&mut self, runtime: &Runtime) {
        let now = Instant::now();
        if self.next_sample.is_some_and(|next| now < next) {
            return;
        }
        let Some(metrics) = runtime.tallies() else { return };
        // Samples keep their pace, unless a whole interval was missed.
        let planned = self.next_sample.filter(|&planned| now < planned + SAMPLE_INTERVAL);
        if let Some(missed) = self.next_sample.filter(|_| planned.is_none()) {
            self.leave_gap((now - missed).div_duration_f64(SAMPLE_INTERVAL) as usize);
        }
        self.next_sample = Some(planned.unwrap_or(now) + SAMPLE_INTERVAL);
        self.sample(&metrics, &runtime.lanes());
    }

    /// Marks the samples that were missed while the console was frozen, so that the others keep their times.
    fn leave_gap(&mut self, samples: usize) {
        for series in self.by_lane.values_mut().chain([&mut self.all_lanes]) {
            series.last_totals = None;
            for _ in 0..samples.min(SAMPLES_KEPT) {
                series.push_interval(None, None);
            }
        }
    }

    fn sample(&mut self, metrics: &Metrics, lanes_in_use: &[Lane]) {
        self.by_lane.retain(|lane, _| lanes_in_use.contains(lane));
        let mut all_pending = 0;
        let mut all_totals = ReleaseTotals::default();
        // A lane that is no longer in use stays in the sum, which would otherwise shrink.
        for lane in (1..=Lane::TIMER.0).map(Lane).chain(Lane::all_held()).chain([Lane::HOLD]) {
            let pending = metrics.pending(lane);
            let histogram = metrics.lateness(lane);
            let lateness = LatenessTotals { counts: histogram.counts(), sum: histogram.sum() };
            let released = lateness.count();
            if lanes_in_use.contains(&lane) {
                self.by_lane.entry(lane).or_default().push(pending, ReleaseTotals { released, lateness });
            }
            all_pending += pending;
            all_totals.released += released;
            if !lane.is_held() {
                all_totals.lateness.add(&lateness);
            }
        }
        self.all_lanes.push(all_pending, all_totals);
    }
}

/// One lane's samples, oldest first. All series end at the same moment, and are null where nothing is known.
#[derive(Clone, Default, Serialize)]
pub struct LaneSeries {
    pending: VecDeque<Option<u64>>,
    /// The releases since the sample before.
    released: VecDeque<Option<u64>>,
    /// Those of them whose lateness counts.
    measured: VecDeque<Option<u64>>,
    /// Null where nothing was released.
    mean_lateness_ms: VecDeque<Option<f32>>,
    /// The upper bound of the histogram's bucket that holds the 99th percentile.
    p99_lateness_ms: VecDeque<Option<f32>>,
    #[serde(skip)]
    last_totals: Option<ReleaseTotals>,
}

impl LaneSeries {
    fn push(&mut self, pending: u64, totals: ReleaseTotals) {
        let interval = self.last_totals.replace(totals).map(|last| ReleaseTotals {
            released: totals.released.saturating_sub(last.released),
            lateness: totals.lateness.since(&last.lateness),
        });
        self.push_interval(Some(pending), interval);
    }

    fn push_interval(&mut self, pending: Option<u64>, interval: Option<ReleaseTotals>) {
        let lateness = interval.map(|interval| interval.lateness);
        push_sample(&mut self.pending, pending);
        push_sample(&mut self.released, interval.map(|interval| interval.released));
        push_sample(&mut self.measured, lateness.map(|lateness| lateness.count()));
        push_sample(&mut self.mean_lateness_ms, lateness.and_then(|lateness| lateness.mean_ms()));
        push_sample(&mut self.p99_lateness_ms, lateness.and_then(|lateness| lateness.p99_ms()));
    }
}

/// How many messages were released, and the lateness of those for which it counts.
#[derive(Clone, Copy, Default)]
struct ReleaseTotals {
    released: u64,
    lateness: LatenessTotals,
}

fn push_sample<T>(series: &mut VecDeque<T>, sample: T) {
    if series.len() == SAMPLES_KEPT {
        series.pop_front();
    }
    series.push_back(sample);
}

/// A copy of a histogram of lateness.
#[derive(Clone, Copy, Default)]
struct LatenessTotals {
    counts: [u64; BUCKETS],
    sum: Duration,
}

impl LatenessTotals {
    fn add(&mut self, other: &LatenessTotals) {
        for (count, more) in self.counts.iter_mut().zip(other.counts) {
            *count += more;
        }
        self.sum += other.sum;
    }

    fn since(&self, earlier: &LatenessTotals) -> LatenessTotals {
        LatenessTotals {
            counts: std::array::from_fn(|bucket| self.counts[bucket].saturating_sub(earlier.counts[bucket])),
            sum: self.sum.saturating_sub(earlier.sum),
        }
    }

    fn count(&self) -> u64 {
        self.counts.iter().sum()
    }

    fn mean_ms(&self) -> Option<f32> {
        let count = self.count();
        (count > 0).then(|| self.sum.as_secs_f32() * 1000.0 / count as f32)
    }

    /// `None` in the last bucket too, which has no upper bound.
    fn p99_ms(&self) -> Option<f32> {
        let total = self.count();
        let mut so_far = 0;
        for (bucket, count) in self.counts.iter().enumerate() {
            so_far += count;
            if so_far > 0 && so_far * 100 >= total * 99 {
                return BOUNDS_MICROS.get(bucket).map(|&micros| micros as f32 / 1000.0);
            }
        }
        None
    }
}
