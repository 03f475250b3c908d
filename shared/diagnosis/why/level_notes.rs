//! Why a message's delay may not be the one that its producer meant.

use std::time::Duration;

use duemq_admin::text::local_time;
use duemq_model::lane::Lane;
use duemq_model::levels::format_delay;
use duemq_model::properties::DELAY;
use duemq_model::units::Time;

use super::explanation::Note;
use super::history::MessageHistory;
use crate::localized::{LocalizedText, localized};
use crate::view::StoreView;

/// A time at which one level got another delay.
struct DelayChange {
    time: Time,
    before: Duration,
    /// `None` if the level was removed.
    after: Option<Duration>,
}

/// Notes on a level that was clamped, and on the latest changes of its delay before and after the send.
pub fn notes_on_level(view: &StoreView, history: &MessageHistory) -> Vec<Note> {
    let Some((lane, given_at)) = history.level() else { return Vec::new() };
    let mut notes = Vec::new();
    if let Some(asked) = history.property(DELAY).and_then(|level| level.parse::<i64>().ok())
        && asked > lane.0.into()
    {
        let text = localized!(
            "It asked for level {asked}, above the table, and got the highest, {lane}.",
            "它请求的级别 {asked} 超出级别表，被改为最高级别 {lane}。"
        );
        notes.push(Note::new("level_clamped", text));
    }
    let changes = delay_changes(view, lane);
    if let Some(earlier) = changes.iter().rfind(|change| change.time <= given_at) {
        let effect = localized!(
            "A producer that goes by the old table gets another delay than it expects.",
            "按旧级别表发送的生产者得到的延迟会与预期不同。"
        );
        notes.push(note_on_change(lane, earlier, effect));
    }
    if let Some(later) = changes.iter().rfind(|change| change.time > given_at) {
        let effect =
            localized!("This message keeps the due time that it got before.", "这条消息保持原来的到期时间。");
        notes.push(note_on_change(lane, later, effect));
    }
    notes
}

fn delay_changes(view: &StoreView, lane: Lane) -> Vec<DelayChange> {
    let mut changes = Vec::new();
    for [old, new] in view.state.level_history.array_windows() {
        let after = new.table.delay(lane);
        if let Some(before) = old.table.delay(lane)
            && Some(before) != after
        {
            changes.push(DelayChange { time: new.time, before, after });
        }
    }
    changes
}

fn note_on_change(lane: Lane, change: &DelayChange, effect: LocalizedText) -> Note {
    let at = local_time(change.time);
    let before = format_delay(change.before);
    let after = change.after.map_or("-".into(), format_delay);
    let text = localized!(
        "Level {lane} changed from {before} to {after} at {at}.",
        "级别 {lane} 于 {at} 从 {before} 改为 {after}。"
    );
    Note::new("level_changed", text.and(effect))
}
