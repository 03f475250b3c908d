//! A send of several messages, cancels among them. All take effect, in order and in one step, or none does.

use duemq_model::limits;
use duemq_model::names::group_of;
use duemq_model::properties::{self, KEYS};
use rustc_hash::FxHashMap;

use super::message::IncomingMessage;
use crate::command::{BatchEntry, SendRequest};
use crate::error::{Error, IllegalMessage, Limit};

/// Checks a batch as a whole, and gives each of its entries its own properties and those that it inherits.
pub fn full_properties(batch: &IncomingMessage, entries: &[BatchEntry]) -> Result<Vec<String>, Error> {
    let shared = batch.request.properties;
    if entries.is_empty() {
        return Err(IllegalMessage::EmptyBatch.into());
    }
    if entries.len() > limits::MESSAGES_PER_BATCH || entries.len() * shared.len() > limits::FRAME {
        return Err(Limit::Batch.into());
    }
    if group_of(batch.request.topic).is_some() {
        return Err(IllegalMessage::BatchToGroupTopic.into());
    }
    if batch.options.removal().is_some() || batch.options.send_once_key.is_some() {
        return Err(IllegalMessage::RemovalOnBatch.into());
    }
    // Java's automatic batch has the keys of all its messages, which must not pass to those that have none.
    let has_keyed_messages = entries.iter().any(|entry| properties::get(entry.properties, KEYS).is_some());
    let inherited =
        properties::pairs_with_blanks(shared).filter(|(name, _)| *name != KEYS || !has_keyed_messages);
    let mut inheritance = Inheritance::new(inherited);
    let complete = |entry: &BatchEntry| {
        let properties = inheritance.add_to(entry.properties);
        match properties.len() {
            len if len > limits::PROPERTIES => Err(IllegalMessage::PropertiesTooLarge { len }.into()),
            _ => Ok(properties),
        }
    };
    entries.iter().map(complete).collect()
}

/// The messages of a batch, unless any is not understood. `full_properties` has one item for each entry.
pub fn messages<'a>(
    batch: &IncomingMessage<'a>,
    entries: &[BatchEntry<'a>],
    full_properties: &'a [String],
) -> Result<Vec<IncomingMessage<'a>>, Error> {
    let message = |(entry, properties): (&BatchEntry<'a>, &'a String)| {
        let request = SendRequest { flag: entry.flag, properties, body: entry.body, ..batch.request };
        let message = IncomingMessage::new(request, batch.born_host);
        if message.options.is_transaction {
            return Err(IllegalMessage::TransactionInBatch.into());
        }
        if message.options.send_once_query.is_some() {
            return Err(IllegalMessage::MisplacedSendOnceQuery.into());
        }
        message.options.check()?;
        Ok(message)
    };
    entries.iter().zip(full_properties).map(message).collect()
}

/// The batch's own properties, a delay among them. They count for each message that does not say otherwise.
struct Inheritance<'a> {
    /// One pair for each name, in the order in which the names first came.
    pairs: Vec<(&'a str, &'a str)>,
    slots: FxHashMap<&'a str, usize>,
    /// By slot, for the message at hand.
    is_overridden: Vec<bool>,
}

impl<'a> Inheritance<'a> {
    fn new(shared: impl Iterator<Item = (&'a str, &'a str)>) -> Inheritance<'a> {
        let mut pairs = Vec::new();
        let mut slots = FxHashMap::default();
        for (name, value) in shared {
            let slot = *slots.entry(name).or_insert(pairs.len());
            if slot == pairs.len() {
                pairs.push((name, value));
            } else if !value.is_empty() {
                pairs[slot].1 = value;
            }
        }
        Inheritance { is_overridden: vec![false; pairs.len()], pairs, slots }
    }

    fn add_to(&mut self, own: &str) -> String {
        self.is_overridden.fill(false);
        let mut all = own.to_string();
        for (name, _) in properties::pairs(own) {
            if let Some(&slot) = self.slots.get(name) {
                self.is_overridden[slot] = true;
            }
        }
        let inherited =
            self.pairs.iter().zip(&self.is_overridden).filter(|(_, is_overridden)| !**is_overridden);
        properties::extend(&mut all, inherited.map(|(pair, _)| *pair));
        all
    }
}

#[cfg(test)]
mod tests {
    use std::collections::BTreeMap;

    use super::*;

    #[test]
    fn a_message_has_its_own_properties_and_else_the_batchs() {
        let mut random = fastrand::Rng::with_seed(15);
        let mut some_properties = || {
            let len = random.usize(..24);
            (0..len).map(|_| random.choice(['a', 'b', 'c', '\u{1}', '\u{2}']).unwrap()).collect::<String>()
        };
        for _ in 0..2000 {
            let shared = some_properties();
            let mut inheritance = Inheritance::new(properties::pairs_with_blanks(&shared));
            for own in [some_properties(), some_properties()] {
                let expected = BTreeMap::from_iter(properties::pairs(&shared).chain(properties::pairs(&own)));
                let all = inheritance.add_to(&own);
                assert_eq!(BTreeMap::from_iter(properties::pairs(&all)), expected, "{shared:?} and {own:?}");
            }
        }
    }
}
