//! Transactions. The message is parked in a lane where nothing falls due. A commit releases it, or
//! moves it to the lane of its delay.

use std::time::Duration;

use duemq_model::access::Perm;
use duemq_model::lane::Lane;
use duemq_model::limits;
use duemq_model::names::check_name;
use duemq_model::properties::{self, CHECK_AFTER_SECONDS, PRODUCER_GROUP};
use duemq_model::record::{CloseReason, Placement, Record};
use duemq_model::state::OpenTransaction;
use duemq_model::units::{Position, Queue};
use duemq_remoting::codes::{message_flag, result};
use duemq_remoting::{Frame, Refusal};

use super::Handled;
use super::send::Send;
use super::timing::{Timing, Wishes, illegal};
use crate::broker::Broker;
use crate::net::Caller;
use crate::peers::release;
use crate::resends::Receipt;

/// The two copies of a `OpenTransaction`, apart from its delay.
const HALF_RECORDS_LEN: u64 = 1024;

impl Broker {
    pub(super) fn check_transaction(&self, send: &Send) -> Handled {
        let group = properties::get(send.properties, PRODUCER_GROUP)
            .ok_or_else(|| illegal("a transaction needs the property PGROUP"))?;
        check_name("group", group, limits::GROUP_NAME)?;
        if self.ledger.state().open_transactions.len() >= limits::OPEN_TRANSACTIONS {
            return Err(Refusal::new(
                result::BROKER_FULL,
                format!("{} transactions are open, which is the limit", limits::OPEN_TRANSACTIONS),
            ));
        }
        Ok(())
    }

    pub(super) fn open_transaction(&mut self, send: &Send, queue: Queue) -> Receipt {
        let property = |name| properties::get(send.properties, name);
        let immunity = CHECK_AFTER_SECONDS.into_iter().find_map(|name| property(name)?.parse::<u32>().ok());
        let due = self.clock.now()
            + immunity.map_or(self.config.checks.first_after, |seconds| Duration::from_secs(seconds.into()));
        let group = property(PRODUCER_GROUP).unwrap_or_default().to_string();
        // As numbers, so that their length is bounded.
        let numbers: Vec<_> = send
            .wishes
            .delay_properties()
            .filter_map(|(name, value)| Some((name, value.parse::<i64>().ok()?.to_string())))
            .collect();
        let delay = properties::rejoin(numbers.iter().map(|(name, number)| (*name, number.as_str())));

        self.ledger.make_room(send.record_len() + HALF_RECORDS_LEN + 2 * delay.len() as u64);
        let ticket = self.ledger.state().next_ticket(Lane::HALF);
        let receipt = self.append_placed(send, queue, Placement::Parked { ticket, due });
        let parked = send.parked(&receipt, ticket, due);
        self.checks.last_senders.insert(group.clone(), send.born_host);
        self.append_twice(&Record::OpenTransaction(OpenTransaction { parked, group, delay }));
        receipt
    }

    /// The producer's own word and its answer to a check may both come. The first counts.
    pub(super) fn end_transaction(&mut self, caller: Caller, frame: &Frame) -> Handled {
        let (offset, position) =
            (frame.number("tranStateTableOffset")?, Position(frame.number("commitLogOffset")?));
        let (group, state) = (frame.text("producerGroup")?, self.ledger.state());
        let Some(half) = state
            .open_transactions
            .get(&offset)
            .filter(|half| half.parked.entry.position == position && half.group == group)
        else {
            let cause = format!("the group {group:?} has no open transaction at position {position}");
            return if offset < state.next_ticket(Lane::HALF).offset
                && !state.open_transactions.contains_key(&offset)
                && !caller.wants_answer
            {
                log::debug!("{cause}");
                Ok(())
            } else {
                Err(Refusal::new(result::ERROR, cause))
            };
        };
        self.check_reach(&self.grant(caller), half.parked.entry.queue.topic, Perm::PUB)?;
        let (ticket, time) = (half.parked.ticket, self.clock.now());
        let record =
            match (frame.number("commitOrRollback")?, state.topics.get(half.parked.entry.queue.topic)) {
                (_, None) => Record::Close { ticket, time, reason: CloseReason::TopicDeleted },
                (message_flag::TRANSACTION_ROLLED_BACK, _) => {
                    Record::Close { ticket, time, reason: CloseReason::RolledBack }
                }
                (message_flag::TRANSACTION_COMMITTED, Some(topic)) => {
                    let timing =
                        Wishes::of(&half.delay).timing(time, 2 * limits::MAX_DELAY).unwrap_or(Timing::Now);
                    match self.place(half.parked.entry.queue, timing) {
                        Placement::Queued { .. } => release(state, half.parked, topic, time),
                        Placement::Parked { ticket: to, due } => {
                            Record::Move { from: ticket, to: half.parked.moved(to, due), time }
                        }
                    }
                }
                _ => return self.succeed(caller, &[], &[]),
            };
        self.ledger.append(&record);
        self.succeed(caller, &[], &[])
    }
}
