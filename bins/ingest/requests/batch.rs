//! A send of several messages. All are stored, in one queue and one step, or none is.

use duemq::limits;
use duemq::process::Counter;
use duemq::wire::names::group_of;
use duemq::wire::{Refusal, batch, properties};

use super::send::Send;
use super::timing::{Wishes, illegal};
use crate::broker::Broker;
use crate::resends::Receipt;

impl Broker {
    pub(super) fn store_batch(&mut self, whole: &Send) -> Result<Vec<Receipt>, Refusal> {
        let entries =
            batch::entries(whole.body).take(limits::MESSAGES_PER_BATCH + 1).collect::<Option<Vec<_>>>();
        let entries =
            entries.ok_or_else(|| illegal("the batch is cut short, or has properties that are not UTF-8"))?;
        if !(1..=limits::MESSAGES_PER_BATCH).contains(&entries.len())
            || entries.len() * whole.properties.len() > limits::FRAME
        {
            return Err(illegal(format!(
                "a batch has 1 to {} messages, which share up to 16 MiB of copies of its properties",
                limits::MESSAGES_PER_BATCH
            )));
        }
        // The batch's own properties, a delay among them, count for each message that does not say otherwise.
        let inherit = |own: &str| {
            let inherited =
                properties::pairs(whole.properties).filter(|(name, _)| properties::get(own, name).is_none());
            properties::rejoin(properties::pairs(own).chain(inherited))
        };
        let properties: Vec<_> = entries.iter().map(|entry| inherit(entry.properties)).collect();
        let mut sends = Vec::new();
        for (entry, properties) in entries.iter().zip(&properties) {
            let mut send = *whole;
            (send.flag, send.body, send.properties, send.wishes) =
                (entry.flag, entry.body, properties, Wishes::of(properties, false));
            self.check_size(&send)?;
            if send.wishes.key_to_clear()?.is_some()
                || send.wishes.is_transaction
                || group_of(send.topic).is_some()
            {
                return Err(illegal(
                    "a batch cannot cancel, replace, be a transaction or go to a group's own topic",
                ));
            }
            sends.push((send, self.timing_of(&send)?));
        }
        if let Some(receipts) = sends.iter().map(|(send, _)| self.first_result(send)).collect() {
            self.pulse.counters.add(Counter::Resends, 1);
            return Ok(receipts);
        }
        let queue = self.admit(whole)?;
        self.ledger.make_room(sends.iter().map(|(send, _)| send.record_len()).sum());
        Ok(sends.iter().map(|(send, timing)| self.append_sent(send, queue, *timing)).collect())
    }
}
