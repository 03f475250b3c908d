//! Which groups the ACL has lately kept from which topics, for `duemq why`.

use std::collections::BTreeMap;
use std::time::Duration;

use duemq_model::diagnostics::DeniedGroup;
use duemq_model::limits;
use duemq_model::units::Time;

use crate::command::Command;
use crate::context::Context;
use crate::error::Error;
use crate::session::Caller;

const MAX_DENIALS: usize = 4096;
/// Clients try again at least every 30 s.
const KEPT_FOR: Duration = Duration::from_secs(120);
const MAX_CAUSE_LEN: usize = 400;
/// Nobody who is denied gets more of the broker's time than this many subscriptions take.
const MAX_SUBSCRIPTIONS_NOTED: usize = 512;

#[derive(Default)]
pub struct Denials {
    /// By topic and group.
    latest: BTreeMap<(String, String), DeniedGroup>,
}

impl Denials {
    /// The pairs of a topic and a group that a command wants to read.
    fn readers_in<'a>(command: &'a Command) -> Vec<(&'a str, &'a str)> {
        match command {
            Command::Pull(pull) => vec![(pull.queue.topic, pull.group)],
            Command::Receive(receive) => vec![(&receive.request.topic, &receive.request.group)],
            Command::ReadOffset { group, queue, .. } | Command::CommitOffset { group, queue, .. } => {
                vec![(queue.topic, group)]
            }
            Command::Heartbeat(heartbeat) => {
                let pairs = heartbeat.consumers.iter().flat_map(|consumer| {
                    consumer
                        .subscriptions
                        .iter()
                        .map(|wanted| (wanted.topic.as_str(), consumer.group.as_str()))
                });
                pairs.take(MAX_SUBSCRIPTIONS_NOTED).collect()
            }
            _ => Vec::new(),
        }
    }

    /// Remembers that the access rules have refused this command.
    pub fn note(&mut self, context: &Context, caller: Caller, command: &Command, error: &Error) {
        let Some(from) = context.peer(caller.session) else { return };
        let mut cause = error.to_string();
        cause.truncate(cause.floor_char_boundary(MAX_CAUSE_LEN));
        let denial = DeniedGroup { time: context.time, from, cause };
        for (topic, group) in Denials::readers_in(command) {
            let is_real = context.state().topics.named(topic).is_some() && group.len() <= limits::GROUP_NAME;
            if is_real && self.latest.len() < MAX_DENIALS {
                self.latest.insert((topic.into(), group.into()), denial.clone());
            }
        }
    }

    /// By group.
    pub fn of_topic(&self, topic: &str) -> impl Iterator<Item = (&str, &DeniedGroup)> {
        self.latest
            .range((topic.to_string(), String::new())..)
            .take_while(move |((other, _), _)| other == topic)
            .map(|((_, group), denial)| (group.as_str(), denial))
    }

    /// For a group that has been let through.
    pub fn forget(&mut self, topic: &str, group: &str) {
        // Every pull comes here, and the key would allocate.
        if !self.latest.is_empty() {
            self.latest.remove(&(topic.into(), group.into()));
        }
    }

    pub fn forget_all(&mut self) {
        self.latest.clear();
    }

    pub fn expire(&mut self, now: Time) {
        self.latest.retain(|_, denial| now.since(denial.time) < KEPT_FOR);
    }
}
