//! Everything that can happen to the core.

use std::sync::Arc;
use std::time::Duration;

use duemq_model::admin::DueSpans;
use duemq_model::disk::DiskReport;
use duemq_model::lane::Lane;
use duemq_model::link::{Done, FromScheduler, FromShipper, IndexProgress, Role};
use duemq_model::maintenance::{LostTimers, Maintained};
use duemq_model::replication::QueueData;
use duemq_model::retention::{Compacted, Cut, Reclaimed, Recounted, RetentionPoint};
use duemq_model::send_once::KeyFilter;
use duemq_model::units::Position;

use crate::command::Command;
use crate::error::Error;
use crate::replication::ElectionNews;
use crate::reply::{RelayedResponse, SentByGateway};
use crate::session::{Caller, SessionId};

/// The input of one step.
pub enum Input<'a> {
    /// A request from a session whose principal is set. If `Command::needs_room`, the shell holds it
    /// back until `Core::has_room_for_sends`.
    Command {
        caller: Caller,
        command: Command<'a>,
        audit: Option<AuditText>,
    },
    /// A request that the shell or the adapter has refused. The core logs and counts that, and responds.
    /// `command` is there if the request could be read, so that `duemq why` can tell of it.
    Rejected {
        caller: Caller,
        command: Option<Command<'a>>,
        error: Error,
        audit: Option<AuditText>,
    },
    /// A client's response to a `Push::Relayed` with this id.
    RelayResponse {
        session: SessionId,
        id: i32,
        response: RelayedResponse<'a>,
    },
    /// A connection that has made a request has closed.
    SessionClosed(SessionId),
    /// The access rules were reloaded, and these sessions have lost their principals.
    RulesChanged(&'a [SessionId]),
    /// The answer to an `Output::Inquiry`, or why there is none.
    InquiryFinished {
        caller: Caller,
        answer: Result<&'a [u8], String>,
    },
    /// The answer to an `Output::LookUpRoute`: the topic's queues on each broker that has it.
    RouteListed {
        topic: String,
        queues: Vec<QueueData>,
    },
    /// Whether stock name servers know of another duemq broker, or have yet to say.
    /// It comes before the first command if it is true, and whenever it changes.
    NeighboursListed(bool),
    Gateway(GatewayNews),
    /// A new dirty budget, in bytes.
    DirtyBudget(u64),
    /// The kernel says that the wall clock of this step is right.
    /// That matters while the state has it held back.
    ClockIsSynchronised,

    /// A process has linked up. It knows nothing of what its predecessor was told.
    PeerConnected(Role),
    PeerGone(Role),
    FromDispatcher(IndexProgress),
    FromScheduler(Lane, FromScheduler),
    FromDelivery(Done),
    FromShipper(FromShipper),
    Election(ElectionNews),

    /// A `LogOperation::Sync` has ended, and the log is on the disk up to `end`.
    Synced {
        end: Position,
        took: Duration,
    },
    /// The new segment has room up to `allocated_end`, which on a full disk is less than was asked for.
    SegmentStarted {
        allocated_end: Position,
    },
    DiskReviewed(DiskReport),
    RetentionPointFound(Option<Arc<RetentionPoint>>),
    CutsMeasured(Vec<Cut>),
    Compacted(Compacted),
    Reclaimed(Reclaimed),
    /// `None` if the log could not be read.
    Recounted(Option<Recounted>),
    DueSpansFound(DueSpans),
    Maintained(Maintained),
    LostTimersFound(LostTimers),
    /// `None` if the keys cannot be read yet.
    KeyFilterLoaded(Option<KeyFilter>),

    Phase(Phase),
    /// No event is waiting, and `Core::wants_lull` holds: the main thread may sync the log itself.
    Lull,
    /// Ends the log with a seal, once `Core::is_drained`.
    /// Afterwards only the shipper's messages and phases count.
    Close,
}

/// What the shell tells of this broker's own gateway, which takes requests about a key to other brokers.
#[derive(Debug)]
pub enum GatewayNews {
    /// It takes `Push::HandOver` on this session.
    Ready(SessionId),
    HandOverEnded {
        number: u64,
        outcome: HandOverOutcome,
    },
    /// Ingest is stopping, and reads nothing more from it.
    CutOff,
}

/// What the gateway has made of a request that was handed over.
#[derive(Debug)]
pub enum HandOverOutcome {
    /// Nothing, as no other broker has the topic. Ingest carries the request out by itself.
    Alone,
    Sent(SentByGateway),
    /// A commit has cancelled or moved so many messages on the other brokers.
    Removed(u64),
    Refused(Error),
}

/// The parts of one turn of the loop, in their order.
///
/// Before the first, the loop feeds in what the peers and the background tasks have said.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Phase {
    /// Releases and pulls, which come first because reading requests is the long part of a busy turn.
    /// The loop flushes the connections afterwards.
    ServePeers,
    /// Requests whose look-ups have ended. The loop feeds in new commands afterwards.
    ResumeRequests,
    /// Timeouts, upkeep and background jobs, and then one write to the log.
    /// The loop flushes the connections afterwards, and waits until `Core::next_deadline`.
    Finish,
}

/// How the audit log words an administrative change.
#[derive(Debug)]
pub struct AuditText {
    /// What is asked, such as `set a topic: topic="orders"`.
    pub request: String,
    /// The request's body. A refused request's is left out, as it could hold anything.
    pub body: String,
}
