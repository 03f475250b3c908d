//! Choosing among the pending messages.

use anyhow::{Result, ensure};
use duemq_client::Client;
use duemq_model::admin::{
    Action, ActionRequest, ActionResult, LevelsReport, MAX_DETAIL_LEN, MessageDetails, MessageSelector,
    POSITIONS_PER_REQUEST, PendingMessage,
};
use duemq_model::lane::Lane;
use duemq_model::properties::tag_hash;
use duemq_model::units::Time;
use duemq_remoting::codes::request;

use super::listing::Listing;
use crate::context::ask_each;
use crate::times;

const PAGE: usize = 1024;

#[derive(clap::Args, Clone, Default, PartialEq)]
#[command(next_help_heading = "Filters")]
pub struct Filter {
    /// Only this topic's messages
    #[arg(short, long)]
    pub topic: Option<String>,
    /// Only those with this business key
    #[arg(long, requires = "topic")]
    pub key: Option<String>,
    /// Only those of this level, or with `timer`, of none
    #[arg(long, value_name = "N")]
    pub level: Option<Lane>,
    /// Only those with this tag
    #[arg(long)]
    pub tag: Option<String>,
    /// Only those due before this time: "2030-01-31 09:30", now, +2h or -10m
    #[arg(long, value_name = "TIME", value_parser = times::time, allow_hyphen_values = true)]
    pub due_before: Option<Time>,
    /// Only those due at or after this time
    #[arg(long, value_name = "TIME", value_parser = times::time, allow_hyphen_values = true)]
    pub due_after: Option<Time>,
    /// Only those that reached the broker before this time
    #[arg(long, value_name = "TIME", value_parser = times::time, allow_hyphen_values = true)]
    pub sent_before: Option<Time>,
    /// Only those that reached the broker at or after this time
    #[arg(long, value_name = "TIME", value_parser = times::time, allow_hyphen_values = true)]
    pub sent_after: Option<Time>,
    /// At most this many, the soonest due [pending lists 50 without it]
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(u64).range(1..))]
    pub limit: Option<u64>,
}

impl Filter {
    pub fn key_target(&self) -> Option<MessageSelector> {
        Some(MessageSelector::Key { topic: self.topic.clone()?, key: self.key.clone()? })
    }

    pub fn listing(&self, client: &mut Client) -> Result<Listing> {
        if let Some(level) = self.level.filter(|level| level.is_level()) {
            let levels: LevelsReport = client.call_json(request::LEVELS, &())?;
            ensure!(levels.levels.iter().any(|known| known.level == level.0), "there is no level {level}");
        }
        match (self.key_target(), &self.topic) {
            (Some(target), _) => return Ok(Listing::of(find(client, target)?.pending)),
            (None, Some(topic)) => {
                ensure!(client.queues(topic)?.is_some(), "the topic {topic:?} does not exist")
            }
            (None, None) => {}
        }
        Listing::start(client, self.topic.clone(), |lane| {
            self.level.is_none_or(|level| level == lane || lane.is_held())
        })
    }

    /// Calls `each` with every page of what passes. Without `with_details`, those may be blank.
    pub fn apply(
        &self,
        client: &mut Client,
        mut listing: Listing,
        with_details: bool,
        mut each: impl FnMut(Vec<(PendingMessage, MessageDetails)>) -> Result<()>,
    ) -> Result<()> {
        let needs_details = self.tag.is_some() || self.sent_before.or(self.sent_after).is_some();
        let (mut left, end) = (
            self.limit.map_or(usize::MAX, |limit| limit as usize),
            self.due_before.unwrap_or(Time(i64::MAX)),
        );
        while left > 0 {
            let mut candidates = Vec::new();
            while candidates.len() < PAGE.min(if needs_details { left.max(PAGE / 8) } else { left })
                && let Some(pending) = listing.next(client, end)?
            {
                candidates.extend(Some(pending).filter(|pending| self.passes(pending)));
            }
            if candidates.is_empty() {
                break;
            }
            let hides_level = self.level.is_some() && candidates.iter().any(|pending| pending.lane.is_held());
            let details = if with_details || needs_details || hides_level {
                describe(client, &candidates)?
            } else {
                vec![MessageDetails::default(); candidates.len()]
            };
            let page: Vec<_> = candidates
                .into_iter()
                .zip(details)
                .filter(|(pending, details)| self.passes_in_detail(pending, details))
                .take(left)
                .collect();
            left -= page.len();
            each(page)?;
        }
        Ok(())
    }

    fn passes(&self, pending: &PendingMessage) -> bool {
        is_between(pending.due, self.due_after, self.due_before)
            && self.level.is_none_or(|level| level == pending.lane || pending.lane.is_held())
            && self.tag.as_ref().is_none_or(|tag| tag_hash(tag) == pending.tag_hash)
    }

    fn passes_in_detail(&self, pending: &PendingMessage, details: &MessageDetails) -> bool {
        (!pending.lane.is_held()
            || self.level.is_none_or(|level| level == details.level.unwrap_or(Lane::TIMER)))
            && is_between(details.sent, self.sent_after, self.sent_before)
            && self
                .tag
                .as_ref()
                .is_none_or(|tag| tag[..tag.floor_char_boundary(MAX_DETAIL_LEN)] == details.tag)
    }
}

fn is_between(time: Time, start: Option<Time>, end: Option<Time>) -> bool {
    start.is_none_or(|start| time >= start) && end.is_none_or(|end| time < end)
}

pub fn find(client: &mut Client, target: MessageSelector) -> Result<ActionResult> {
    Ok(ask_each(client, request::ACT, &[ActionRequest { target, action: Action::Find }])?.remove(0))
}

pub fn describe(client: &mut Client, pending: &[PendingMessage]) -> Result<Vec<MessageDetails>> {
    let positions = |few: &[PendingMessage]| few.iter().map(|pending| pending.position).collect::<Vec<_>>();
    let requests: Vec<_> = pending.chunks(POSITIONS_PER_REQUEST).map(positions).collect();
    Ok(ask_each::<Vec<MessageDetails>>(client, request::DESCRIBE, &requests)?.concat())
}
