//! Explains the sends that an id or a key stands for.
//!
//! An id can stand for several: stock clients give every send of one message object the same id.

use std::collections::BTreeMap;
use std::time::Duration;

use duemq_admin::message::{plain_body, split_keys};
use duemq_host::clock::wall_time;
use duemq_model::diagnostics::MessageName;
use duemq_model::lane::Lane;
use duemq_model::properties::{KEYS, TAGS, UNIQUE_KEY};
use duemq_model::units::Position;

use super::context::WhyContext;
use super::doubts;
use super::explanation::{Explanation, MessageSummary, Note};
use super::history::MessageHistory;
use super::judge::{self, gone};
use super::level_notes::notes_on_level;
use super::moves::note_on_a_postponement;
use super::retries::{is_copy_of, note_on_ambiguous_retry, originals_of};
use super::search::LogSearch;
use super::timeline::timeline_of;
use super::verdict::{Verdict, VerdictKind};
use crate::localized::localized;
use crate::view::StoreView;

const SENDS_BY_KEY_MAX: usize = 10;
const SENDS_BY_ID_MAX: usize = 100;
/// How many messages are traced to their sends. Each retry counts as one.
const MESSAGES_EXAMINED_MAX: usize = 2000;
const BODY_BYTES_SHOWN: u64 = 256;
/// How often stock clients send a heartbeat, from which ingest learns who is connected.
const HEARTBEAT_INTERVAL: Duration = Duration::from_secs(30);

/// One explanation for each of the newest sends that `search` has found, oldest first.
pub fn explain(context: &WhyContext, search: &LogSearch) -> Vec<Explanation> {
    let histories = MessageHistory::all(context.view, &search.records);
    let (sends, are_older_left_out) = newest_sends(context, &histories);
    let mut explanations: Vec<_> = sends.iter().map(|send| explain_send(context, send, &histories)).collect();
    note_reused_ids(&mut explanations);
    if are_older_left_out && let Some(oldest) = explanations.first_mut() {
        let text = localized!(
            "Older messages fit too. `duemq dump` prints them all.",
            "还有更早的消息符合条件，可用 `duemq dump` 查看全部。"
        );
        oldest.notes.push(Note::new("older_left_out", text));
    }
    // Beside a message that was found, damage is worth telling, and an expired namesake is not.
    let lost = search.unreadable.iter().rev().find_map(|&position| gone::unreadable(context.view, position));
    if let Some(lost) = lost
        && (explanations.is_empty() || lost.kind == VerdictKind::Damaged)
    {
        explanations.insert(0, lost.into());
    }
    if let Some(newest) = explanations.last_mut() {
        newest.notes.extend(doubts::about_a_found_message(context.view, search));
    }
    explanations
}

/// One explanation for the send of each message at `positions`, oldest first, and the doubts about them all.
pub fn explain_at(context: &WhyContext, positions: &[Position]) -> (Vec<Explanation>, Vec<Note>) {
    let mut search = context.empty_search();
    for &position in positions {
        search.add_position(position);
    }
    search.run();
    let histories = MessageHistory::all(context.view, &search.records);
    let sends: BTreeMap<_, _> = histories
        .iter()
        .filter(|history| positions.contains(&history.position))
        .map(|history| originals_of(context, history, &histories).next().unwrap_or(history))
        .map(|send| (send.position, send))
        .collect();
    let mut explanations: Vec<_> =
        sends.values().map(|send| explain_send(context, send, &histories)).collect();
    note_reused_ids(&mut explanations);
    (explanations, doubts::about_a_found_message(context.view, &search))
}

/// The newest sends that were asked for, oldest first, and whether there are more.
///
/// The search follows client ids to find retries, so it also meets sends that were not asked for.
fn newest_sends<'h>(
    context: &WhyContext,
    histories: &'h [MessageHistory<'h>],
) -> (Vec<&'h MessageHistory<'h>>, bool) {
    let sends_max = match context.name {
        MessageName::Id(_) => SENDS_BY_ID_MAX,
        MessageName::Key { .. } => SENDS_BY_KEY_MAX,
    };
    let position = context.position_asked_for();
    let hashes = context.hashes_asked_for();
    let is_asked_for = |history: &&MessageHistory| match position {
        Some(position) => {
            history.position == position || history.queued.is_some_and(|place| place.position == position)
        }
        None => context.has_any_hash(history, &hashes),
    };
    let mut sends = BTreeMap::new();
    let mut are_older_left_out = false;
    for (examined, history) in histories.iter().rev().filter(is_asked_for).enumerate() {
        let send = originals_of(context, history, histories).next().unwrap_or(history);
        let is_one_too_many = sends.len() == sends_max && !sends.contains_key(&send.position);
        if is_one_too_many || examined == MESSAGES_EXAMINED_MAX {
            are_older_left_out = true;
            break;
        }
        sends.insert(send.position, send);
    }
    (sends.into_values().collect(), are_older_left_out)
}

/// Explains one send, together with its retries and dead letters among `all`.
fn explain_send(context: &WhyContext, send: &MessageHistory, all: &[MessageHistory]) -> Explanation {
    let view = context.view;
    let copies: Vec<_> = all
        .iter()
        .filter(|copy| is_copy_of(context, copy, send))
        .filter(|copy| context.group.is_none() || context.group == context.retry_group_of(copy))
        .collect();

    let mut timeline = timeline_of(view, send);
    timeline.extend(copies.iter().flat_map(|copy| timeline_of(view, copy)));
    timeline.sort_by_key(|event| event.time);

    let verdicts = judge::verdicts(context, send, &copies);
    let mut notes = notes_on_level(view, send);
    let more_notes = [
        note_on_a_postponement(view, send),
        note_on_ambiguous_retry(context, &copies, all),
        note_on_a_fresh_start(view, &verdicts),
    ];
    notes.extend(more_notes.into_iter().flatten());
    Explanation { message: Some(summarise(context, send)), timeline, notes, verdicts }
}

fn summarise(context: &WhyContext, send: &MessageHistory) -> MessageSummary {
    let offset_msg_id = context.id_of(send);
    let state = &context.view.state;
    let pending = send.ticket.map(|ticket| ticket.parked).filter(|parked| state.is_open(parked.ticket));
    MessageSummary {
        msg_id: send.property(UNIQUE_KEY).unwrap_or(&offset_msg_id).into(),
        offset_msg_id,
        topic: context.topic_of(send).into(),
        tag: send.property(TAGS).map(String::from),
        keys: split_keys(send.property(KEYS)),
        body: String::from_utf8_lossy(&plain_body(&send.message, BODY_BYTES_SHOWN)).into(),
        is_pending: pending.is_some(),
        due: pending.filter(|parked| parked.ticket.lane != Lane::HALF).map(|parked| state.due_time(&parked)),
    }
}

/// A note if consumers seem to be missing, and may only not have sent a heartbeat yet.
fn note_on_a_fresh_start(view: &StoreView, verdicts: &[Verdict]) -> Option<Note> {
    let is_fresh = wall_time().since(view.processes.ingest_started()) < HEARTBEAT_INTERVAL;
    let misses_consumers = verdicts
        .iter()
        .any(|verdict| matches!(verdict.kind, VerdictKind::NoGroup | VerdictKind::GroupOffline));
    let text = localized!(
        "Ingest has just started. A consumer that is running may take 30 s to show.",
        "ingest 刚刚启动，正在运行的消费者最多需要 30 秒才会显示。"
    );
    (is_fresh && misses_consumers).then(|| Note::new("fresh_start", text))
}

/// Numbers the sends that have one client id, and names the broker's id of each.
fn note_reused_ids(explanations: &mut [Explanation]) {
    let mut totals = BTreeMap::<String, usize>::new();
    for message in explanations.iter().filter_map(|explanation| explanation.message.as_ref()) {
        *totals.entry(message.msg_id.clone()).or_default() += 1;
    }
    let mut seen = BTreeMap::<String, usize>::new();
    for explanation in explanations {
        let Some(message) = &explanation.message else { continue };
        let count = totals[&message.msg_id];
        let number = seen.entry(message.msg_id.clone()).or_default();
        *number += 1;
        if count > 1 {
            let id = &message.offset_msg_id;
            let text = localized!(
                "This is send {number} of the {count} shown with this id. \
                 The broker's id {id} names it alone.",
                "这里显示了 {count} 次使用该 ID 的发送，这是第 {number} 次。Broker 的 ID {id} 只指向这一次。"
            );
            explanation.notes.insert(0, Note::new("id_reused", text));
        }
    }
}
