//! Batches with requests about a key, in a topic of several brokers.
//!
//! No one broker can take such a batch, so it is carried out in rounds. A round has as many of the next
//! messages as can go side by side: each keyed one by itself, and the plain ones as a batch.

use std::collections::HashSet;

use duemq_model::properties::ordering_keys;
use duemq_model::units::KIB;
use duemq_remoting::gateway::SendReceipt;
use futures_util::future::{OptionFuture, join, join_all};

use super::keyed::is_verdict;
use super::{Gateway, Stored};
use crate::call::Call;
use crate::message::IncomingMessage;
use crate::refusal::Refusal;

const MESSAGES_PER_ROUND: usize = 256;
/// A larger message has a round of its own.
const BYTES_PER_ROUND: usize = 256 * KIB as usize;

impl Gateway {
    /// Gives a receipt for each message. As on one broker, a cancel or a move that takes nothing fails the
    /// batch only if nothing else in it has taken effect.
    pub(super) async fn store_in_parts(
        &self,
        call: &Call,
        messages: &[IncomingMessage],
    ) -> Result<Vec<Stored>, Refusal> {
        let mut stored = Vec::with_capacity(messages.len());
        let mut verdicts = Vec::new();
        let mut failure = None;
        let mut rest = messages;
        while !rest.is_empty() && failure.is_none() {
            let (round, later) = rest.split_at(round_len(rest));
            rest = later;
            for (message, outcome) in round.iter().zip(self.store_round(call, round).await) {
                match outcome {
                    Ok(one) => stored.push(one),
                    Err(verdict) if !message.is_for_delivery() && is_verdict(&verdict) => {
                        verdicts.push(verdict);
                        let broker = self.upstream.home_name().into();
                        stored.push(Stored { broker, receipts: vec![SendReceipt::NotCancelled] });
                    }
                    Err(refusal) => failure = failure.or(Some(refusal)),
                }
            }
        }

        let done = stored.len() - verdicts.len();
        match failure {
            Some(refusal) if done == 0 => return Err(refusal),
            Some(refusal) => {
                let cause =
                    format!("only {done} of the batch's messages have taken effect: {}", refusal.cause);
                return Err(Refusal { cause, ..refusal });
            }
            None if done == 0 => return Err(verdicts.swap_remove(0)),
            None => {}
        }
        for Refusal { cause, .. } in verdicts {
            self.reporter
                .warn("cancels that failed in batches", format_args!("a cancel in a batch failed: {cause}"));
        }
        Ok(stored)
    }

    /// Gives an outcome for each message, in their order.
    async fn store_round(&self, call: &Call, round: &[IncomingMessage]) -> Vec<Result<Stored, Refusal>> {
        let mut plain = Vec::new();
        let mut keyed = Vec::new();
        for message in round {
            match message.is_keyed() {
                true => keyed.push(self.store_part(call, std::slice::from_ref(message))),
                false => plain.push(message.clone()),
            }
        }
        let together = OptionFuture::from((!plain.is_empty()).then(|| self.store_part(call, &plain)));
        let (keyed, together) = join(join_all(keyed), together).await;

        let mut keyed = keyed.into_iter();
        let mut plain = (0..plain.len()).filter_map(|place| {
            let one = |all: &Stored| Stored {
                broker: all.broker.clone(),
                receipts: vec![all.receipts[place].clone()],
            };
            Some(together.as_ref()?.as_ref().map(one).map_err(Refusal::clone))
        });
        round
            .iter()
            .filter_map(|message| if message.is_keyed() { keyed.next() } else { plain.next() })
            .collect()
    }

    /// `part` is one keyed message, or plain ones.
    async fn store_part(&self, call: &Call, part: &[IncomingMessage]) -> Result<Stored, Refusal> {
        match &call.hand_over {
            Some(hand_over) => self.store_handed_over(call, hand_over, part).await,
            None => self.store(call, part).await,
        }
    }
}

/// How many of these messages, from the first on, can go side by side. Plain ones keep their order anyway.
fn round_len(messages: &[IncomingMessage]) -> usize {
    let mut keys_of_all = HashSet::new();
    let mut keys_of_keyed = HashSet::new();
    let mut bytes = 0;
    for (place, message) in messages.iter().enumerate() {
        let keys = || ordering_keys(&message.properties);
        let taken = if message.is_keyed() { &keys_of_all } else { &keys_of_keyed };
        bytes += message.properties.len() + message.body.len();
        let is_full = place == MESSAGES_PER_ROUND || (place > 0 && bytes > BYTES_PER_ROUND);
        if is_full || keys().any(|key| taken.contains(key)) {
            return place;
        }
        keys_of_all.extend(keys());
        if message.is_keyed() {
            keys_of_keyed.extend(keys());
        }
    }
    messages.len()
}
