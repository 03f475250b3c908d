//! Delivery: decides what a pull returns, and waits for the disk so that ingest never does.
//!
//! Each job is first tried with what is in memory. One that needs the disk, or that may take long,
//! becomes a [`ColdRead`] and holds up no other. Delivery writes nothing.

mod caches;
mod cold_read;
mod first_send;
mod listing;
mod lookup;
mod matching;
mod pull;
mod query;
mod reader;
mod times;

use std::collections::VecDeque;
use std::io;
use std::sync::Arc;

use duemq_model::link::{Done, HighWatermark, JobId, Outcome, Work};
use duemq_model::metrics::Metrics;
use duemq_model::units::Monotonic;
use duemq_store::log::Log;
use duemq_store::{ReadMode, Store};

use crate::{Input, Outbox, Tuning, Worker, WorkerError};
use caches::Caches;
pub use cold_read::ColdRead;
use reader::{Reader, SharedState};

/// The outcomes of cold reads that fit one message.
const OUTCOMES_PER_LATER: usize = 4;

/// The worker that runs ingest's read jobs.
pub struct Delivery {
    /// Cold reads share the log as it was when their job came.
    log: Arc<Log>,
    watermark: HighWatermark,
    shared: Arc<SharedState>,
    max_in_flight: usize,
    /// The cold reads that wait for their turn, oldest first.
    queued: VecDeque<ColdRead>,
    /// The number of cold reads that were spawned and have not come back.
    running: usize,
    /// The outcomes of cold reads that ingest has not been sent.
    finished: Vec<(JobId, Outcome)>,
    /// Whether ingest has confirmed the last `Done::Later`. With only one unread, a send never blocks.
    may_send_later: bool,
    is_stopping: bool,
}

impl Delivery {
    /// A worker that waits for its first jobs.
    pub fn new(store: &Store, metrics: Metrics, tuning: Tuning) -> Result<Delivery, WorkerError> {
        let watermark = HighWatermark::default();
        let log = Log::open(store, watermark.committed).map_err(WorkerError::OpenLog)?;
        Ok(Delivery {
            log: Arc::new(log),
            watermark,
            shared: Arc::new(SharedState { metrics, caches: Caches::default() }),
            max_in_flight: tuning.cold_reads_in_flight,
            queued: VecDeque::new(),
            running: 0,
            finished: Vec::new(),
            may_send_later: true,
            is_stopping: false,
        })
    }

    fn run_jobs(
        &mut self,
        now: Monotonic,
        work: Work,
        out: &mut impl Outbox<Self>,
    ) -> Result<(), WorkerError> {
        assert!(!self.is_stopping, "jobs came after the link had ended");
        self.follow_log(work.high_watermark).map_err(WorkerError::OpenLog)?;
        self.may_send_later |= work.got_later;

        let unmendable = Arc::new(work.unmendable);
        let reader = Reader::new(&self.log, &self.shared, &unmendable, ReadMode::CachedOnly, now);
        let mut outcomes = Vec::new();
        for (id, job) in work.jobs {
            match reader.run(&job) {
                Some(outcome) => outcomes.push((id, outcome)),
                None => {
                    let log = self.log.clone();
                    let shared = self.shared.clone();
                    self.queued.push_back(ColdRead {
                        id,
                        job,
                        log,
                        shared,
                        unmendable: unmendable.clone(),
                        now,
                    });
                }
            }
        }
        out.send(Done::Now(outcomes));
        Ok(())
    }

    fn follow_log(&mut self, watermark: HighWatermark) -> io::Result<()> {
        if watermark == self.watermark {
            return Ok(());
        }
        let log = Arc::make_mut(&mut self.log);
        if watermark.generation != self.watermark.generation {
            log.refresh()?;
        }
        log.advance(watermark.committed)?;
        self.watermark = watermark;
        Ok(())
    }

    fn report_cold_reads(&mut self, out: &mut impl Outbox<Self>) {
        if self.may_send_later && !self.finished.is_empty() {
            self.may_send_later = false;
            let count = self.finished.len().min(OUTCOMES_PER_LATER);
            out.send(Done::Later(self.finished.drain(..count).collect()));
        }
    }

    fn start_cold_reads(&mut self, now: Monotonic, out: &mut impl Outbox<Self>) {
        while self.running + self.finished.len() < self.max_in_flight
            && let Some(read) = self.queued.pop_front()
        {
            self.running += 1;
            out.spawn(ColdRead { now, ..read });
        }
    }
}

impl Worker for Delivery {
    type Received = Work;
    type Sent = Done;
    type Task = ColdRead;

    fn step(
        &mut self,
        now: Monotonic,
        input: Input<Self>,
        out: &mut impl Outbox<Self>,
    ) -> Result<(), WorkerError> {
        match input {
            Input::Message(work) => self.run_jobs(now, work, out)?,
            Input::Finished(outcome) => {
                assert!(self.running > 0, "a cold read has ended that was never started");
                self.running -= 1;
                self.finished.push(outcome);
            }
            Input::Timer => self.shared.caches.tidy(now),
            // The next ingest hands out its own jobs.
            Input::Stop => self.is_stopping = true,
        }
        if !self.is_stopping {
            self.report_cold_reads(out);
            self.start_cold_reads(now, out);
        }
        Ok(())
    }

    fn next_deadline(&self) -> Option<Monotonic> {
        None
    }

    fn is_stopped(&self) -> bool {
        self.is_stopping && self.running == 0
    }
}
