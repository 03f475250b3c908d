//! The answer to a send that succeeded, and what it has to wait for.

use duemq_host::config::Flush;
use duemq_model::names::group_of;
use duemq_model::offset_id::OffsetId;
use duemq_model::properties::{self, UNIQUE_KEY};
use duemq_model::recall::RecallHandle;
use duemq_model::units::Position;

use super::Handled;
use super::send::Send;
use super::timing::Timing;
use crate::broker::Broker;
use crate::net::{Answer, Caller};
use crate::resends::Receipt;

/// The number by which 5.0.0 names itself. Older clients cannot recall, and are spared the handle.
const FIRST_VERSION_THAT_RECALLS: i32 = 413;

impl Broker {
    /// `receipts` has one for each of `messages`.
    pub(super) fn acknowledge(&mut self, caller: Caller, messages: &[Send], receipts: &[Receipt]) -> Handled {
        // A producer acts on a transaction's answer, and a position that a power cut took would fail its commit.
        let must_last = messages
            .iter()
            .any(|message| message.wishes.removal().is_some() || message.wishes.is_transaction);
        let waits_for_commit = self.config.flush == Flush::Sync || must_last || self.awaits_followers();
        // Sockets are flushed after the log is written, so even without a commit it is with the kernel by then.
        let gate = if waits_for_commit { self.ledger.await_commit() } else { Position::default() };
        if !waits_for_commit || !caller.wants_answer {
            self.resends.note_answered(self.ledger.appended());
        }
        if !caller.wants_answer {
            // Its client will not repeat it, so it counts as answered before it is even written.
            self.resends.publish_answered(self.ledger.committed(), &self.pulse.metrics);
            return Ok(());
        }
        let (send, first) = (&messages[0], receipts[0]);
        let id_of = |receipt: &Receipt| OffsetId::new(self.identity.address, receipt.position);
        let id = id_of(&first);
        let all_ids = send.is_batch.then(|| {
            let mut all = String::with_capacity(receipts.len() * (id.as_str().len() + 1));
            for receipt in receipts {
                all.push_str(id_of(receipt).as_str());
                all.push(',');
            }
            all.pop();
            all
        });
        let is_delayed = !send.is_batch
            && (!send.wishes.is_transaction
                || self.timing_of(send).is_ok_and(|timing| timing != Timing::Now));
        let can_recall =
            send.version >= FIRST_VERSION_THAT_RECALLS && is_delayed && group_of(send.topic).is_none();
        let handle = first.due.filter(|_| can_recall).map(|due| {
            let handle = RecallHandle {
                topic: send.topic,
                broker: &self.identity.name,
                due_millis: due.millis(),
                id: properties::get(send.properties, UNIQUE_KEY).unwrap_or(id.as_str()),
                position: Some(first.position),
            };
            handle.encode()
        });
        let fields = [
            ("msgId", all_ids.as_deref().unwrap_or(id.as_str()).into()),
            ("queueId", first.queue.id.into()),
            ("queueOffset", first.offset.into()),
            ("MSG_REGION", "DefaultRegion".into()),
            ("TRACE_ON", "true".into()),
            ("recallHandle", handle.as_deref().unwrap_or_default().into()),
        ];
        let fields = &fields[..fields.len() - usize::from(handle.is_none())];
        self.clients.answer(caller, Answer { fields, gate, ..Answer::default() }, |_| {});
        Ok(())
    }
}
