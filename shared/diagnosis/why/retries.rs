//! Telling which message a retry or a dead letter is a copy of.

use duemq_admin::message::plain_body;
use duemq_model::properties::{ORIGINAL_ID, UNIQUE_KEY};
use duemq_model::units::Position;

use super::context::WhyContext;
use super::explanation::Note;
use super::history::MessageHistory;
use crate::localized::localized;

/// How much of two bodies is compared, where nothing else links a copy to its original.
const BODY_BYTES_COMPARED: u64 = 256;

/// Whether `copy` is a retry or a dead letter of `original`, which may itself be an earlier retry.
pub fn is_copy_of(context: &WhyContext, copy: &MessageHistory, original: &MessageHistory) -> bool {
    if context.retry_group_of(copy).is_none() || copy.position <= original.position {
        return false;
    }
    match first_delivery(context, copy) {
        Some(delivered) => {
            original.queued.is_some_and(|place| place.position == delivered)
                || first_delivery(context, original) == Some(delivered)
        }
        // A consumer sent this copy itself. Of the sends with its id, only one that had arrived can be meant.
        None => {
            let body = |history: &MessageHistory| plain_body(&history.message, BODY_BYTES_COMPARED);
            copy.property(UNIQUE_KEY).is_some_and(|id| Some(id) == original.property(UNIQUE_KEY))
                && original.queued.is_some_and(|place| place.position < copy.position)
                && body(copy) == body(original)
        }
    }
}

/// The position under which a copy's original was first delivered, if the copy names it.
fn first_delivery(context: &WhyContext, copy: &MessageHistory) -> Option<Position> {
    context.view.state.position_of(context.address, copy.property(ORIGINAL_ID)?)
}

/// The messages among `all` that `copy` is a retry or a dead letter of, oldest first.
pub fn originals_of<'h>(
    context: &WhyContext,
    copy: &MessageHistory,
    all: &'h [MessageHistory<'h>],
) -> impl Iterator<Item = &'h MessageHistory<'h>> {
    let candidates = if context.retry_group_of(copy).is_some() { all } else { &[] };
    candidates.iter().filter(move |original| is_copy_of(context, copy, original))
}

/// A note if the latest of `copies` fits several sends.
pub fn note_on_ambiguous_retry(
    context: &WhyContext,
    copies: &[&MessageHistory],
    all: &[MessageHistory],
) -> Option<Note> {
    let mut sends = originals_of(context, copies.last()?, all)
        .filter(|original| context.retry_group_of(original).is_none());
    let _second = sends.nth(1)?;
    let text = localized!(
        "The retry does not say which of several sends with this id it is of, and is shown with each.",
        "这个 ID 被发送过多次，无法确定重试属于哪一次，因此每一次都显示了它。"
    );
    Some(Note::new("retry_ambiguous", text))
}
