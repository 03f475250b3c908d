//! A send of several messages, cancels among them. All take effect, in order and in one step, or none does.

use duemq_model::limits;
use duemq_model::names::group_of;
use duemq_model::properties::{self, KEYS};
use duemq_remoting::Refusal;
use duemq_remoting::batch::{self, BatchEntry};
use duemq_remoting::codes::result;
use rustc_hash::FxHashMap;

use super::send::Send;
use super::timing::{Wishes, illegal};

/// The messages in a batch's body, each with its own properties and those that it inherits.
pub(super) struct Batch<'a> {
    whole: Send<'a>,
    entries: Vec<(BatchEntry<'a>, String)>,
}

impl<'a> Batch<'a> {
    pub fn of(whole: &Send<'a>) -> Result<Batch<'a>, Refusal> {
        let entries =
            batch::entries(whole.body).take(limits::MESSAGES_PER_BATCH + 1).collect::<Option<Vec<_>>>();
        let entries =
            entries.ok_or_else(|| illegal("the batch is cut short, or has properties that are not UTF-8"))?;
        if !(1..=limits::MESSAGES_PER_BATCH).contains(&entries.len())
            || entries.len() * whole.properties.len() > limits::FRAME
        {
            let cause = format!(
                "a batch has 1 to {} messages, which share up to 16 MiB of copies of its properties",
                limits::MESSAGES_PER_BATCH
            );
            return Err(if entries.is_empty() {
                illegal(cause)
            } else {
                Refusal::new(result::OVER_LIMIT, cause)
            });
        }
        if group_of(whole.topic).is_some() {
            return Err(illegal("a batch cannot go to a group's own topic"));
        }
        if whole.wishes.removal().is_some() {
            return Err(illegal("a cancel or replacement belongs on a message, not on its batch"));
        }
        // Java's automatic batch has the keys of all its messages, which must not pass to those that have none.
        let has_keyed_messages =
            entries.iter().any(|entry| properties::get(entry.properties, KEYS).is_some());
        let shared = properties::pairs_with_blanks(whole.properties);
        let mut inheritance =
            Inheritance::new(shared.filter(|(name, _)| *name != KEYS || !has_keyed_messages));
        let entries = entries.into_iter().map(|entry| {
            let properties = inheritance.add_to(entry.properties);
            let len = properties.len();
            if len > limits::PROPERTIES {
                let limit = limits::PROPERTIES;
                return Err(illegal(format!("the properties have {len} bytes, and the limit is {limit}")));
            }
            Ok((entry, properties))
        });
        Ok(Batch { whole: *whole, entries: entries.collect::<Result<_, _>>()? })
    }

    pub fn messages(&self) -> Result<Vec<Send<'_>>, Refusal> {
        let messages = self.entries.iter().map(|(entry, properties)| {
            let mut message = self.whole;
            message.flag = entry.flag;
            message.body = entry.body;
            message.properties = properties;
            message.wishes = Wishes::of(properties);
            if message.wishes.is_transaction {
                return Err(illegal("a batch cannot hold a transaction"));
            }
            message.wishes.check().map(|()| message)
        });
        messages.collect()
    }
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
