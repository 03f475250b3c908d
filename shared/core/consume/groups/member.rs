//! One connection's part in one group, as its last heartbeat described it.

use std::collections::BTreeMap;

use duemq_model::link::Filter;
use duemq_model::properties::{tag_hash, tags};
use duemq_model::units::Monotonic;
use duemq_model::{limits, sql};

use crate::command::{ConsumeSettings, FilterLanguage, Subscription};
use crate::error::FilterError;
use crate::session::{ConnectionPath, SessionId};

/// What a heartbeat says of its client, whatever the group.
#[derive(Default)]
pub struct ClientInfo {
    pub session: SessionId,
    pub account: String,
    pub language: String,
    pub version: i32,
}

pub struct Member {
    pub session: SessionId,
    pub language: String,
    pub version: i32,
    pub settings: ConsumeSettings,
    /// By topic.
    pub subscriptions: BTreeMap<String, ParsedSubscription>,
    pub(super) account: String,
    /// Only a consumer has one.
    pub(super) path: Option<ConnectionPath>,
    /// When the connection sent its first heartbeat for the group, and its last.
    pub(super) joined: Monotonic,
    pub heard: Monotonic,
}

pub struct ParsedSubscription {
    /// A filter that cannot be applied is refused when its consumer pulls.
    pub filter: Result<Filter, FilterError>,
    pub expression: String,
    pub version: i64,
}

impl ParsedSubscription {
    pub fn is_sql(&self) -> bool {
        matches!(self.filter, Ok(Filter::Sql(_)))
    }
}

impl Member {
    /// A member with no subscriptions yet.
    pub fn new(client: &ClientInfo, settings: ConsumeSettings, now: Monotonic) -> Member {
        Member {
            session: client.session,
            language: client.language.clone(),
            version: client.version,
            settings,
            subscriptions: BTreeMap::new(),
            account: client.account.clone(),
            path: None,
            joined: now,
            heard: now,
        }
    }

    pub fn subscribe(&mut self, subscription: Subscription) {
        let Subscription { topic, filter, version } = subscription;
        let language = match &filter.language {
            FilterLanguage::Tags => FilterLanguage::Tags,
            FilterLanguage::Sql => FilterLanguage::Sql,
            FilterLanguage::Other(name) => FilterLanguage::Other(name.as_str()),
        };
        let parsed = ParsedSubscription {
            filter: parse_filter(language, &filter.text),
            expression: filter.text,
            version,
        };
        self.subscriptions.insert(topic, parsed);
    }

    /// About what the member takes in memory, with its group's name and its client's id.
    pub(super) fn bytes(&self, group: &str, client_id: &str) -> usize {
        let subscriptions =
            self.subscriptions.iter().map(|(topic, wanted)| 256 + topic.len() + 4 * wanted.expression.len());
        1024 + group.len() + client_id.len() + subscriptions.sum::<usize>()
    }
}

/// Checks a filter, and gives it in the form that delivery applies.
pub fn parse_filter(language: FilterLanguage<&str>, expression: &str) -> Result<Filter, FilterError> {
    match language {
        FilterLanguage::Other(name) => Err(FilterError::UnknownLanguage(name.into())),
        FilterLanguage::Sql => match sql::parse(expression) {
            Ok(_) => Ok(Filter::Sql(expression.into())),
            Err(fault) => {
                Err(FilterError::BadSql { cause: fault.to_string(), is_over_limit: fault.is_over_limit })
            }
        },
        FilterLanguage::Tags => {
            let mut hashes: Vec<_> =
                tags(expression).map(tag_hash).take(limits::TAGS_PER_FILTER + 1).collect();
            hashes.sort_unstable();
            match hashes.len() {
                0 => Ok(Filter::All),
                1..=limits::TAGS_PER_FILTER => Ok(Filter::Tags(hashes.into())),
                _ => Err(FilterError::TooManyTags),
            }
        }
    }
}
