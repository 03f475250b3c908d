//! What must hold of every record that is appended.
//!
//! A broken invariant ends ingest before the record is written, so a bug can make
//! messages late but not wrong.

use duemq_model::lane::Lane;
use duemq_model::record::{Placement, Record};
use duemq_model::state::GroupConfig;

use super::Journal;

impl Journal {
    pub(super) fn assert_fits_state(&self, record: &Record) {
        let state = &self.state;
        match record {
            Record::Message(message) => match message.placement {
                Placement::Queued { offset } => {
                    assert_eq!(offset, state.topics.span(message.queue).end, "a queue has no gap or overlap");
                }
                Placement::Parked { ticket, .. } => {
                    assert_eq!(ticket, state.next_ticket(ticket.lane), "a ticket is given out once");
                }
            },
            Record::Release(release) => {
                assert!(state.is_open(release.ticket), "a message is released once, and not after a cancel");
                assert!(
                    release.due <= self.now || release.ticket.lane == Lane::HALF,
                    "a message is never released early"
                );
                let is_held = state.doubts.holds.iter().any(|hold| hold.tickets.is_after(release.ticket));
                assert!(!is_held, "a held message is not released");
                assert_eq!(
                    release.offset,
                    state.topics.span(release.queue).end,
                    "a queue has no gap or overlap"
                );
            }
            Record::Close { ticket, .. } => assert!(state.is_open(*ticket), "a ticket is closed once"),
            Record::Move { from, to, .. } => {
                assert!(state.is_open(*from), "only a pending message is moved");
                assert_eq!(to.ticket, state.next_ticket(to.ticket.lane), "a ticket is given out once");
            }
            Record::TopicPolicy { .. }
            | Record::Refusals { .. }
            | Record::SendOnceExpired { .. }
            | Record::Recount { .. }
            | Record::Recounted(_) => {
                assert!(self.format() >= Record::ACCOUNT_FORMAT, "no record is newer than its store");
            }
            Record::SendOnceInUse => {
                assert!(self.format() >= Record::KEYED_FORMAT, "no record is newer than its store");
            }
            Record::TagFilter { .. } => {
                assert!(self.format() >= Record::TAG_FILTER_FORMAT, "no record is newer than its store");
            }
            Record::Lease { group, queue, grant, .. } => {
                assert!(self.format() >= Record::LEASE_FORMAT, "no record is newer than its store");
                let leases = state.leases.get(group, *queue);
                let is_next =
                    grant.passed.is_empty() || state.next_to_lease(group, *queue) == Some(grant.passed.start);
                assert!(is_next, "a group looks at each offset once");
                for message in &grant.messages {
                    let open = leases.and_then(|leases| leases.get(message.offset));
                    assert_ne!(
                        open.is_some(),
                        grant.passed.contains(&message.offset),
                        "what is settled never returns"
                    );
                    assert!(
                        open.is_none_or(|lease| !lease.on_expiry.is_final()),
                        "no attempt follows the last"
                    );
                }
            }
            Record::LeaseClock(_)
            | Record::PopMode { .. }
            | Record::Group {
                config: GroupConfig { is_ordered: true, .. } | GroupConfig { backoff: Some(_), .. },
                ..
            } => {
                assert!(self.format() >= Record::LEASE_FORMAT, "no record is newer than its store");
            }
            _ => {}
        }
    }
}
