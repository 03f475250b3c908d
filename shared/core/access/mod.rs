//! Who is asking, and whether they may. `command/permission.rs` says what each command needs.

mod audit;
mod denials;

use std::sync::Arc;

use duemq_model::access::{Account, Perm};
use duemq_model::deliverable::Deliverable;
use duemq_model::names::group_of;
use duemq_model::state::Topics;
use duemq_model::units::{Position, TopicId};

pub(crate) use audit::AuditLog;
pub(crate) use denials::Denials;

use crate::context::Context;
use crate::error::{Denial, Error};

/// The account that made a request. Without access control there is none, and everything is allowed.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Principal(Option<Arc<Account>>);

impl Principal {
    pub fn of(account: Arc<Account>) -> Principal {
        Principal(Some(account))
    }

    pub fn account(&self) -> Option<&Arc<Account>> {
        self.0.as_ref()
    }

    pub fn name(&self) -> &str {
        self.0.as_ref().map_or("anyone", |account| &account.key)
    }

    /// Whether no rule binds this principal.
    pub(crate) fn is_unrestricted(&self) -> bool {
        self.0.as_ref().is_none_or(|account| account.may_do_anything())
    }

    pub(crate) fn is_admin(&self) -> bool {
        self.0.as_ref().is_none_or(|account| account.is_admin)
    }

    fn may_use_topic(&self, topic: &str, needed: Perm) -> bool {
        self.0.as_ref().is_none_or(|account| account.may_use_topic(topic, needed))
    }

    /// For the topic of a stored message. That of a deleted topic is only for those whom no rule binds.
    pub(crate) fn may_reach(&self, topics: &Topics, topic: TopicId, needed: Perm) -> bool {
        match topics.get(topic) {
            Some(topic) => self.may_use_topic(&topic.name, needed),
            None => self.is_unrestricted(),
        }
    }

    pub fn require_topic(&self, topic: &str, needed: Perm) -> Result<(), Error> {
        if let Some(group) = group_of(topic) {
            return self.require_group(group);
        }
        self.require(self.may_use_topic(topic, needed), |account| Denial::Topic {
            account,
            topic: topic.into(),
            needed,
        })
    }

    pub fn require_group(&self, group: &str) -> Result<(), Error> {
        let is_allowed = self.0.as_ref().is_none_or(|account| account.may_use_group(group));
        self.require(is_allowed, |account| Denial::Group { account, group: group.into() })
    }

    /// For consuming these topics as a member of this group.
    pub fn require_reader<'a>(
        &self,
        group: &str,
        topics: impl IntoIterator<Item = &'a str>,
    ) -> Result<(), Error> {
        self.require_group(group)?;
        topics.into_iter().try_for_each(|topic| self.require_topic(topic, Perm::SUB))
    }

    pub fn require_admin(&self) -> Result<(), Error> {
        self.require(self.is_admin(), |account| Denial::NotAdmin { account })
    }

    pub(crate) fn require_every_topic(&self) -> Result<(), Error> {
        self.require(self.is_unrestricted(), |account| Denial::EveryTopic { account })
    }

    /// Replies find a producer by the id that it gave itself, so an id belongs to the
    /// first account that uses it.
    pub(crate) fn require_producer_id(&self, owner: Option<&str>) -> Result<(), Error> {
        let is_own = owner.is_none_or(|owner| owner == self.name());
        self.require(is_own, |account| Denial::ForeignProducerId { account })
    }

    /// For a topic that an id or a position has led to.
    pub(crate) fn require_reach(&self, topics: &Topics, topic: TopicId, needed: Perm) -> Result<(), Error> {
        self.require(self.may_reach(topics, topic, needed), |account| Denial::TopicOfMessage {
            account,
            needed,
        })
    }

    /// For messages that delivery has brought into memory.
    pub(crate) fn require_messages(
        &self,
        context: &Context,
        positions: &[Position],
        needed: Perm,
    ) -> Result<(), Error> {
        for found in positions.iter().filter_map(|&position| Deliverable::at(context.log, position)) {
            self.require_reach(&context.state().topics, found.message.queue.topic, needed)?;
        }
        Ok(())
    }

    fn require(&self, is_allowed: bool, denial: impl FnOnce(String) -> Denial) -> Result<(), Error> {
        if is_allowed { Ok(()) } else { Err(denial(self.name().into()).into()) }
    }
}
