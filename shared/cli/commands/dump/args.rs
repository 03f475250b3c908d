//! The arguments of `duemq dump`.

use duemq_admin::time_input::parse_time;
use duemq_model::units::{Position, Time};

/// Which records `duemq dump` prints.
#[derive(clap::Args)]
pub struct DumpArgs {
    /// Only the records about this topic
    #[arg(short, long)]
    pub(super) topic: Option<String>,
    /// Only the messages with this business key, and what became of them
    #[arg(long)]
    pub(super) key: Option<String>,
    /// Only the message with this id, either of its two, and what became of it
    #[arg(long)]
    pub(super) id: Option<String>,
    /// Start at this position in the log
    #[arg(long, value_name = "N", default_value_t = 0, hide_default_value = true)]
    pub(super) position: u64,
    /// Only what was written at or after this time: "2030-01-31 09:30" or -10m
    #[arg(long, value_name = "TIME", value_parser = parse_time, allow_hyphen_values = true)]
    pub(super) since: Option<Time>,
    /// Only what was written before this time
    #[arg(long, value_name = "TIME", value_parser = parse_time, allow_hyphen_values = true)]
    pub(super) until: Option<Time>,
    /// At most this many records
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(u64).range(1..))]
    pub(super) limit: Option<u64>,
    /// Also the records that only frame the others: batches, seals and snapshots
    #[arg(long)]
    pub(super) all: bool,
}

impl DumpArgs {
    /// Whether only some messages are wanted, with the records that say what became of them.
    pub(super) fn follows_messages(&self) -> bool {
        self.key.is_some() || self.id.is_some()
    }

    /// Whether records are wanted whatever they are about.
    pub(super) fn wants_every_subject(&self) -> bool {
        self.topic.is_none() && !self.follows_messages()
    }

    /// Whether a record at `position`, written at `time`, is in the part of the log that is wanted.
    pub(super) fn covers(&self, position: Position, time: Time) -> bool {
        position.0 >= self.position
            && self.since.is_none_or(|since| time >= since)
            && self.until.is_none_or(|until| time < until)
    }
}
