//! Messages that come in from RocketMQ's store, and those that go out to another broker.

use std::collections::HashMap;

use duemq_model::entry::{IndexId, Parked};
use duemq_model::lane::Lane;
use duemq_model::limits;
use duemq_model::migration::{
    ITEMS_PER_IMPORT, Import, ImportItem, ImportPlacement, ImportedMessage, POSITIONS_PER_CLAIM, SetClaim,
};
use duemq_model::properties::{self, TAGS};
use duemq_model::record::{CloseReason, Message, Placement, Record};
use duemq_model::units::Queue;
use duemq_remoting::codes::{message_flag, result};
use duemq_remoting::{Frame, Refusal};

use super::Handled;
use super::timing::illegal;
use crate::broker::Broker;
use crate::net::Caller;

/// More than a record has besides its properties and body.
const RECORD_OVERHEAD: usize = 128;
const IMPORTS: usize = 1024;
/// Far beyond any real one, and within what a release can hold.
const HIGHEST_OFFSET: u64 = 1 << 46;

impl Broker {
    pub(super) fn import(&mut self, caller: Caller, frame: &Frame) -> Handled {
        self.grant(caller).every_topic()?;
        let Import { source, from, reached, items } = Import::decode(&frame.body)
            .filter(|import| import.items.len() <= ITEMS_PER_IMPORT)
            .ok_or_else(|| illegal("that is not an import"))?;
        let imports = &self.ledger.state().imports;
        let had = imports.get(&source).copied().unwrap_or(0);
        if from != had || reached <= from {
            return self.succeed_with_json(caller, &had);
        } else if let Some(cause) = self.ledger.space.report().shortage.as_deref() {
            return Err(Refusal::new(result::UNAVAILABLE, cause));
        } else if from == 0 && imports.len() >= IMPORTS {
            return Err(Refusal::new(result::OVER_LIMIT, format!("a store takes at most {IMPORTS} imports")));
        }
        let mut ends = HashMap::new();
        let queues =
            items.iter().map(|item| self.check_item(item, &mut ends)).collect::<Result<Vec<_>, _>>()?;
        if from == 0 {
            self.audit(caller, &format!("import the store {source:016x}"));
        }
        self.ledger.make_room((frame.body.len() + RECORD_OVERHEAD * (items.len() + 2)) as u64);
        items.iter().zip(queues).for_each(|(item, queue)| self.store_item(item, queue));
        self.append_twice(&Record::Imported { source, reached });
        self.succeed_with_json(caller, &reached)
    }

    /// `ends` are those of the queues that earlier items go to.
    fn check_item(
        &self,
        ImportItem { topic, queue, place, message }: &ImportItem,
        ends: &mut HashMap<Queue, u64>,
    ) -> Result<Queue, Refusal> {
        let queue = Queue { topic: self.known_topic(topic)?.id, id: *queue };
        let end = ends.entry(queue).or_insert_with(|| self.ledger.state().topics.span(queue).end);
        let fits = |message: &ImportedMessage| {
            message.body.len() <= limits::BODY && message.properties.len() <= limits::PROPERTIES
        };
        match (*place, message) {
            _ if queue.id >= limits::QUEUES_PER_TOPIC => {
                return Err(illegal(format!("{topic} cannot have a queue {}", queue.id)));
            }
            (ImportPlacement::Start(start @ ..HIGHEST_OFFSET), None) if *end == 0 => *end = start,
            (ImportPlacement::Queued(offset), Some(message)) if offset == *end && fits(message) => *end += 1,
            (ImportPlacement::Parked(lane, _), Some(message))
                if (lane.is_level() || lane == Lane::TIMER) && fits(message) => {}
            _ => {
                return Err(illegal(format!(
                    "queue {} of {topic} ends at offset {end}, and cannot take {place:?}",
                    queue.id
                )));
            }
        }
        Ok(queue)
    }

    fn store_item(&mut self, item: &ImportItem, queue: Queue) {
        let state = self.ledger.state();
        let placement = match item.place {
            ImportPlacement::Start(start) => {
                self.ledger.append(&Record::Trim { index: IndexId::Queue(queue), start });
                return self.rates.skip(queue.topic, start);
            }
            ImportPlacement::Queued(offset) => Placement::Queued { offset },
            ImportPlacement::Parked(lane, due) => {
                let lane = if state.levels().table.delay(lane).is_some() { lane } else { Lane::TIMER };
                Placement::Parked { ticket: state.next_ticket(lane), due }
            }
        };
        let Some(ImportedMessage {
            stored,
            born_millis,
            born_host,
            flag,
            sys_flag,
            reconsume_times,
            properties,
            body,
        }) = item.message
        else {
            return;
        };
        self.append_message(Message {
            queue,
            placement,
            stored: stored.min(self.clock.now()),
            born_millis,
            born_host,
            flag,
            sys_flag: sys_flag & message_flag::OF_THE_SENDER,
            reconsume_times,
            tag_hash: properties::tag_hash(properties::get(properties, TAGS).unwrap_or_default()),
            properties,
            body,
        });
    }

    pub(super) fn set_claim(&mut self, caller: Caller, frame: &Frame) -> Handled {
        self.grant(caller).every_topic()?;
        let SetClaim { expected, mut claim } = frame.json_body()?;
        if claim.positions.len() > POSITIONS_PER_CLAIM || claim.target.len() > limits::GROUP_NAME {
            return Err(illegal(format!(
                "a claim is for one broker and up to {POSITIONS_PER_CLAIM} messages"
            )));
        }
        claim.target.truncate(if claim.positions.is_empty() { 0 } else { usize::MAX });
        if self.ledger.state().claim == expected && claim != expected {
            if !claim.positions.is_empty() {
                self.audit(caller, &format!("export messages to {:?}", claim.target));
            }
            self.append_twice(&Record::Claim(claim));
        }
        self.succeed_with_json(caller, &self.ledger.state().claim.clone())
    }

    /// No cancel of a claimed message could be definite.
    pub(super) fn check_unclaimed(&self, pending: &[Parked]) -> Handled {
        let claim = &self.ledger.state().claim;
        if !claim.positions.is_empty()
            && pending.iter().any(|parked| claim.positions.contains(&parked.entry.position))
        {
            let cause = format!(
                "nothing was changed: it is being exported to {}; if that was interrupted, run `duemq export` again",
                claim.target
            );
            return Err(Refusal::new(result::BUSY, cause));
        }
        Ok(())
    }

    pub(super) fn hand_over(&mut self, pending: &[Parked]) -> Handled {
        if pending.iter().any(|parked| !self.ledger.state().claim.positions.contains(&parked.entry.position))
        {
            return Err(Refusal::new(
                result::ILLEGAL_OPERATION,
                "only what an export has claimed can be handed over",
            ));
        }
        self.cancel(pending, CloseReason::Exported);
        Ok(())
    }
}
