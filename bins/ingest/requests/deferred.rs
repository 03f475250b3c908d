//! Moves waiting requests on: to the delivery process, back into waiting, or to their answer.

use std::iter::from_fn;
use std::ops::Range;
use std::time::{Duration, Instant};

use duemq_model::entry::IndexId;
use duemq_model::limits;
use duemq_model::link::{BYTES_PER_WORK, JOBS_PER_WORK, Job, JobId, Outcome};
use duemq_model::units::Position;
use duemq_remoting::Refusal;
use duemq_remoting::codes::{request, result};
use rustc_hash::FxHashSet;

use super::Handled;
use crate::broker::Broker;
use crate::lookups::Lookups;
use crate::net::{Caller, ClientId, LargeAnswers};
use crate::waiting::{Ask, Place, Pull, Request, Then};

/// How long a request waits for a process that is down. Clients give a pull 10 s and the others 3 s.
const PULL_PATIENCE: Duration = Duration::from_secs(8);
pub const PATIENCE: Duration = Duration::from_secs(2);

enum Next {
    Run(Job),
    Wait(Place),
    /// The outcome is known without a job.
    Finish(Outcome),
    /// A pull's result, and its next offset.
    Answer(i32, u64),
}

impl Broker {
    /// Has delivery run a job on all that is in the log by now. `then` answers, unless the job fails.
    pub(super) fn read(
        &mut self,
        caller: Caller,
        code: i32,
        job: Job,
        then: impl FnOnce(&mut Broker, Outcome) -> Handled + 'static,
    ) -> Handled {
        let after = self.ledger.await_commit();
        self.defer(caller, Ask::Read { job, after, code, then: Box::new(then) })
    }

    /// Brings messages into memory. `then` gets the positions of those that are there and whole.
    pub(super) fn fetch(
        &mut self,
        caller: Caller,
        code: i32,
        job: Job,
        then: impl FnOnce(&mut Broker, Vec<Position>) -> Handled + 'static,
    ) -> Handled {
        self.read(caller, code, job, |broker, outcome| match outcome {
            Outcome::Picked { positions, .. } => then(broker, positions),
            _ => then(broker, Vec::new()),
        })
    }

    pub(super) fn defer(&mut self, caller: Caller, ask: Ask) -> Handled {
        if let Some(connection) = self.clients.get(caller.client) {
            let limit = |who: &str, count| {
                Refusal::new(
                    result::OVER_LIMIT,
                    format!("{who} has {count} requests waiting, which is the limit"),
                )
            };
            if connection.waiting >= limits::WAITING_REQUESTS_PER_CONNECTION {
                return Err(limit("this connection", connection.waiting));
            } else if self.waiting.count() >= limits::WAITING_REQUESTS {
                return Err(limit("the broker", self.waiting.count()));
            }
            connection.waiting += 1;
            connection.waiting_bytes += ask.size();
        }
        let now = Instant::now();
        let (alarm, give_up_at) = match &ask {
            Ask::Pull(pull) => (pull.hold_until, pull.hold_until.max(now + PULL_PATIENCE)),
            _ => (now + PATIENCE, now + PATIENCE),
        };
        let id = self
            .waiting
            .add(Request { caller, ask, give_up_at }, if alarm > now { alarm } else { give_up_at });
        if self.advance(id, now).is_some() {
            self.waiting.place(id, Place::Ready);
        }
        Ok(())
    }

    /// Answers or parks the request, unless it has a job for delivery.
    fn advance(&mut self, id: JobId, now: Instant) -> Option<Job> {
        let request = self.waiting.get(id)?;
        let next = match &request.ask {
            Ask::Pull(pull) => self.next_for_pull(request.caller, pull, now),
            // Only a first index after start-up is worth waiting for. Newer messages are later than `time`.
            &Ask::Search { index, .. }
                if self.indexing.is_catching_up() && !self.ledger.state().span(index).is_empty() =>
            {
                Next::Wait(Place::Held(index))
            }
            &Ask::Search { index, time, .. } => {
                Next::Run(Job::Search { indexes: vec![(index, self.indexed(index))], time })
            }
            Ask::Levels => Next::Run(self.next_due_job()),
            Ask::Scan { source, .. } if self.indexing.end(IndexId::Lane(source.lane)) < source.end => {
                Next::Wait(Place::Held(IndexId::Lane(source.lane)))
            }
            Ask::Scan { source, topic } => self
                .scan_job(source, *topic)
                .map_or(Next::Finish(Outcome::Scanned { found: Vec::new(), last: None }), Next::Run),
            Ask::Read { after, .. } if *after > self.ledger.committed() => Next::Wait(Place::Uncommitted),
            Ask::Read { job, .. } => Next::Run(job.clone()),
        };
        match next {
            Next::Run(job) => return Some(job),
            Next::Wait(place) => self.waiting.place(id, place),
            Next::Finish(outcome) => self.finish_job(id, outcome),
            Next::Answer(code, next_offset) => {
                if let Some(Request { caller, ask: Ask::Pull(pull), .. }) = self.take_waiting(id) {
                    self.answer_pull(caller, pull.index, code, next_offset, &[]);
                }
            }
        }
        None
    }

    /// Only the ledger says where a queue ends: a pull beyond a lagging index waits, and is never moved back.
    fn next_for_pull(&self, caller: Caller, pull: &Pull, now: Instant) -> Next {
        let (Pull { index, offset, most, .. }, state) = (pull, self.ledger.state());
        let (index, offset, span) = (*index, *offset, state.span(*index));
        let offsets = match index {
            IndexId::Queue(queue) => state.first_live_range(queue, offset..self.indexing.end(index)),
            IndexId::Lane(_) => offset..self.indexing.end(index),
        };
        if self.is_deleted(index) {
            Next::Answer(result::NO_SUCH_TOPIC, offset)
        } else if offset < span.start || offset > span.end {
            Next::Answer(result::OFFSET_MOVED, offset.clamp(span.start, span.end))
        } else if offset == span.end && now >= pull.hold_until {
            Next::Answer(result::NOTHING_NEW, offset)
        } else if offsets.is_empty() && offsets.start > offset {
            Next::Answer(result::PULL_AGAIN, offsets.start)
        } else if offsets.is_empty() {
            Next::Wait(Place::Held(index))
        } else if self.clients.is_congested(caller.client) {
            Next::Wait(Place::Congested)
        } else {
            Next::Run(Job::Pull { index, offsets, max_messages: *most, filter: pull.filter.clone() })
        }
    }

    /// The offsets that can be read.
    pub(super) fn indexed(&self, index: IndexId) -> Range<u64> {
        let start = self.ledger.state().span(index).start;
        start..self.indexing.end(index).max(start)
    }

    fn is_deleted(&self, index: IndexId) -> bool {
        matches!(index, IndexId::Queue(queue) if self.ledger.state().topics.get(queue.topic).is_none())
    }

    pub fn has_jobs_to_hand_out(&self) -> bool {
        self.delivery.takes_work()
            && self.ledger.is_confirmed()
            && (self.lookups.has_jobs(self.ledger.committed())
                || self.waiting.has_ready(|client| self.clients.is_congested(client)))
    }

    pub fn hand_out_jobs(&mut self) {
        self.waiting.wake_uncommitted(self.ledger.committed());
        if !self.delivery.takes_work() || !self.ledger.is_confirmed() {
            return;
        }
        self.waiting.wake_congested(|client| self.clients.share_of_pulls(client));
        let (committed, now) = (self.ledger.committed(), Instant::now());
        // Look-ups get half at first and pulls the rest, so that neither can starve the other.
        let mut jobs: Vec<_> = from_fn(|| self.lookups.next_job(committed)).take(JOBS_PER_WORK / 2).collect();
        let (mut bytes, mut large_answers) = (0, LargeAnswers::default());
        while jobs.len() < JOBS_PER_WORK
            && bytes < BYTES_PER_WORK
            && let Some(id) = self.waiting.next_ready()
        {
            let Some(job) = self.advance(id, now) else { continue };
            let puller = self.waiting.get(id).filter(|_| matches!(job, Job::Pull { .. }));
            let connection = puller.and_then(|request| self.clients.get(request.caller.client));
            if connection.is_some_and(|connection| !large_answers.admit(&mut connection.pulled_bytes)) {
                self.waiting.place(id, Place::Congested);
            } else {
                self.waiting.place(id, Place::AtDelivery);
                bytes += job.size();
                jobs.push((id, job));
            }
        }
        jobs.extend(from_fn(|| self.lookups.next_job(committed)).take(JOBS_PER_WORK - jobs.len()));
        self.delivery.assign(self.edge(), jobs);
    }

    pub fn finish_job(&mut self, id: JobId, outcome: Outcome) {
        if let Outcome::BrokenRun(run) = outcome {
            self.ledger.discard(run);
        }
        if Lookups::owns(id) {
            if let Outcome::Broken(index, offset) = outcome
                && self.indexed(index).contains(&offset)
            {
                self.indexing.repair(index, offset);
            }
            return self.lookups.finish_job(id, outcome, &self.ledger);
        }
        let Some(request) = self.waiting.get(id) else { return };
        let is_overtaken = |pull: &Pull| {
            pull.offset < self.ledger.state().span(pull.index).start || self.is_deleted(pull.index)
        };
        match (&request.ask, &outcome) {
            // Retention may have removed what delivery was looking for.
            (Ask::Pull(pull), _) if is_overtaken(pull) => return self.waiting.place(id, Place::Ready),
            (ask, &Outcome::Broken(index, offset)) if !self.ledger.state().span(index).contains(&offset) => {
                match ask {
                    // Its job would be the same again.
                    Ask::Read { .. } => {}
                    _ => return self.waiting.place(id, Place::Ready),
                }
            }
            (_, &Outcome::Broken(index, offset)) => {
                self.indexing.repair(index, offset);
                self.indexing.assign(self.edge());
                return self.waiting.place(id, Place::Held(index));
            }
            (Ask::Read { .. }, Outcome::Picked { .. }) if !self.has_room_for_sends() => {
                return self.waiting.place(id, Place::Uncommitted);
            }
            (_, Outcome::Picked { .. }) if self.clients.is_congested(request.caller.client) => {
                return self.waiting.place(id, Place::Congested);
            }
            _ => {}
        }
        let Some(Request { caller, ask, .. }) = self.take_waiting(id) else { return };
        match (ask, outcome) {
            (Ask::Pull(pull), Outcome::Picked { positions, next_offset }) => {
                self.answer_picked(caller, &pull, &positions, next_offset)
            }
            (Ask::Search { index, or_before, .. }, Outcome::Found(offsets)) => {
                let offset =
                    offsets[0].saturating_sub(or_before.into()).max(self.ledger.state().span(index).start);
                let _ = self.succeed(caller, &[("offset", offset.into())], &[]);
            }
            (Ask::Read { code: request::SEND_BACK, then, .. }, _) => self.finish_without_delivery(then),
            (Ask::Levels, Outcome::Times(times)) => self.answer_levels(caller, &times),
            (Ask::Scan { source, .. }, Outcome::Scanned { found, last }) => {
                self.answer_scan(caller, source, &found, last)
            }
            (_, Outcome::NotSorted | Outcome::BrokenRun(_) | Outcome::Broken(..)) => {
                self.answer_negative(caller, result::BUSY, "an index is being rebuilt")
            }
            (Ask::Read { code, then, .. }, outcome) if !matches!(outcome, Outcome::Failed(_)) => {
                then(self, outcome).unwrap_or_else(|refusal| self.refuse(caller, code, &refusal));
            }
            (_, failure) => {
                self.complaints
                    .warn("failed reads", format_args!("delivery could not read the store: {failure:?}"));
                self.answer_negative(
                    caller,
                    result::ERROR,
                    "the broker could not read its store; its log has the cause",
                );
            }
        }
    }

    pub fn expire_waiting(&mut self, now: Instant) {
        while let Some(id) = self.waiting.next_alarm(now) {
            let Some(request) = self.waiting.get(id) else { continue };
            let is_empty_pull = matches!(&request.ask, Ask::Pull(pull) if pull.offset == self.ledger.state().span(pull.index).end);
            if (is_empty_pull || now >= request.give_up_at)
                && let Some(Request { caller, ask, .. }) = self.take_waiting(id)
            {
                match ask {
                    // The consumer asks again at once, where an error would make it pause.
                    Ask::Pull(pull) => {
                        self.answer_pull(caller, pull.index, result::NOTHING_NEW, pull.offset, &[])
                    }
                    Ask::Levels => self.answer_levels(caller, &[]),
                    Ask::Read { code: request::SEND_BACK, then, .. } => self.finish_without_delivery(then),
                    _ => self.answer_negative(
                        caller,
                        result::BUSY,
                        "the dispatcher or delivery is not answering",
                    ),
                }
            }
        }
    }

    /// The Go and C++ clients would wait 30 s for the answer to a pull, even on a connection that has gone.
    pub fn dismiss_waiting(&mut self) {
        for Request { caller, ask, .. } in self.waiting.take_all() {
            match ask {
                Ask::Pull(_) => self.answer_negative(caller, result::UNAVAILABLE, "the broker is stopping"),
                Ask::Read { code: request::SEND_BACK, then, .. } => self.finish_without_delivery(then),
                _ => {}
            }
        }
    }

    /// A send-back reads its message itself, and answers for itself. Delivery only spares it a wait for the disk.
    fn finish_without_delivery(&mut self, send_back: Then) {
        let _ = send_back(self, Outcome::Picked { positions: Vec::new(), next_offset: 0 });
    }

    /// Their consumers pull again at once, and are judged by the rules as they are then.
    pub fn return_pulls_of(&mut self, clients: &FxHashSet<ClientId>) {
        for id in self.waiting.of_clients(clients) {
            if let Some(&Request { caller, ask: Ask::Pull(Pull { index, offset, .. }), .. }) =
                self.waiting.get(id)
            {
                self.take_waiting(id);
                self.answer_pull(caller, index, result::NOTHING_NEW, offset, &[]);
            }
        }
    }

    fn take_waiting(&mut self, id: JobId) -> Option<Request> {
        let request = self.waiting.remove(id)?;
        if let Some(connection) = self.clients.get(request.caller.client) {
            connection.waiting -= 1;
            connection.waiting_bytes -= request.ask.size();
        }
        Some(request)
    }
}
