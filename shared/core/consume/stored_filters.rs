//! Which filter a pull gets if it brings none, and the filters that the store keeps for
//! the time before a heartbeat.
//!
//! After a restart, consumers pull for up to 30 s before their next heartbeat says what they want.
//! Most filter by tag themselves, and can be given everything meanwhile.
//! Some rely on the broker for that, and no client filters by SQL92.

use duemq_model::limits;
use duemq_model::link::Filter;
use duemq_model::names::RETRY_PREFIX;
use duemq_model::record::Record;

use super::groups::{GroupRegistry, Member, parse_filter};
use crate::command::{FilterLanguage, Pull, PullFilter};
use crate::context::Context;
use crate::error::FilterError;
use crate::reads::StoredTags;
use crate::session::SessionId;

/// The filter that delivery applies to a pull, and the stored tags that its result has to be checked against.
pub fn filter_for(
    context: &Context,
    consumers: &GroupRegistry,
    session: SessionId,
    pull: &Pull,
) -> Result<(Filter, Option<Box<StoredTags>>), FilterError> {
    let (version, language, relies_on_broker) = match pull.filter {
        PullFilter::Own(ref own) => return Ok((parse_filter(own.language, own.text)?, None)),
        PullFilter::Subscribed { version, language, relies_on_broker } => {
            (version, language, relies_on_broker)
        }
    };
    let state = context.state();
    let group = pull.group;
    let topic = pull.queue.topic;
    let key = || (group.to_string(), topic.to_string());
    let stored_sql = || {
        // A version is the time of subscribing.
        // One from while no ingest ran can be of another filter than the stored.
        let sql = state.sql_filters.get(&key()).filter(|_| version <= context.journal.last_ran().millis())?;
        Some(Filter::Sql(sql.as_str().into()))
    };
    let known = consumers.filter(group, topic, version, session).transpose()?.or_else(stored_sql);
    match (known, language) {
        (None | Some(Filter::All | Filter::Tags(_)), Some(FilterLanguage::Sql)) => {
            Err(FilterError::SqlNotKnown)
        }
        // That filter is another member's, or an earlier one.
        (Some(Filter::Sql(_)), Some(FilterLanguage::Tags)) => Ok((Filter::All, None)),
        (Some(filter), _) => Ok((filter, None)),
        (None, _) if !relies_on_broker || topic.starts_with(RETRY_PREFIX) => Ok((Filter::All, None)),
        (None, _) => {
            let hashes = state
                .tag_filters
                .get(&key())
                .ok_or_else(|| FilterError::AwaitsHeartbeat { group: group.into() })?;
            let tags = StoredTags { group: group.into(), topic: topic.into(), hashes: hashes.clone() };
            Ok((Filter::All, (!hashes.is_empty()).then(|| Box::new(tags))))
        }
    }
}

/// Stores a member's SQL92 filters, and removes those of topics that it now filters otherwise.
pub fn store_sql(context: &mut Context, group: &str, member: &Member) {
    let subscriptions = member.subscriptions.iter().filter(|(topic, _)| topic.len() <= limits::TOPIC_NAME);
    for (topic, subscription) in subscriptions {
        let sql = if subscription.is_sql() { subscription.expression.as_str() } else { "" };
        let stored = &context.state().sql_filters;
        let is_news = match stored.get(&(group.into(), topic.clone())) {
            Some(old) => old != sql,
            None => !sql.is_empty() && stored.len() < limits::STORED_SQL_FILTERS,
        };
        if is_news {
            context.journal.append(&Record::SqlFilter { group, topic, sql });
        }
    }
}

/// Stores the tags that the group's members want of a topic, if the store's format has room for them.
pub fn store_tags(context: &mut Context, consumers: &GroupRegistry, group: &str, topic: &str) {
    let is_real_topic = !topic.starts_with(RETRY_PREFIX) && context.state().topics.named(topic).is_some();
    if !is_real_topic || context.journal.format() < Record::TAG_FILTER_FORMAT {
        return;
    }
    let tag_hashes = consumers.union_of_tags(group, topic).map(|filter| match filter {
        Filter::Tags(hashes) => hashes.to_vec(),
        _ => Vec::new(),
    });
    let stored = &context.state().tag_filters;
    let old = stored.get(&(group.into(), topic.into()));
    let has_room = old.is_some() || stored.len() < limits::STORED_TAG_FILTERS;
    if has_room && old != tag_hashes.as_ref() {
        context.journal.append(&Record::TagFilter { group, topic, tag_hashes });
    }
}
