//! Looking messages up by position, id or key.

use duemq_model::access::Perm;
use duemq_model::deliverable::Deliverable;
use duemq_model::limits;
use duemq_model::link::{Job, Query, QueryScope};
use duemq_model::units::{Position, Time};
use duemq_remoting::codes::result;
use duemq_remoting::message::ConsumerForm;
use duemq_remoting::{Frame, Refusal};

use super::Handled;
use crate::access::Grant;
use crate::broker::Broker;
use crate::net::Caller;

impl Broker {
    pub(super) fn view(&mut self, caller: Caller, frame: &Frame) -> Handled {
        // Clients try any id as this kind first, so a miss is no cause for a warning.
        let position = Position(frame.number::<i64>("offset")? as u64);
        let grant = self.grant(caller);
        self.fetch(caller, frame.code, Job::Fetch(vec![position]), move |broker, whole| {
            broker.check_positions(&grant, &whole, Perm::SUB)?;
            match &broker.records(&whole)[..] {
                [] => {
                    broker.answer_negative(
                        caller,
                        result::ERROR,
                        &format!("there is no message at position {position}"),
                    );
                    Ok(())
                }
                record => broker.succeed(caller, &[], record),
            }
        })
    }

    pub(super) fn query(&mut self, caller: Caller, frame: &Frame) -> Handled {
        let (topic, key) = (frame.text("topic")?, frame.text("key")?);
        if key.len() > limits::QUERIED_KEY {
            return Err(Refusal::new(
                result::OVER_LIMIT,
                format!("a key to look up has at most {} bytes", limits::QUERIED_KEY),
            ));
        }
        let among = match self.lanes_shown_in(topic) {
            Some(lanes) => QueryScope::Parked(lanes, self.ledger.state().topics.next_id()),
            None => QueryScope::Topic(self.known_topic(topic)?.id),
        };
        let [start, last] =
            [frame.number("beginTimestamp")?, frame.number("endTimestamp")?].map(Time::from_millis);
        let query = Query {
            key: key.into(),
            is_id: frame.get("_UNIQUE_KEY_QUERY") == Some("true") || frame.get("indexType") == Some("U"),
            among,
            times: start..last.plus_millis(1),
            max_messages: frame.number::<usize>("maxNum")?.clamp(1, limits::MESSAGES_PER_QUERY),
        };
        self.fetch(caller, frame.code, Job::Query(query), move |broker, found| {
            let records = broker.records(&found);
            if records.is_empty() {
                broker.answer_negative(caller, result::NOT_FOUND, "no message has that key in that time");
                return Ok(());
            }
            let (time, position) = (broker.clock.now().millis(), broker.ledger.committed().0);
            broker.succeed(
                caller,
                &[("indexLastUpdateTimestamp", time.into()), ("indexLastUpdatePhyoffset", position.into())],
                &records,
            )
        })
    }

    /// For records that delivery has brought into memory.
    pub(super) fn check_positions(&self, grant: &Grant, positions: &[Position], needed: Perm) -> Handled {
        let mut found = positions.iter().filter_map(|&position| Deliverable::at(&self.ledger.log, position));
        found.try_for_each(|found| self.check_reach(grant, found.message.queue.topic, needed))
    }

    /// As consumers would get them. It leaves out those that have expired or were removed.
    pub(super) fn records(&self, positions: &[Position]) -> Vec<u8> {
        let (state, mut out) = (self.ledger.state(), Vec::new());
        for found in positions.iter().filter_map(|&position| Deliverable::at(&self.ledger.log, position)) {
            if found.place().is_none_or(|(queue, offset)| state.holds(queue, offset)) {
                found.write(&self.identity, &state.topics, &mut out);
            }
        }
        out
    }
}
