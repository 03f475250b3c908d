//! The last ten minutes of each lane, for the plots. Longer memory is for Prometheus.

use std::collections::{BTreeMap, VecDeque};
use std::time::{Duration, Instant};

use duemq_host::process::Runtime;
use duemq_model::lane::Lane;
use duemq_model::metrics::{BOUNDS_MICROS, BUCKETS};
use serde::Serialize;

pub const STEP: Duration = Duration::from_secs(2);
const SAMPLES: usize = 300;

/// Oldest first. All series end at the same moment.
#[derive(Clone, Default, Serialize)]
pub struct Series {
    pending: VecDeque<u64>,
    released: VecDeque<u32>,
    /// Null where nothing was released.
    mean_lateness_ms: VecDeque<Option<f32>>,
    /// The upper bound of the histogram's bucket.
    p99_lateness_ms: VecDeque<Option<f32>>,
    #[serde(skip)]
    last: Option<Totals>,
}

#[derive(Clone, Copy, Default)]
struct Totals {
    counts: [u64; BUCKETS],
    sum: Duration,
}

#[derive(Default)]
pub struct History {
    pub lanes: BTreeMap<Lane, Series>,
    /// Its lateness leaves out what a brake held back on purpose.
    pub all: Series,
    next: Option<Instant>,
}

impl History {
    /// It does nothing until a step has passed.
    pub fn sample(&mut self, runtime: &Runtime) {
        let now = Instant::now();
        let Some(tallies) = self.next.is_none_or(|next| now >= next).then(|| runtime.tallies()).flatten()
        else {
            return;
        };
        self.next = Some(self.next.filter(|&next| now < next + STEP).unwrap_or(now) + STEP);
        let (lanes, mut pending, mut all) = (runtime.lanes(), 0, Totals::default());
        self.lanes.retain(|lane, _| lanes.contains(lane));
        for lane in (1..=Lane::TIMER.0).map(Lane).chain(Lane::all_held()) {
            let totals =
                Totals { counts: tallies.lateness(lane).counts(), sum: tallies.lateness(lane).sum() };
            if lanes.contains(&lane) {
                self.lanes.entry(lane).or_default().push(tallies.pending(lane), totals);
            }
            pending += tallies.pending(lane);
            if !lane.is_held() {
                all.counts.iter_mut().zip(totals.counts).for_each(|(sum, count)| *sum += count);
                all.sum += totals.sum;
            }
        }
        self.all.push(pending, all);
    }
}

impl Series {
    fn push(&mut self, pending: u64, totals: Totals) {
        let last = self.last.replace(totals).unwrap_or(totals);
        let counts: [_; BUCKETS] =
            std::array::from_fn(|bucket| totals.counts[bucket].saturating_sub(last.counts[bucket]));
        let (released, mut below) = (counts.iter().sum::<u64>(), 0);
        let p99 = counts.iter().position(|count| {
            below += count;
            below * 100 >= released * 99
        });
        let bound = BOUNDS_MICROS[p99.unwrap_or(0).min(BOUNDS_MICROS.len() - 1)] as f32 / 1000.0;
        let mean = totals.sum.saturating_sub(last.sum).as_secs_f32() * 1000.0 / released as f32;
        keep(&mut self.pending, pending);
        keep(&mut self.released, released as u32);
        keep(&mut self.mean_lateness_ms, (released > 0).then_some(mean));
        keep(&mut self.p99_lateness_ms, (released > 0).then_some(bound));
    }
}

fn keep<T>(series: &mut VecDeque<T>, value: T) {
    series.drain(..(series.len() + 1).saturating_sub(SAMPLES));
    series.push_back(value);
}
