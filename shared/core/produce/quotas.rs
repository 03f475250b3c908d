//! Refuses the sends that would give a topic more than its quotas, or more than its share of a disk that is filling.
//!
//! Only what a producer adds is judged. Cancels, moves, repeats, retries and dead letters never come here.

use std::time::Duration;

use duemq_model::disk::is_over_share;
use duemq_model::state::{Account, Amount};
use duemq_model::units::{Monotonic, TopicId};
use rustc_hash::FxHashMap;

use crate::context::{Context, Handled};
use crate::error::{Error, IllegalMessage, Quota};

const NANOS_PER_MICRO: i64 = 1000;
const NANOS_PER_SECOND: i64 = 1_000_000_000;

/// What one send would add to its topic.
#[derive(Default)]
pub struct Addition {
    pub messages: u64,
    /// Those of them that would wait in a lane.
    pub parked: u64,
    pub bytes: u64,
    pub longest_delay: Duration,
    /// The pending messages whose places they would take.
    pub replaced: Amount,
}

/// Counts the sends of the topics that have a quota for them.
#[derive(Default)]
pub struct SendRates {
    /// When a topic's sends so far would have been made at exactly its rate, in nanoseconds since boot.
    /// A topic may be up to a second ahead of that. The key has the rate, so that a new quota starts afresh.
    caught_up_at: FxHashMap<(TopicId, u64), i64>,
}

impl SendRates {
    /// Says whether the rate allows so many more sends now, and counts them if so.
    fn allow(&mut self, topic: TopicId, sends: u64, per_second: u64, now: Monotonic) -> bool {
        let now = now.0 * NANOS_PER_MICRO;
        let caught_up_at = self.caught_up_at.entry((topic, per_second)).or_insert(now);
        let after = now.max(*caught_up_at) + (sends * NANOS_PER_SECOND as u64 / per_second) as i64;
        // A batch of more than a second's sends passes once the topic has caught up.
        let is_allowed = after - now <= NANOS_PER_SECOND || *caught_up_at <= now;
        if is_allowed {
            *caught_up_at = after;
        }
        is_allowed
    }

    pub fn forget_idle(&mut self, now: Monotonic) {
        self.caught_up_at.retain(|_, caught_up_at| *caught_up_at > now.0 * NANOS_PER_MICRO);
    }
}

/// `topic` is the id that the topic has, or would get with this send. Nothing is counted unless all checks pass.
pub fn check(
    context: &Context,
    rates: &mut SendRates,
    name: &str,
    topic: TopicId,
    addition: &Addition,
) -> Handled {
    let state = context.state();
    let quotas = state.policy(topic).quotas(context.live.quotas);
    let over = |quota| Error::OverQuota { topic: name.into(), quota, has_cancelled: false };

    let delay_ms = addition.longest_delay.as_millis() as u64;
    if let Some(max_ms) = quotas.max_delay_ms.filter(|&max_ms| delay_ms > max_ms) {
        return Err(IllegalMessage::DelayOverQuota { topic: name.into(), delay_ms, max_ms }.into());
    }
    if let Some(accounts) = &state.accounts {
        let blank = Account::default();
        let account = accounts.get(topic).unwrap_or(&blank);
        let pending = account.holdings.parked().messages();
        let more_pending = addition.parked.saturating_sub(addition.replaced.messages());
        if let Some(max) = quotas.max_pending.filter(|&max| more_pending > 0 && pending + more_pending > max)
        {
            return Err(over(Quota::Pending { pending, max }));
        }
        let held = account.held_bytes();
        let more_bytes = addition.bytes.saturating_sub(addition.replaced.bytes());
        if let Some(max) = quotas.max_bytes.filter(|&max| more_bytes > 0 && held + more_bytes > max) {
            return Err(over(Quota::Bytes { held, sent: more_bytes, max }));
        }
        check_share(context, name, account, addition)?;
    }
    match quotas.max_sends_per_second {
        Some(max) if !rates.allow(topic, addition.messages, max, context.monotonic) => {
            Err(over(Quota::SendsPerSecond { max }))
        }
        _ => Ok(()),
    }
}

fn check_share(context: &Context, name: &str, account: &Account, addition: &Addition) -> Handled {
    let spare = context.journal.spare_bytes();
    if is_over_share(account.footprint() + addition.bytes, spare) {
        return Err(Error::OverShare { topic: name.into(), held: account.held_bytes(), spare });
    }
    Ok(())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_topic_gets_its_rate_and_one_second_of_it_at_once() {
        for per_second in [1, 70, 50_000] {
            let mut rates = SendRates::default();
            let mut allowed_at = |millis: i64| {
                let attempts = std::iter::repeat_with(|| {
                    rates.allow(TopicId(1), 1, per_second, Monotonic(millis * 1000))
                });
                attempts.take_while(|&is_allowed| is_allowed).count() as u64
            };
            assert_eq!(allowed_at(0), per_second);
            assert_eq!((1..=10_000).map(&mut allowed_at).sum::<u64>(), 10 * per_second);
            assert_eq!(allowed_at(60_000), per_second);
        }
    }

    #[test]
    fn a_batch_above_the_rate_passes_and_is_paid_for_afterwards() {
        let mut rates = SendRates::default();
        let mut allows =
            |sends, seconds: i64| rates.allow(TopicId(1), sends, 10, Monotonic(seconds * 1_000_000));
        assert_eq!([allows(50, 0), allows(1, 3), allows(50, 4), allows(50, 5)], [true, false, false, true]);
        assert!(rates.allow(TopicId(1), 1, 11, Monotonic(5_000_000)), "a new quota forgives that");
    }
}
