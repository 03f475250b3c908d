//! What a message's properties ask of the broker, and above all when it is due.

use std::time::Duration;

use duemq_model::properties::{
    self, CANCEL_ID, CANCEL_KEY, DELAY, DELAY_MILLIS, DELAY_SECONDS, DELIVER_MILLIS, DUE_MILLIS, EXPORTED_AS,
    PRODUCER_GROUP, REPLACE_KEY, TAGS, TIMERS, TRACES_OF_A_DELAY, TRANSACTION,
};
use duemq_model::units::Time;
use duemq_remoting::Refusal;
use duemq_remoting::codes::result;

/// As milliseconds since 1970 these are before September 2001, so the sender meant something else.
const TOO_SMALL_FOR_A_TIME: std::ops::Range<i64> = 1..1_000_000_000_000;

/// A message from another broker can have been due this far ahead of this broker's clock.
const CLOCK_DIFFERENCE_MAX: Duration = Duration::from_secs(10);

#[derive(Clone, Copy, Default)]
pub struct Wishes<'a> {
    pub tag: &'a str,
    level: Option<&'a str>,
    /// In the order of `TIMERS`.
    timers: [Option<&'a str>; TIMERS.len()],
    cancel_key: Option<&'a str>,
    replace_key: Option<&'a str>,
    cancel_id: Option<&'a str>,
    pub is_transaction: bool,
    /// A consumer received it after a delay and sends it on, so its level may be that of the first trip.
    was_delayed_before: bool,
    /// What the broker wrote on an earlier trip, unless the sender took it for a way to ask for a delay.
    earlier_due: Option<&'a str>,
    /// A property that looks like one of duemq's, and is none.
    unknown: Option<&'a str>,
    /// A property that asks for a cancel or a replacement, and has no value.
    blank: Option<&'a str>,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Timing {
    Now,
    /// Perhaps above the table.
    Level(i64),
    At(Time),
}

/// The pending messages that a send takes away.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Removal<'a> {
    /// All under this key. The send itself is not stored.
    CancelKey(&'a str),
    /// The message with this client's id, after its topic and a plus or alone. The send itself is not stored.
    CancelId(&'a str),
    /// All under this key. The send takes their place.
    Replace(&'a str),
}

pub fn illegal(cause: impl Into<String>) -> Refusal {
    Refusal::new(result::ILLEGAL_MESSAGE, cause)
}

impl<'a> Wishes<'a> {
    pub fn of(properties: &'a str) -> Wishes<'a> {
        let mut wishes = Wishes::default();
        let mut has_producer_group = false;
        for (name, value) in properties::pairs_with_blanks(properties) {
            match name {
                CANCEL_KEY | REPLACE_KEY | CANCEL_ID if value.trim().is_empty() => wishes.blank = Some(name),
                _ if value.is_empty() => {}
                TAGS => wishes.tag = value,
                DELAY => wishes.level = Some(value),
                TRANSACTION => wishes.is_transaction = value.eq_ignore_ascii_case("true"),
                PRODUCER_GROUP => has_producer_group = true,
                CANCEL_KEY => wishes.cancel_key = Some(value),
                REPLACE_KEY => wishes.replace_key = Some(value),
                CANCEL_ID => wishes.cancel_id = Some(value),
                _ if TRACES_OF_A_DELAY.contains(&name) => {
                    wishes.was_delayed_before = true;
                    if name == DUE_MILLIS {
                        wishes.earlier_due = Some(value);
                    }
                }
                EXPORTED_AS => {}
                _ if properties::has_own_prefix(name) => wishes.unknown = Some(name),
                _ => {
                    if let Some(slot) = TIMERS.iter().position(|timer| *timer == name) {
                        wishes.timers[slot] = Some(value);
                    }
                }
            }
        }
        // A committed message is delivered without its producer's group, and a new transaction sets that again.
        if wishes.was_delayed_before && !has_producer_group {
            wishes.is_transaction = false;
        }
        if wishes.was_delayed_before && wishes.timer().is_some() {
            wishes.level = None;
        }
        wishes
    }

    /// For a send to a consumer group's own topic, which is how a client retries a message by itself.
    pub fn for_group_topic(self, is_retry: bool) -> Wishes<'a> {
        // The message was accepted once, and to refuse its retry could lose it.
        Wishes { is_transaction: false, unknown: self.unknown.filter(|_| !is_retry), ..self }
    }

    /// For a send that a client makes to its group's dead letters. The level of the last retry is spent.
    pub fn without_leftover_level(self) -> Wishes<'a> {
        Wishes { level: self.level.filter(|_| !self.was_delayed_before), ..self }
    }

    pub fn without_delay(self) -> Wishes<'a> {
        Wishes { level: None, timers: Default::default(), ..self }
    }

    /// The name and value of the timer property that counts.
    fn timer(&self) -> Option<(&'static str, &'a str)> {
        TIMERS.into_iter().zip(self.timers).find_map(|(name, value)| Some((name, value?)))
    }

    /// The properties that decide its delay.
    pub fn delay_properties(&self) -> impl Iterator<Item = (&'static str, &'a str)> {
        self.level.map(|level| (DELAY, level)).into_iter().chain(self.timer())
    }

    /// Refuses what is half understood, as the message would otherwise be delivered like any other.
    pub fn check(&self) -> Result<(), Refusal> {
        let removals = [self.cancel_key, self.replace_key, self.cancel_id].iter().flatten().count();
        let key_with_a_space = self.cancel_key.or(self.replace_key).filter(|key| key.contains(' '));
        let cause = if let Some(name) = self.unknown {
            format!("{name:?} is no property of duemq's: did you mean {}?", nearest_property(name))
        } else if let Some(name) = self.blank {
            format!("the property {name} is empty")
        } else if removals > 1 {
            format!("a message has only one of {CANCEL_KEY}, {REPLACE_KEY} and {CANCEL_ID}")
        } else if removals > 0 && self.is_transaction {
            "a transaction cannot cancel or replace".into()
        } else if let Some(key) = key_with_a_space {
            format!("{key:?} is not one key: it holds a space")
        } else {
            return Ok(());
        };
        Err(illegal(cause))
    }

    pub fn removal(&self) -> Option<Removal<'a>> {
        self.cancel_key
            .map(Removal::CancelKey)
            .or(self.replace_key.map(Removal::Replace))
            .or(self.cancel_id.map(Removal::CancelId))
    }

    pub fn timing(&self, now: Time, longest: Duration) -> Result<Timing, Refusal> {
        let not_a_level =
            |text| illegal(format!("the property DELAY must be a level's number, not {text:?}"));
        let level = self.level.map_or(Ok(0), |text| text.parse().map_err(|_| not_a_level(text)))?;
        if level > 0 {
            return Ok(Timing::Level(level));
        }
        let Some((name, text)) = self.timer() else {
            return self.check_undelayed(now).map(|()| Timing::Now);
        };
        let number: i64 = text
            .parse()
            .map_err(|_| illegal(format!("the property {name} must be a whole number, not {text:?}")))?;
        let due = match name {
            DELAY_SECONDS => now.plus_millis(number.saturating_mul(1000)),
            DELAY_MILLIS => now.plus_millis(number),
            _ if TOO_SMALL_FOR_A_TIME.contains(&number) => {
                return Err(illegal(format!(
                    "the property {name} counts milliseconds since 1970, and {number} looks like seconds \
                     or a span: for a span, use {DELAY_MILLIS} or {DELAY_SECONDS}"
                )));
            }
            _ => Time::from_millis(number),
        };
        match self.cancel_id {
            // A marker's time only tells which send it means, even if that time has passed.
            Some(_) => Ok(Timing::At(due)),
            None => check_timer(name, due, now, longest).map(Timing::At),
        }
    }

    /// Refuses a message without a delay that was evidently meant to have one.
    fn check_undelayed(&self, now: Time) -> Result<(), Refusal> {
        let earlier_due = self.earlier_due.and_then(|text| text.parse().ok()).map(Time::from_millis);
        if self.replace_key.is_some() {
            Err(illegal(format!("a message with {REPLACE_KEY} needs a delay")))
        } else if earlier_due.is_some_and(|due| due > now + CLOCK_DIFFERENCE_MAX) {
            Err(illegal(format!(
                "{DUE_MILLIS} only tells when a message was due: to ask for a time, use {DELIVER_MILLIS}"
            )))
        } else {
            Ok(())
        }
    }
}

/// Of those that a sender may set. What follows the prefix is compared, as the timers have another.
fn nearest_property(name: &str) -> &'static str {
    const PREFIX_LEN: usize = "DUEMQ_".len();
    const COMPARED_CHARS: usize = 64;
    let rest: String = name.trim_start().chars().skip(PREFIX_LEN).take(COMPARED_CHARS).collect();
    let rest = rest.to_ascii_uppercase();
    let distance = |known: &&str| strsim::damerau_levenshtein(&known[PREFIX_LEN..], &rest);
    let known = [CANCEL_KEY, REPLACE_KEY, DELAY_MILLIS, DELAY_SECONDS, DELIVER_MILLIS];
    known.into_iter().min_by_key(distance).expect("there are some")
}

/// A time in the past means now.
pub fn check_timer(what: &str, due: Time, now: Time, longest: Duration) -> Result<Time, Refusal> {
    if due > now + longest {
        let (ahead, most) = (due.since(now).as_secs(), longest.as_secs());
        return Err(illegal(format!("{what} is {ahead} s ahead, and timerMaxDelaySec is {most}")));
    }
    Ok(due.max(now))
}

#[cfg(test)]
mod tests {
    use super::*;

    const NOW: Time = Time(1_800_000_000_000_500);

    fn timing(pairs: &[(&str, &str)]) -> Result<Timing, String> {
        let properties = properties::join(pairs.iter().copied()).unwrap();
        let wishes = Wishes::of(&properties);
        wishes
            .check()
            .and_then(|()| wishes.timing(NOW, Duration::from_secs(100)))
            .map_err(|refusal| refusal.cause)
    }

    #[test]
    fn a_level_comes_first_and_then_the_timers_in_rocketmqs_order() {
        let all = [
            ("DELAY", "2"),
            ("TIMER_DELAY_SEC", "100"),
            ("TIMER_DELAY_MS", "7"),
            ("TIMER_DELIVER_MS", "1800000000009"),
            ("__STARTDELIVERTIME", "1700000000000"),
        ];
        let [seconds, millis, at] =
            [NOW.plus_millis(100_000), NOW.plus_millis(7), Time::from_millis(1_800_000_000_009)]
                .map(Timing::At);
        let expected = [Timing::Level(2), seconds, millis, at, Timing::At(NOW), Timing::Now];
        assert_eq!(std::array::from_fn(|first| timing(&all[first..]).unwrap()), expected);
        assert_eq!(
            timing(&[("DELAY", "0"), ("TIMER_DELAY_MS", "-9223372036854775808")]),
            Ok(Timing::At(NOW))
        );
    }

    #[test]
    fn a_timer_outranks_the_level_of_a_message_that_was_delayed_before() {
        for trace in TRACES_OF_A_DELAY {
            let received = [("DELAY", "2"), (trace, "1")];
            assert_eq!(timing(&received), Ok(Timing::Level(2)));
            assert_eq!(
                timing(&[&received[..], &[("TIMER_DELAY_MS", "7")]].concat()),
                Ok(Timing::At(NOW.plus_millis(7)))
            );
        }
    }

    #[test]
    fn what_is_half_understood_is_refused_with_its_cause() {
        for (name, value, cause) in [
            ("TIMER_DELAY_MS", "1.5", "must be a whole number, not \"1.5\""),
            ("TIMER_DELAY_MS", "100001", "timerMaxDelaySec is 100"),
            ("TIMER_DELAY_SEC", "9223372036854775807", "timerMaxDelaySec is 100"),
            ("TIMER_DELIVER_MS", "1800000050", "looks like seconds"),
            ("TIMER_DELIVER_MS", "1800000", "for a span, use TIMER_DELAY_MS"),
            ("TIMER_DELIVER_MS", "1", "for a span"),
            ("__STARTDELIVERTIME", "315619200000", "for a span"),
            ("__STARTDELIVERTIME", "1800000000000000", "timerMaxDelaySec is 100"),
            ("DUEMQ_REPLACE_KEY", "k", "needs a delay"),
            ("DUEMQ_CANCEL_KEY", "", "is empty"),
            ("TIMER_DEL_UNIQKEY", " ", "is empty"),
            ("DUEMQ_DELAY_MS", "1000", "did you mean TIMER_DELAY_MS?"),
            ("DUEMQ_DUE", "1000", "did you mean TIMER_"),
            ("DUEMQ_DUE_MS", "1800000060000", "use TIMER_DELIVER_MS"),
            ("DUEMQ_CANCLE_KEY", "k", "did you mean DUEMQ_CANCEL_KEY?"),
            ("duemq-replace-key", "k", "did you mean DUEMQ_REPLACE_KEY?"),
            (" DUEMQ_CANCEL_KEY", "k", "did you mean DUEMQ_CANCEL_KEY?"),
        ] {
            let refusal = timing(&[(name, value)]).unwrap_err();
            assert!(refusal.contains(name) && refusal.contains(cause), "{refusal}");
        }
    }
}
