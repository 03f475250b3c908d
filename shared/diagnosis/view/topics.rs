//! The topics' accounts, as the store has them.

use std::cmp::Reverse;
use std::collections::BTreeMap;
use std::time::Duration;

use duemq_model::admin::{ReportContext, TopicReport};
use duemq_model::entry::Parked;
use duemq_model::lane::Lane;
use duemq_model::metrics::Counter;
use duemq_model::state::{Account, LaneEnds, TopicConfig, TopicRetention};
use duemq_model::units::TopicId;
use duemq_store::sorted::find_due_spans;

use super::backlog::UNINDEXED_RECORDS_MAX;
use super::store_view::StoreView;

impl StoreView {
    /// A report on each topic. Those that hold most come first.
    pub fn topic_reports(&self) -> Vec<TopicReport> {
        // The reports do without due times while the indexes are being rebuilt.
        let due_spans =
            find_due_spans(&self.log, &self.state, &self.indexed_ends(), None).unwrap_or_default();
        let context = ReportContext {
            state: &self.state,
            now: self.now,
            default_quotas: self.config.quotas,
            spare_bytes: self.spare_bytes().unwrap_or(u64::MAX),
            due_spans: &due_spans,
        };
        let mut reports: Vec<_> =
            self.state.topics.iter().map(|topic| TopicReport::of(topic, context)).collect();
        reports.sort_by_key(|report| Reverse(report.account.map(|account| account.held_bytes)));
        reports
    }

    /// The topics that have an account. Those that take most of the disk come first.
    pub(crate) fn topics_by_footprint(&self) -> Vec<(&TopicConfig, &Account)> {
        let accounts = self.state.accounts.iter().flat_map(|accounts| accounts.iter());
        let mut topics: Vec<_> =
            accounts.filter_map(|(id, account)| Some((self.state.topics.get(id)?, account))).collect();
        topics.sort_by_key(|(_, account)| Reverse(account.footprint()));
        topics
    }

    /// What is free of the log's disk beyond the floor and the reserve. Only a leader that runs keeps track of that.
    pub fn spare_bytes(&self) -> Option<u64> {
        let ingest = self.processes.ingest();
        let is_known = ingest.is_up() && !self.is_follower() && self.state.accounts.is_some();
        is_known.then(|| ingest.counter(Counter::SpareBytes))
    }

    /// How long a topic keeps a released message that nobody has read. `None` if that is for ever.
    pub(crate) fn time_kept_unread(&self, topic: TopicId) -> Option<Duration> {
        match self.state.policy(topic).retention {
            TopicRetention::UntilRead if self.state.groups_in(topic).next().is_some() => None,
            retention => Some(retention.time().unwrap_or(self.config.retention.keep)),
        }
    }

    /// How far each lane's index is written at least.
    fn indexed_ends(&self) -> LaneEnds {
        let mut ends: BTreeMap<Lane, u64> =
            self.state.lanes.iter().map(|(&lane, tickets)| (lane, tickets.end)).collect();
        let records = self.log.scan(self.indexed).records().take(UNINDEXED_RECORDS_MAX);
        for Parked { ticket, .. } in records.filter_map(|stored| Parked::of(&stored)) {
            ends.entry(ticket.lane).and_modify(|end| *end = ticket.offset.min(*end));
        }
        LaneEnds::from_ends(ends)
    }
}
