//! `duemq why`: where a message is, and what keeps it from each group.
//!
//! `search` collects the records about a message, and `history` puts them together. `timeline` tells what
//! has happened and `judge` how things stand. If there is no message, `missing` says what can be known.

mod any_topic;
mod by_name;
mod context;
mod doubts;
mod explanation;
mod found;
mod history;
mod judge;
mod level_notes;
mod missing;
mod moves;
mod query;
mod refusals;
mod retries;
mod search;
mod timeline;
mod verdict;

use anyhow::Result;
use duemq_admin::local::LocalBroker;
use duemq_model::diagnostics::RefusedSend;
use duemq_remoting::codes::request;

use crate::ingest::IngestProbe;
use crate::view::StoreView;
use context::WhyContext;

pub use any_topic::{SearchPage, search};
pub use by_name::{NameSearch, NamedMessages};
pub use explanation::{Explanation, MessageSummary, Note, TimelineEvent};
pub use query::{WhyQuery, checked_word};
pub use verdict::{Verdict, VerdictKind};

/// Explains each of the newest messages that fit `query`, oldest first, and then each cause of a refusal.
pub fn explain(broker: &LocalBroker, query: &WhyQuery) -> Result<Vec<Explanation>> {
    let name = query.message_name()?;
    // Ingest responds only once all that it has taken is committed, so the view is read after that.
    let ingest = IngestProbe::connect(broker)?;
    let refusals: Option<Vec<RefusedSend>> = ingest.request(request::REFUSALS, &name);
    let view = &StoreView::read(broker)?;
    let address = view.config.network.advertised()?;
    let group = query.group.as_deref();
    let context = WhyContext { view, address, name: &name, group, ingest, scanned_records_max: usize::MAX };
    Ok(explain_name(&context, refusals))
}

/// `refusals` are those with the name that is asked for, or `None` if ingest has not told them.
fn explain_name(context: &WhyContext, refusals: Option<Vec<RefusedSend>>) -> Vec<Explanation> {
    let view = context.view;
    let has_ingest_responded = refusals.is_some();
    let mut search = context.new_search();
    search.run();
    let mut explanations = found::explain(context, &search);
    if explanations.is_empty() {
        search = missing::search_everywhere(context);
        explanations = found::explain(context, &search);
    }
    if let Some(latest) = explanations.last_mut() {
        latest.notes.extend(doubts::about_later_messages(view, context.name));
    }
    let mut refused = refusals::explain(view, refusals.unwrap_or_default(), &explanations);
    if explanations.is_empty() {
        match refused.last_mut() {
            // Another send of the message may have been stored, and be lost to the search.
            Some(latest) => {
                latest.notes = doubts::about_a_missing_message(view, &search, has_ingest_responded)
            }
            None => explanations.push(missing::explain(context, &search, has_ingest_responded)),
        }
    }
    explanations.extend(refused);
    explanations
}
