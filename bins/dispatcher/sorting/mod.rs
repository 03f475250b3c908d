//! A thread that follows the log and keeps the shelves of keys and timers, so that sorting delays no release.

mod merge;
mod stack;

use std::io;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex};
use std::thread::JoinHandle;
use std::time::Duration;

use crossbeam::channel::{Receiver, Sender, bounded};
use duemq_model::entry::Parked;
use duemq_model::keys::{self, KeyedPosition};
use duemq_model::lane::Lane;
use duemq_model::link::HighWatermark;
use duemq_model::record::Record;
use duemq_model::state::{LaneState, State};
use duemq_model::units::{KIB, Position};
use duemq_store::log::Log;

use merge::Sieve;
use stack::Stack;

/// Readers bridge far more than this by themselves, so a trickle of records need not wake the thread.
const BYTES_BETWEEN_WAKES: u64 = 256 * KIB;
const LONGEST_SLEEP: Duration = Duration::from_secs(1);
const RECORDS_PER_STEP: usize = 65_536;

/// What the thread, and those that it starts, are told.
struct Orders {
    edge: Mutex<HighWatermark>,
    /// For each file that is being written.
    dirty_budget: Mutex<u64>,
    stop: AtomicBool,
    wake: Sender<()>,
}

impl Orders {
    fn dirty_budget(&self) -> u64 {
        *self.dirty_budget.lock().expect("a panic ends the process")
    }

    fn is_stopping(&self) -> bool {
        self.stop.load(Ordering::Relaxed)
    }

    fn wake(&self) {
        let _ = self.wake.try_send(());
    }
}

pub struct Sorter {
    orders: Arc<Orders>,
    woken_at: HighWatermark,
    thread: Option<JoinHandle<()>>,
}

impl Sorter {
    pub fn start(log: Log, edge: HighWatermark, dirty_budget: u64) -> Sorter {
        let (wake, woken) = bounded(1);
        let orders = Arc::new(Orders { edge: edge.into(), dirty_budget: 0.into(), stop: false.into(), wake });
        let mut sorter = Sorter { orders: orders.clone(), woken_at: edge, thread: None };
        sorter.set_dirty_budget(dirty_budget);
        let (keys, timers) = (Stack::new(orders.clone()), Stack::new(orders.clone()));
        let shelves =
            Shelves { log, generation: edge.generation, orders, keys, timers, timer_lane: Arc::default() };
        sorter.thread = Some(std::thread::spawn(move || shelves.run(&woken)));
        sorter
    }

    pub fn set_dirty_budget(&self, bytes: u64) {
        /// A new run, and a merge on each shelf.
        const FILES_AT_ONCE: u64 = 3;
        *self.orders.dirty_budget.lock().expect("a panic ends the process") = bytes / FILES_AT_ONCE;
    }

    pub fn follow(&mut self, edge: HighWatermark) {
        *self.orders.edge.lock().expect("a panic ends the process") = edge;
        if edge.committed - self.woken_at.committed >= BYTES_BETWEEN_WAKES
            || edge.generation != self.woken_at.generation
        {
            self.woken_at = edge;
            self.orders.wake();
        }
    }
}

/// Returns when nothing writes to the shelves any more.
impl Drop for Sorter {
    fn drop(&mut self) {
        self.orders.stop.store(true, Ordering::Relaxed);
        self.orders.wake();
        self.thread.take().map(JoinHandle::join);
    }
}

struct Shelves {
    log: Log,
    generation: u64,
    orders: Arc<Orders>,
    keys: Stack<KeyedPosition>,
    timers: Stack<Parked>,
    /// As of the latest snapshot.
    timer_lane: Arc<LaneState>,
}

impl Shelves {
    fn run(mut self, woken: &Receiver<()>) {
        let mut is_failing = false;
        while !self.orders.is_stopping() {
            let outcome = self.step();
            if let (Err(error), false) = (&outcome, is_failing) {
                log::error!("cannot sort keys and timers, and will keep trying: {error}");
            }
            is_failing = outcome.is_err();
            if !matches!(outcome, Ok(true)) {
                let _ = woken.recv_timeout(LONGEST_SLEEP);
            }
        }
    }

    /// Says whether there is more to do.
    fn step(&mut self) -> io::Result<bool> {
        let edge = *self.orders.edge.lock().expect("a panic ends the process");
        let has_thinned = edge.generation != self.generation;
        if has_thinned {
            self.log.refresh()?;
            self.generation = edge.generation;
            self.keys.may_have_waste = true;
        }
        self.log.advance(edge.committed)?;
        self.keys.review(&self.log)?;
        self.timers.review(&self.log)?;
        let has_more = self.read_on()?;

        let (log, lane) = (&self.log, &self.timer_lane);
        self.keys.merge_if_due(|| sieve_of_keys(log.clone()), log);
        self.timers.merge_if_due(|| sieve_of_timers(lane.clone()), log);
        Ok(has_more)
    }

    fn read_on(&mut self) -> io::Result<bool> {
        let Shelves { log, keys, timers, .. } = self;
        let mut count = 0;
        for stored in log.scan(keys.next().min(timers.next())).records().take(RECORDS_PER_STEP) {
            count += 1;
            // A run ends with each snapshot. So the shelves reach whatever ingest starts from, or trims up to.
            let is_snapshot = matches!(stored.record, Record::Snapshot { .. });
            if let Some(state) = State::restore(&stored) {
                self.timer_lane = Arc::new(state.lanes.get(&Lane::TIMER).cloned().unwrap_or_default());
                timers.may_have_waste = true;
            }
            if keys.next() <= stored.position {
                let position = stored.position;
                keys::for_each_hash(log.store().secret, &stored.record, |name| {
                    keys.push(KeyedPosition { name, position })
                });
                keys.pass(log, &stored, is_snapshot)?;
            }
            if timers.next() <= stored.position {
                if let Some(timer) = Parked::of(&stored).filter(|parked| parked.ticket.lane == Lane::TIMER) {
                    timers.push(timer);
                    timers.timers_end = timer.ticket.offset + 1;
                }
                timers.timers_end = timers.timers_end.max(if is_snapshot { self.timer_lane.end } else { 0 });
                timers.pass(log, &stored, is_snapshot)?;
            }
            if keys.next().min(timers.next()) < stored.end() {
                // A run has gone missing, and its records have to be read again.
                return Ok(true);
            }
        }
        Ok(count == RECORDS_PER_STEP)
    }
}

fn sieve_of_keys(log: Log) -> Sieve<KeyedPosition> {
    let is_in_the_log = move |position: Position| {
        log.segment_at(position)
            .is_some_and(|segment| !segment.name.compacted || !log.bytes_from(position).is_empty())
    };
    Box::new(move |named| is_in_the_log(named.position))
}

fn sieve_of_timers(lane: Arc<LaneState>) -> Sieve<Parked> {
    Box::new(move |timer| timer.ticket.offset >= lane.end || lane.is_open(timer.ticket.offset))
}
