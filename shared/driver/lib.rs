//! Drives a worker in a real process: with the link to ingest, the clock, a timer and threads.
//!
//! The dispatcher, the schedulers and delivery share this loop, and the simulator has its own. Nothing
//! is decided here. [`Worker`] has the rules that both keep.

mod task_pool;

use std::time::Duration;

use anyhow::Result;
use duemq_host::clock;
use duemq_host::link::{Link, LinkMessage, Peer, Wake};
use duemq_host::process::{Alarm, Watchdog};
use duemq_host::sys::allocator;
use duemq_model::units::Monotonic;
use duemq_workers::{Input, Outbox, Worker};

use task_pool::TaskPool;

/// How long after a piece of work the memory that it has freed goes back to the system.
const TRIM_DELAY: Duration = Duration::from_secs(1);

/// Drives one worker for the life of one link.
pub struct Driver<'a, W: Worker> {
    peer: &'a Peer,
    worker: W,
    outbox: LinkOutbox<'a, W>,
    alarm: Alarm,
    /// When the worker last got [`Input::Timer`].
    last_timer: Monotonic,
    /// When the first piece of work since the last trim of the heap was done.
    untrimmed_since: Option<Monotonic>,
}

/// Carries out what a step gives out, at once.
struct LinkOutbox<'a, W: Worker> {
    link: &'a Link<W::Sent, W::Received>,
    tasks: TaskPool<W::Task>,
    /// Whether a send has failed, which means that ingest has gone.
    is_broken: bool,
}

impl<W: Worker<Sent: LinkMessage, Received: LinkMessage>> Outbox<W> for LinkOutbox<'_, W> {
    fn send(&mut self, message: W::Sent) {
        self.is_broken |= self.link.send(message).is_err();
    }

    fn spawn(&mut self, task: W::Task) {
        self.tasks.spawn(task);
    }
}

impl<'a, W: Worker<Sent: LinkMessage, Received: LinkMessage>> Driver<'a, W> {
    /// `max_threads` limits how many of the worker's tasks run at once.
    pub fn new(
        peer: &'a Peer,
        link: &'a Link<W::Sent, W::Received>,
        worker: W,
        max_threads: usize,
    ) -> Result<Self> {
        let outbox = LinkOutbox { link, tasks: TaskPool::new(max_threads)?, is_broken: false };
        Ok(Driver {
            peer,
            worker,
            outbox,
            alarm: Alarm::new()?,
            last_timer: clock::monotonic(),
            untrimmed_since: None,
        })
    }

    /// Works until ingest has gone or the process is told to stop, and then lets the worker finish.
    pub fn run(self) -> Result<()> {
        self.run_with(|_| Ok(()))
    }

    /// Like [`Driver::run`], and calls `after_turn` after each wait.
    pub fn run_with(mut self, mut after_turn: impl FnMut(&mut W) -> Result<()>) -> Result<()> {
        while let Wake::Messages(messages) = self.wait()? {
            for message in messages {
                self.step(Input::Message(message))?;
            }
            while let Some(outcome) = self.outbox.tasks.try_outcome()? {
                self.step(Input::Finished(outcome))?;
            }
            if self.is_timer_due() {
                self.pass_time()?;
            }
            after_turn(&mut self.worker)?;
            if self.untrimmed_since.take_if(|since| self.last_timer - *since >= TRIM_DELAY).is_some() {
                allocator::release_free_pages();
            }
        }
        self.stop()
    }

    fn wait(&mut self) -> Result<Wake<W::Received>> {
        if self.outbox.is_broken {
            return Ok(Wake::End);
        }
        let alarm = self.alarm.set(self.worker.next_deadline())?;
        let descriptors = alarm.into_iter().chain(self.outbox.tasks.bell());
        Ok(self.peer.wait(self.outbox.link, descriptors, Watchdog::INTERVAL)?)
    }

    fn is_timer_due(&self) -> bool {
        let now = clock::monotonic();
        let is_deadline_reached = self.worker.next_deadline().is_some_and(|deadline| deadline <= now);
        is_deadline_reached || now - self.last_timer >= Watchdog::INTERVAL
    }

    fn pass_time(&mut self) -> Result<()> {
        self.last_timer = clock::monotonic();
        Ok(self.worker.step(self.last_timer, Input::Timer, &mut self.outbox)?)
    }

    fn step(&mut self, input: Input<W>) -> Result<()> {
        let now = clock::monotonic();
        self.untrimmed_since.get_or_insert(now);
        Ok(self.worker.step(now, input, &mut self.outbox)?)
    }

    /// Returns when no task of the worker runs any more, so that the next worker has the files to itself.
    fn stop(mut self) -> Result<()> {
        self.step(Input::Stop)?;
        while !self.worker.is_stopped() {
            match self.outbox.tasks.wait_for_outcome(self.time_to_wait()) {
                Some(outcome) => self.step(Input::Finished(outcome))?,
                None => self.pass_time()?,
            }
            self.peer.watchdog.beat();
        }
        Ok(())
    }

    fn time_to_wait(&self) -> Duration {
        match self.worker.next_deadline() {
            Some(deadline) => Watchdog::INTERVAL.min(deadline - clock::monotonic()),
            None => Watchdog::INTERVAL,
        }
    }
}
