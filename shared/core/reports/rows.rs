//! Reports that can be megabytes long, and so are made a row at a time.

use std::collections::BTreeMap;
use std::ops::Bound;
use std::vec;

use duemq_model::admin::{ActionResult, DueSpans, QueueLag, ReportContext, TopicReport};
use duemq_model::entry::{IndexId, Parked};
use duemq_model::state::{State, Topic};
use duemq_model::units::{Time, TopicId};

use super::groups::{ConsumedQueue, connections, first_group, summarise};
use crate::consume::Groups;
use crate::context::Context;
use crate::long_requests::Progress;
use crate::reply::{GroupProgress, QueueProgress, Reply, ReportKind, ReportPart, ReportRow};
use crate::schedule::listing;
use crate::session::Caller;

/// A report that is under way.
pub struct Report {
    /// `None` once the report has begun.
    kind: Option<ReportKind>,
    rows: Rows,
}

/// Where a report's next row comes from.
pub(super) enum Rows {
    None,
    TopicConfigs { next: TopicId },
    Topics { next: TopicId, last: TopicId, due_spans: DueSpans },
    GroupConfigs { from: Bound<String> },
    Groups { from: Bound<String> },
    QueueLags(vec::IntoIter<ConsumedQueue>),
    QueueOffsets { queues: vec::IntoIter<ConsumedQueue>, times: BTreeMap<IndexId, Time> },
    GroupProgress(vec::IntoIter<GroupProgress>),
    Producers { from: Bound<String> },
    Pending(vec::IntoIter<Parked>),
}

impl Report {
    pub(super) fn new(kind: ReportKind, rows: Rows) -> Report {
        Report { kind: Some(kind), rows }
    }

    pub fn of_topic_configs(context: &Context) -> Report {
        Report::new(
            ReportKind::TopicConfigs(context.data_version()),
            Rows::TopicConfigs { next: TopicId::default() },
        )
    }

    /// On one topic, or on all.
    pub(super) fn of_topics(only: Option<TopicId>, due_spans: DueSpans) -> Report {
        let rows = Rows::Topics {
            next: only.unwrap_or_default(),
            last: only.unwrap_or(TopicId(u32::MAX)),
            due_spans,
        };
        Report::new(ReportKind::Topics, rows)
    }

    pub fn of_group_configs(context: &Context) -> Report {
        Report::new(
            ReportKind::GroupConfigs(context.data_version()),
            Rows::GroupConfigs { from: Bound::Unbounded },
        )
    }

    pub fn of_groups() -> Report {
        Report::new(ReportKind::Groups, Rows::Groups { from: Bound::Unbounded })
    }

    pub fn of_producers() -> Report {
        Report::new(ReportKind::Producers, Rows::Producers { from: Bound::Unbounded })
    }

    pub fn of_pending(counts: ActionResult, pending: Vec<Parked>) -> Report {
        Report::new(ReportKind::FoundMessages(counts), Rows::Pending(pending.into_iter()))
    }

    /// Gives the caller the report's next part.
    pub fn step(&mut self, context: &Context, groups: &Groups, caller: Caller) -> Progress {
        if let Some(kind) = self.kind.take() {
            context.respond(caller, Reply::Report(ReportPart::Begin(kind)));
        }
        let give = |row: ReportRow| context.respond(caller, Reply::Report(ReportPart::Row(row)));
        if self.rows.give_next(context, groups, give).is_some() {
            return Progress::Unfinished;
        }
        context.respond(caller, Reply::Report(ReportPart::End));
        Progress::Finished
    }
}

impl Rows {
    /// `None` after the last row.
    fn give_next(&mut self, context: &Context, groups: &Groups, give: impl FnOnce(ReportRow)) -> Option<()> {
        let state = context.state();
        let consumers = groups.consumers();
        match self {
            Rows::None => return None,
            Rows::TopicConfigs { next } => give(ReportRow::TopicConfig(&next_topic(state, next)?.config)),
            Rows::Topics { next, last, due_spans } => {
                let topic = next_topic(state, next).filter(|topic| topic.config.id <= *last)?;
                let sources = ReportContext {
                    state,
                    now: context.time,
                    default_quotas: context.live.quotas,
                    spare_bytes: context.journal.spare_bytes(),
                    due_spans,
                };
                give(ReportRow::Topic(&TopicReport::of(topic, sources)));
            }
            Rows::GroupConfigs { from } => {
                let (name, &config) =
                    state.groups.range::<String, _>((from.as_ref(), Bound::Unbounded)).next()?;
                *from = Bound::Excluded(name.clone());
                give(ReportRow::GroupConfig { name, config });
            }
            Rows::Groups { from } => {
                let name = first_group(state, consumers, from.as_ref().map(String::as_str))?;
                *from = Bound::Excluded(name.clone());
                give(ReportRow::Group(summarise(context, consumers, name).report));
            }
            Rows::QueueLags(queues) => {
                let consumed = queues.next()?;
                give(ReportRow::QueueLag(QueueLag {
                    topic: consumed.topic.to_string(),
                    queue: consumed.queue.id,
                    committed: consumed.committed,
                    end: state.topics.span(consumed.queue).end,
                    lag: consumed.lag,
                    leased: consumed.leased,
                }));
            }
            Rows::QueueOffsets { queues, times } => {
                let ConsumedQueue { topic, queue, committed, .. } = queues.next()?;
                let progress = QueueProgress {
                    queue,
                    end: state.topics.span(queue).end,
                    committed,
                    last_consumed: times.get(&IndexId::Queue(queue)).copied(),
                };
                give(ReportRow::QueueOffset { topic: &topic, progress });
            }
            Rows::GroupProgress(rows) => give(ReportRow::GroupProgress(rows.next()?)),
            Rows::Producers { from } => {
                let producers = groups.producers();
                let name = producers.names_from(from.as_ref().map(String::as_str)).next()?;
                *from = Bound::Excluded(name.clone());
                give(ReportRow::ProducerGroup { name, connections: connections(context, producers, name) });
            }
            Rows::Pending(tickets) => {
                give(ReportRow::Pending(listing::pending_message(state, &tickets.next()?)))
            }
        }
        Some(())
    }
}

fn next_topic<'a>(state: &'a State, next: &mut TopicId) -> Option<&'a Topic> {
    let topic = state.topics.first_from(*next)?;
    *next = TopicId(topic.config.id.0 + 1);
    Some(topic)
}
