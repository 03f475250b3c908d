//! Requests that need something read from the store, which the core never waits for.
//!
//! Such a request is suspended here. It becomes a job for the delivery process once its index is
//! written and its client can take the response, and it leaves with the job's outcome.
//! Only a pull for the newest messages is served here, while those are in memory.

mod delivery;
mod from_tails;
mod indexes;
mod large_responses;
mod next;
mod request;
mod table;

use std::iter::from_fn;
use std::time::Duration;

use duemq_model::admin::ScanResponse;
use duemq_model::entry::IndexId;
use duemq_model::limits;
use duemq_model::link::{BYTES_PER_WORK, Done, ENTRIES_PER_JOB, JOBS_PER_WORK, Job, JobId, Outcome};
use duemq_model::units::{Monotonic, Time};

use delivery::DeliveryLink;
pub use indexes::Indexes;
use large_responses::LargeResponses;
use next::{NextMove, next_move, wait_before_retry};
pub use request::{PendingPull, PendingRequest, ReadPurpose, StoredTags};
use table::{Awaiting, PendingRequests, Suspended};

use crate::consume::pulls;
use crate::context::{Context, Handled};
use crate::error::{Busy, Error, Limit};
use crate::journal::Journal;
use crate::ports::{Clients, Output};
use crate::reply::{PullStatus, Reply};
use crate::schedule::Lookups;
use crate::session::{Caller, SessionId};

/// How long a request waits for a process that is down. Clients give a pull 10 s and the others 3 s.
const PULL_TIMEOUT: Duration = Duration::from_secs(8);
pub const READ_TIMEOUT: Duration = Duration::from_secs(2);

#[derive(Default)]
pub struct Reads {
    table: PendingRequests,
    delivery: DeliveryLink,
}

/// A request that has left the table, for its own service to finish.
pub struct FinishedRead {
    pub caller: Caller,
    pub request: PendingRequest,
    /// `None` for a request that goes on although delivery has not answered.
    pub outcome: Option<Outcome>,
}

impl Reads {
    /// Has delivery run a job on all that is in the log by now.
    pub fn read(&mut self, context: &mut Context, caller: Caller, job: Job, purpose: ReadPurpose) -> Handled {
        let after = context.journal.await_commit();
        self.suspend(context, caller, PendingRequest::Read { job, after, purpose: Box::new(purpose) })
    }

    /// Reads the times of index entries. Those beyond the limit of a job get none.
    pub fn read_times(
        &mut self,
        context: &mut Context,
        caller: Caller,
        mut entries: Vec<(IndexId, u64)>,
        purpose: ReadPurpose,
    ) -> Handled {
        entries.truncate(ENTRIES_PER_JOB);
        self.read(context, caller, Job::Times(entries), purpose)
    }

    pub fn suspend(&mut self, context: &mut Context, caller: Caller, request: PendingRequest) -> Handled {
        // The broker's own work has no session, and no limit.
        let admitted = context.with_session(caller.session, |session| {
            if session.load.pending_requests >= limits::WAITING_REQUESTS_PER_CONNECTION {
                return Err(Limit::PendingRequestsOfConnection);
            }
            if self.is_full() {
                return Err(Limit::PendingRequests);
            }
            session.load.pending_requests += 1;
            session.load.held_bytes += request.bytes();
            Ok(())
        });
        admitted.transpose()?;

        let now = context.monotonic;
        let give_up_at = match &request {
            PendingRequest::Pull(pull) => pull.hold_until.max(now + PULL_TIMEOUT),
            _ => now + READ_TIMEOUT,
        };
        let alarm = match &request {
            PendingRequest::Pull(pull) if pull.hold_until > now => pull.hold_until,
            // By then it is known whether the dispatcher has stalled, and the report has to do without it.
            PendingRequest::Read { job: Job::Times(_), .. } => now + 2 * indexes::STALLED_AFTER,
            _ => give_up_at,
        };
        let id = self.table.add(Suspended { caller, request, give_up_at }, alarm);
        if self.advance(context, id).is_some() {
            self.table.set_awaiting(id, Awaiting::Turn);
        }
        Ok(())
    }

    pub fn is_full(&self) -> bool {
        self.table.len() >= limits::WAITING_REQUESTS
    }

    /// Responds to a request or lets it wait, unless it has a job for delivery.
    fn advance(&mut self, context: &Context, id: JobId) -> Option<Job> {
        match next_move(context, self.table.get(id)?) {
            NextMove::Run(job) => return Some(job),
            NextMove::Await(awaiting) => self.table.set_awaiting(id, awaiting),
            NextMove::EndPull { status, next_offset } => self.end_pull(context, id, status, next_offset),
            NextMove::EndScan => {
                let nothing = ScanResponse {
                    found: Vec::new(),
                    places: Vec::new(),
                    reached: Time(i64::MAX),
                    rest: None,
                };
                context.respond(self.take(context, id)?.caller, Reply::Scanned(nothing));
            }
        }
        None
    }

    fn end_pull(&mut self, context: &Context, id: JobId, status: PullStatus, next_offset: u64) {
        if let Some(Suspended { caller, request: PendingRequest::Pull(pull), .. }) = self.take(context, id) {
            pulls::respond_without_messages(context, caller, pull.index, status, next_offset);
        }
    }

    fn take(&mut self, context: &Context, id: JobId) -> Option<Suspended> {
        let suspended = self.table.remove(id)?;
        context.with_session(suspended.caller.session, |session| {
            session.load.pending_requests -= 1;
            session.load.held_bytes -= suspended.request.bytes();
        });
        Some(suspended)
    }

    // The link to delivery

    pub fn connect_delivery(&mut self) {
        self.delivery.connect();
        self.table.take_back_jobs();
    }

    pub fn disconnect_delivery(&mut self) {
        self.delivery.disconnect();
    }

    pub fn receive(&mut self, done: Done) -> Vec<(JobId, Outcome)> {
        self.delivery.receive(done)
    }

    pub fn has_jobs(&self, journal: &Journal, lookups: &Lookups, clients: &dyn Clients) -> bool {
        self.delivery.takes_work()
            && journal.is_confirmed()
            && (lookups.has_jobs(journal.committed())
                || self.table.has_ready(|session| clients.is_congested(session)))
    }

    /// Gives delivery its next work, if it is idle.
    pub fn hand_out_jobs(&mut self, context: &mut Context, lookups: &mut Lookups) {
        let committed = context.journal.committed();
        self.table.wake_uncommitted(committed);
        if !self.delivery.takes_work() || !context.journal.is_confirmed() {
            return;
        }
        self.table.wake_congested(|id| match context.is_congested(id) {
            true => 0,
            false => {
                LargeResponses::share(context.with_session(id, |session| session.last_pull_bytes).flatten())
            }
        });
        // Look-ups get half at first and pulls the rest, so that neither can starve the other.
        let mut jobs: Vec<_> = from_fn(|| lookups.next_job(committed)).take(JOBS_PER_WORK / 2).collect();
        self.add_ready_jobs(context, &mut jobs);
        jobs.extend(from_fn(|| lookups.next_job(committed)).take(JOBS_PER_WORK - jobs.len()));
        if let Some(work) =
            self.delivery.assign(context.journal.high_watermark(), jobs, context.mends.unmendable())
        {
            context.statistics.note_work_for_delivery(context.monotonic);
            context.emit(Output::ToDelivery(work));
        }
    }

    fn add_ready_jobs(&mut self, context: &Context, jobs: &mut Vec<(JobId, Job)>) {
        let mut bytes = 0;
        let mut large_responses = LargeResponses::default();
        while jobs.len() < JOBS_PER_WORK
            && bytes < BYTES_PER_WORK
            && let Some(id) = self.table.next_ready()
        {
            let Some(job) = self.advance(context, id) else { continue };
            let pull = self.table.get(id).filter(|_| matches!(job, Job::Pull { .. }));
            let fits = pull.and_then(|pull| {
                context.with_session(pull.caller.session, |session| {
                    large_responses.admit(&mut session.last_pull_bytes)
                })
            });
            if fits == Some(false) {
                self.table.set_awaiting(id, Awaiting::Client);
            } else {
                self.table.set_awaiting(id, Awaiting::Delivery);
                bytes += job.size();
                jobs.push((id, job));
            }
        }
    }

    /// Takes a job's outcome. `None` if its request has gone, waits on, or has been refused.
    pub fn finish_job(&mut self, context: &mut Context, id: JobId, outcome: Outcome) -> Option<FinishedRead> {
        if let Some(awaiting) = wait_before_retry(context, self.table.get(id)?, &outcome) {
            self.table.set_awaiting(id, awaiting);
            return None;
        }
        let Suspended { caller, request, .. } = self.take(context, id)?;
        let error = match &outcome {
            _ if request.works_without_delivery() => {
                return Some(FinishedRead { caller, request, outcome: None });
            }
            Outcome::NotSorted | Outcome::BrokenRun(_) | Outcome::Broken(..) => Busy::IndexRepair.into(),
            Outcome::Failed(_) => {
                context.warn("failed reads", format_args!("delivery could not read the store: {outcome:?}"));
                Error::ReadFailed
            }
            _ => return Some(FinishedRead { caller, request, outcome: Some(outcome) }),
        };
        if request.goes_on_after_failure() {
            return Some(FinishedRead { caller, request, outcome: None });
        }
        context.refuse(caller, &error);
        None
    }

    // What ends a wait

    pub fn begin_turn(&mut self) {
        self.table.begin_turn();
    }

    pub fn wake_index(&mut self, index: IndexId) {
        self.table.wake_index(index);
    }

    pub fn wake_after_mend(&mut self) {
        self.table.wake_after_mend();
    }

    pub fn wake_all_indexes(&mut self) {
        self.table.wake_all_indexes();
    }

    pub fn deadline(&self) -> Option<Monotonic> {
        self.table.deadline()
    }

    /// Responds to the requests whose time is up, until it comes to one that its own service has to finish.
    pub fn next_expired(&mut self, context: &mut Context) -> Option<FinishedRead> {
        while let Some(id) = self.table.next_alarm(context.monotonic) {
            let suspended = self.table.get(id)?;
            let is_overdue = context.monotonic >= suspended.give_up_at;
            if let PendingRequest::Pull(pull) = &suspended.request {
                // After "nothing new" the consumer asks again at once, where an error would make it pause.
                if is_overdue || pull.offset == context.state().span(pull.index).end {
                    self.end_pull(context, id, PullStatus::NothingNew, pull.offset);
                }
                continue;
            }
            if !is_overdue {
                self.table.stop_awaiting_index(id);
                continue;
            }
            let Suspended { caller, request, .. } = self.take(context, id)?;
            if matches!(request, PendingRequest::Levels)
                || request.goes_on_after_failure()
                || request.works_without_delivery()
            {
                return Some(FinishedRead { caller, request, outcome: None });
            }
            context.refuse(caller, &Busy::WorkerSilent.into());
        }
        None
    }

    /// Empties the table at a stop, and returns the requests that are carried out all the same.
    pub fn dismiss_all(&mut self, context: &mut Context) -> Vec<FinishedRead> {
        let mut to_finish = Vec::new();
        for Suspended { caller, request, .. } in self.table.take_all() {
            if request.works_without_delivery() {
                to_finish.push(FinishedRead { caller, request, outcome: None });
            } else if matches!(request, PendingRequest::Pull(_)) {
                // The Go and C++ clients would wait 30 s for the response, even on a
                // connection that has gone.
                context.refuse(caller, &Error::Stopping);
            }
        }
        to_finish
    }

    /// Ends a session's pulls.
    /// Its consumers pull again at once, and are judged by the rules as they are then.
    pub fn return_pulls_of(&mut self, context: &Context, session: SessionId) {
        for id in Vec::from_iter(self.table.of_session(session)) {
            if let Some(Suspended { request: PendingRequest::Pull(pull), .. }) = self.table.get(id) {
                self.end_pull(context, id, PullStatus::NothingNew, pull.offset);
            }
        }
    }

    /// Drops one request of a closed connection, and says whether it had one.
    pub fn drop_one_of(&mut self, session: SessionId) -> bool {
        let first = self.table.of_session(session).next();
        first.and_then(|id| self.table.remove(id)).is_some()
    }

    pub fn tidy(&mut self) {
        self.table.tidy();
    }
}

/// Gives the dispatcher its next work, if it is idle and there is any.
pub fn feed_dispatcher(context: &mut Context) {
    if let Some(assignment) =
        context.indexes.next_assignment(context.journal, context.mends, context.monotonic)
    {
        context.emit(Output::ToDispatcher(assignment));
    }
}
