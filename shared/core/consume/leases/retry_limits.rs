//! The limits of retries that POP consumers have of their own.
//!
//! The Java push consumer makes no dead letters. It acknowledges a message unseen if its count of retries is
//! above the consumer's limit. At the limit, it acknowledges a failed message that was born over four hours
//! ago, as a delayed one may well be. The broker cannot tell either from a success. So it asks each such
//! consumer for its limit, never shows it a count that would lose the message, and makes the dead letter
//! itself.

use std::collections::BTreeMap;
use std::time::Duration;

use duemq_model::units::Monotonic;

use crate::consume::Relays;
use crate::context::Context;
use crate::reply::{Push, RelayedRequest, RelayedResponse};
use crate::session::SessionId;

/// The limit of a consumer that has chosen none.
const DEFAULT_LIMIT: u32 = 16;
/// An hour less than the consumer takes for old, which leaves room for its clock and for its work.
const OLD_AGE_MILLIS: i64 = 3 * 3_600_000;
/// A consumer that has not answered is asked again after this long.
const ASKING_INTERVAL: Duration = Duration::from_secs(10);
/// Further consumers are not asked, and their limits stay unknown.
const MAX_CONSUMERS: usize = 65_536;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum RetryLimit {
    /// The consumer drops nothing.
    Absent,
    Unknown,
    Default,
    Chosen(u32),
}

impl RetryLimit {
    /// A consumer's own choice overrides its group's setting, as it does in a send-back.
    pub fn chosen(self) -> Option<u32> {
        match self {
            RetryLimit::Chosen(limit) => Some(limit),
            _ => None,
        }
    }

    pub fn is_of_push_consumer(self) -> bool {
        matches!(self, RetryLimit::Default | RetryLimit::Chosen(_))
    }

    /// The count that is nearest to `retries` and does not make the consumer drop the message.
    pub fn harmless_count(self, retries: u32, age_millis: i64) -> i32 {
        let limit = match self {
            RetryLimit::Absent => return retries.try_into().unwrap_or(i32::MAX),
            RetryLimit::Unknown => 0,
            RetryLimit::Default => DEFAULT_LIMIT,
            RetryLimit::Chosen(limit) => limit,
        };
        retries.min(limit.saturating_sub((age_millis >= OLD_AGE_MILLIS).into())).cast_signed()
    }
}

enum Knowledge {
    Asked { id: i32, at: Monotonic },
    Known(RetryLimit),
}

#[derive(Default)]
pub struct RetryLimits {
    by_session: BTreeMap<SessionId, BTreeMap<String, Knowledge>>,
    count: usize,
}

impl RetryLimits {
    pub fn of(&self, session: SessionId, group: &str) -> RetryLimit {
        match self.by_session.get(&session).and_then(|groups| groups.get(group)) {
            Some(Knowledge::Known(limit)) => *limit,
            _ => RetryLimit::Unknown,
        }
    }

    /// Asks the consumer for its settings, unless they are known or have just been asked for.
    pub fn ask(
        &mut self,
        context: &Context,
        relays: &mut Relays,
        session: SessionId,
        group: &str,
        client_id: &str,
    ) {
        match self.by_session.get(&session).and_then(|groups| groups.get(group)) {
            Some(Knowledge::Known(_)) => return,
            Some(Knowledge::Asked { at, .. }) if context.monotonic - *at < ASKING_INTERVAL => return,
            None if self.count >= MAX_CONSUMERS => return,
            _ => {}
        }
        let id = relays.unused_id();
        let request = RelayedRequest::ConsumerStatus { group, client_id, with_stacks: false };
        if context.push(session, Push::Relayed { id, request }) {
            let asked = Knowledge::Asked { id, at: context.monotonic };
            let earlier = self.by_session.entry(session).or_default().insert(group.into(), asked);
            self.count += usize::from(earlier.is_none());
        }
    }

    /// Takes any response of a client. One that names no limit is from no push consumer.
    pub fn receive(&mut self, session: SessionId, response_id: i32, response: &RelayedResponse) {
        let mut groups = self.by_session.get_mut(&session).into_iter().flat_map(BTreeMap::values_mut);
        if let Some(asked) =
            groups.find(|known| matches!(known, Knowledge::Asked { id, .. } if *id == response_id))
        {
            *asked = Knowledge::Known(match response.max_retries {
                None => RetryLimit::Absent,
                Some(limit) => u32::try_from(limit).map_or(RetryLimit::Default, RetryLimit::Chosen),
            });
        }
    }

    /// For a consumer that leaves its group. The next one on its connection may have other settings.
    pub fn forget(&mut self, session: SessionId, group: &str) {
        let removed = self.by_session.get_mut(&session).and_then(|groups| groups.remove(group));
        self.count -= usize::from(removed.is_some());
    }

    pub fn forget_session(&mut self, session: SessionId) {
        self.count -= self.by_session.remove(&session).map_or(0, |groups| groups.len());
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_consumer_is_never_shown_a_count_at_which_it_drops_the_message() {
        let old = 4 * 3_600_000;
        assert_eq!(RetryLimit::Default.harmless_count(16, 0), 16);
        assert_eq!(RetryLimit::Default.harmless_count(17, 0), 16);
        assert_eq!(RetryLimit::Default.harmless_count(16, old), 15);
        assert_eq!(RetryLimit::Chosen(2).harmless_count(2, old), 1);
        assert_eq!(RetryLimit::Unknown.harmless_count(3, 0), 0);
        assert_eq!(RetryLimit::Absent.harmless_count(40, old), 40);
    }
}
