//! Decides what has expired, and has a thread remove it once that decision is in the log.

use std::ops::Range;
use std::sync::Arc;
use std::time::{Duration, Instant};

use crossbeam::channel::{Receiver, TryRecvError, bounded};
use duemq_host::process::Budget;
use duemq_host::storage::FileSystem;
use duemq_model::entry::IndexId;
use duemq_model::metrics::{Counter, Metrics};
use duemq_model::record::Record;
use duemq_model::retention::{Compacted, RetentionPoint, RetentionSettings};
use duemq_model::state::State;
use duemq_model::units::{Position, Queue, Time};
use duemq_store::Disk;
use duemq_store::log::Log;

use super::{Ledger, or_exit};

/// An expiry names this many queues with unread messages in the log, and sums up the others.
const QUEUES_NAMED: u64 = 100;

enum Step {
    Resting { until: Instant },
    Looking(Receiver<Option<Expiry>>),
    Trimming(Expiry),
    Committing(Position, Arc<RetentionPoint>),
    Thinning(Position, Receiver<Compacted>),
}

/// The starts of queues and lanes that have yet to be moved up to a horizon.
struct Expiry {
    horizon: Arc<RetentionPoint>,
    starts: std::vec::IntoIter<(IndexId, u64)>,
    queues_with_unread: u64,
    /// In the queues that the log does not name.
    unread_elsewhere: u64,
}

pub struct Retention {
    pub settings: RetentionSettings,
    step: Step,
    /// Everything before this position is thinned.
    pub swept: Position,
    /// Counts the times that segments were replaced.
    pub generation: u64,
}

impl Retention {
    pub fn new(settings: RetentionSettings) -> Retention {
        Retention {
            settings,
            step: Step::Resting { until: Instant::now() },
            swept: Position::default(),
            generation: 0,
        }
    }

    /// Messages expire a segment at a time, so this is how much longer than asked one may be kept.
    pub fn longest_segment_use(&self) -> Duration {
        self.settings.keep / 4
    }

    pub fn tick(&mut self, ledger: &mut Ledger, now: Time) {
        let rest =
            Step::Resting { until: Instant::now() + (self.settings.keep / 4).min(Duration::from_secs(10)) };
        self.step = match &self.step {
            Step::Resting { until } if Instant::now() >= *until => {
                let (log, settings, swept) = (ledger.log.clone(), self.settings.clone(), self.swept);
                Step::Looking(in_background(move |answer| answer(look(&log, &settings, swept, now))))
            }
            Step::Looking(answer) => match answer.try_recv() {
                Err(TryRecvError::Empty) => return,
                Ok(Some(expiry)) => Step::Trimming(expiry),
                _ => rest,
            },
            Step::Committing(trimmed, horizon) if ledger.committed() >= *trimmed => {
                let (log, horizon, budget) = (ledger.log.clone(), horizon.clone(), ledger.dirty_budget);
                let format = ledger.format();
                Step::Thinning(
                    horizon.position,
                    in_background(move |answer| {
                        answer(duemq_store::compact(&log, &horizon, format, budget / 8));
                        // Whoever unmaps a removed file last waits while its blocks are freed. Let that be this thread.
                        std::thread::sleep(Duration::from_millis(1500));
                    }),
                )
            }
            Step::Thinning(horizon, answer) if !answer.is_empty() => {
                let Compacted { is_complete, forgotten } = answer.recv().unwrap_or_default();
                self.swept = if is_complete { *horizon } else { self.swept };
                ledger.recent.horizon = ledger.recent.horizon.max(*horizon);
                forgotten.iter().for_each(|(&lane, offsets)| ledger.forget(lane, offsets));
                or_exit(ledger.log.refresh().map_err(|error| format!("cannot map the log: {error}")));
                self.generation += 1;
                rest
            }
            _ => return,
        };
    }

    /// Moves the start of some queues and lanes past what expires. Says whether there is more to do at once.
    pub fn trim(&mut self, ledger: &mut Ledger, counters: &Metrics) -> bool {
        let Step::Trimming(expiry) = &mut self.step else { return false };
        let mut budget = Budget::default();
        // The end of a sync brings the next turn.
        while ledger.dirty() < ledger.dirty_budget / 4 * 3 {
            if budget.is_spent() {
                return true;
            }
            let Some((index, start)) = expiry.starts.next() else {
                expiry.sum_up();
                self.step = Step::Committing(ledger.await_commit(), expiry.horizon.clone());
                break;
            };
            let span = ledger.state().span(index);
            // The span of a deleted topic ends at zero.
            if span.start < start && start <= span.end {
                if let IndexId::Queue(queue) = index {
                    expiry.count_unread(ledger.state(), queue, span.start..start, counters);
                }
                ledger.append(&Record::Trim { index, start });
            }
        }
        false
    }
}

fn in_background<T: Send + 'static>(work: impl FnOnce(&dyn Fn(T)) + Send + 'static) -> Receiver<T> {
    let (sender, answer) = bounded(1);
    std::thread::spawn(move || work(&|value| drop(sender.send(value))));
    answer
}

/// The latest segment that opened longer ago than messages are kept, if removal is allowed now.
fn look(log: &Log, settings: &RetentionSettings, swept: Position, now: Time) -> Option<Expiry> {
    let hour =
        jiff::Timestamp::from_microsecond(now.0).ok()?.to_zoned_datetime(jiff::tz::TimeZone::system()).hour();
    let used = Disk::of(&FileSystem, log.store().layout.log(), None).map_or(0, |disk| disk.used_percent);
    if settings.hours & 1 << hour == 0 && used <= settings.max_used_percent.into() {
        return None;
    }
    let horizon = Arc::new(duemq_store::find_retention_point(log, settings.keep, swept, now)?);
    let starts = Vec::from_iter(horizon.starts()).into_iter();
    Some(Expiry { horizon, starts, queues_with_unread: 0, unread_elsewhere: 0 })
}

impl Expiry {
    fn count_unread(&mut self, state: &State, queue: Queue, expiring: Range<u64>, counters: &Metrics) {
        let offsets =
            state.groups_in(queue.topic).filter_map(|group| Some((state.offset(group, queue)?, group)));
        let slowest = offsets.min();
        let unread = expiring.end.saturating_sub(slowest.map_or(0, |(offset, _)| offset).max(expiring.start));
        if unread == 0 {
            return;
        }
        counters.add(Counter::ExpiredUnconsumed, unread);
        self.queues_with_unread += 1;
        if self.queues_with_unread > QUEUES_NAMED {
            self.unread_elsewhere += unread;
            return;
        }
        let topic = state.topics.get(queue.topic).map_or("", |topic| &topic.name);
        let reader = slowest.map_or("any group".into(), |(_, group)| format!("the group {group}"));
        log::warn!("{unread} messages in queue {} of {topic} expired before {reader} read them", queue.id);
    }

    fn sum_up(&self) {
        if self.queues_with_unread > QUEUES_NAMED {
            let queues = self.queues_with_unread - QUEUES_NAMED;
            log::warn!("{} messages in {queues} more queues expired unread", self.unread_elsewhere);
        }
    }
}
