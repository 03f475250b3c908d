//! Which filter a pull gets if it brings none, and the filters that the store keeps for the time before a heartbeat.
//!
//! After a restart, consumers pull for up to 30 s before their next heartbeat says what they want. Most filter by
//! tag themselves, and can be given everything meanwhile. The Go client up to 2.1.1 does not, and its requests
//! look like those of later versions. No client filters by SQL92.

use duemq_model::limits;
use duemq_model::link::Filter;
use duemq_model::names::RETRY_PREFIX;
use duemq_model::record::Record;
use duemq_remoting::bodies::{ConsumerData, GO};
use duemq_remoting::codes::result;
use duemq_remoting::{Frame, Refusal};

use crate::broker::Broker;
use crate::groups::{Member, SQL};
use crate::net::Caller;
use crate::waiting::StoredTags;

/// Consumers pause for 3 s after it, and pull again.
pub(super) fn awaits_heartbeat(group: &str) -> Refusal {
    let cause =
        format!("the group {group} is served once this client's next heartbeat gives its subscription");
    Refusal::new(result::NO_SUBSCRIPTION, cause)
}

impl Broker {
    /// The filter that delivery applies, and the stored tags that its result has to be checked against.
    pub(super) fn subscribed_filter(
        &self,
        caller: Caller,
        frame: &Frame,
        group: &str,
        topic: &str,
    ) -> Result<(Filter, Option<Box<StoredTags>>), Refusal> {
        let state = self.ledger.state();
        let key = || (group.to_string(), topic.to_string());
        let version = frame.optional_number("subVersion")?.unwrap_or(0);
        let known = self.groups.filter(group, topic, version, caller.client).transpose()?;
        // A version is the time of subscribing. One from while no ingest ran can be of another filter than the stored.
        let stored_sql = || state.sql_filters.get(&key()).filter(|_| version <= self.last_ran.millis());
        let known = known.or_else(|| stored_sql().map(|sql| Filter::Sql(sql.as_str().into())));
        let is_go = frame.language == GO;
        match (known, frame.get("expressionType")) {
            (None | Some(Filter::All | Filter::Tags(_)), Some(SQL)) => Err(Refusal::new(
                result::NO_SUBSCRIPTION,
                "no heartbeat has given the group's SQL92 filter yet",
            )),
            // That filter is another member's, or an earlier one. Only Go says TAG for an SQL92 filter too.
            (Some(Filter::Sql(_)), Some("TAG")) if !is_go => Ok((Filter::All, None)),
            (Some(filter), _) => Ok((filter, None)),
            (None, _) if !is_go || topic.starts_with(RETRY_PREFIX) => Ok((Filter::All, None)),
            (None, _) => {
                let hashes = state.tag_filters.get(&key()).ok_or_else(|| awaits_heartbeat(group))?;
                let tags = StoredTags { group: group.into(), topic: topic.into(), hashes: hashes.clone() };
                Ok((Filter::All, (!hashes.is_empty()).then(|| Box::new(tags))))
            }
        }
    }

    pub(super) fn store_sql_filters(&mut self, group: &str, member: &Member) {
        for (topic, subscribed) in
            member.subscriptions.iter().filter(|(topic, _)| topic.len() <= limits::TOPIC_NAME)
        {
            let sql =
                if matches!(subscribed.filter, Ok(Filter::Sql(_))) { &*subscribed.expression } else { "" };
            let stored = &self.ledger.state().sql_filters;
            let is_news = match stored.get(&(group.into(), topic.clone())) {
                Some(old) => old != sql,
                None => !sql.is_empty() && stored.len() < limits::STORED_SQL_FILTERS,
            };
            if is_news {
                self.ledger.append(&Record::SqlFilter { group, topic, sql });
            }
        }
    }

    /// Stores the tags that the group's members want of this consumer's topics. The consumer has joined by now.
    pub(super) fn store_tag_filters(&mut self, consumer: &ConsumerData) {
        if self.ledger.format() < Record::TAG_FILTER_FORMAT {
            return;
        }
        let group = &consumer.group_name;
        for topic in consumer.subscription_data_set.iter().flatten().map(|subscription| &subscription.topic) {
            if topic.starts_with(RETRY_PREFIX) || self.ledger.state().topics.named(topic).is_none() {
                continue;
            }
            let tag_hashes = self.groups.union_of_tags(group, topic).map(|filter| match filter {
                Filter::Tags(hashes) => hashes.to_vec(),
                _ => Vec::new(),
            });
            let stored = &self.ledger.state().tag_filters;
            let old = stored.get(&(group.clone(), topic.clone()));
            let has_room = old.is_some() || stored.len() < limits::STORED_TAG_FILTERS;
            if has_room && old != tag_hashes.as_ref() {
                self.ledger.append(&Record::TagFilter { group, topic, tag_hashes });
            }
        }
    }
}
