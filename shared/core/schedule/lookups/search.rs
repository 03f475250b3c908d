//! The search for one subject, of whichever kind.

use duemq_model::keys;
use duemq_model::lane::Lane;
use duemq_model::link::{Job, Outcome};
use duemq_model::state::State;
use duemq_model::units::{Position, TopicId};

use super::delivery_search::DeliverySearch;
use super::first_send_search::FirstSendSearch;
use super::subject::{Label, LookupKey, Scope, SearchResult, Subject};
use super::ticket_search::TicketSearch;
use crate::context::Context;
use crate::error::{Error, Limit};
use crate::produce::SendOptions;

pub struct Search {
    /// The id that the subject's topic had at the start.
    topic: Option<TopicId>,
    kind: SearchKind,
}

enum SearchKind {
    Tickets(TicketSearch),
    FirstSend(FirstSendSearch),
    Deliveries(DeliverySearch),
}

impl Subject {
    fn topic_name(&self) -> Option<&str> {
        match self {
            Subject::Resolved { .. } => None,
            Subject::InTopic { topic, .. }
            | Subject::Retries { topic, .. }
            | Subject::Deliveries { topic, .. }
            | Subject::FirstSend { topic, .. } => Some(topic),
        }
    }

    fn topic_id(&self, state: &State) -> Option<TopicId> {
        Some(state.topics.named(self.topic_name()?)?.id)
    }
}

impl Search {
    /// `None` while the subject's topic does not exist.
    pub fn of(subject: &Subject, context: &Context) -> Option<Search> {
        let topic = subject.topic_id(context.state());
        let secret = context.journal.secret();
        let tickets = |key, scope| {
            SearchKind::Tickets(TicketSearch::new(key, scope, context.journal, context.monotonic))
        };
        let kind = match subject {
            Subject::Resolved { key, scope } => tickets(key.clone(), scope.clone()),
            Subject::InTopic { label: Label::Key(key), .. } => {
                tickets(LookupKey::Hash(keys::of_key(secret, topic?, key)), Scope::Topic(topic?))
            }
            Subject::InTopic { label: Label::Id(id), .. } => {
                tickets(LookupKey::Hash(keys::of_id(secret, id)), Scope::Topic(topic?))
            }
            Subject::Retries { topic: name, key } => {
                tickets(LookupKey::Hash(keys::of_retried_key(secret, name, key)), Scope::RetryTopics)
            }
            Subject::Deliveries { topic: name, key } => {
                SearchKind::Deliveries(DeliverySearch::new(context.state(), topic?, name, key))
            }
            Subject::FirstSend { key, .. } => {
                SearchKind::FirstSend(FirstSendSearch::new(topic?, key, context))
            }
        };
        Some(Search { topic, kind })
    }

    /// Whether this is still the search for `subject`. A topic that is deleted and created again has another id.
    pub fn is_for(&self, subject: &Subject, state: &State) -> bool {
        match (subject.topic_id(state), &self.kind) {
            // A first send in a deleted topic is none. Tickets there count as cancelled by themselves.
            (None, kind) => !matches!(kind, SearchKind::FirstSend(_)),
            (topic, _) => topic == self.topic,
        }
    }

    /// Gives a ready search more to do if the log has gone on in a way that concerns it.
    pub fn catch_up(&mut self, context: &Context) {
        match &mut self.kind {
            SearchKind::Tickets(search) => search.catch_up(context.journal, context.monotonic),
            SearchKind::FirstSend(search) => search.catch_up(context),
            SearchKind::Deliveries(_) => {}
        }
    }

    pub fn job(&self) -> Option<Job> {
        match &self.kind {
            SearchKind::Tickets(search) => search.job(),
            SearchKind::FirstSend(search) => search.job(),
            SearchKind::Deliveries(search) => search.job(),
        }
    }

    /// The log has to be committed up to here before delivery can run the job.
    pub fn needs_committed(&self) -> Position {
        match &self.kind {
            SearchKind::FirstSend(search) => search.needs_committed,
            SearchKind::Tickets(_) | SearchKind::Deliveries(_) => Position::default(),
        }
    }

    pub fn is_ready(&self) -> bool {
        match &self.kind {
            SearchKind::Tickets(search) => search.is_ready(),
            SearchKind::FirstSend(search) => search.is_ready(),
            SearchKind::Deliveries(search) => search.is_ready(),
        }
    }

    /// A search for tickets counts at least `closed_to_count` closed ones, if there are so many.
    pub fn take_outcome(
        &mut self,
        outcome: Outcome,
        closed_to_count: u64,
        context: &Context,
    ) -> Result<(), Error> {
        match (&mut self.kind, outcome) {
            (SearchKind::Tickets(search), Outcome::Resolved(resolved)) => {
                search.take_resolved(resolved, closed_to_count, context.journal, context.monotonic);
            }
            (SearchKind::Tickets(search), Outcome::Scanned { found, last: Some(last) }) => {
                search.take_matches(found, last, context.journal);
            }
            (SearchKind::FirstSend(search), Outcome::FirstSend(found)) => search.take_outcome(found, context),
            (SearchKind::Deliveries(search), Outcome::Picked { positions, .. }) => {
                search.take_positions(&positions, context);
            }
            (_, failure) => return Err(Error::LookupFailed(format!("{failure:?}"))),
        }
        Ok(())
    }

    /// What the subject leads to at this very moment.
    pub fn finish(self, subject: &Subject, context: &Context) -> Result<SearchResult, Limit> {
        Ok(match self.kind {
            SearchKind::Tickets(search) => {
                let mut found = search.finish(context.journal)?;
                if matches!(subject, Subject::InTopic { label: Label::Key(_), .. }) {
                    set_open_replacements_aside(&mut found, context.state());
                }
                found
            }
            SearchKind::FirstSend(search) => {
                SearchResult { first_send: search.finish(), ..SearchResult::default() }
            }
            SearchKind::Deliveries(search) => {
                SearchResult { deliveries: search.finish(), ..SearchResult::default() }
            }
        })
    }
}

fn set_open_replacements_aside(found: &mut SearchResult, state: &State) {
    let count = found.pending.len();
    found.pending.retain(|parked| {
        let transaction =
            state.open_transactions.get(&parked.ticket.offset).filter(|_| parked.ticket.lane == Lane::HALF);
        transaction.is_none_or(|transaction| SendOptions::of(&transaction.options).removal().is_none())
    });
    found.has_open_replacement = found.pending.len() < count;
}
