//! A topic's account agrees with what the clients have sent, cancelled and been given.

use duemq_model::admin::{AccountReport, TopicReport};

use super::{ActionKind, Judge, MessageHistory, RequestId};
use crate::message::{Delay, MessageNumber, Topic};

/// What the broker has said of one topic.
pub struct Statement {
    request: RequestId,
    topic: Topic,
    /// The messages in the topic's queues.
    retained: u64,
    account: AccountReport,
}

impl Judge {
    pub fn topics_reported(&mut self, request: RequestId, reports: &[TopicReport]) {
        for report in reports {
            let Some(topic) = Topic::OF_PRODUCERS.into_iter().find(|topic| topic.name() == report.topic)
            else {
                continue;
            };
            let account = report.account.expect("the store has accounts");
            self.statements.push(Statement { request, topic, retained: report.messages, account });
        }
    }

    pub(super) fn check_accounts(&self) {
        for statement in self.statements.iter().filter(|_| !self.has_lost_records()) {
            let Statement { topic, account, request, .. } = statement;
            let describe = || format!("of {topic:?} {}: {account:?}", self.timeline.describe(*request));
            if !account.is_exact {
                assert!(self.has_met_damage, "no file is damaged, and the account is inexact {}", describe());
                continue;
            }
            if let Err(cause) = self.check_statement(statement) {
                panic!("{cause} in the account {}", describe());
            }
        }
    }

    fn check_statement(&self, statement: &Statement) -> Result<(), String> {
        let &Statement { request, topic, retained, ref account } = statement;
        let (sent, answered) =
            (self.timeline.sent(request).time.wall(), self.timeline.ended(request).time.wall());
        let mut sends = Bounds::default();
        let mut releases = Bounds::default();
        let mut cancels = Bounds::default();
        let mut pending = Bounds::default();
        // The sizes of the messages that were certainly pending, and of all that were seen in a queue.
        let mut pending_bytes = 0;
        let mut queued_sizes = Vec::new();
        for (number, message) in self.numbered_messages().filter(|(_, it)| it.plan.queue.topic == topic) {
            let copies = self.copies_by(message, request);
            let arrivals = || message.arrivals.iter().filter(|arrival| arrival.queue.topic == topic);
            let arrived = arrivals().filter(|arrival| arrival.delivered.entered < sent).count() as u64;
            let is_stored = self.binding_acknowledgement(message).is_some()
                && self.is_stored_before(message, request)
                && !self.may_be_deleted(message);
            sends.add(is_stored.into(), copies);
            queued_sizes.extend(arrivals().map(|it| it.delivered).filter(|it| it.entered <= answered));
            if message.plan.delay == Delay::None && message.plan.transaction.is_none() {
                continue;
            }
            let is_plain = message.plan.transaction.is_none() && !self.may_be_deleted(message);
            let was_released =
                arrivals().any(|it| it.delivered.release.is_some() && it.delivered.entered < sent);
            releases.add((is_plain && was_released).into(), copies);
            // A replacement may take the place of its own twin.
            let twins = copies.saturating_sub(1) * u64::from(message.plan.at_commit.is_some());
            cancels.add(0, if self.may_be_cancelled(number) { copies } else { twins });

            let waiting =
                arrivals().find(|arrival| is_plain && self.was_pending_during(request, number, arrival));
            let is_gone = copies == 1 && self.was_cancelled_before(request, number);
            pending.add(waiting.is_some().into(), copies.saturating_sub(arrived + u64::from(is_gone)));
            pending_bytes += waiting.map_or(0, |arrival| arrival.delivered.size);
        }
        sends.check(account.sends, "sends")?;
        releases.check(account.releases, "releases")?;
        cancels.check(account.cancels, "cancels")?;
        pending.check(account.pending, "pending messages")?;
        let is_all_known = account.pending == pending.least;
        Bounds { least: pending_bytes, most: if is_all_known { pending_bytes } else { u64::MAX } }
            .check(account.pending_bytes, "pending bytes")?;

        let sizes: Vec<_> = queued_sizes.iter().map(|delivered| delivered.size).collect();
        self.retained_bytes(topic, retained, sizes).check(account.retained_bytes, "retained bytes")
    }

    /// How many copies of the message the broker can have stored by the end of `request`.
    fn copies_by(&self, message: &MessageHistory, request: RequestId) -> u64 {
        let attempts =
            message.attempts.iter().filter(|&&attempt| !self.timeline.ended_before(request, attempt));
        attempts.count().min(message.max_copies()) as u64
    }

    pub(super) fn may_be_cancelled(&self, number: MessageNumber) -> bool {
        self.actions_on(number).any(|action| matches!(action.kind, ActionKind::Cancel))
    }

    /// What `count` of the messages with these sizes can amount to.
    fn retained_bytes(&self, topic: Topic, count: u64, mut sizes: Vec<u64>) -> Bounds {
        let has_unseen =
            self.expired_unread(topic).0 > 0 || (topic == Topic::Scratch && !self.deletions.is_empty());
        if has_unseen && count > 0 {
            return Bounds { least: 1, most: u64::MAX };
        }
        sizes.sort_unstable();
        let least = sizes.iter().take(count as usize).sum();
        Bounds { least, most: sizes.iter().rev().take(count as usize).sum() }
    }
}

#[derive(Clone, Copy, Default)]
struct Bounds {
    least: u64,
    most: u64,
}

impl Bounds {
    fn add(&mut self, least: u64, most: u64) {
        self.least += least;
        self.most += most;
    }

    fn check(self, number: u64, unit: &str) -> Result<(), String> {
        let Bounds { least, most } = self;
        (least..=most).contains(&number).then_some(()).ok_or(format!("{least} to {most} {unit} should be"))
    }
}
