//! What a message's properties ask of the broker, and above all when it is due.

use std::time::Duration;

use duemq::units::Time;
use duemq::wire::Refusal;
use duemq::wire::codes::result;
use duemq::wire::properties::{
    self, CANCEL_KEY, DELAY, DELAY_MILLIS, DELAY_SECONDS, REPLACE_KEY, TAGS, TIMERS, TRANSACTION,
};

/// As milliseconds these are in the early 1970s. As seconds they run from 2001 to 5138.
const LIKE_SECONDS: std::ops::Range<i64> = 1_000_000_000..100_000_000_000;

#[derive(Clone, Copy, Default)]
pub struct Wishes<'a> {
    pub tag: &'a str,
    level: Option<&'a str>,
    /// In the order of `TIMERS`.
    timers: [Option<&'a str>; TIMERS.len()],
    pub cancel_key: Option<&'a str>,
    pub replace_key: Option<&'a str>,
    pub is_transaction: bool,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Timing {
    Now,
    /// Perhaps above the table.
    Level(i64),
    At(Time),
}

pub fn illegal(cause: impl Into<String>) -> Refusal {
    Refusal::new(result::ILLEGAL_MESSAGE, cause)
}

impl<'a> Wishes<'a> {
    /// A retry or a dead letter has the properties of its original, of which only the level counts.
    pub fn of(properties: &'a str, is_copy: bool) -> Wishes<'a> {
        let mut wishes = Wishes::default();
        for (name, value) in properties::pairs(properties) {
            match name {
                TAGS => wishes.tag = value,
                DELAY => wishes.level = Some(value),
                _ if is_copy => {}
                TRANSACTION => wishes.is_transaction = value.eq_ignore_ascii_case("true"),
                CANCEL_KEY => wishes.cancel_key = Some(value),
                REPLACE_KEY => wishes.replace_key = Some(value),
                _ => TIMERS
                    .iter()
                    .position(|timer| *timer == name)
                    .into_iter()
                    .for_each(|slot| wishes.timers[slot] = Some(value)),
            }
        }
        wishes
    }

    /// The key whose pending messages are to go.
    pub fn key_to_clear(&self) -> Result<Option<&'a str>, Refusal> {
        match (self.cancel_key, self.replace_key) {
            (Some(_), Some(_)) => {
                Err(illegal(format!("a message has {CANCEL_KEY} or {REPLACE_KEY}, not both")))
            }
            (Some(_), _) | (_, Some(_)) if self.is_transaction => {
                Err(illegal("a transaction cannot cancel or replace"))
            }
            (Some(key), _) | (_, Some(key)) if key.contains(' ') => {
                Err(illegal(format!("{key:?} is not one key: it holds a space")))
            }
            (cancel, replace) => Ok(cancel.or(replace)),
        }
    }

    pub fn timing(&self, now: Time, longest: Duration) -> Result<Timing, Refusal> {
        let not_a_level =
            |text| illegal(format!("the property DELAY must be a level's number, not {text:?}"));
        let level = self.level.map_or(Ok(0), |text| text.parse().map_err(|_| not_a_level(text)))?;
        if level > 0 {
            return Ok(Timing::Level(level));
        }
        let Some((name, text)) =
            TIMERS.into_iter().zip(self.timers).find_map(|(name, text)| Some((name, text?)))
        else {
            return match self.replace_key {
                Some(_) => Err(illegal(format!("a message with {REPLACE_KEY} needs a delay"))),
                None => Ok(Timing::Now),
            };
        };
        let number: i64 = text
            .parse()
            .map_err(|_| illegal(format!("the property {name} must be a whole number, not {text:?}")))?;
        let due = match name {
            DELAY_SECONDS => now.plus_millis(number.saturating_mul(1000)),
            DELAY_MILLIS => now.plus_millis(number),
            _ if LIKE_SECONDS.contains(&number) => {
                return Err(illegal(format!(
                    "the property {name} counts milliseconds since 1970, and {number} looks like seconds"
                )));
            }
            _ => Time::from_millis(number),
        };
        check_timer(name, due, now, longest).map(Timing::At)
    }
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
        Wishes::of(&properties, false).timing(NOW, Duration::from_secs(100)).map_err(|refusal| refusal.cause)
    }

    #[test]
    fn a_level_comes_first_and_then_the_timers_in_rocketmqs_order() {
        let all = [
            ("DELAY", "2"),
            ("TIMER_DELAY_SEC", "100"),
            ("TIMER_DELAY_MS", "7"),
            ("TIMER_DELIVER_MS", "1800000000009"),
            ("__STARTDELIVERTIME", "5"),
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
    fn a_bad_time_is_refused_with_its_cause() {
        for (name, value, cause) in [
            ("TIMER_DELAY_MS", "1.5", "must be a whole number, not \"1.5\""),
            ("TIMER_DELAY_MS", "100001", "timerMaxDelaySec is 100"),
            ("TIMER_DELAY_SEC", "9223372036854775807", "timerMaxDelaySec is 100"),
            ("TIMER_DELIVER_MS", "1800000050", "looks like seconds"),
            ("__STARTDELIVERTIME", "1800000000000000", "timerMaxDelaySec is 100"),
            ("DUEMQ_REPLACE_KEY", "k", "needs a delay"),
        ] {
            let refusal = timing(&[(name, value)]).unwrap_err();
            assert!(refusal.contains(name) && refusal.contains(cause), "{refusal}");
        }
    }
}
