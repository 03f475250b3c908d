//! What the core is handed at each step, in place of sockets, files and a clock.

use std::net::SocketAddr;
use std::ops::RangeInclusive;
use std::sync::Arc;
use std::time::Duration;

use duemq_model::deliverable::LogRead;
use duemq_model::lane::Lane;
use duemq_model::link::{Assignment, RunName, Shipment, ToScheduler, Work};
use duemq_model::maintenance::Maintenance;
use duemq_model::record::Seal;
use duemq_model::replication::{Membership, ReplicaStatus};
use duemq_model::retention::{Cut, Reclaim, RetentionPoint};
use duemq_model::segment::SegmentHeader;
use duemq_model::state::{LaneEnds, State, TopicConfig};
use duemq_model::units::{Monotonic, Position, Time, TopicId};
use roaring::RoaringTreemap;

use crate::replication::ToElector;
use crate::reply::{Push, Reply};
use crate::session::{Caller, Session, SessionId};

/// The surroundings of one step.
pub struct Ports<'a> {
    /// The committed part of the log.
    pub log: &'a dyn LogRead,
    pub clients: &'a mut dyn Clients,
    pub outputs: &'a mut dyn Outputs,
}

/// The clients' connections, whatever protocol they speak.
pub trait Clients {
    /// `None` once the connection has closed.
    fn session(&self, id: SessionId) -> Option<&Session>;

    fn session_mut(&mut self, id: SessionId) -> Option<&mut Session>;

    /// Every open connection, with the address of its client.
    fn peers(&self) -> Vec<(SocketAddr, SessionId)>;

    /// Whether the client has left so much unread that it should be given nothing more for now.
    fn is_congested(&self, id: SessionId) -> bool;

    /// Takes a reply, which must not reach the client before the log is committed up to `gate`.
    ///
    /// The core calls it only for a caller that wants a response. The connection may have closed.
    fn respond(&mut self, caller: Caller, reply: Reply<'_>, gate: Position);

    /// Takes a request of the broker's own.
    /// The core calls it only for a session that is open and not congested.
    fn push(&mut self, to: SessionId, push: Push<'_>);
}

/// Everything else that a step brings about. These calls give nothing back: results come as later inputs.
pub trait Outputs {
    /// Operations take effect in the order of the calls, and before any reply or output that follows them.
    fn write_log(&mut self, operation: LogOperation<'_>);

    fn ask_store(&mut self, request: StoreRequest);

    fn emit(&mut self, output: Output);

    /// The one reading of a clock within a step.
    /// It decides only where a long job pauses, never what the job does.
    fn stopwatch(&mut self) -> Monotonic;
}

/// A change to the log's files. A failure of any of these ends ingest.
#[derive(Debug)]
pub enum LogOperation<'a> {
    /// Hands whole batches to the kernel.
    Write { position: Position, parts: &'a [&'a [u8]] },
    /// Keeps this many bytes of zeros ahead of the records, which makes small syncs faster.
    FillAhead { bytes: u64 },
    /// Syncs all that is written, which ends at `written`. `Input::Synced` follows. At most one is under way.
    Sync {
        written: Position,
        /// The main thread has nothing else to do, and may wait for the disk itself.
        is_inline: bool,
    },
    /// Waits for the sync that is under way, which then gets no `Input::Synced`.
    /// Syncs the segment, and ends it with a seal.
    Seal(Seal),
    /// Creates the next segment, synced, with `opening` after its header. `Input::SegmentStarted` follows.
    StartSegment { header: SegmentHeader, preferred_size: u64, min_size: u64, opening: &'a [&'a [u8]] },
}

/// Work on the store's files other than appending.
#[derive(Debug)]
pub enum StoreRequest {
    /// Sizes the reserve for this many open tickets. `Input::DiskReviewed` follows.
    ReviewDisk { pending: u64 },
    /// Notes a committed snapshot, so that recovery replays from there.
    NoteSnapshot(Position),
    /// Notes how far the log and the broker's time have got. The last note is on the disk when the step ends.
    NoteProgress { committed: Position, time: Time, since_boot: Monotonic, is_last: bool },
    /// Removes a damaged sorted run, which makes the dispatcher write it again.
    DiscardRun(RunName),
    /// Finds the latest segment that opened more than `keep` before `now`.
    /// `Input::RetentionPointFound` follows.
    FindRetentionPoint { keep: Duration, compacted_up_to: Position, now: RangeInclusive<Time> },
    /// `Input::Compacted` follows.
    Compact { point: Arc<RetentionPoint>, format: u32, dirty_budget: u64 },
    /// Finds how many bytes each cut takes off its queue. `Input::CutsMeasured` follows.
    /// The log before `expired` is past the broker's retention, and is read where an index lacks entries.
    MeasureCuts { cuts: Vec<Cut>, expired: Position },
    /// `Input::Reclaimed` follows.
    Reclaim { round: Reclaim, dirty_budget: u64 },
    /// Counts what the committed log holds for each topic. `Input::Recounted` follows.
    Recount,
    /// Reads the due times of one topic or of all. `Input::DueSpansFound` follows.
    FindDueSpans { tickets: Box<State>, indexed: LaneEnds, only: Option<TopicId> },
    /// `Input::Maintained` follows.
    Maintain { task: Maintenance, committed: Position },
    /// Finds which of these open timers are in no sorted run. `Input::LostTimersFound` follows.
    FindLostTimers { open: RoaringTreemap },
    /// Reads the send-once keys before `sorted` into a filter. `Input::KeyFilterLoaded` follows.
    LoadKeyFilter { sorted: Position, min_capacity: u64 },
    /// Writes the parity that the newest records lack before the step ends, because ingest is stopping.
    ProtectNow { committed: Position },
    /// Must be on the disk before any later output takes effect.
    SaveMembership(Membership),
}

/// A message for another process, or news for the shell.
#[derive(Debug)]
pub enum Output {
    ToDispatcher(Assignment),
    ToScheduler(Lane, ToScheduler),
    ToDelivery(Work),
    ToShipper(Shipment),
    ToElector(ToElector),
    /// The lanes that need a scheduler, at the start and whenever they change.
    LanesInUse(Vec<Lane>),
    /// What stock name servers have to be told, at the start and whenever it changes.
    Routes(Vec<TopicConfig>),
    /// This broker's place among its replicas, whenever it changes.
    ReplicaStatus(ReplicaStatus),
    /// Asks a stock name server for a topic's route. `Input::RouteListed` follows if one answers.
    LookUpRoute(String),
    /// A question for `duemq why` or `duemq doctor` on this host. `Input::InquiryFinished` has to follow.
    Inquiry {
        caller: Caller,
        question: Vec<u8>,
    },
}
