//! Checks the broker's promises against the history of a chaos run.
//!
//! The text of a failed check starts with the message's key, by which `judge` finds its records.

use std::collections::HashMap;
use std::time::Duration;

use duemq_host::config::{Config, Flush};
use duemq_model::admin::CancelVerdict;
use duemq_model::lane::Lane;

use super::history::{ChangeResults, History, ReceivedMessage, SentMessage};

/// Panics at the first broken promise. It also panics if the run was too tame to prove anything.
pub fn check(history: &History, config: &Config) {
    let mut checker = Checker::new(history, config);
    for index in 0..history.sent.len() {
        checker.check_message(index);
    }
    let accounted_for = checker.copies.len() + checker.lost + checker.cancelled;
    assert_eq!(accounted_for, history.sent.len(), "a message came from nowhere");
    assert!(history.consumed.len() > 100, "the consumer hardly got anything");
    assert!(checker.cancelled > 0 && checker.cancelled_too_late > 0, "no cancel raced a release");
    checker.print_summary();
}

/// Goes through the sent messages in their order, and counts what became of them.
struct Checker<'a> {
    history: &'a History,
    config: &'a Config,
    /// The stored copies of each message by its key, the earliest attempt first.
    copies: HashMap<&'a str, Vec<&'a ReceivedMessage>>,
    /// What the consumer got, by key and attempt.
    consumed: HashMap<(&'a str, i32), &'a ReceivedMessage>,
    /// The offset of the latest message, for each producer, level and queue.
    last_offsets: HashMap<(u64, u8, u16), u64>,
    cancelled: usize,
    cancelled_too_late: usize,
    /// The messages that a power cut took, as `ASYNC_FLUSH` allows.
    lost: usize,
    /// The longest time from the acknowledgement of such a message to the power cut.
    longest_loss: Duration,
}

impl<'a> Checker<'a> {
    /// Indexes the history. On the way it checks that no send was released twice, arrived twice or moved.
    fn new(history: &'a History, config: &'a Config) -> Checker<'a> {
        let mut stored = HashMap::new();
        let mut copies = HashMap::<&str, Vec<&ReceivedMessage>>::new();
        for message in &history.stored {
            assert!(
                stored.insert(message.send_id(), message).is_none(),
                "{} was released twice",
                message.key
            );
            let copies = copies.entry(&message.key).or_default();
            copies.push(message);
            copies.sort_by_key(|copy| copy.attempt);
        }
        let consumed: HashMap<_, _> =
            history.consumed.iter().map(|message| (message.send_id(), message)).collect();
        assert_eq!(consumed.len(), history.consumed.len(), "a message arrived twice");
        let place = |message: &ReceivedMessage| (message.queue, message.offset, message.position);
        for message in &history.consumed {
            let final_place = stored.get(&message.send_id()).copied().map(place);
            assert_eq!(final_place, Some(place(message)), "{} moved after it arrived", message.key);
        }
        Checker {
            history,
            config,
            copies,
            consumed,
            last_offsets: HashMap::new(),
            cancelled: 0,
            cancelled_too_late: 0,
            lost: 0,
            longest_loss: Duration::ZERO,
        }
    }

    fn check_message(&mut self, index: usize) {
        let sent = &self.history.sent[index];
        let key = sent.key();
        let changes = self.history.changes.get(&key).copied().unwrap_or_default();
        let is_stored = self.copies.contains_key(key.as_str());

        if matches!(changes.cancel, Some(CancelVerdict::Done | CancelVerdict::AlreadyCancelled)) {
            assert!(!is_stored, "{key} was cancelled and arrived");
            self.cancelled += 1;
            return;
        }
        let verdicts = [changes.cancel, changes.reschedule.map(|reschedule| reschedule.verdict)];
        for verdict in verdicts.into_iter().flatten() {
            assert_eq!(verdict != CancelVerdict::Unknown, is_stored, "{key} was {verdict:?}");
        }
        if changes.cancel == Some(CancelVerdict::TooLate) {
            self.cancelled_too_late += 1;
        }
        if !is_stored {
            return self.check_loss_is_allowed(index);
        }

        let copies = &self.copies[key.as_str()];
        for copy in copies {
            let expected = (sent.queue, crc32fast::hash(&sent.body()));
            assert_eq!((copy.queue, copy.body_crc), expected, "{key} has changed");
            self.check_not_early(sent, &changes, copy);
        }
        // Only a level keeps the order of its sends.
        if sent.timer_delay.is_none() && changes.reschedule.is_none() {
            let offset = copies[0].offset;
            let previous = self.last_offsets.insert((sent.producer, sent.level, sent.queue), offset);
            assert!(previous < Some(offset), "{key} overtook an earlier message");
        }
    }

    /// Under `ASYNC_FLUSH`, a power cut may take a producer's last sends, and nothing else may be lost.
    fn check_loss_is_allowed(&mut self, index: usize) {
        let sent = &self.history.sent[index];
        let key = sent.key();
        assert_eq!(self.config.flush, Flush::Async, "{key} is lost");
        let Some(&cut) = self.history.power_cuts.iter().find(|&&cut| cut > sent.first_sent) else {
            panic!("{key} is lost");
        };
        if let Some(next) = self.history.sent.get(index + 1)
            && next.producer == sent.producer
            && next.acknowledged < cut
        {
            assert!(!self.copies.contains_key(next.key().as_str()), "{key} is lost, and a later one is not");
        }
        self.lost += 1;
        self.longest_loss = self.longest_loss.max(cut.since(sent.acknowledged));
    }

    fn check_not_early(&self, sent: &SentMessage, changes: &ChangeResults, copy: &ReceivedMessage) {
        let Some(delay) = sent.timer_delay.or(self.config.levels.delay(Lane(sent.level))) else { return };
        let asked_for = match changes.reschedule {
            Some(reschedule) if reschedule.verdict == CancelVerdict::Done => reschedule.new_due,
            _ => sent.first_sent + delay,
        };
        let earliest = asked_for - self.history.clock_error;
        let due_millis = copy.due_millis.unwrap();
        // A copy that the consumer did not get was first seen when the queues were read afterwards.
        let arrived = self.consumed.get(&copy.send_id()).map_or(copy.arrived, |consumed| consumed.arrived);
        assert!(
            arrived >= earliest && due_millis >= earliest.millis() && copy.stored_millis >= due_millis,
            "{} was early",
            copy.key
        );
    }

    fn print_summary(&self) {
        let history = self.history;
        println!("{} were cancelled, and for {} it was too late", self.cancelled, self.cancelled_too_late);
        let resent = history.sent.iter().filter(|sent| sent.attempts > 1).count();
        let twins = history.stored.len() - self.copies.len();
        println!("{resent} were resent for lack of a reply, which made {twins} twins");
        println!(
            "{} messages, none early or twice; {} power cuts lost {}, acknowledged up to {:?} before one",
            history.sent.len(),
            history.power_cuts.len(),
            self.lost,
            self.longest_loss
        );
    }
}
