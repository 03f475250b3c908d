//! Topics as teams share them: the unequal load, a campaign's burst, policies, and reports on the accounts.

use std::time::Duration;

use duemq_core::command::Command;
use duemq_model::admin::TopicsRequest;
use duemq_model::state::{TopicPolicy, TopicRetention};

use super::{Client, Operation, Purpose};
use crate::message::{Topic, TopicQueue};
use crate::random::Random;
use crate::time::{DAY, SECOND};
use crate::world::World;

impl World {
    pub(super) fn random_queue(&mut self) -> TopicQueue {
        let is_deleting = self.has_operation(Operation::DeleteTopic);
        let mut weights = self.scenario.workload.topics.clone();
        weights.retain(|&(topic, _)| topic != Topic::Scratch || is_deleting);
        let topic = self.rng.weighted(&weights).expect("some have a weight");
        TopicQueue { topic, id: self.rng.u16(..topic.queue_count()) }
    }

    pub(super) fn random_policy(&mut self) -> (Topic, TopicPolicy) {
        let topic = self.rng.pick(&[Topic::Orders, Topic::Payments, Topic::Campaign]);
        let horizon = self.scenario.workload.horizon;
        let millis = |span: Duration| span.as_millis() as u64;
        let retention = match self.rng.u32(..4) {
            0 => TopicRetention::Default,
            // Only orders have groups.
            1 | 2 if topic == Topic::Orders => TopicRetention::UntilRead,
            _ => TopicRetention::Millis(millis(self.rng.span(SECOND, horizon.min(30 * DAY)))),
        };
        let mut quota = |least, most| self.rng.percent(20).then(|| self.rng.magnitude(least, most));
        let policy = TopicPolicy {
            max_pending: quota(1, 40),
            max_bytes: quota(1024, 30_000),
            max_delay_ms: quota(1000, millis(horizon)),
            max_sends_per_second: quota(1, 100),
            retention,
        };
        (topic, policy)
    }

    pub(super) fn ask_for_accounts(&mut self) {
        let request = TopicsRequest { topic: None, with_due_times: self.rng.bool() };
        self.send_command(Client::Consumer, Command::ReportTopics(request), Purpose::ReportTopics);
    }
}
