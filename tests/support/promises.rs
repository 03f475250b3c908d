//! Checks the broker's promises against the clients' own records.

use std::collections::HashMap;
use std::time::Duration;

use duemq_host::config::{Config, Flush};
use duemq_model::admin::CancelVerdict;
use duemq_model::lane::Lane;
use duemq_model::units::{Position, Time};
use duemq_remoting::message::Received;

pub struct Sent {
    pub producer: u64,
    pub number: u64,
    pub level: u8,
    /// For a timer, whose level is 0.
    pub delay: Option<Duration>,
    pub queue: u16,
    pub size: usize,
    pub first_sent: Time,
    pub answered: Time,
    /// Each that got no answer may have been stored too.
    pub attempts: i32,
}

impl Sent {
    pub fn key(&self) -> String {
        format!("{}-{}", self.producer, self.number)
    }

    pub fn body(&self) -> Vec<u8> {
        self.key().bytes().cycle().take(self.size + 1).collect()
    }
}

pub struct Seen {
    key: String,
    attempt: i32,
    queue: u16,
    offset: u64,
    position: Position,
    body_crc: u32,
    stored_millis: i64,
    due_millis: Option<i64>,
    arrived: Time,
}

impl Seen {
    fn send(&self) -> (&str, i32) {
        (&self.key, self.attempt)
    }

    pub fn new(message: &Received, arrived: Time) -> Seen {
        Seen {
            key: message.property("UNIQ_KEY").unwrap().into(),
            attempt: message.flag,
            queue: message.queue,
            offset: message.offset,
            position: message.position,
            body_crc: crc32fast::hash(&message.body),
            stored_millis: message.store_millis,
            due_millis: message.due_millis(),
            arrived,
        }
    }
}

/// The answers to what was done to a message after it was sent.
#[derive(Default)]
pub struct Meddled {
    /// With the time that it was to be due at.
    pub rescheduled: Option<(Time, CancelVerdict)>,
    pub cancelled: Option<CancelVerdict>,
}

pub struct History {
    /// Each producer's in order. All were acknowledged in the end.
    pub sent: Vec<Sent>,
    /// What a consumer got while the faults went on.
    pub seen: Vec<Seen>,
    /// What the queues held afterwards.
    pub stored: Vec<Seen>,
    pub power_cuts: Vec<Time>,
    /// By key.
    pub meddled: HashMap<String, Meddled>,
    /// How far the brokers' times may be apart.
    pub clock_error: Duration,
}

impl History {
    pub fn check(&self, config: &Config) {
        let mut by_send = HashMap::new();
        // By key, the earliest attempt first.
        let mut stored = HashMap::<&str, Vec<&Seen>>::new();
        for message in &self.stored {
            assert!(by_send.insert(message.send(), message).is_none(), "{} was released twice", message.key);
            let copies = stored.entry(&message.key).or_default();
            copies.insert(copies.partition_point(|copy| copy.attempt < message.attempt), message);
        }
        let arrivals: HashMap<_, _> = self.seen.iter().map(|seen| (seen.send(), seen)).collect();
        assert_eq!(arrivals.len(), self.seen.len(), "a message arrived twice");
        for seen in &self.seen {
            let place = |message: &Seen| (message.queue, message.offset, message.position);
            assert_eq!(
                by_send.get(&seen.send()).copied().map(place),
                Some(place(seen)),
                "{} moved after it arrived",
                seen.key
            );
        }
        let (mut lost, mut longest_loss, mut last_offsets) = (0, Duration::ZERO, HashMap::new());
        let (mut cancelled, mut too_late) = (0, 0);
        for (slot, sent) in self.sent.iter().enumerate() {
            let key = sent.key();
            let meddled = self.meddled.get(&key);
            let (rescheduled, cancel) =
                (meddled.and_then(|m| m.rescheduled), meddled.and_then(|m| m.cancelled));
            if matches!(cancel, Some(CancelVerdict::Done | CancelVerdict::AlreadyCancelled)) {
                assert!(!stored.contains_key(key.as_str()), "{key} was cancelled and arrived");
                cancelled += 1;
                continue;
            }
            for verdict in cancel.into_iter().chain(rescheduled.map(|(_, verdict)| verdict)) {
                assert_eq!(
                    verdict != CancelVerdict::Unknown,
                    stored.contains_key(key.as_str()),
                    "{key} was {verdict:?}"
                );
            }
            too_late += usize::from(cancel == Some(CancelVerdict::TooLate));
            let Some(copies) = stored.get(key.as_str()) else {
                assert_eq!(config.flush, Flush::Async, "{key} is lost");
                let cut = self
                    .power_cuts
                    .iter()
                    .find(|&&cut| cut > sent.first_sent)
                    .unwrap_or_else(|| panic!("{key} is lost"));
                // Only the last sends: the next of this producer is lost too, unless it was answered after the cut.
                let next = self
                    .sent
                    .get(slot + 1)
                    .filter(|next| next.producer == sent.producer && next.answered < *cut);
                assert!(
                    next.is_none_or(|next| !stored.contains_key(next.key().as_str())),
                    "{key} is lost, and a later one is not"
                );
                (lost, longest_loss) = (lost + 1, longest_loss.max(cut.since(sent.answered)));
                continue;
            };
            for message in copies {
                assert_eq!(
                    (message.queue, message.body_crc),
                    (sent.queue, crc32fast::hash(&sent.body())),
                    "{key} has changed"
                );
                if let Some(delay) = sent.delay.or(config.levels.delay(Lane(sent.level))) {
                    let moved_to = rescheduled
                        .filter(|&(_, verdict)| verdict == CancelVerdict::Done)
                        .map(|(time, _)| time);
                    let (earliest, due) =
                        (moved_to.unwrap_or(sent.first_sent + delay), message.due_millis.unwrap());
                    let earliest = earliest - self.clock_error;
                    let arrived = arrivals.get(&message.send()).unwrap_or(message).arrived;
                    assert!(
                        arrived >= earliest && due >= earliest.millis() && message.stored_millis >= due,
                        "{key} was early"
                    );
                }
            }
            if sent.delay.is_some() || rescheduled.is_some() {
                continue;
            }
            let before = last_offsets.insert((sent.producer, sent.level, sent.queue), copies[0].offset);
            assert!(before < Some(copies[0].offset), "{key} overtook an earlier message");
        }
        assert_eq!(stored.len() + lost + cancelled, self.sent.len(), "a message came from nowhere");
        assert!(self.seen.len() > 100, "the consumer hardly got anything");
        assert!(cancelled > 0 && too_late > 0, "no cancel raced a release");
        println!("{cancelled} were cancelled, and for {too_late} it was too late");
        let resent = self.sent.iter().filter(|sent| sent.attempts > 1).count();
        println!(
            "{resent} were resent for lack of an answer, which made {} twins",
            self.stored.len() - stored.len()
        );
        let (sent, cuts) = (self.sent.len(), self.power_cuts.len());
        println!(
            "{sent} messages, none early or twice; {cuts} power cuts lost {lost}, answered up to {longest_loss:?} before one"
        );
    }
}
