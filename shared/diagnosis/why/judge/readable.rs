//! Whether consumers can read a message at all.

use duemq_model::entry::IndexId;
use duemq_model::link::Role;
use duemq_model::names::UNSETTLED_TOPIC;

use super::{gone, parked};
use crate::localized::localized;
use crate::view::StoreView;
use crate::why::context::WhyContext;
use crate::why::history::{MessageHistory, QueuePlace};
use crate::why::verdict::{Verdict, VerdictKind};

/// The message's place in its queue, or else the verdict on what keeps it from every group.
pub fn readable_place(context: &WhyContext, history: &MessageHistory) -> Result<QueuePlace, Verdict> {
    let view = context.view;
    if !history.is_intact {
        return Err(gone::damaged(view, history.position));
    }
    let Some(place) = history.queued else {
        let ticket = history.ticket.expect("a message is queued or parked");
        return Err(parked::verdict(context, history, ticket));
    };
    if view.state.topics.get(place.queue.topic).is_none() {
        return Err(gone::topic_deleted());
    }
    if !view.state.holds(place.queue, place.offset) {
        return Err(gone::expired(view, place.queue.topic));
    }
    // Only a transaction that the broker gives up on is released to another topic than its own.
    if place.queue.topic != history.message.queue.topic {
        return Err(abandoned_transaction(view));
    }
    if view.processes.ingest().is_up() && !is_indexed(view, place) {
        return Err(not_indexed(view));
    }
    Ok(place)
}

fn abandoned_transaction(view: &StoreView) -> Verdict {
    let text = localized!(
        "No producer settled its transaction, so it went to {UNSETTLED_TOPIC}.",
        "没有生产者确认它的事务，消息已转入 {UNSETTLED_TOPIC}。"
    );
    let command = view.command(format!("consume -t {UNSETTLED_TOPIC}"));
    Verdict::new(VerdictKind::TransactionAbandoned, text).with_command(command)
}

fn is_indexed(view: &StoreView, place: QueuePlace) -> bool {
    let index = view.index(IndexId::Queue(place.queue));
    place.position < view.indexed || matches!(index.entry(place.offset), Ok(Some(_)))
}

fn not_indexed(view: &StoreView) -> Verdict {
    let text = localized!(
        "It is released, and consumers see it once the dispatcher has indexed it.",
        "消息已投放，dispatcher 建立索引后消费者才能看到它。"
    );
    let verdict = Verdict::new(VerdictKind::NotIndexed, text);
    let dispatcher = view.process(Role::Dispatcher);
    if dispatcher.is_up() {
        verdict.with_command(view.command("status"))
    } else {
        verdict.because(view.process_problem(&dispatcher))
    }
}
