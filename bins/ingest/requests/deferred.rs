//! Moves waiting requests on: to the delivery process, back into waiting, or to their answer.

use std::iter::from_fn;
use std::time::{Duration, Instant};

use duemq::index::IndexId;
use duemq::limits;
use duemq::link::messages::{JOBS_PER_WORK, Job, JobId, Outcome};
use duemq::wire::Refusal;
use duemq::wire::codes::result;

use super::Handled;
use crate::broker::Broker;
use crate::lookups::Lookups;
use crate::net::Caller;
use crate::waiting::{Ask, Place, Pull, Request};

/// How long a request waits for a process that is down. Clients give a pull 10 s and the others 3 s.
const PULL_PATIENCE: Duration = Duration::from_secs(8);
const PATIENCE: Duration = Duration::from_secs(2);

enum Next {
    Run(Job),
    Wait(Place),
    /// The outcome is known without a job.
    Finish(Outcome),
    /// A pull's result, and its next offset.
    Answer(i32, u64),
}

impl Broker {
    pub(super) fn defer(&mut self, caller: Caller, ask: Ask) -> Handled {
        let connection = self.clients.get(caller.client).expect("a request has a connection");
        if connection.waiting >= limits::WAITING_REQUESTS_PER_CONNECTION {
            let cause =
                format!("this connection has {} requests waiting, which is the limit", connection.waiting);
            return Err(Refusal::new(result::BUSY, cause));
        }
        connection.waiting += 1;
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
            &Ask::Search { queue, time } => match self.ledger.state().topics.span(queue) {
                // Only a first index after start-up is worth waiting for. Newer messages are later than `time`.
                offsets if self.indexing.is_catching_up() && !offsets.is_empty() => {
                    Next::Wait(Place::Held(IndexId::Queue(queue)))
                }
                offsets => {
                    let end = self.indexing.end(IndexId::Queue(queue)).max(offsets.start);
                    Next::Run(Job::Search { queue, offsets: offsets.start..end, time })
                }
            },
            Ask::Levels => Next::Run(self.next_due_job()),
            Ask::Scan { source, .. } if self.indexing.end(IndexId::Lane(source.lane)) < source.end => {
                Next::Wait(Place::Held(IndexId::Lane(source.lane)))
            }
            Ask::Scan { source, topic } => self
                .scan_job(source, *topic)
                .map_or(Next::Finish(Outcome::Scanned { found: Vec::new(), last: None }), Next::Run),
            Ask::Describe(positions) => Next::Run(Job::Describe(positions.clone())),
        };
        match next {
            Next::Run(job) => return Some(job),
            Next::Wait(place) => self.waiting.place(id, place),
            Next::Finish(outcome) => self.finish_job(id, outcome),
            Next::Answer(code, next_offset) => {
                if let Some(Request { caller, ask: Ask::Pull(pull), .. }) = self.take_waiting(id) {
                    self.answer_pull(caller, pull.queue, code, next_offset, &[]);
                }
            }
        }
        None
    }

    /// Only the ledger says where a queue ends: a pull beyond a lagging index waits, and is never moved back.
    fn next_for_pull(&self, caller: Caller, pull: &Pull, now: Instant) -> Next {
        let Pull { queue, offset, most, .. } = *pull;
        let (span, indexed_end) =
            (self.ledger.state().topics.span(queue), self.indexing.end(IndexId::Queue(queue)));
        if offset < span.start || offset > span.end {
            Next::Answer(result::OFFSET_MOVED, offset.clamp(span.start, span.end))
        } else if offset == span.end && now >= pull.hold_until {
            Next::Answer(result::NOTHING_NEW, offset)
        } else if offset >= indexed_end {
            Next::Wait(Place::Held(IndexId::Queue(queue)))
        } else if self.clients.is_congested(caller.client) {
            Next::Wait(Place::Congested)
        } else {
            Next::Run(Job::Pull { queue, offsets: offset..indexed_end, most, tags: pull.tags.clone() })
        }
    }

    pub fn has_jobs_to_hand_out(&self) -> bool {
        self.delivery.takes_work()
            && (self.lookups.has_jobs(self.ledger.committed())
                || self.waiting.has_ready(|client| self.clients.is_congested(client)))
    }

    pub fn hand_out_jobs(&mut self) {
        if !self.delivery.takes_work() {
            return;
        }
        self.waiting.wake_congested(|client| self.clients.is_congested(client));
        let (committed, now) = (self.ledger.committed(), Instant::now());
        // Look-ups get half at first and pulls the rest, so that neither can starve the other.
        let mut jobs: Vec<_> = from_fn(|| self.lookups.next_job(committed)).take(JOBS_PER_WORK / 2).collect();
        while jobs.len() < JOBS_PER_WORK
            && let Some(id) = self.waiting.next_ready()
        {
            if let Some(job) = self.advance(id, now) {
                self.waiting.place(id, Place::AtDelivery);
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
            return self.lookups.finish_job(id, outcome, &self.ledger);
        }
        let Some(request) = self.waiting.get(id) else { return };
        let is_overtaken = |pull: &Pull| pull.offset < self.ledger.state().topics.span(pull.queue).start;
        match (&request.ask, &outcome) {
            // Retention may have removed what delivery was looking for.
            (Ask::Pull(pull), _) if is_overtaken(pull) => return self.waiting.place(id, Place::Ready),
            (_, &Outcome::Broken(index, offset)) if offset < self.ledger.state().span(index).start => {
                return self.waiting.place(id, Place::Ready);
            }
            (_, &Outcome::Broken(index, offset)) => {
                self.indexing.repair(index, offset);
                self.indexing.assign(self.edge());
                return self.waiting.place(id, Place::Held(index));
            }
            (_, Outcome::Picked { .. }) if self.clients.is_congested(request.caller.client) => {
                return self.waiting.place(id, Place::Congested);
            }
            _ => {}
        }
        let Some(Request { caller, ask, .. }) = self.take_waiting(id) else { return };
        match (ask, outcome) {
            (Ask::Pull(pull), Outcome::Picked { positions, next_offset }) => {
                let code = if positions.is_empty() { result::PULL_AGAIN } else { result::SUCCESS };
                self.answer_pull(caller, pull.queue, code, next_offset, &positions);
            }
            (_, Outcome::Found(offset)) => drop(self.succeed(caller, &[("offset", offset.into())], &[])),
            (_, Outcome::Due(times)) => self.answer_levels(caller, &times),
            (Ask::Scan { source, .. }, Outcome::Scanned { found, last }) => {
                self.answer_scan(caller, source, &found, last)
            }
            (_, Outcome::Described(details)) => drop(self.succeed_with_json(caller, &details)),
            (_, Outcome::NotSorted | Outcome::BrokenRun(_)) => {
                self.answer_negative(caller, result::BUSY, "the timers are still being sorted")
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
            let is_empty_pull = matches!(&request.ask, Ask::Pull(pull) if pull.offset == self.ledger.state().topics.span(pull.queue).end);
            if (is_empty_pull || now >= request.give_up_at)
                && let Some(Request { caller, ask, .. }) = self.take_waiting(id)
            {
                match ask {
                    // The consumer asks again at once, where an error would make it pause.
                    Ask::Pull(pull) => {
                        self.answer_pull(caller, pull.queue, result::NOTHING_NEW, pull.offset, &[])
                    }
                    Ask::Levels => self.answer_levels(caller, &[]),
                    Ask::Search { .. } | Ask::Scan { .. } | Ask::Describe(_) => self.answer_negative(
                        caller,
                        result::BUSY,
                        "the dispatcher or delivery is not answering",
                    ),
                }
            }
        }
    }

    fn take_waiting(&mut self, id: JobId) -> Option<Request> {
        let request = self.waiting.remove(id)?;
        self.clients.get(request.caller.client)?.waiting -= 1;
        Some(request)
    }
}
