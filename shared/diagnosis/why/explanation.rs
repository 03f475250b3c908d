//! The result of `duemq why`. The fields' names are part of `--json`.

use duemq_model::units::Time;
use serde::Serialize;

use super::verdict::Verdict;
use crate::localized::LocalizedText;

/// All about one message: its timeline with those of its retries, and the verdicts.
#[derive(Default, Serialize)]
pub struct Explanation {
    /// Absent if the log does not have the message.
    pub message: Option<MessageSummary>,
    pub timeline: Vec<TimelineEvent>,
    pub notes: Vec<Note>,
    pub verdicts: Vec<Verdict>,
}

impl From<Verdict> for Explanation {
    fn from(verdict: Verdict) -> Explanation {
        Explanation { verdicts: vec![verdict], ..Explanation::default() }
    }
}

/// Enough of a message to recognise it.
#[derive(Serialize)]
pub struct MessageSummary {
    pub msg_id: String,
    pub offset_msg_id: String,
    pub topic: String,
    pub tag: Option<String>,
    pub keys: Vec<String>,
    /// The body's start. Bytes that are not UTF-8 show as U+FFFD.
    pub body: String,
    pub is_pending: bool,
    /// When the message is due, while it is pending. An open transaction has no due time.
    #[serde(skip)]
    pub due: Option<Time>,
}

/// One thing that happened to a message.
#[derive(Serialize)]
pub struct TimelineEvent {
    #[serde(skip)]
    pub time: Time,
    time_ms: i64,
    /// The kind of event, for programs.
    #[serde(rename = "event")]
    code: &'static str,
    #[serde(flatten)]
    pub text: LocalizedText,
}

impl TimelineEvent {
    pub(super) fn new(time: Time, code: &'static str, text: LocalizedText) -> TimelineEvent {
        TimelineEvent { time, time_ms: time.millis(), code, text }
    }
}

/// Something that the reader should know beside the verdicts, such as a reason to doubt them.
#[derive(Serialize)]
pub struct Note {
    /// The kind of note, for programs.
    #[serde(rename = "note")]
    pub(super) code: &'static str,
    #[serde(flatten)]
    pub text: LocalizedText,
}

impl Note {
    pub(super) fn new(code: &'static str, text: LocalizedText) -> Note {
        Note { code, text }
    }
}
