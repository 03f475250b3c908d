//! What the verdicts for one group are drawn from.

use duemq_admin::text::{local_time, shell_quote};
use duemq_model::diagnostics::GroupDiagnostics;

use crate::view::StoreView;
use crate::why::context::WhyContext;
use crate::why::history::{MessageHistory, QueuePlace};

/// One consumer group, and a message in one of the queues that it may read.
pub struct GroupCase<'a> {
    pub context: &'a WhyContext<'a>,
    pub view: &'a StoreView,
    pub history: &'a MessageHistory<'a>,
    pub place: QueuePlace,
    pub group: &'a str,
    /// What ingest knows of the group's members.
    pub diagnostics: &'a GroupDiagnostics,
}

impl GroupCase<'_> {
    /// The topic in which the message is.
    pub fn topic(&self) -> &str {
        self.view.topic_name(self.place.queue.topic)
    }

    /// The group's offset in the message's queue, if it has one.
    pub fn committed_offset(&self) -> Option<u64> {
        self.view.state.offset(self.group, self.place.queue)
    }

    /// The command that shows how far the group is behind.
    pub fn lag_command(&self) -> String {
        self.view.command(format!("group lag -g {}", shell_quote(self.group)))
    }

    /// The command that moves the group back to the message.
    pub fn rewind_command(&self) -> String {
        let group = shell_quote(self.group);
        let topic = shell_quote(self.topic());
        let time = shell_quote(&local_time(self.place.time));
        // In another queue, the same time could lie ahead of the group.
        let queue = self.place.queue.id;
        self.view.command(format!("group reset -g {group} -t {topic} --queue {queue} --to {time}"))
    }
}
