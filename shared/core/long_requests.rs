//! Requests that can be too much work for one turn, such as a report on all topics.
//!
//! They are carried out in short steps, and the state may change between those.
//! Their connection is not read meanwhile.

use std::collections::VecDeque;

use duemq_model::units::KIB;

use crate::consume::{LockRequest, UnappliedHeartbeat};
use crate::context::Context;
use crate::reports::Report;
use crate::session::Caller;

/// What a report can have made of its response when it is put in line.
const UNFINISHED_REPORT_BYTES: usize = 512 * KIB as usize;

pub enum LongRequest {
    Heartbeat(Box<UnappliedHeartbeat>),
    Locks(LockRequest),
    Report(Report),
}

/// The result of one step.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Progress {
    Unfinished,
    /// The request has had its response.
    Finished,
}

/// Oldest first.
/// Each is finished before the next goes on, so only one large response is being made at a time.
#[derive(Default)]
pub struct LongRequests(VecDeque<QueuedLongRequest>);

pub struct QueuedLongRequest {
    pub caller: Caller,
    pub request: LongRequest,
    /// About what the request holds in memory.
    bytes: usize,
}

impl LongRequests {
    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    /// Takes a request that could not be finished at once.
    pub fn enqueue(&mut self, context: &Context, caller: Caller, request: LongRequest) {
        let bytes = match &request {
            LongRequest::Heartbeat(heartbeat) => heartbeat.bytes(),
            LongRequest::Locks(locks) => locks.bytes(),
            LongRequest::Report(_) => UNFINISHED_REPORT_BYTES,
        };
        let queued = QueuedLongRequest { caller, request, bytes };
        if queued.charge(context) {
            self.0.push_back(queued);
        }
    }

    /// Takes out the oldest request whose connection is still open.
    pub fn pop(&mut self, context: &Context) -> Option<QueuedLongRequest> {
        loop {
            let queued = self.0.pop_front()?;
            let is_open = context.with_session(queued.caller.session, |session| {
                session.load.long_requests -= 1;
                session.load.held_bytes -= queued.bytes;
            });
            if is_open.is_some() {
                return Some(queued);
            }
        }
    }

    /// Gives a request that `pop` took out its place back.
    pub fn put_back(&mut self, context: &Context, queued: QueuedLongRequest) {
        if queued.charge(context) {
            self.0.push_front(queued);
        }
    }
}

impl QueuedLongRequest {
    /// Counts the request against its session. False if that has closed.
    fn charge(&self, context: &Context) -> bool {
        let charged = context.with_session(self.caller.session, |session| {
            session.load.long_requests += 1;
            session.load.held_bytes += self.bytes;
        });
        charged.is_some()
    }
}
