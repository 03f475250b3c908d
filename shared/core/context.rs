//! What every service is handed for one step. No service sees another's fields, or the core as a whole.

use std::cell::RefCell;
use std::fmt;
use std::net::SocketAddr;
use std::ops::Range;
use std::time::Duration;

use duemq_model::deliverable::LogRead;
use duemq_model::entry::IndexId;
use duemq_model::metrics::{Counter, Metrics};
use duemq_model::state::State;
use duemq_model::units::{Monotonic, Position, Queue, Time, TopicId};
use fastrand::Rng;

use crate::access::Principal;
use crate::error::{Error, ErrorKind, IllegalMessage};
use crate::journal::Journal;
use crate::mend_requests::MendRequests;
use crate::neighbours::Neighbours;
use crate::ports::{Clients, Output, Outputs, Ports, StoreRequest};
use crate::rate_limited_log::RateLimitedLog;
use crate::reads::Indexes;
use crate::reply::{DataVersion, Messages, Push, Reply};
use crate::session::{Caller, Sender, Session, SessionId};
use crate::settings::{LiveSettings, Settings};
use crate::statistics::Statistics;

/// An error can quote a client's text, which can be as long as a frame.
const MAX_LOGGED_CAUSE_LEN: usize = 3000;

/// The result of a handler. With `Ok`, it has responded or has left the request with a service that will.
pub type Handled = Result<(), Error>;

/// The parts of the core that all services share.
pub struct Common {
    pub journal: Journal,
    pub indexes: Indexes,
    pub mends: MendRequests,
    pub neighbours: Neighbours,
    pub settings: Settings,
    pub live: LiveSettings,
    /// Whether routes leave this broker out for senders. As in RocketMQ, a restart ends that.
    pub is_write_permission_wiped: bool,
    pub metrics: Metrics,
    pub statistics: Statistics,
    pub random: Rng,
    pub warnings: RateLimitedLog,
    pub events: Vec<Event>,
}

/// A change that several services have to follow. They hear of it at the end of the step.
#[derive(Debug)]
pub enum Event {
    /// A topic was created or changed.
    TopicStored {
        name: String,
    },
    TopicDeleted {
        topic: TopicId,
        queues: Vec<Queue>,
    },
    /// An operator has moved a group in this topic.
    GroupMoved {
        topic: TopicId,
    },
    /// An operator has given this topic another retention.
    RetentionChanged {
        topic: TopicId,
    },
    /// What the name servers are told has changed for another reason.
    RoutesChanged,
    /// A lane may need a scheduler now, or no longer.
    LanesChanged,
}

pub struct Context<'a> {
    pub journal: &'a mut Journal,
    pub indexes: &'a mut Indexes,
    pub mends: &'a mut MendRequests,
    pub neighbours: &'a mut Neighbours,
    pub settings: &'a Settings,
    pub live: &'a mut LiveSettings,
    pub is_write_permission_wiped: &'a mut bool,
    pub metrics: &'a Metrics,
    pub statistics: &'a mut Statistics,
    pub random: &'a mut Rng,
    /// The committed part of the log. Only records that are in memory may be read, which delivery sees to.
    pub log: &'a dyn LogRead,
    /// What was committed when the step began. `log` has more only from the next step on.
    pub readable_end: Position,
    /// The broker's time, by which messages fall due.
    pub time: Time,
    /// The time for timeouts, which no step of the clock moves.
    pub monotonic: Monotonic,

    warnings: &'a mut RateLimitedLog,
    events: &'a mut Vec<Event>,
    /// In a cell, so that a reply can borrow from the state while it is handed over.
    clients: RefCell<&'a mut dyn Clients>,
    outputs: &'a mut dyn Outputs,
}

impl<'a> Context<'a> {
    pub fn new(common: &'a mut Common, ports: Ports<'a>, time: Time, monotonic: Monotonic) -> Context<'a> {
        Context {
            readable_end: common.journal.committed(),
            journal: &mut common.journal,
            indexes: &mut common.indexes,
            mends: &mut common.mends,
            neighbours: &mut common.neighbours,
            settings: &common.settings,
            live: &mut common.live,
            is_write_permission_wiped: &mut common.is_write_permission_wiped,
            metrics: &common.metrics,
            statistics: &mut common.statistics,
            random: &mut common.random,
            log: ports.log,
            time,
            monotonic,
            warnings: &mut common.warnings,
            events: &mut common.events,
            clients: RefCell::new(ports.clients),
            outputs: ports.outputs,
        }
    }

    pub fn state(&self) -> &State {
        self.journal.state()
    }

    /// The broker's time in the host's time zone. `None` for a time that no calendar has.
    pub fn local_time(&self) -> Option<jiff::civil::DateTime> {
        Some(self.settings.time_zone.to_datetime(jiff::Timestamp::from_microsecond(self.time.0).ok()?))
    }

    pub fn data_version(&self) -> DataVersion {
        DataVersion { committed: self.journal.committed(), time: self.time }
    }

    /// The offsets that consumers can get now. The last of them may be in a queue's tail, and not indexed yet.
    pub fn visible(&self, index: IndexId) -> Range<u64> {
        let indexed = self.indexes.readable(self.state(), index);
        match index {
            IndexId::Queue(queue) => {
                indexed.start..indexed.end.max(self.journal.tails().committed_end(queue))
            }
            IndexId::Lane(_) => indexed,
        }
    }

    /// The messages at positions that delivery has brought into memory.
    pub fn messages<'b>(&'b self, positions: &'b [Position]) -> Messages<'b> {
        Messages { positions, log: self.log, topics: &self.state().topics }
    }

    // Clients

    /// The only way to a client's reply. The journal decides how long it is held.
    pub fn respond(&self, caller: Caller, reply: Reply) {
        let gate = self.journal.gate(caller, &reply);
        if caller.wants_response {
            self.clients.borrow_mut().respond(caller, reply, gate);
        }
    }

    /// `respond`, as the last line of a handler.
    pub fn succeed(&self, caller: Caller, reply: Reply) -> Handled {
        self.respond(caller, reply);
        Ok(())
    }

    /// Responds with an error. Unless that is routine, it is also logged and counted: a one-way
    /// request has no other trace, and many programs ignore the response.
    pub fn refuse(&mut self, caller: Caller, error: &Error) {
        if !error.is_routine() {
            self.log_refusal(caller, error);
        } else if error.is_verdict() && !caller.wants_response {
            self.warn("one-way cancels that failed", format_args!("a one-way cancel failed: {error}"));
        }
        self.respond(caller, Reply::Refused(error));
    }

    /// Refuses the request if its handler has failed.
    pub fn conclude(&mut self, caller: Caller, handled: Handled) {
        if let Err(error) = handled {
            self.refuse(caller, &error);
        }
    }

    fn log_refusal(&mut self, caller: Caller, error: &Error) {
        let from = self.peer(caller.session).map_or("a client that has gone".into(), |peer| peer.to_string());
        let kind = if caller.tag.is_send { "refused sends" } else { "refused requests" };
        let mut cause = error.to_string();
        cause.truncate(cause.floor_char_boundary(MAX_LOGGED_CAUSE_LEN));
        self.warn(kind, format_args!("refused request {} from {from}: {cause}", caller.tag.kind));
        if caller.tag.is_send {
            self.metrics.add(Counter::RefusedSends, 1);
            self.metrics.add(counter_for_refused_send(error), 1);
        }
        if error.kind() == ErrorKind::Denied {
            self.metrics.add(Counter::Denied, 1);
        }
    }

    /// Makes a request of a client. False if the connection has closed, or is too congested to take it.
    #[must_use]
    pub fn push(&self, to: SessionId, push: Push) -> bool {
        let can_take = self.is_connected(to) && !self.is_congested(to);
        if can_take {
            self.clients.borrow_mut().push(to, push);
        }
        can_take
    }

    pub fn is_connected(&self, session: SessionId) -> bool {
        self.clients.borrow().session(session).is_some()
    }

    pub fn is_congested(&self, session: SessionId) -> bool {
        self.clients.borrow().is_congested(session)
    }

    /// The client's address. `None` once the connection has closed.
    pub fn peer(&self, session: SessionId) -> Option<SocketAddr> {
        self.clients.borrow().session(session).map(|session| session.peer)
    }

    pub fn peers(&self) -> Vec<(SocketAddr, SessionId)> {
        self.clients.borrow().peers()
    }

    /// Who made the session's latest request. `None` once the connection has closed.
    pub fn principal_of(&self, session: SessionId) -> Option<Principal> {
        self.clients.borrow().session(session).map(|session| session.principal.clone())
    }

    /// Who made the command of this step. Work that goes on later keeps a copy.
    pub fn principal(&self, caller: Caller) -> Principal {
        self.principal_of(caller.session).expect("a command comes from an open session")
    }

    /// The address and the principal of whoever made the command of this step.
    pub fn sender(&self, caller: Caller) -> Sender {
        let address = self.peer(caller.session).expect("a command comes from an open session");
        Sender { address, principal: self.principal(caller) }
    }

    /// Reads or changes a session. `None` once the connection has closed.
    pub fn with_session<T>(&self, id: SessionId, use_session: impl FnOnce(&mut Session) -> T) -> Option<T> {
        self.clients.borrow_mut().session_mut(id).map(use_session)
    }

    // Everything else that leaves a step

    /// Logs a warning that clients can cause at any rate.
    /// `kind` is a plural, and each kind has its own allowance.
    pub fn warn(&mut self, kind: &'static str, text: fmt::Arguments) {
        self.warnings.warn(self.monotonic, kind, text);
    }

    pub fn sum_up_warnings(&mut self) {
        self.warnings.tick(self.monotonic);
    }

    pub fn announce(&mut self, event: Event) {
        self.events.push(event);
    }

    pub fn take_events(&mut self) -> Vec<Event> {
        std::mem::take(self.events)
    }

    pub fn emit(&mut self, output: Output) {
        self.outputs.emit(output);
    }

    pub fn ask_store(&mut self, request: StoreRequest) {
        self.outputs.ask_store(request);
    }

    /// The journal with the outputs that its log operations go to.
    pub fn journal_and_outputs(&mut self) -> (&mut Journal, &mut dyn Outputs) {
        (self.journal, self.outputs)
    }

    /// Says that the records so far need not share a batch with those that follow.
    /// The end of a step says so too.
    ///
    /// A loop that can append megabytes calls it between two rounds, so that a full segment can end.
    pub fn end_step(&mut self) {
        self.journal.end_step(self.outputs);
    }
}

fn counter_for_refused_send(error: &Error) -> Counter {
    match error.kind() {
        _ if matches!(error, Error::DiskFull(_) | Error::OverShare { .. }) => Counter::RefusedDiskFull,
        _ if matches!(error, Error::IllegalMessage(IllegalMessage::DelayOverQuota { .. })) => {
            Counter::RefusedQuota
        }
        ErrorKind::OverQuota => Counter::RefusedQuota,
        ErrorKind::IllegalMessage => Counter::RefusedBadMessage,
        ErrorKind::Denied | ErrorKind::Forbidden => Counter::RefusedNoPermission,
        ErrorKind::NoSuchTopic => Counter::RefusedNoTopic,
        ErrorKind::Busy | ErrorKind::BrokerFull => Counter::RefusedBusy,
        _ => Counter::RefusedOther,
    }
}

/// A long job's share of one turn. A job that has spent it keeps its place, and goes on in the next turn.
#[derive(Default)]
pub struct Budget {
    until: Option<Monotonic>,
}

impl Budget {
    const TIME_PER_JOB: Duration = Duration::from_millis(1);

    /// The time starts at the first call, so every job takes at least one step.
    pub fn is_spent(&mut self, context: &mut Context) -> bool {
        let now = context.outputs.stopwatch();
        now >= *self.until.get_or_insert(now + Budget::TIME_PER_JOB)
    }
}

/// Whether a background job has to go on in the next turn without waiting for an event.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[must_use]
pub enum JobState {
    Idle,
    HasMore,
}
