//! Which groups the ACL has lately kept from which topics, for `duemq why`.

use std::collections::BTreeMap;
use std::time::Duration;

use duemq_model::diagnostics::Denial;
use duemq_model::limits;
use duemq_model::units::Time;
use duemq_remoting::bodies::Heartbeat;
use duemq_remoting::codes::request;
use duemq_remoting::{Frame, Refusal};

use crate::broker::Broker;
use crate::net::Caller;

const KEPT: usize = 4096;
/// Clients try again at least every 30 s.
const KEPT_FOR: Duration = Duration::from_secs(120);
/// Nobody who is denied gets more of the broker's time.
const LONGEST_HEARTBEAT: usize = 64 << 10;

/// By topic and group.
#[derive(Default)]
pub struct Denials(BTreeMap<(String, String), Denial>);

impl Denials {
    /// By group.
    pub fn of_topic(&self, topic: &str) -> impl Iterator<Item = (&String, &Denial)> {
        let from = self.0.range((topic.to_string(), String::new())..);
        from.take_while(move |((other, _), _)| other == topic).map(|((_, group), denial)| (group, denial))
    }

    pub fn forget(&mut self, topic: &str, group: &str) {
        if !self.0.is_empty() {
            self.0.remove(&(topic.into(), group.into()));
        }
    }

    pub fn expire(&mut self, now: Time) {
        self.0.retain(|_, denial| now.since(denial.time) < KEPT_FOR);
    }
}

impl Broker {
    pub fn note_denial(&mut self, caller: Caller, frame: &Frame, refusal: &Refusal) {
        let Some(from) = self.clients.peer(caller.client) else { return };
        let cause = refusal.cause[..refusal.cause.floor_char_boundary(400)].to_string();
        let denial = Denial { time: self.clock.now(), from, cause };
        let mut note = |topic: &str, group: &str| {
            let is_real =
                self.ledger.state().topics.named(topic).is_some() && group.len() <= limits::GROUP_NAME;
            if is_real && self.denials.0.len() < KEPT {
                self.denials.0.insert((topic.into(), group.into()), denial.clone());
            }
        };
        if let (Some(topic), Some(group)) = (frame.get("topic"), frame.get("consumerGroup")) {
            note(topic, group);
        } else if frame.code == request::HEARTBEAT && frame.body.len() <= LONGEST_HEARTBEAT {
            for consumer in
                frame.json_body::<Heartbeat>().unwrap_or_default().consumer_data_set.iter().flatten()
            {
                consumer
                    .subscription_data_set
                    .iter()
                    .flatten()
                    .for_each(|wanted| note(&wanted.topic, &consumer.group_name));
            }
        }
    }
}
