//! How long each reply is held.
//! Every reply passes through here, so no handler can forget to wait for the disk.

use duemq_model::metrics::Counter;
use duemq_model::settings::Flush;
use duemq_model::units::Position;

use super::Journal;
use crate::error::Error;
use crate::reply::{PullStatus, Reply, ReportPart};
use crate::session::Caller;

/// The gate of a reply that need not wait.
const OPEN: Position = Position(0);

impl Journal {
    /// The position up to which the log has to be committed before this reply may leave.
    pub fn gate(&self, caller: Caller, reply: &Reply) -> Position {
        let waits = self.must_wait(reply);
        if matches!(reply, Reply::Sent(_)) && !(waits && caller.wants_response) {
            self.answered_without_commit.set(self.segment.end());
            if !caller.wants_response {
                // Its client will not repeat the send, so it counts as answered before it is even written.
                self.publish_answered();
            }
        }
        if waits { self.await_commit() } else { OPEN }
    }

    /// A reply waits until all that it may reflect is committed. These are the only exceptions.
    fn must_wait(&self, reply: &Reply) -> bool {
        let awaits_followers = self.replication.is_some();
        match reply {
            // Connections are flushed after the log is written, so even without a
            // commit the kernel has the send.
            Reply::Sent(sent) => self.flush == Flush::Sync || awaits_followers || sent.must_be_durable,
            // Delivery reads only what is committed.
            Reply::Pulled(pulled) => {
                matches!(pulled.status, PullStatus::OffsetOutOfRange | PullStatus::TopicDeleted)
            }
            // Clients need these to find another group while this one lacks a replica.
            Reply::Route(_) | Reply::Cluster(_) | Reply::TopicNames(_) => !awaits_followers,
            Reply::Refused(error) => {
                error.is_verdict() || matches!(error, Error::OverQuota { has_cancelled: true, .. })
            }
            // Each broker that the gateway has asked has waited for its own log.
            Reply::SentByGateway(_) => false,
            Reply::Relayed(_) | Reply::Report(ReportPart::Begin(_) | ReportPart::Row(_)) => false,
            _ => true,
        }
    }

    /// Tells the next ingest which sends may have had their responses, so that it can
    /// recognise resends of the others.
    pub(super) fn publish_answered(&self) {
        let answered = self.committed().max(self.answered_without_commit.get());
        self.metrics.set(Counter::Answered, answered.0);
        self.metrics.set(Counter::AnsweredInStart, self.metrics.get(Counter::Starts));
    }
}
